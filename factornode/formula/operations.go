package formula

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// Op is an operation. Its number is stored in programs.
type Op uint8

// The operations. A comparison gives 1 or 0.
const (
	Constant Op = iota
	Input
	Select

	Power
	Exp
	Log
	Sin
	Cos
	Tanh
	Abs
	Floor
	Erfc
	LogGamma
	Digamma
	// Softplus is log(1 + exp(x)).
	Softplus
	// Missing tells whether its operand is NaN.
	Missing

	Entry
	Call
	Add
	Sub
	Mul
	Div
	// Weigh is a product that is 0 where its first operand is, even if the second is infinite.
	Weigh
	Raise
	// Mod has the sign of its second operand.
	Mod
	Atan2
	Less
	Equal

	// scale and shift are Mul and Add with a constant in the instruction.
	scale
	shift
	operations
)

func (op Op) operands() int {
	switch {
	case op < Select:
		return 0
	case op == Select:
		return 3
	case op < Entry || op >= scale:
		return 1
	default:
		return 2
	}
}

// Affine tells whether the operation can be part of an affine function of its inputs.
func (op Op) Affine() bool { return op == Input || op == Select || op >= Add && op <= Weigh }

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

var unary = [operations]func(x float64) float64{
	Exp: math.Exp, Log: math.Log, Sin: math.Sin, Cos: math.Cos, Tanh: math.Tanh, Abs: math.Abs, Floor: math.Floor,
	Erfc: math.Erfc, Digamma: digamma,
	LogGamma: func(x float64) float64 {
		if x < 0 {
			return math.NaN()
		}
		value, _ := math.Lgamma(x)
		return value
	},
	Softplus: func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) },
	Missing:  func(x float64) float64 { return truth(math.IsNaN(x)) },
}

func digamma(x float64) float64 {
	if !(x > 0) {
		return math.NaN()
	}
	return mathext.Digamma(x)
}

var binary = [operations]func(x, y float64) float64{
	Add:   func(x, y float64) float64 { return x + y },
	Sub:   func(x, y float64) float64 { return x - y },
	Mul:   func(x, y float64) float64 { return x * y },
	Div:   func(x, y float64) float64 { return x / y },
	Mod:   func(x, y float64) float64 { return x - y*math.Floor(x/y) },
	Less:  func(x, y float64) float64 { return truth(x < y) },
	Equal: func(x, y float64) float64 { return truth(x == y) },
	Weigh: weigh, Raise: math.Pow, Atan2: math.Atan2,
}

func weigh(x, y float64) float64 {
	if x == 0 {
		return 0
	}
	return x * y
}

// Gradient returns the derivative of root with respect to each of the given
// inputs or entries, by one backward pass. The indices of entries count as constant.
func (b *Builder) Gradient(root Node, targets []Node) []Node {
	active := map[Node]bool{}
	for _, target := range targets {
		active[target] = true
	}
	var order []Node
	b.Walk(func(n Node) bool { return b.terms[n].Op == Entry }, func(n Node) {
		if t := b.terms[n]; t.Op != Entry && (active[t.A] || active[t.B] || active[t.C]) {
			active[n], order = true, append(order, n)
		}
	}, root)

	shares := map[Node][]Node{root: {One}}
	for i := len(order) - 1; i >= 0; i-- {
		n := order[i]
		t, adjoint := b.terms[n], b.Sum(shares[n]...)
		for which, operand := range []Node{t.A, t.B, t.C} {
			if active[operand] {
				shares[operand] = append(shares[operand], b.pull(n, which, adjoint))
			}
		}
	}
	gradient := make([]Node, len(targets))
	for i, target := range targets {
		gradient[i] = b.Sum(shares[target]...)
	}
	return gradient
}

// pull returns what an operand of n receives of n's adjoint.
func (b *Builder) pull(n Node, which int, adjoint Node) Node {
	t := b.terms[n]
	switch {
	case t.Op == Select:
		return []Node{Zero, b.Select(t.A, adjoint, Zero), b.Select(t.A, Zero, adjoint)}[which]
	case t.Op.operands() == 1:
		return b.chain(adjoint, b.slope(n))
	}
	return b.chain(adjoint, b.partials(n)[which])
}

// chain keeps the slope of a branch that is not taken, which may be NaN, out of the product.
func (b *Builder) chain(adjoint, slope Node) Node {
	if op := b.terms[adjoint].Op; op == Select || op == Weigh {
		return b.Binary(Weigh, adjoint, slope)
	}
	return b.Mul(adjoint, slope)
}

func (b *Builder) slope(n Node) Node {
	t := b.terms[n]
	switch x := t.A; t.Op {
	case Power:
		return b.Scale(t.Value(), b.Power(x, t.Value()-1))
	case Exp:
		return n
	case Log:
		return b.Power(x, -1)
	case Sin:
		return b.Unary(Cos, x)
	case Cos:
		return b.Scale(-1, b.Unary(Sin, x))
	case Tanh:
		return b.Sub(One, b.Power(n, 2))
	case Abs:
		return b.Select(b.Binary(Less, x, Zero), b.Number(-1), One)
	case Erfc:
		return b.Scale(-2/math.SqrtPi, b.Unary(Exp, b.Scale(-1, b.Power(x, 2))))
	case LogGamma:
		return b.Unary(Digamma, x)
	case Softplus:
		return b.Unary(Exp, b.Sub(x, n))
	default:
		return Zero
	}
}

func (b *Builder) partials(n Node) [2]Node {
	t := b.terms[n]
	switch x, y := t.A, t.B; t.Op {
	case Add:
		return [2]Node{One, One}
	case Sub:
		return [2]Node{One, b.Number(-1)}
	case Mul, Weigh:
		return [2]Node{y, x}
	case Div:
		return [2]Node{b.Power(y, -1), b.Scale(-1, b.Div(n, y))}
	case Raise:
		return [2]Node{b.Mul(y, b.Binary(Raise, x, b.Shift(-1, y))), b.Binary(Weigh, n, b.Log(x))}
	case Mod:
		return [2]Node{One, b.Scale(-1, b.Unary(Floor, b.Div(x, y)))}
	case Atan2:
		norm := b.Add(b.Power(x, 2), b.Power(y, 2))
		return [2]Node{b.Div(y, norm), b.Scale(-1, b.Div(x, norm))}
	default:
		return [2]Node{}
	}
}
