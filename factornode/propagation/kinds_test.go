package propagation_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/jobtest"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &parity{} }) }

// parity is a user's kind without a table: the weight 1 where the bits add up to an even number, and odd elsewhere.
type parity struct{ odd []float64 }

func (*parity) Kind() string                        { return "parity" }
func (p *parity) Len() int                          { return len(p.odd) }
func (*parity) Check(int, []factornode.Space) error { return nil }
func (p *parity) Code(c *codec.Codec)               { codec.Numbers(c, &p.odd) }

func (p *parity) Select(factors []int32) factornode.Batch {
	return &parity{factornode.Pick(p.odd, 1, factors)}
}

func pool(at belief.Temperature, a, b float64) float64 {
	if at == belief.Max {
		return max(a, b)
	}
	return a + b
}

func evenAndOdd(at belief.Temperature, in [][]float64, skipped int) (even, odd float64) {
	even = 1
	for channel, bit := range in {
		if channel != skipped {
			even, odd = pool(at, even*bit[0], odd*bit[1]), pool(at, even*bit[1], odd*bit[0])
		}
	}
	return even, odd
}

func (p *parity) MessagesOf(factor int, at belief.Temperature, in, out [][]float64) {
	if p.odd[factor] < 0 {
		panic("a negative weight")
	}
	for channel := range out {
		even, odd := evenAndOdd(at, in, channel)
		out[channel][0], out[channel][1] = pool(at, even, p.odd[factor]*odd), pool(at, odd, p.odd[factor]*even)
	}
}

func (p *parity) EnergyOf(factor int, in [][]float64) float64 {
	_, odd := evenAndOdd(belief.Sum, in, -1)
	return odd * belief.Entropy(p.odd[factor:factor+1])
}

func TestAKindWithOnlyMessagesAgreesWithItsTables(t *testing.T) {
	odd := []float64{0.2, 0, 3}
	scopes := []factornode.Var{0, 1, 2, 2, 3, 4, 4, 5, 6}
	for _, observed := range [][]factornode.Var{nil, {3}, {4, 5, 6}} {
		build := func(batch factornode.Batch) *factornode.Graph {
			g := discrete(t, slices.Repeat([]int{2}, 7)...)
			add(t, g, batch, 3, scopes...)
			for v := range factornode.Var(7) {
				add(t, g, table.NewDense([]float64{1, math.Sqrt(0.3 + float64(v))}), 1, v)
			}
			jobtest.Must(t, clamp.ObserveAll(g, observed, slices.Repeat([]float64{1}, len(observed))))
			return g
		}
		var tables [][]float64
		for _, w := range odd {
			tables = append(tables, []float64{1, w, w, 1, w, 1, 1, w})
		}
		checkTree(t, build(&parity{odd}), jobtest.Enumerate(build(table.NewDense(tables...))), len(observed))
	}
}

func TestAKindWithOnlyMessagesCanRuleTheEvidenceOut(t *testing.T) {
	for _, observed := range [][]factornode.Var{{0}, {0, 1}} {
		g := discrete(t, 2, 2, 2)
		add(t, g, &parity{[]float64{0, 0}}, 2, 0, 1, 1, 2)
		jobtest.Must(t, clamp.Observe(g, 2, 1))
		jobtest.Must(t, clamp.ObserveAll(g, observed, make([]float64, len(observed))))
		if _, err := solve(g, nil); !hasNoAnswer(err) {
			t.Errorf("observing %v gave %v", observed, err)
		}
	}
}

func TestAPanicNamesItsFactor(t *testing.T) {
	g := discrete(t, 2, 2, 2, 2)
	add(t, g, &parity{[]float64{1, -1, 1}}, 2, 0, 1, 1, 2, 2, 3)
	if _, err := solve(g, nil); err == nil || !strings.Contains(err.Error(), "factor 1, of the kind") {
		t.Errorf("got %v", err)
	}
}
