package gaussian_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/factornode/gaussian"
	"github.com/lent-inference/lent/factornode/linear"
	"github.com/lent-inference/lent/factornode/precision"
	"github.com/lent-inference/lent/internal/jobtest"
)

func numbers(t testing.TB, g *factornode.Graph, names factornode.Names, count int) {
	t.Helper()
	_, err := g.AddVariables(factornode.Family{Names: names}, slices.Repeat([]factornode.Space{factornode.Real(1)}, count)...)
	jobtest.Must(t, err)
}

func add(t testing.TB, g *factornode.Graph, name string, batch factornode.Batch, wiring ...factornode.Var) {
	t.Helper()
	_, err := g.AddFactors(factornode.Indexed(name), batch, factornode.Wired(len(wiring)/batch.Len(), wiring...))
	jobtest.Must(t, err)
}

func TestTheWorkedChain(t *testing.T) {
	g := &factornode.Graph{}
	numbers(t, g, factornode.Named("a", "b", "c"), 3)
	add(t, g, "prior", linear.Normal(nil, 2, 1), 0)
	add(t, g, "step", linear.Normal(list(1), 1, 3), 0, 1)
	add(t, g, "gain", linear.Normal(list(2), math.Sqrt2, 0), 1, 2)
	add(t, g, "gauge", linear.Observed(list(1), math.Sqrt(0.5), 10), 2)
	for grain, cells := range []int{1, 4} {
		s := solve(t, g, itemised(belief.Sum, grain))
		for v, want := range [][]float64{{1.711111111, 1.155555556}, {4.888888889, 0.555555556}, {9.955555556, 0.488888889}} {
			near(t, "moments", slices.Concat(s.Variable(factornode.Values, factornode.Var(v)), s.Variable(factornode.Covariances, factornode.Var(v))), want, 1e-9)
		}
		for f, want := range [][]float64{
			{0.063209877, 0.144444444, 1.819740035, 1.491229148, 0.144444444},
			{0.015802469, 0.411111111, 1.345852113, 2.432411958, 0.218803419, 0.011111111},
			{0.007901235, 0.455555556, 1.728968914, 2.085838368, 0.355555556, 0.001010101},
			{0.001975309, 0.488888889, 1.063229140, 1.061128515, 0.488888889},
		} {
			near(t, "account", slices.Concat(s.Factor(factornode.Accounts, factornode.FactorID(f)), s.Factor(factornode.Defects, factornode.FactorID(f))), want, 1e-9)
		}
		near(t, "totals", list(s.Figures[factornode.FreeEnergy], s.Entry.FreeEnergy(), s.Entry.Defect), list(2.564585077, 2.564585077, 0.156565657), 1e-9)
		if !s.Exact || s.cells != cells {
			t.Errorf("at grain %d: exact %v in %d cells", grain, s.Exact, s.cells)
		}
	}
}

func normals(random *rand.Rand, count int) []float64 {
	drawn := make([]float64, count)
	for i := range drawn {
		drawn[i] = random.NormFloat64()
	}
	return drawn
}

// randomLinear returns vectors of several sizes, some clamped, with factors of up to
// three channels. With priors it is proper, and with entries it has quadratic factors too.
func randomLinear(t *testing.T, random *rand.Rand, priors, entries bool) *factornode.Graph {
	g, spaces := &factornode.Graph{}, make([]factornode.Space, 2+random.IntN(14))
	for v := range spaces {
		spaces[v] = factornode.Real(max(1, random.IntN(7)-2))
	}
	_, err := g.AddVariables(factornode.Family{Names: factornode.Indexed("x")}, spaces...)
	jobtest.Must(t, err)
	residual := func(height int, scope ...int) {
		batch := &linear.Batch{Height: height, Output: random.IntN(len(scope)+1) - 1, Targets: normals(random, height), LogNormalisers: normals(random, 1)}
		var wiring []factornode.Var
		for _, v := range scope {
			batch.Spaces, wiring = append(batch.Spaces, spaces[v]), append(wiring, factornode.Var(v))
		}
		batch.Matrices = normals(random, height*batch.Spaces.Freedoms())
		add(t, g, fmt.Sprint("f", g.Factors()), batch, wiring...)
	}
	for range random.IntN(2 * len(spaces)) {
		residual(1+random.IntN(4), random.Perm(len(spaces))[:random.IntN(min(len(spaces), 3)+1)]...)
	}
	var scalars []factornode.Var
	for v, space := range spaces {
		if priors {
			residual(int(space.Size)+2, v)
		}
		if v > 0 && random.IntN(6) == 0 {
			jobtest.Must(t, clamp.Observe(g, factornode.Var(v), normals(random, int(space.Size))...))
		}
		if space.Size == 1 && entries {
			scalars = append(scalars, factornode.Var(v))
			add(t, g, fmt.Sprint("q", v), precision.Diagonal(list(3), normals(random, 1)), factornode.Var(v))
		}
	}
	for i := 1; i < len(scalars); i++ {
		add(t, g, fmt.Sprint("c", i), precision.Couplings(list(2*random.Float64()-1)), scalars[i], scalars[i-1])
	}
	return g
}

func TestRandomModelsAgreeWithDenseAlgebra(t *testing.T) {
	for seed := range uint64(240) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			entries := seed%2 == 0
			g := randomLinear(t, rand.New(rand.NewPCG(seed, 0)), true, entries)
			if seed%5 == 0 {
				gaussian.SliceFinely(t)
			}
			for _, at := range []belief.Temperature{belief.Sum, belief.Max} {
				s := solve(t, g, itemised(at, int(seed%3)))
				checkAgainstDense(t, g, s, at, 1e-9)
				if !s.Exact {
					t.Error("a linear model is not exact")
				}
				if free := len(newDense(g, func(v factornode.Var) []float64 { return s.Variable(factornode.Values, v) }).gradient); at == belief.Sum && !entries {
					near(t, "the sum of the gaps", list(s.Entry.Total.Gap), list(float64(free)/2), 1e-9)
				}
			}
		})
	}
}

// Accounts that are not itemised take factors on numbers a column at a time.
func TestTotalsAreTheSameWithoutItems(t *testing.T) {
	flatten := func(e energy.Entry) []float64 {
		flat := list(e.Total.Loss, e.Total.Gap, e.Total.Energy, e.Total.Entropy, e.VariableEntropy, e.Defect)
		for _, item := range slices.Concat(e.Costliest, e.Defects) {
			flat = append(flat, item.Amount)
		}
		return flat
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 4))
		g, n := &factornode.Graph{}, 8+random.IntN(20)
		numbers(t, g, factornode.Indexed("x"), n)
		for channels := 1; channels <= 3; channels++ {
			var wiring []factornode.Var
			for v := range n {
				for k := range channels {
					wiring = append(wiring, factornode.Var((v+3*k)%n))
				}
			}
			add(t, g, fmt.Sprint("f", channels), linear.Normal(normals(random, channels-1), 0.8, normals(random, n)...), wiring...)
		}
		add(t, g, "diagonal", precision.Diagonal(list(3, 2), normals(random, 2)), 1, 2)
		add(t, g, "entry", precision.Couplings(list(0.5, -0.4)), 1, 2, 2, 0)
		jobtest.Must(t, clamp.Observe(g, 0, 0.3))
		options := itemised(belief.Sum, int(seed%2)*5)
		want := solve(t, g, options)
		options.Accounts = false
		got := solve(t, g, options)
		near(t, "the entry", flatten(got.Entry), flatten(want.Entry), 1e-11)
		near(t, "log evidence", list(got.Figures[factornode.LogEvidence]), list(want.Figures[factornode.LogEvidence]), 1e-12)
	}
}

// The defect is estimated as it is defined: by the spread of the residual's mean, given the variable.
func TestDefectsOnALoopAgreeWithSampling(t *testing.T) {
	g := &factornode.Graph{}
	numbers(t, g, factornode.Indexed("x"), 4)
	add(t, g, "prior", linear.Normal(nil, 0.7, 1), 0)
	add(t, g, "link", linear.Normal(list(1.6), 0.9, 1, -2, 0.5, 3), 0, 1, 1, 2, 2, 3, 3, 0)
	s := solve(t, g, itemised(belief.Sum, 0))

	var root mat.Cholesky
	root.Factorize(newDense(g, func(factornode.Var) []float64 { return list(0) }).precision)
	const samples = 200000
	var x mat.Dense
	jobtest.Must(t, x.Solve(root.RawU(), mat.NewDense(4, samples, normals(rand.New(rand.NewPCG(1, 0)), 4*samples))))
	for f := factornode.FactorID(1); f <= 4; f++ {
		scope, residual := g.Scope(f), make([]float64, samples)
		floats.Scale(1/0.9, floats.AddScaledTo(residual, x.RawRowView(int(scope[1])), -1.6, x.RawRowView(int(scope[0]))))
		for channel, v := range scope {
			_, slope := stat.LinearRegression(x.RawRowView(int(v)), residual, nil, false)
			near(t, "defect", s.Factor(factornode.Defects, f)[channel:][:1], list(slope*slope*stat.Variance(x.RawRowView(int(v)), nil)/2), 3e-3)
		}
	}
}

func fault(t *testing.T, g *factornode.Graph, options factornode.Options, class factornode.Class) *factornode.Error {
	t.Helper()
	_, err := attempt(g, options)
	fault, ok := errors.AsType[*factornode.Error](err)
	if !ok || fault.Class != class {
		t.Fatalf("got %v, want an error of class %d", err, class)
	}
	return fault.Named(g)
}

func TestFloatingVariablesAreNamed(t *testing.T) {
	// Widely different weights leave a pivot that is all rounding, and yet not small.
	for _, sds := range [][3]float64{{0.1, 0.1, 0.1}, {1.3e-4, 1.7e-2, 1.1}, {3e5, 7e5, 1e6}} {
		g := &factornode.Graph{}
		numbers(t, g, factornode.Named("home", "p", "q", "r"), 4)
		add(t, g, "anchor", linear.Normal(nil, 1, 0), 0)
		add(t, g, "pq", linear.Normal(list(1), sds[0], 1), 1, 2)
		add(t, g, "qr", linear.Normal(list(1), sds[1], 1), 2, 3)
		add(t, g, "pr", linear.Normal(list(1), sds[2], 2.1), 1, 3)
		for _, options := range []factornode.Options{itemised(belief.Sum, 0), itemised(belief.Max, 1)} {
			const want = "p, q and r can move together in one direction"
			if got := fault(t, g, options, factornode.NoAnswer).Message; !strings.HasPrefix(got, want) || !strings.Contains(got, "a prior on one of them") {
				t.Errorf("with %v: %s", sds, got)
			}
		}
	}
}

func TestExactlyTheVariablesOfTheNullSpaceAreBlamed(t *testing.T) {
	singular := 0
	for seed := range uint64(200) {
		g := randomLinear(t, rand.New(rand.NewPCG(seed, 1)), false, false)
		d := newDense(g, func(v factornode.Var) []float64 { return make([]float64, g.Spaces()[v].Size) })
		var eigen mat.EigenSym
		eigen.Factorize(d.precision, true)
		directions := slices.IndexFunc(append(eigen.Values(nil), 1), func(value float64) bool { return value > 1e-11 })
		if directions == 0 {
			solve(t, g, itemised(belief.Sum, 0))
			continue
		}
		singular++
		var want []factornode.Var
		for v, rows := range d.rows {
			if slices.ContainsFunc(rows, func(row int) bool { return floats.Norm(mat.Row(nil, row, eigen.RawQ())[:directions], 2) > 1e-7 }) {
				want = append(want, factornode.Var(v))
			}
		}
		got := fault(t, g, itemised(belief.Temperature(seed%2), int(seed%3)), factornode.NoAnswer)
		if !slices.Equal(got.Variables, want) || directions > 1 && len(want) > 1 && !strings.Contains(got.Message, fmt.Sprintf(" %d directions", directions)) {
			t.Errorf("seed %d: %v are blamed, want %v in %d directions: %s", seed, got.Variables, want, directions, got.Message)
		}
	}
	if singular < 50 {
		t.Errorf("only %d models were singular", singular)
	}
}

func TestAnIllConditionedModelIsSolvedInFull(t *testing.T) {
	g := &factornode.Graph{}
	numbers(t, g, factornode.Named("p", "q"), 2)
	add(t, g, "prior", linear.Normal(nil, 1.1, 1e4), 0)
	add(t, g, "tie", linear.Normal(list(1), 1.3e-6, 3), 0, 1)
	s := solve(t, g, itemised(belief.Sum, 0))
	near(t, "mean", s.Variable(factornode.Values, 1), list(1e4+3), 1e-11)
}

func TestAnIndefiniteMatrixHasNoAnswer(t *testing.T) {
	g := &factornode.Graph{}
	numbers(t, g, factornode.Named("sound", "p", "q"), 3)
	add(t, g, "diagonal", precision.Diagonal(list(1, 1, 1), nil), 0, 1, 2)
	add(t, g, "entry", precision.Couplings(list(2)), 1, 2)
	got := fault(t, g, itemised(belief.Sum, 0), factornode.NoAnswer)
	if !strings.Contains(got.Message, "not positive definite") || len(got.Variables) != 1 || got.Variables[0] == 0 {
		t.Error(got)
	}
}

// localLevel returns a random walk with a noisy reading of each step.
func localLevel(t testing.TB, steps int) (g *factornode.Graph, readings []float64) {
	g, readings = &factornode.Graph{}, normals(rand.New(rand.NewPCG(1, 0)), steps)
	floats.CumSum(readings, readings)
	numbers(t, g, factornode.Indexed("level"), steps)
	var levels, pairs []factornode.Var
	for v := range factornode.Var(steps) {
		levels, pairs = append(levels, v), append(pairs, v, v+1)
	}
	add(t, g, "start", linear.Normal(nil, 10, 0), 0)
	add(t, g, "drift", linear.Normal(list(1), 1, make([]float64, steps-1)...), pairs[:2*steps-2]...)
	add(t, g, "gauge", linear.Observed(list(1), 3, readings...), levels...)
	return g, readings
}

// smooth is the Kalman filter and smoother of localLevel.
func smooth(readings []float64) (means, variances []float64, logEvidence float64) {
	means, variances = make([]float64, len(readings)), make([]float64, len(readings))
	mean, variance := 0.0, 100.0
	for i, y := range readings {
		logEvidence -= ((y-mean)*(y-mean)/(variance+9) + math.Log(2*math.Pi*(variance+9))) / 2
		gain := variance / (variance + 9)
		means[i], variances[i] = mean+gain*(y-mean), variance*(1-gain)
		mean, variance = means[i], variances[i]+1
	}
	for i := len(readings) - 2; i >= 0; i-- {
		gain := variances[i] / (variances[i] + 1)
		means[i] += gain * (means[i+1] - means[i])
		variances[i] += gain * gain * (variances[i+1] - variances[i] - 1)
	}
	return means, variances, logEvidence
}

func TestAMillionStepsAgreeWithTheKalmanSmoother(t *testing.T) {
	g, readings := localLevel(t, 1_000_000)
	means, variances, logEvidence := smooth(readings)
	for _, at := range []belief.Temperature{belief.Sum, belief.Max} {
		options := lent.DefaultOptions()
		options.Temperature = at
		result, err := lent.Run(t.Context(), lent.NewModel(g), options)
		jobtest.Must(t, err)
		for v := 0; v < len(means); v += 37 {
			near(t, "mean", result.Answer.Variable(factornode.Values, factornode.Var(v)), means[v:v+1], 1e-9)
			if at == belief.Sum {
				near(t, "variance", result.Answer.Variable(factornode.Covariances, factornode.Var(v)), variances[v:v+1], 1e-9)
			}
		}
		if at == belief.Sum {
			near(t, "log evidence", list(*result.Summary.LogEvidence, -result.Answer.Entry.FreeEnergy()), list(logEvidence, logEvidence), 1e-10)
		}
	}
}

func BenchmarkAMillionSteps(b *testing.B) {
	g, _ := localLevel(b, 1_000_000)
	var planning float64
	for b.Loop() {
		result, err := lent.Run(b.Context(), lent.NewModel(g), lent.DefaultOptions())
		jobtest.Must(b, err)
		planning += result.Summary.Seconds.Plan
	}
	b.ReportMetric(planning/float64(b.N)*1e9, "plan-ns/op")
}
