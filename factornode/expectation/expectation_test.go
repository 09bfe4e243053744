package expectation_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/expectation"
	"github.com/lent-inference/lent/factornode/linear"
	"github.com/lent-inference/lent/factornode/link"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/kernel/isa"
	"github.com/lent-inference/lent/internal/normal"
	"github.com/lent-inference/lent/internal/plan"
)

type model struct {
	factornode.Graph
	t testing.TB
}

func newModel(t testing.TB, sizes ...int) *model {
	m := &model{t: t}
	for _, size := range sizes {
		_, err := m.AddVariables(factornode.Family{Names: factornode.Named("x" + string(rune('a'+len(m.Spaces()))))}, factornode.Real(size))
		jobtest.Must(t, err)
	}
	return m
}

func (m *model) add(batch factornode.Continuous, vars ...factornode.Var) {
	_, err := m.AddFactors(factornode.Indexed("f"), batch, factornode.Wired(len(batch.Signature()), vars...))
	jobtest.Must(m.t, err)
}

func (m *model) prior(v factornode.Var, mean, sd float64) { m.add(linear.Normal(nil, sd, mean), v) }

type solved struct {
	*factornode.Answer
	factornode.Status
}

func (m *model) try(change func(*factornode.Options)) (solved, error) {
	options := factornode.DefaultOptions()
	if options.Accounts, options.Method = true, factornode.Loopy; change != nil {
		change(&options)
	}
	made, err := plan.Make(&m.Graph, options, factornode.Serial{})
	if err != nil {
		return solved{}, err
	}
	answer, status, err := jobtest.Run(&m.Graph, made.Program, options.Seed)
	return solved{answer, status}, err
}

func (m *model) solve(change func(*factornode.Options)) solved {
	m.t.Helper()
	got, err := m.try(change)
	if jobtest.Must(m.t, err); !got.Converged {
		m.t.Fatalf("ended with %q", got.Reason)
	}
	return got
}

func (s solved) mean(v factornode.Var) float64     { return s.Variable(factornode.Values, v)[0] }
func (s solved) variance(v factornode.Var) float64 { return s.Variable(factornode.Covariances, v)[0] }

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func weighed(weights ...float64) link.Linear {
	return link.Linear{Arity: len(weights), Weights: weights}
}

func TestAnUpsetFarInTheTail(t *testing.T) {
	m := newModel(t, 1)
	m.prior(0, -60, 1)
	m.add(link.NewProbit(weighed(1)), 0)
	for grain := range 2 {
		got := m.solve(func(o *factornode.Options) { o.Grain = grain })
		near(t, "the mean", got.mean(0), -29.983351801, 1e-8)
		near(t, "the variance", got.variance(0), 0.500276856, 1e-8)
		near(t, "the log evidence", got.Figures[factornode.LogEvidence], -904.667264291, 1e-8)
		if got.Exact {
			t.Errorf("got %+v", got.Status)
		}
	}
}

// With one link on a tree of Gaussians, every mean and variance is exact.
func TestOneLinkOnATreeWithAVectorALeafAndAClamp(t *testing.T) {
	m := newModel(t, 2, 1, 1, 1)
	pair := factornode.Signature{factornode.Real(2)}
	// The vector has the mean (1, 0) and the covariance [[2, -1], [-1, 1]].
	m.add(&linear.Batch{Spaces: pair, Output: -1, Height: 2, Matrices: []float64{1, 1, 0, 1}, Targets: []float64{1, 0}, LogNormalisers: []float64{belief.LogTwoPi}}, 0)
	m.prior(1, -1, 2)
	m.add(linear.Normal([]float64{3}, 0.5, 1), 1, 2)
	m.add(link.NewProbit(link.Linear{Spaces: append(pair, factornode.Real(1), factornode.Real(1)), Weights: []float64{1, -2, 0.5, 2}, Offsets: []float64{-4}}), 0, 1, 3)
	jobtest.Must(t, clamp.Observe(&m.Graph, 3, 0.25))

	const mean, spread = 1 - 0.5 + 0.5 - 4, 1 + 10 + 1
	pull, shrink := normal.Cut(mean / math.Sqrt(spread))
	pull, shrink = pull/math.Sqrt(spread), shrink/spread
	check := func(got solved) {
		near(t, "the log evidence", got.Figures[factornode.LogEvidence], normal.LogBelow(mean/math.Sqrt(spread)), 1e-7)
		near(t, "the ledger", got.Entry.FreeEnergy(), -got.Figures[factornode.LogEvidence], 1e-9)
		near(t, "the vector's second mean", got.Variable(factornode.Values, 0)[1], -3*pull, 1e-8)
		near(t, "the vector's covariance", got.Variable(factornode.Covariances, 0)[1], -1+4*3*shrink, 1e-8)
		near(t, "the leaf's mean", got.mean(2), -2+3*2*pull, 1e-8)
		near(t, "the leaf's variance", got.variance(2), 36.25-36*shrink, 1e-7)
		near(t, "the leaf factor's gap", got.Factor(factornode.Accounts, 2)[1], 0.5, 1e-8)
	}
	for level := range isa.Each {
		got := m.solve(func(o *factornode.Options) { o.Grain, o.Tolerance = int(level), 1e-9 })
		if check(got); len(got.Notes) == 0 {
			t.Error("no note says that correlations are ignored")
		}
	}
	// The joint Gaussian gives the same.
	check(m.solve(func(o *factornode.Options) { o.Method, o.Tolerance = factornode.Auto, 1e-9 }))
}

type match struct{ winner, loser factornode.Var }

// league returns matches under a weak prior, so that the common level of skill is a slow mode.
func league(t testing.TB, players, games int) (*model, []match) {
	random := rand.New(rand.NewPCG(1, 2))
	m := &model{t: t}
	var matches []match
	var vars []factornode.Var
	for v := range factornode.Var(players) {
		_, err := m.AddVariables(factornode.Family{}, factornode.Real(1))
		jobtest.Must(t, err)
		m.prior(v, 3, 10)
	}
	for range games {
		pair := random.Perm(players)
		if float64(pair[0]-pair[1])/float64(players)+random.NormFloat64() < 0 {
			pair[0], pair[1] = pair[1], pair[0]
		}
		matches, vars = append(matches, match{factornode.Var(pair[0]), factornode.Var(pair[1])}), append(vars, factornode.Var(pair[0]), factornode.Var(pair[1]))
	}
	m.add(link.NewProbit(link.Linear{Count: games, Arity: 2, Weights: []float64{1, -1}}), vars...)
	return m, matches
}

// oneByOne is the textbook's sequential update, on natural parameters.
func oneByOne(players int, matches []match, sweeps int) (means, variances []float64) {
	precisions, shifts, sites := make([]float64, players), make([]float64, players), make([][2][2]float64, len(matches))
	for v := range players {
		precisions[v], shifts[v] = 0.01, 0.03
	}
	for range sweeps {
		for i, game := range matches {
			var mean, variance [2]float64
			pair := [2]factornode.Var{game.winner, game.loser}
			for side, v := range pair {
				precisions[v], shifts[v] = precisions[v]-sites[i][side][0], shifts[v]-sites[i][side][1]
				mean[side], variance[side] = shifts[v]/precisions[v], 1/precisions[v]
			}
			deviation := math.Sqrt(1 + variance[0] + variance[1])
			pull, shrink := normal.Cut((mean[0] - mean[1]) / deviation)
			for side, v := range pair {
				precision := 1 / (variance[side] * (1 - variance[side]*shrink/(deviation*deviation)))
				shift := precision * (mean[side] + float64(1-2*side)*variance[side]*pull/deviation)
				sites[i][side], precisions[v], shifts[v] = [2]float64{precision - precisions[v], shift - shifts[v]}, precision, shift
			}
		}
	}
	for v := range players {
		means, variances = append(means, shifts[v]/precisions[v]), append(variances, 1/precisions[v])
	}
	return means, variances
}

func TestASlowModeIsAcceleratedAndTheToleranceHolds(t *testing.T) {
	const players = 12
	m, matches := league(t, players, 100)
	means, variances := oneByOne(players, matches, 20000)
	for i, tolerance := range []float64{1e-3, 1e-6, 1e-6} {
		if i == 2 {
			expectation.AccelerateOnMeans(t)
		}
		got := m.solve(func(o *factornode.Options) { o.Tolerance, o.Grain = tolerance, 40 })
		for v := range factornode.Var(players) {
			near(t, "a mean", got.mean(v), means[v], tolerance*math.Sqrt(variances[v]))
			near(t, "a variance", got.variance(v), variances[v], 2*tolerance*variances[v])
		}
		if got.Sweeps > 500 {
			t.Errorf("took %d sweeps", got.Sweeps)
		}
	}
}

func TestAtTemperatureZeroTheGradientVanishes(t *testing.T) {
	const players = 8
	m, matches := league(t, players, 60)
	got := m.solve(func(o *factornode.Options) { o.Temperature = belief.Max })
	gradient, value := make([]float64, players), 0.0
	for v := range factornode.Var(players) {
		gradient[v], value = (3-got.mean(v))/100, value+normal.LogDensity((got.mean(v)-3)/10)-math.Log(10)
	}
	for _, game := range matches {
		lead := got.mean(game.winner) - got.mean(game.loser)
		pull, _ := normal.Cut(lead)
		gradient[game.winner], gradient[game.loser], value = gradient[game.winner]+pull, gradient[game.loser]-pull, value+normal.LogBelow(lead)
	}
	for _, slope := range gradient {
		near(t, "a slope", slope, 0, 1e-6)
	}
	near(t, "the log value", got.Figures[factornode.MapLogValue], value, 1e-9)
}

// Correlated covariates make plain flooding overshoot. With many rows the posterior mean is near the mode.
func TestARegressionWithoutPriorsConverges(t *testing.T) {
	const covariates, rows = 6, 400
	random := rand.New(rand.NewPCG(3, 4))
	m := newModel(t, 1, 1, 1, 1, 1, 1)
	var weights []float64
	var vars []factornode.Var
	for range rows {
		common, sign := random.NormFloat64(), 1.0
		if random.Float64() > 1/(1+math.Exp(-common)) {
			sign = -1
		}
		for v := range factornode.Var(covariates) {
			weights, vars = append(weights, sign*(common+0.3*random.NormFloat64())), append(vars, v)
		}
	}
	m.add(link.NewLogit(link.Linear{Arity: covariates, Weights: weights}), vars...)
	posterior, mode := m.solve(nil), m.solve(func(o *factornode.Options) { o.Temperature = belief.Max })
	for v := range factornode.Var(covariates) {
		near(t, "a coefficient", posterior.mean(v), mode.mean(v), 0.03)
	}
}

func TestWhatNothingConstrainsIsNamed(t *testing.T) {
	floating, oneSided := newModel(t, 1, 1, 1), newModel(t, 1)
	floating.add(link.NewProbit(link.Linear{Count: 3, Arity: 2, Weights: []float64{1, -1}}), 0, 1, 1, 2, 2, 0)
	oneSided.add(link.NewProbit(weighed(1)), 0)
	for _, m := range []*model{floating, oneSided} {
		_, err := m.try(nil)
		if fault, ok := errors.AsType[*factornode.Error](err); !ok || fault.Class != factornode.NoAnswer || !strings.Contains(fault.Named(&m.Graph).Message, "xa") {
			t.Errorf("got %v", err)
		}
	}
}
