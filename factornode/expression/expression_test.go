package expression

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/factornode/link"
	"github.com/lent-inference/lent/internal/kernel/isa"
)

// The log weight is -(x - mean[state])² * precision[state], with a mean and a precision for each state in the slots.
func TestTablesAndGradientsByProductsAndDirectly(t *testing.T) {
	for range isa.Each {
		for _, c := range []struct {
			states    int
			apart     float64
			byProduct bool
		}{{2, 1, true}, {11, 1, true}, {16, 1, true}, {3, 1e7, false}} {
			const count = 301
			random, b := rand.New(rand.NewPCG(1, 2)), formula.NewBuilder()
			column, factors, slots, posteriors := make([]float64, count), make([]int32, count), make([]float64, 2*c.states), make([]float64, count*c.states)
			for i := range column {
				column[i], factors[i] = 1e3+c.apart*float64(i%c.states)+random.NormFloat64(), int32(i*7%count)
			}
			for state := range c.states {
				slots[2*state], slots[2*state+1] = 1e3+c.apart*float64(state), 0.5+random.Float64()
			}
			x, state, table := b.Input(Data), b.Input(State), b.AddTable(formula.Table{Stride: 2, Items: c.states, Width: 2})
			log := b.Scale(-1, b.Mul(b.Power(b.Sub(x, b.Entry(table, state, formula.Zero, Slot)), 2), b.Entry(table, state, formula.One, Slot)))
			tables := NewTables(Source{
				Builder: b, Count: count, Inputs: []formula.Node{x}, Columns: [][]float64{column},
				Spaces: factornode.Signature{factornode.Discrete(c.states)}, Point: []formula.Node{state},
			}, log)
			if tables.Tune(slots); tables.product.serves(factors) != c.byProduct {
				t.Fatalf("%+v: the product serves: %v", c, !c.byProduct)
			}

			wantLogs, wantGradient := make([]float64, len(posteriors)), make([]float64, len(slots))
			for at := range posteriors {
				s := at % c.states
				deviation, weight := column[factors[at/c.states]]-slots[2*s], random.Float64()
				posteriors[at], wantLogs[at] = weight, -deviation*deviation*slots[2*s+1]
				wantGradient[2*s] += weight * 2 * deviation * slots[2*s+1]
				wantGradient[2*s+1] -= weight * deviation * deviation
			}
			logs, tally := make([]float64, len(posteriors)), factornode.Tally{Gradient: make([]float64, len(slots))}
			tables.LogTables(factors, logs)
			tables.Attend(factors[:3], posteriors, &tally)
			tables.Attend(factors[3:], posteriors[3*c.states:], &tally)
			if tally.Settle(); !floats.EqualApprox(logs, wantLogs, 1e-10) || !floats.EqualApprox(tally.Gradient, wantGradient, 1e-9) {
				t.Errorf("%+v: the tables differ by %g, and the gradient is %v, want %v", c, floats.Distance(logs, wantLogs, 1), tally.Gradient, wantGradient)
			}
		}
	}
}

func TestQuadratureAgreesWithThePoissonLink(t *testing.T) {
	tilted := func(kind factornode.Projected, mean, variance float64) []float64 {
		site := factornode.Tilt{Means: []float64{mean}, Variances: []float64{variance}, Precisions: []float64{0}, Shifts: []float64{0}, LogMasses: []float64{0}}
		kind.Tilt(0, site)
		return []float64{site.Precisions[0], site.Shifts[0], site.LogMasses[0]}
	}
	for _, count := range []float64{3, 900} {
		b := formula.NewBuilder()
		x, at := b.Input(Real), b.Input(Real)
		logFactorial, _ := math.Lgamma(count + 1)
		// The sum under the logarithm keeps the builder from cancelling it against the exponential.
		rate := b.Shift(1e-300, b.Unary(formula.Exp, at))
		sites := NewSites(Source{Builder: b, Count: 1, Spaces: factornode.Signature{factornode.Real(1)}, Point: []formula.Node{x}},
			Projection{Argument: x, At: at, Log: b.Shift(-logFactorial, b.Sub(b.Scale(count, b.Log(rate)), rate))})
		poisson := link.NewPoisson(link.Linear{Arity: 1, Weights: []float64{1}}, []float64{count})
		for _, mean := range []float64{-30, 0, 2, 9} {
			for _, variance := range []float64{0, 1e-6, 0.1, 4, 1e4, 1e100} {
				if got, want := tilted(sites, mean, variance), tilted(poisson, mean, variance); !floats.EqualApprox(got, want, 2e-3) {
					t.Errorf("%v counted at %v, %v: got %v, want %v", count, mean, variance, got, want)
				}
			}
		}
	}
}
