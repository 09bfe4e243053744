package gaussian_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/lent-inference/lent/actors"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/conjugate"
	"github.com/lent-inference/lent/factornode/linear"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/plan"
)

// membrane returns a square lattice of differences, with a reading of one corner if it is held.
func membrane(t *testing.T, side int, held bool) *factornode.Graph {
	g := &factornode.Graph{}
	numbers(t, g, factornode.Indexed("x"), side*side)
	var pairs []factornode.Var
	var offsets []float64
	for v := range side * side {
		for _, u := range []int{v + side, v + 1} {
			if u < side*side && (u%side == v%side || u/side == v/side) {
				pairs, offsets = append(pairs, factornode.Var(v), factornode.Var(u)), append(offsets, math.Sin(float64(u)))
			}
		}
	}
	add(t, g, "step", linear.Normal(list(1), 0.7, offsets...), pairs...)
	if held {
		add(t, g, "reading", linear.Normal(nil, 3, 5), 0)
	}
	return g
}

// solveQuickly is solve on real actors, for jobs of too many rounds to rebuild the cells before each.
func solveQuickly(t *testing.T, g *factornode.Graph, options factornode.Options) solved {
	t.Helper()
	pool := actors.NewPool(1)
	defer pool.Close()
	made, err := plan.Make(g, options, pool)
	jobtest.Must(t, err)
	ended, err := pool.Run(t.Context(), made.Program, actors.Controls{})
	if err != nil || !ended.Status.Converged {
		t.Fatalf("%v, %+v", err, ended.Status)
	}
	answer := factornode.NewAnswer(g)
	for _, output := range ended.Outputs {
		jobtest.Must(t, answer.Add(output))
	}
	return solved{Answer: answer, Status: ended.Status}
}

func TestTheCoarseSpaceSavesIterations(t *testing.T) {
	g := membrane(t, 90, true)
	got := solve(t, g, starved(belief.Max, 4000))
	checkMeans(t, got, solve(t, g, itemised(belief.Sum, 0)), 1e-6)
	if got.Sweeps > 85 {
		t.Errorf("%d iterations", got.Sweeps)
	}
}

// The level of the whole membrane has most of the variance, and only the coarse space samples it.
func TestEstimatesWithACoarseSpaceAreUnbiased(t *testing.T) {
	g := membrane(t, 21, true)
	exact := solve(t, g, itemised(belief.Sum, 0))
	var ratios, determinants, gaps []float64
	for seed := range uint64(20) {
		options := starved(belief.Sum, 300*int(seed%2))
		options.Seed = seed
		got := solveQuickly(t, g, options)
		ratios = append(ratios, got.Variable(factornode.Covariances, 200)[0]/exact.Variable(factornode.Covariances, 200)[0])
		determinants = append(determinants,
			(got.Figures[factornode.LogDeterminant]-exact.Figures[factornode.LogDeterminant])/got.Figures[conjugate.LogDeterminantError])
		gaps = append(gaps, got.Entry.Total.Gap)
	}
	near(t, "a variance against the true one", list(stat.Mean(ratios, nil)), list(1), 0.25)
	near(t, "the scaled errors of the log determinant", list(stat.Mean(determinants, nil), stat.StdDev(determinants, nil)), list(0, 1), 0.7)
	near(t, "the gaps", list(stat.Mean(gaps, nil)), list(exact.Entry.Total.Gap), 0.012)
}

func TestTheCoarseSpaceHidesNoFreeDirection(t *testing.T) {
	got := fault(t, membrane(t, 21, false), starved(belief.Max, 0), factornode.NoAnswer)
	if len(got.Variables) != 21*21 || !strings.Contains(got.Message, "can move") {
		t.Error(got)
	}
}

func TestLearningOverConjugateGradientsAgreesWithElimination(t *testing.T) {
	const model = `
data: {seen: seen.csv}
plates: {i: 22, j: 22, r: rows(seen)}
variables:
  x[i][j]: real
parameters: {noise: positive}
factors:
  down: x[i][j] ~ Normal(x[i-1][j], 0.5)
  across: x[i][j] ~ Normal(x[i][j-1], 0.5)
  read: seen.y[r] ~ Normal(x[seen.i[r]][seen.j[r]], noise)
`
	table, random, folder := []byte("i,j,y\n"), rand.New(rand.NewPCG(1, 0)), t.TempDir()
	for range 600 {
		i, j := random.IntN(22), random.IntN(22)
		table = fmt.Appendf(table, "%d,%d,%v\n", i, j, math.Sin(float64(i+j)/5)+random.NormFloat64())
	}
	path := filepath.Join(folder, "field.yaml")
	jobtest.Must(t, errors.Join(os.WriteFile(path, []byte(model), 0o600), os.WriteFile(filepath.Join(folder, "seen.csv"), table, 0o600)))
	loaded, err := format.Load(path, format.Options{})
	jobtest.Must(t, err)
	g := loaded.Graph
	exact, got := solveQuickly(t, g, itemised(belief.Sum, 0)), solveQuickly(t, g, starved(belief.Sum, 600))
	if !strings.Contains(got.Method, conjugate.LinearMethod) || got.Exact {
		t.Errorf("%+v", got.Status)
	}
	noise := factornode.Var(len(g.Spaces()) - 1)
	nearShare(t, "noise", got.Variable(factornode.Estimates, noise)[0], exact.Variable(factornode.Estimates, noise)[0], 0.01)
	near(t, "log evidence", list(got.Figures[factornode.LogEvidence]-exact.Figures[factornode.LogEvidence]), list(0), 2*got.Figures[conjugate.LogDeterminantError])
}
