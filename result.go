package lent

import (
	"context"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format/result"
)

// Summary is the content of summary.json: Converged, Exact, Method, LogEvidence
// and the rest that docs/results.md lists. A number that has no meaning is nil.
type Summary = result.Summary

// WriteOptions says which Files are written, and whether Only some variables are.
type WriteOptions = result.Options

// The choices of WriteOptions.Files.
const (
	// WritePosteriors is the answer for each variable, and the solution file of the model's format.
	WritePosteriors = result.Posteriors
	// WriteAll adds factors.csv and defects.csv. It needs a run with Options.Accounts.
	WriteAll = result.All
	// WriteSummary is summary.json alone.
	WriteSummary = result.SummaryOnly
	// WriteTables adds a file for each plated variable, with its keys as columns.
	WriteTables = result.Tables
)

// Result is a solved model. Its methods are for one goroutine.
type Result struct {
	Summary *Summary
	// Answer has every row of the result by index, and the graph's names.
	Answer *factornode.Answer

	result *result.Result
	find   func(string) (factornode.Var, bool)
}

func newResult(solved *result.Result, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	return &Result{Summary: &solved.Summary, Answer: solved.Answer, result: solved, find: solved.Model.Graph.VariableFinder()}, nil
}

// belief is empty for a name that the model lacks.
func (r *Result) belief(name string) Belief {
	v, found := r.find(name)
	if !found {
		return Belief{}
	}
	return result.BeliefOf(r.Answer.Graph, v, r.Answer.Variable)
}

// Probabilities returns the posterior of a discrete variable by the names of its states, or nil if there is none.
func (r *Result) Probabilities(variable string) map[string]float64 {
	return r.belief(variable).Probabilities
}

// State returns the state of a discrete variable in the best assignment, or "" if there is none.
func (r *Result) State(variable string) string { return r.belief(variable).State }

// Mean returns the components of a continuous variable's mean, or of its best value, or nil if there is none.
func (r *Result) Mean(variable string) []float64 { return r.belief(variable).Mean }

// Covariance returns the covariance of a continuous variable row by row, or nil if there is none.
func (r *Result) Covariance(variable string) []float64 { return r.belief(variable).Covariance }

// Parameter returns the value that was learned for a parameter, a matrix row by row, or nil if there is none.
func (r *Result) Parameter(name string) []float64 { return r.belief(name).Estimate }

// Write puts the result files in dir, in place of those of any earlier result there.
func (r *Result) Write(ctx context.Context, dir string, options WriteOptions) error {
	return r.result.Write(ctx, dir, options)
}
