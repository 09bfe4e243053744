package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/lent-inference/lent/internal/jobtest"
)

// published is a part of an expected.json.
type published struct{ value any }

func readPublished(t *testing.T, folder string) published {
	text, err := os.ReadFile(shared(t, "data/learning/"+folder+"/expected.json"))
	jobtest.Must(t, err)
	var p published
	jobtest.Must(t, json.Unmarshal(text, &p.value))
	return p
}

func (p published) at(keys ...string) published {
	for _, key := range keys {
		p.value = p.value.(map[string]any)[key]
	}
	return p
}

// numbers returns a number, or those of nested lists.
func (p published) numbers(keys ...string) (flat []float64) {
	list, nested := p.at(keys...).value.([]any)
	if !nested {
		return []float64{p.at(keys...).value.(float64)}
	}
	for _, item := range list {
		flat = append(flat, published{item}.numbers()...)
	}
	return flat
}

func (p published) number(keys ...string) float64 { return p.numbers(keys...)[0] }

func (p published) text(keys ...string) string {
	text, _ := json.Marshal(p.at(keys...).value)
	return string(text)
}

// family returns the numbers of name[0], name[1] and so on.
func family(numbers map[string][]float64, name string) (flat []float64) {
	for i := 0; numbers[fmt.Sprintf("%s[%d]", name, i)] != nil; i++ {
		flat = append(flat, numbers[fmt.Sprintf("%s[%d]", name, i)]...)
	}
	return flat
}

func plainSteps(t *testing.T, steps int, args ...string) solved {
	t.Helper()
	s := attempt(t, append(args, "--tolerance", "0", "--sweeps", strconv.Itoa(steps))...)
	if s.want(t, exitNotConverged); s.Sweeps != int64(steps) {
		t.Fatalf("%d steps, want %d", s.Sweeps, steps)
	}
	return s
}

func TestMixtureByExpectationMaximisation(t *testing.T) {
	want, path := readPublished(t, "faithful").at("maximum_likelihood"), shared(t, "models/faithful.yaml")
	check := func(s solved, want published, tolerance float64) {
		near(t, "log evidence", s.LogEvidence, want.number("log_likelihood"), 1e-7)
		allNear(t, "weight", s.learned(t)["weight"], tolerance, want.numbers("weights")...)
		allNear(t, "centre", family(s.learned(t), "centre"), tolerance, want.numbers("means")...)
		allNear(t, "spread", family(s.learned(t), "spread"), tolerance, want.numbers("covariances")...)
	}
	check(plainSteps(t, 1, path), want.at("after_1_iteration"), 1e-10)
	check(solve(t, path, "--grain", "1"), want.at("converged"), 1e-5)
	fitted := solve(t, path)
	check(fitted, want.at("converged"), 1e-5)
	for i, logLikelihood := range want.numbers("log_likelihood_after_iteration_1_to_10") {
		near(t, "log evidence", plainSteps(t, i+1, path).LogEvidence, logLikelihood, 1e-8)
	}
	frozen := solve(t, path, "--parameters", fitted.path("parameters.csv"))
	if near(t, "log evidence", frozen.LogEvidence, *fitted.LogEvidence, 1e-9); strings.Contains(frozen.Method, "maximisation") {
		t.Errorf("frozen parameters were learned by %s", frozen.Method)
	}
}

func TestHiddenMarkovModel(t *testing.T) {
	for _, states := range []string{"2", "3"} {
		want := readPublished(t, "earthquakes").at("states_" + states)
		path := model(t, fmt.Sprintf(`
data: {quakes: %q}
plates: {t: rows(quakes), k: %s}
variables:
  state[t]: categorical(k)
parameters:
  initial: {type: simplex(k), start: %s}
  move[k]: {type: simplex(k), start: %s}
  rate[k]: {type: positive, start: %s}
factors:
  start: state[0] ~ Categorical(initial)
  step: state[t] ~ Categorical(move[state[t-1]])
  seen: quakes.count[t] ~ Poisson(rate[state[t]])
`, shared(t, "data/learning/earthquakes/earthquakes.csv"), states, want.text("start", "initial"), want.text("start", "transition"), want.text("start", "rates")))
		check := func(s solved, want published, tolerance float64) {
			near(t, "log evidence", s.LogEvidence, want.number("log_likelihood"), 1e-6)
			allNear(t, "initial", s.learned(t)["initial"], tolerance, want.numbers("initial")...)
			allNear(t, "move", family(s.learned(t), "move"), tolerance, want.numbers("transition")...)
			allNear(t, "rate", family(s.learned(t), "rate"), tolerance, want.numbers("rates")...)
		}
		check(plainSteps(t, 1, path), want.at("after_1_iteration"), 1e-10)
		fitted, best := solve(t, path), solve(t, path, "--task", "map")
		check(fitted, want.at("converged"), 1e-5)
		check(best, want.at("converged"), 1e-5)
		allNear(t, "state", family(fitted.byName(t, "probabilities.csv", 2), "state"), 1e-4, want.numbers("converged", "state_posterior")...)
		allNear(t, "the path", family(best.byName(t, "assignment.csv", 2), "state"), 0, want.numbers("converged", "viterbi_path")...)
		near(t, "the path's value", best.MapLogValue, want.number("converged", "viterbi_log_joint"), 1e-3)

		// Stopping after each number of steps shows the course of the accelerated run.
		last := math.Inf(1)
		for steps := range fitted.Sweeps {
			energy := *attempt(t, path, "--sweeps", fmt.Sprint(steps+1)).FreeEnergy
			if energy > last+1e-9 {
				t.Errorf("the free energy rose from %v to %v in step %d", last, energy, steps+1)
			}
			last = energy
		}
	}
}

func TestLocalLevelWithAndWithoutGaps(t *testing.T) {
	for _, series := range []string{"complete", "missing"} {
		want := readPublished(t, "nile").at(series)
		args := []string{shared(t, "models/nile.yaml"), "--data", "nile=" + shared(t, "data/learning/nile/"+want.at("data").value.(string))}
		fitted, best := solve(t, args...), want.at("maximum_likelihood")
		near(t, "log evidence", fitted.LogEvidence, best.number("log_likelihood"), 1e-7)
		allNear(t, "step", fitted.learned(t)["step"], 2e-5, math.Sqrt(best.number("level_variance")))
		allNear(t, "noise", fitted.learned(t)["noise"], 2e-5, math.Sqrt(best.number("observation_variance")))

		fixed := file(t, "parameters.csv", fmt.Sprintf("parameter,component,value\nstep,0,%v\nnoise,0,%v\n", math.Sqrt(1469.1), math.Sqrt(15099)))
		smoothed := solve(t, append(args, "--parameters", fixed)...)
		near(t, "log evidence", smoothed.LogEvidence, want.number("fixed", "log_likelihood"), 1e-8)
		allNear(t, "means", family(smoothed.byName(t, "moments.csv", 2), "level"), 1e-10, want.numbers("fixed", "smoothed_mean")...)
		allNear(t, "variances", family(smoothed.byName(t, "moments.csv", 3), "level"), 1e-10, want.numbers("fixed", "smoothed_variance")...)
	}
}

func TestVariationalMixture(t *testing.T) {
	want := readPublished(t, "faithful").at("variational_bayes", "converged")
	path := model(t, fmt.Sprintf(`
data: {geyser: %q}
plates: {i: rows(geyser), k: 6}
variables:
  kind[i]:
    type: categorical(k)
    start: sum(geyser.eruptions[i] >= [2, 2.5, 3.5, 4, 4.5])
  weight: simplex(k)
  centre[k]: vector(2)
  precision[k]: precision(2)
factors:
  few: weight ~ Dirichlet(0.001)
  prior: joint(centre[k], precision[k]) ~ NormalWishart([3.5, 70], 1, 2, inverse([[1, 0], [0, 100]]))
  pick: kind[i] ~ Categorical(weight)
  emit: vec(geyser.eruptions[i], geyser.waiting[i]) ~ MvNormal(centre[kind[i]], inverse(precision[kind[i]]))
`, shared(t, "data/learning/faithful/faithful.csv")))
	for _, grain := range []string{"1000", "1"} {
		s := solve(t, path, "--grain", grain)
		near(t, "free energy", s.FreeEnergy, -want.number("elbo"), 1e-6)
		allNear(t, "weight", s.byName(t, "moments.csv", 2)["weight"], 1e-6, want.numbers("expected_weights")...)
		allNear(t, "centre", family(s.byName(t, "moments.csv", 2), "centre"), 1e-6, want.numbers("m")...)
		if s.Exact {
			t.Error("a variational answer is called exact")
		}
	}
}

func TestEightSchoolsIsExact(t *testing.T) {
	for _, value := range readPublished(t, "eight_schools").at("cases").value.([]any) {
		want, prior := published{value}, ""
		if want.at("mu_prior_sd").value != nil {
			prior = "top: mu ~ Normal(0, " + want.text("mu_prior_sd") + ")"
		}
		s := solve(t, model(t, fmt.Sprintf(`
data: {schools: %q}
plates: {j: rows(schools)}
variables:
  mu: real
  theta[j]: real
factors:
  each: theta[j] ~ Normal(mu, %v)
  seen: schools.effect[j] ~ Normal(theta[j], schools.stderr[j])
  %s
`, shared(t, "data/learning/eight_schools/schools.csv"), want.number("tau"), prior)))
		s.hasMoments(t, "mu", 1e-11, want.number("mu_mean"), want.number("mu_variance"))
		allNear(t, "means", family(s.byName(t, "moments.csv", 2), "theta"), 1e-11, want.numbers("theta_mean")...)
		allNear(t, "variances", family(s.byName(t, "moments.csv", 3), "theta"), 1e-11, want.numbers("theta_variance")...)
		if prior != "" {
			near(t, "log evidence", s.LogEvidence, want.number("log_evidence"), 1e-10)
		}
		if !s.Exact {
			t.Error("the answer is not called exact")
		}
	}
}

func TestCertifiedRegressions(t *testing.T) {
	for name, value := range readPublished(t, "nist").at("problems").value.(map[string]any) {
		want := published{value}
		for _, start := range []string{"start_1", "start_2"} {
			text := fmt.Sprintf("data: {d: %q}\nplates: {i: rows(d)}\ndefine:\n  x: d.x[i]\nfactors:\n  fit: d.y[i] ~ Normal(%s, %v)\nvariables:\n",
				shared(t, "data/learning/nist/"+name+".csv"), want.at("formula").value, want.number("residual_standard_deviation"))
			for i, b := range want.numbers(start) {
				text += fmt.Sprintf("  b%d: {type: real, start: %v}\n", i+1, b)
			}
			for tolerance, digits := range map[string]float64{"1e-6": 5, "1e-10": 7} {
				t.Run(name+" "+start+" "+tolerance, func(t *testing.T) {
					s := solve(t, model(t, text), "--tolerance", tolerance)
					for i, b := range want.numbers("parameters") {
						key, sd := "b"+strconv.Itoa(i+1), want.numbers("standard_deviations")[i]
						near(t, key, &s.byName(t, "moments.csv", 2)[key][0], b, math.Abs(b)*math.Pow(10, -digits))
						near(t, "the sd of "+key, new(math.Sqrt(s.byName(t, "moments.csv", 3)[key][0])), sd, sd*math.Pow(10, -digits))
					}
				})
			}
		}
	}
}

const fewRows = "y,n,x\n1.5,3,1\n0.2,0,2\n2.9,5,3\n4.1,2,4\n3.3,7,5\n"

var fewY, fewN = []float64{1.5, 0.2, 2.9, 4.1, 3.3}, []float64{3, 0, 5, 2, 7}

func overFewRows(t *testing.T, text string) string {
	return model(t, "data: {d: d.csv}\nplates: {i: rows(d)}\n"+text+"\n", "d.csv", fewRows)
}

// A belief over a single number is its exact posterior, conjugate or not.
func TestBeliefOverOneNumber(t *testing.T) {
	each := func(column []float64, log func(float64) float64) (total float64) {
		for _, x := range column {
			total += log(x)
		}
		return total
	}
	normal := func(sd float64) float64 { return each(fewY, distuv.Normal{Mu: 2, Sigma: sd}.LogProb) }
	for _, c := range []struct {
		typed, prior, seen string
		log                func(p float64) float64
	}{
		{"positive", "Gamma(2, 3)", "d.n[i] ~ Poisson(2 * p)", func(p float64) float64 {
			return distuv.Gamma{Alpha: 2, Beta: 3}.LogProb(p) + each(fewN, distuv.Poisson{Lambda: 2 * p}.LogProb)
		}},
		{"positive", "Gamma(2, 3)", "d.y[i] ~ Normal(2, 1 / sqrt(p))", func(p float64) float64 {
			return distuv.Gamma{Alpha: 2, Beta: 3}.LogProb(p) + normal(1/math.Sqrt(p))
		}},
		{"positive", "InverseGamma(6, 3)", "d.y[i] ~ Normal(2, sqrt(p))", func(p float64) float64 {
			return distuv.InverseGamma{Alpha: 6, Beta: 3}.LogProb(p) + normal(math.Sqrt(p))
		}},
		{"positive", "HalfNormal(2)", "d.y[i] ~ Normal(2, p)", func(p float64) float64 { return math.Ln2 + distuv.Normal{Sigma: 2}.LogProb(p) + normal(p) }},
		{"positive", "LogNormal(0, 0.5)", "d.y[i] ~ Exponential(p)", func(p float64) float64 {
			return distuv.LogNormal{Sigma: 0.5}.LogProb(p) + each(fewY, distuv.Exponential{Rate: p}.LogProb)
		}},
		{"probability", "Beta(2, 3)", "d.n[i] ~ Binomial(8, p)", func(p float64) float64 {
			if p >= 1 {
				return math.Inf(-1)
			}
			return distuv.Beta{Alpha: 2, Beta: 3}.LogProb(p) + each(fewN, distuv.Binomial{N: 8, P: p}.LogProb)
		}},
	} {
		var mass, first, second float64
		for u := -12.0; u < 6; u += 1.0 / 256 {
			p := math.Exp(u)
			weight := math.Exp(c.log(p)) * p / 256
			mass, first, second = mass+weight, first+weight*p, second+weight*p*p
		}
		t.Run(c.prior+" "+c.seen, func(t *testing.T) {
			s := solve(t, overFewRows(t, "variables: {p: "+c.typed+"}\nfactors:\n  prior: p ~ "+c.prior+"\n  seen: "+c.seen))
			s.hasMoments(t, "p", 1e-8, first/mass, second/mass-first*first/mass/mass)
			near(t, "log evidence", s.LogEvidence, math.Log(mass), 1e-8)
		})
	}
}

// isPeak checks that the log likelihood at x is the reported one, and that moving any coordinate lowers it.
func isPeak(t *testing.T, s solved, tolerance float64, logLikelihood func(x []float64) float64, x ...float64) {
	t.Helper()
	peak := logLikelihood(x)
	near(t, "log evidence", s.LogEvidence, peak, tolerance)
	for i, at := range x {
		for _, move := range []float64{-1e-3, 1e-3} {
			if x[i] = at * (1 + move); logLikelihood(x) > peak+tolerance {
				t.Errorf("moving coordinate %d of %v raises the log likelihood by %g", i, x, logLikelihood(x)-peak)
			}
		}
		x[i] = at
	}
}

func TestLearningWithoutAClosedForm(t *testing.T) {
	for _, c := range []struct {
		b, seen string
		log     func(a, b, x, y, n float64) float64
	}{
		{"positive", "d.y[i] ~ Gamma(a, b)", func(a, b, _, y, _ float64) float64 { return distuv.Gamma{Alpha: a, Beta: b}.LogProb(y) }},
		{"real", "d.n[i] ~ Poisson(a * exp(b * d.x[i]))", func(a, b, x, _, n float64) float64 { return distuv.Poisson{Lambda: a * math.Exp(b*x)}.LogProb(n) }},
		{"probability", "d.y[i] ~ Normal(b * d.x[i], a)", func(a, b, x, y, _ float64) float64 { return distuv.Normal{Mu: b * x, Sigma: a}.LogProb(y) }},
	} {
		s := solve(t, overFewRows(t, "parameters: {a: positive, b: "+c.b+"}\nfactors:\n  seen: "+c.seen))
		isPeak(t, s, 1e-9, func(p []float64) (total float64) {
			for i := range fewY {
				total += c.log(p[0], p[1], float64(i+1), fewY[i], fewN[i])
			}
			return total
		}, s.learned(t)["a"][0], s.learned(t)["b"][0])
	}

	// Two coupled means leave the covariance to quasi-Newton steps. Its peak is the covariance of the residuals.
	s := solve(t, overFewRows(t, "parameters: {a: vector(2), b: vector(2), c: covariance(2)}\nfactors:\n  seen: vec(d.y[i], d.n[i]) ~ MvNormal(a + b * d.x[i], c)"))
	allNear(t, "a", s.learned(t)["a"], 1e-5, 0.15, 0.4)
	allNear(t, "b", s.learned(t)["b"], 1e-5, 0.75, 1)
	y, n := []float64{0.6, -1.45, 0.5, 0.95, -0.6}, []float64{1.6, -2.4, 1.6, -2.4, 1.6}
	allNear(t, "c", s.learned(t)["c"], 1e-5, floats.Dot(y, y)/5, floats.Dot(y, n)/5, floats.Dot(y, n)/5, floats.Dot(n, n)/5)
}

func TestACollapsingComponentIsNamed(t *testing.T) {
	for _, law := range []string{"Normal(", "StudentT(5, "} {
		s := attempt(t, overFewRows(t, `variables:
  z[i]: categorical(2)
parameters:
  mean: {type: vector(2), start: [3, 0.2]}
  wide: positive
  narrow: {type: positive, start: 0.1}
factors:
  seen: d.y[i] ~ `+law+`mean[z[i]], if(z[i], narrow, wide))`))
		if s.want(t, exitNotConverged); !strings.Contains(strings.Join(s.Notes, ""), "narrow collapsed") {
			t.Errorf("the notes are %q", s.Notes)
		}
	}
}

// The factors form a tree, so propagation must agree with elimination, beside clamps, a fixed factor and a gap.
func TestLearningAndPredictingByPropagation(t *testing.T) {
	path := model(t, `
data: {d: d.csv}
plates: {t: rows(d), k: 2}
variables:
  z[t]: categorical(k)
parameters:
  pull: {type: real, start: 0.5}
  mean[k]: {type: real, start: [0, 3]}
factors:
  lean: Energy(0.2 * z[t])
  prior: pull ~ Normal(0, 2)
  step: Energy(pull * (z[t] != z[t-1]) + log(1 + exp(-pull)))
  seen: d.y[t] ~ Normal(mean[z[t]], 1)
observe:
  z[t]: d.z[t]
predict:
  same: z[4] == z[3]
`, "d.csv", "t,y,z\n0,0.1,0\n1,-0.4,0\n2,1.2,\n3,3.1,1\n4,,\n5,2.2,\n6,3.5,\n7,0.9,\n")
	want := solve(t, path)
	for _, grain := range []string{"100", "1"} {
		got := solve(t, path, "--method", "loopy", "--grain", grain)
		near(t, "log evidence", got.LogEvidence, *want.LogEvidence, 1e-7)
		allNear(t, "pull", got.learned(t)["pull"], 1e-4, want.learned(t)["pull"]...)
		for _, name := range []string{"d.y[4]", "same"} {
			got.hasMoments(t, name, 1e-4, want.byName(t, "moments.csv", 2)[name][0], want.byName(t, "moments.csv", 3)[name][0])
		}
	}
	solve(t, path, "--method", "loopy", "--task", "map")
}

func TestARandomFieldIsFittedWithItsNormaliser(t *testing.T) {
	const text = `data: {d: d.csv}
plates: {i: rows(d)}
variables:
  y[i]: boolean
parameters: {slope: real, bond: real}
factors:
  prior: bond ~ Normal(0, 2)
  own: Energy(-slope * d.x[i] * y[i])
  pair: Energy(-bond * (y[i] == y[i-1]))
observe:
  y[i]:
    is: d.y[i]
`
	xs, table := []float64{1, 2, -1, 0.5, -2, 1, 3}, "x,y\n1,1\n2,1\n-1,1\n0.5,0\n-2,0\n1,0\n3,\n"
	logLikelihood := func(p []float64) float64 {
		var seen, all float64
		for states := range 1 << len(xs) {
			log := 0.0
			for i, x := range xs {
				if log += p[0] * x * float64(states>>i&1); i > 0 {
					log += p[1] * equal(states>>i&1, states>>(i-1)&1)
				}
			}
			seen, all = seen+math.Exp(log)*equal(states&0b111111, 0b000111), all+math.Exp(log)
		}
		return math.Log(seen/all) + distuv.Normal{Sigma: 2}.LogProb(p[1])
	}
	for _, flags := range [][]string{nil, {"--grain", "1", "--nodes", "2"}} {
		s := solve(t, append(flags, model(t, text+"    normalised: true\n", "d.csv", table), "--tolerance", "1e-10")...)
		isPeak(t, s, 1e-8, logLikelihood, s.learned(t)["slope"][0], s.learned(t)["bond"][0])
	}
	ctl(t, "plan", model(t, text, "d.csv", table)).want(t, exitDone, "Nothing normalises the Energy own")
}

func TestAParameterWithinAJointGaussiansFactorsMaximisesItsEvidence(t *testing.T) {
	const rest = `
data: {d: d.csv}
plates: {i: rows(d)}
variables: {a: real, b: real}
factors:
  pa: a ~ Normal(0, 1)
  pb: b ~ Normal(0, 1)
  seen: d.y[i] ~ Logit(gain * (a + b * d.x[i]))
`
	const table = "x,y\n-3,0\n-2,0\n-2,0\n-1,0\n-1,1\n0,0\n0,1\n1,1\n1,1\n2,0\n2,1\n3,1\n3,1\n4,1\n"
	s := solve(t, model(t, "parameters: {gain: positive}"+rest, "d.csv", table))
	fixed := model(t, "constants: {gain: 1}"+rest, "d.csv", table)
	isPeak(t, s, 1e-7, func(x []float64) float64 {
		return *solve(t, fixed, "--set", "gain="+strconv.FormatFloat(x[0], 'g', -1, 64), "--tolerance", "1e-9").LogEvidence
	}, s.learned(t)["gain"][0])
}

func TestRoughEarlyRunsLeaveTheOptimumWhereItIs(t *testing.T) {
	const lattice = `
plates: {x: 8, y: 8}
variables:
  spin[x][y]: boolean
factors:
  seen: Energy((1 + sin(x + 3 * y * y) - level * spin[x][y])^2)
  across: Energy(0.8 * (spin[x][y] != spin[x+1][y]))
  down: Energy(0.8 * (spin[x][y] != spin[x][y+1]))
`
	learned := solve(t, file(t, "learned.yaml", lattice+"parameters:\n  level: {type: real, start: 2}\n"), "--method", "loopy")
	level, err := strconv.ParseFloat(learned.rows(t, "parameters.csv")[0][2], 64)
	jobtest.Must(t, err)
	fixed := file(t, "fixed.yaml", lattice+"constants: {level: 0}\n")
	evidence := func(level float64) float64 {
		return *solve(t, fixed, "--method", "loopy", "--tolerance", "1e-10", "--set", fmt.Sprint("level=", level)).LogEvidence
	}
	// The peak of a parabola through three runs that do not learn.
	const step = 1e-2
	below, at, above := evidence(level-step), evidence(level), evidence(level+step)
	near(t, "the log evidence", learned.LogEvidence, at+(above-below)*(above-below)/(8*(2*at-above-below)), 1e-6)
}
