// Package plantest plans and runs graphs for the tests of methods.
package plantest

import (
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/plan"
)

// Solved is a graph's plan and what came of it.
type Solved struct {
	*factornode.Answer
	Plan   *plan.Plan
	Status factornode.Status
}

// Try plans a graph and runs it by jobtest.Run. Each change is made to the default options.
func Try(g *factornode.Graph, changes ...func(*factornode.Options)) (s Solved, err error) {
	options := factornode.DefaultOptions()
	for _, change := range changes {
		change(&options)
	}
	if s.Plan, err = plan.Make(g, options, factornode.Serial{}); err != nil {
		return s, err
	}
	if s.Answer, s.Status, err = jobtest.Run(g, s.Plan.Program, options.Seed); err != nil {
		return s, err
	}
	return s, s.Add(s.Plan.Known)
}

// Solve is Try, and fails the test on an error.
func Solve(t testing.TB, g *factornode.Graph, changes ...func(*factornode.Options)) Solved {
	t.Helper()
	s, err := Try(g, changes...)
	jobtest.Must(t, err)
	return s
}

// Grain returns the change that sets the grain.
func Grain(factors int) func(*factornode.Options) {
	return func(options *factornode.Options) { options.Grain = factors }
}
