package formula

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lent-inference/lent/factornode/codec"
)

func evaluate(t *testing.T, b *Builder, inputs []Node, at []float64, output Node) float64 {
	t.Helper()
	var p Program
	if err := codec.Unmarshal(codec.Marshal(b.Compile(inputs, output)), &p); err != nil {
		t.Fatal(err)
	}
	m := p.Borrow()
	defer m.Release()
	for i, x := range at {
		m.Input(i)[0] = x
	}
	m.Run(1, nil)
	return m.Output(0)[0]
}

// grow returns a random expression and its value, worked out without the builder.
func grow(b *Builder, random *rand.Rand, inputs []Node, at []float64, depth int) (Node, float64) {
	if depth == 0 {
		if i := random.IntN(len(inputs) + 1); i < len(inputs) {
			return inputs[i], at[i]
		}
		x := float64(random.IntN(3))
		return b.Number(x), x
	}
	x, u := grow(b, random, inputs, at, depth-1)
	y, v := grow(b, random, inputs, at, random.IntN(depth))
	positive, w := b.Shift(1, b.Power(y, 2)), 1+v*v
	switch choice := random.IntN(9); choice {
	case 0, 1, 2:
		op := []Op{Add, Sub, Mul}[choice]
		return b.Binary(op, x, y), binary[op](u, v)
	case 3:
		op := []Op{Div, Atan2}[random.IntN(2)]
		return b.Binary(op, x, positive), binary[op](u, w)
	case 4:
		op := []Op{Sin, Cos, Tanh, Erfc, Softplus}[random.IntN(5)]
		return b.Unary(op, x), unary[op](u)
	case 5:
		op := []Op{Log, LogGamma}[random.IntN(2)]
		return b.Unary(op, positive), unary[op](w)
	case 6:
		return b.Binary(Raise, positive, b.Unary(Tanh, x)), math.Pow(w, math.Tanh(u))
	case 7:
		return b.Select(b.Binary(Less, inputs[0], One), x, y), map[bool]float64{true: u, false: v}[at[0] < 1]
	default:
		return b.Div(b.Power(x, 2), b.Power(inputs[1], 0.5)), u * u / math.Sqrt(at[1])
	}
}

func TestValuesGradientsAndExpansionsAgree(t *testing.T) {
	for seed := range uint64(400) {
		random, b := rand.New(rand.NewPCG(seed, 1)), NewBuilder()
		inputs := []Node{b.Input(1), b.Input(2)}
		at := []float64{0.5 + random.Float64(), 0.5 + random.Float64()}
		root, want := grow(b, random, inputs, at, 4)
		check := func(what string, got, want, tolerance float64) {
			if !(math.Abs(got-want) <= tolerance*(1+math.Abs(want))) {
				t.Fatalf("seed %d: %s is %v, want %v", seed, what, got, want)
			}
		}
		check("the value", evaluate(t, b, inputs, at, root), want, 1e-11)

		var terms []Node
		for _, monomial := range b.Expand(root, 2, func(n Node) bool { return n == inputs[1] }) {
			if b.Class(monomial.Coefficient)&2 != 0 {
				t.Fatalf("seed %d: a coefficient has the expanded input", seed)
			}
			terms = append(terms, b.Mul(monomial.Coefficient, b.Product(monomial.Atoms)))
		}
		check("the expansion", evaluate(t, b, inputs, at, b.Sum(terms...)), want, 1e-9)

		for i, slope := range b.Gradient(root, inputs) {
			moved := func(by float64) float64 {
				point := []float64{at[0], at[1]}
				point[i] += by
				return evaluate(t, b, inputs, point, root)
			}
			check("a slope", evaluate(t, b, inputs, at, slope), (moved(1e-6)-moved(-1e-6))/2e-6, 1e-5)
		}
	}
}

func TestEntriesOutsideATableAreNaN(t *testing.T) {
	b := NewBuilder()
	inputs := []Node{b.Input(1), b.Input(1)}
	table := b.AddTable(Table{Values: []float64{9, 1, 2, 9, 3, 4}, Offset: 1, Stride: 3, Items: 2, Width: 2})
	for _, component := range []Node{inputs[1], One} {
		entry := b.Entry(table, inputs[0], component, 0)
		if got := evaluate(t, b, inputs, []float64{1, 1}, entry); got != 4 {
			t.Errorf("got %v, want 4", got)
		}
		for _, item := range []float64{-1, 0.5, 2, math.NaN()} {
			if got := evaluate(t, b, inputs, []float64{item, 1}, entry); !math.IsNaN(got) {
				t.Errorf("item %v: got %v", item, got)
			}
		}
	}
}
