package gaussian_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/gaussian"
	"github.com/lent-inference/lent/factornode/linear"
	"github.com/lent-inference/lent/internal/format"
)

func nearShare(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// squaresBelow returns 0² + 1² + ... + (n-1)².
func squaresBelow(n float64) float64 { return (n - 1) * n * (2*n - 1) / 6 }

// A straight line without closures bends like a beam, so its condition number grows as the fourth power of its length.
func TestALongLineOfPosesKeepsItsDigits(t *testing.T) {
	for _, poses := range []int{300, 3000, 60000} {
		var text strings.Builder
		for i := 1; i < poses; i++ {
			fmt.Fprintln(&text, "EDGE_SE2", i-1, i, "1 0 0 400 0 0 400 0 10000")
		}
		g := read(t, text.String(), format.Options{})
		s := solve(t, g, itemised(belief.Sum, 0))
		for v := 1; v < poses; v += 97 {
			n, covariance := float64(v), s.Variable(factornode.Covariances, factornode.Var(v))
			nearShare(t, "along", covariance[0], n/400, 1e-6)
			nearShare(t, "across", covariance[4], n/400+1e-4*squaresBelow(n), 1e-6)
			nearShare(t, "angle", covariance[8], 1e-4*n, 1e-6)
			nearShare(t, "gap", s.Factor(factornode.Accounts, factornode.FactorID(v-1))[1], 1.5, 1e-6)
		}
		want := float64(poses-1) * math.Log(400*400*10000)
		near(t, "evidence", list(s.Figures[factornode.LogDeterminant]-want, s.Figures[factornode.LogEvidence], s.Entry.FreeEnergy()), list(0, 0, 0), 1e-4)
		if len(s.Notes) > 0 {
			t.Errorf("%d poses have the notes %v", poses, s.Notes)
		}
	}
}

// Only its start holds an integrated random walk, by far less than float64 can add to the diagonal.
func TestALongIntegratedWalkIsNotSingular(t *testing.T) {
	const steps = 50000
	g := &factornode.Graph{}
	numbers(t, g, factornode.Indexed("x"), steps)
	var triples []factornode.Var
	for v := range factornode.Var(steps - 2) {
		triples = append(triples, v, v+1, v+2)
	}
	add(t, g, "start", linear.Normal(nil, 0.3, 5), 0)
	add(t, g, "slope", linear.Normal(list(1), 0.3, 2), 0, 1)
	add(t, g, "bend", linear.Normal(list(-1, 2), 0.3, make([]float64, steps-2)...), triples...)
	for _, at := range []belief.Temperature{belief.Sum, belief.Max} {
		s := solve(t, g, itemised(at, 0))
		for v := 0; v < steps; v += 111 {
			n := float64(v)
			variance := 0.09 * (1 + squaresBelow(n+1))
			near(t, "mean", list((s.Variable(factornode.Values, factornode.Var(v))[0]-5-2*n)/math.Sqrt(variance)), list(0), 1e-6)
			if at == belief.Sum {
				nearShare(t, "variance", s.Variable(factornode.Covariances, factornode.Var(v))[0], variance, 1e-6)
			}
		}
		near(t, "log determinant", list(s.Figures[factornode.LogDeterminant]+steps*math.Log(0.09)), list(0), 1e-5)
		if !s.Exact {
			t.Errorf("not exact: %v", s.Notes)
		}
	}
}

// One stiff pair of variables makes the whole stage use roots. Beside it, the rest must be as without it.
func TestRootsAgreeWithThePrecision(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if seed%5 == 0 {
				gaussian.SliceFinely(t)
			}
			build := func() *factornode.Graph { return randomLinear(t, rand.New(rand.NewPCG(seed, 0)), true, false) }
			plain, g := solve(t, build(), itemised(belief.Sum, 0)), build()
			p, factors := factornode.Var(len(g.Spaces())), factornode.FactorID(g.Factors())
			numbers(t, g, factornode.Named("p", "q"), 2)
			add(t, g, "prior", linear.Normal(nil, 3, 1), p)
			add(t, g, "tie", linear.Normal(list(1), 1e-9, 2), p, p+1)
			s := solve(t, g, itemised(belief.Sum, int(seed%3)))
			near(t, "the stiff pair", list(s.Variable(factornode.Values, p+1)[0], s.Variable(factornode.Covariances, p+1)[0]), list(3, 9), 1e-9)
			near(t, "log evidence", list(s.Figures[factornode.LogEvidence], -s.Entry.FreeEnergy()),
				list(plain.Figures[factornode.LogEvidence], -plain.Entry.FreeEnergy()), 1e-5)
			for v := range p {
				for _, topic := range []factornode.Topic{factornode.Values, factornode.Covariances} {
					near(t, "moments", s.Variable(topic, v), plain.Variable(topic, v), 1e-9)
				}
			}
			for f := range factors {
				for _, topic := range []factornode.Topic{factornode.Accounts, factornode.Defects} {
					near(t, "accounts", s.Factor(topic, f), plain.Factor(topic, f), 1e-9)
				}
			}
		})
	}
}
