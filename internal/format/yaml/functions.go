package yaml

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode/formula"
)

const pi = math.Pi

// signature names a function or an operator by its spelling and its number of operands.
type signature struct {
	name  string
	arity int
}

type scalarFunction func(b *formula.Builder, x []node) node

func unary(op formula.Op) scalarFunction {
	return func(b *formula.Builder, x []node) node { return b.Unary(op, x[0]) }
}

func binary(op formula.Op) scalarFunction {
	return func(b *formula.Builder, x []node) node { return b.Binary(op, x[0], x[1]) }
}

func less(b *formula.Builder, x, y node) node { return b.Binary(formula.Less, x, y) }

// phi is the standard normal distribution function.
func phi(b *formula.Builder, x node) node {
	return b.Scale(0.5, b.Unary(formula.Erfc, b.Scale(-1/math.Sqrt2, x)))
}

func logLogistic(b *formula.Builder, x node) node {
	return b.Scale(-1, b.Unary(formula.Softplus, b.Scale(-1, x)))
}

// scalarFunctions apply to each component of their operands.
var scalarFunctions = map[signature]scalarFunction{
	{"+", 2}: binary(formula.Add), {"-", 2}: binary(formula.Sub), {"*", 2}: binary(formula.Mul), {"/", 2}: binary(formula.Div),
	{"^", 2}: binary(formula.Raise), {"pow", 2}: binary(formula.Raise), {"%", 2}: binary(formula.Mod), {"atan2", 2}: binary(formula.Atan2),
	{"<", 2}: binary(formula.Less), {"==", 2}: binary(formula.Equal),
	{"exp", 1}: unary(formula.Exp), {"log", 1}: unary(formula.Log), {"sin", 1}: unary(formula.Sin), {"cos", 1}: unary(formula.Cos),
	{"tanh", 1}: unary(formula.Tanh), {"abs", 1}: unary(formula.Abs), {"floor", 1}: unary(formula.Floor),
	{"lgamma", 1}: unary(formula.LogGamma), {"softplus", 1}: unary(formula.Softplus),

	{"+", 1}:    func(_ *formula.Builder, x []node) node { return x[0] },
	{"-", 1}:    func(b *formula.Builder, x []node) node { return b.Scale(-1, x[0]) },
	{"!", 1}:    func(b *formula.Builder, x []node) node { return b.Not(x[0]) },
	{">", 2}:    func(b *formula.Builder, x []node) node { return less(b, x[1], x[0]) },
	{"<=", 2}:   func(b *formula.Builder, x []node) node { return b.Not(less(b, x[1], x[0])) },
	{">=", 2}:   func(b *formula.Builder, x []node) node { return b.Not(less(b, x[0], x[1])) },
	{"!=", 2}:   func(b *formula.Builder, x []node) node { return b.Not(b.Binary(formula.Equal, x[0], x[1])) },
	{"min", 2}:  func(b *formula.Builder, x []node) node { return b.Select(less(b, x[1], x[0]), x[1], x[0]) },
	{"max", 2}:  func(b *formula.Builder, x []node) node { return b.Select(less(b, x[0], x[1]), x[1], x[0]) },
	{"sqrt", 1}: func(b *formula.Builder, x []node) node { return b.Power(x[0], 0.5) },
	{"tan", 1}: func(b *formula.Builder, x []node) node {
		return b.Div(b.Unary(formula.Sin, x[0]), b.Unary(formula.Cos, x[0]))
	},
	{"atan", 1}: func(b *formula.Builder, x []node) node { return b.Binary(formula.Atan2, x[0], formula.One) },
	{"phi", 1}:  func(b *formula.Builder, x []node) node { return phi(b, x[0]) },
	{"logistic", 1}: func(b *formula.Builder, x []node) node {
		return b.Unary(formula.Exp, logLogistic(b, x[0]))
	},
}

// forms are the functions that bind their own operands. An arity of -1 is any above 0.
var forms map[signature]func(b *binder, e *expr) value

func init() {
	forms = map[signature]func(*binder, *expr) value{
		{"if", 3}: (*binder).choice, {"&&", 2}: (*binder).logical, {"||", 2}: (*binder).logical, {"missing", 1}: (*binder).missing,
		{"vec", -1}: (*binder).concatenation, {"diag", 1}: (*binder).diagonal, {"identity", 1}: (*binder).diagonal,
		{"dot", 2}: (*binder).product, {"inverse", 1}: (*binder).inversion, {"softmax", 1}: (*binder).softmax,
		{"sum", 1}: (*binder).total, {"sum", 2}: (*binder).sumOver, {"size", 1}: (*binder).plateSize,
	}
	for _, step := range []string{"prev", "next", "first", "last"} {
		forms[signature{step, 1}] = (*binder).step
	}
	for name := range dateParts {
		forms[signature{name, 1}] = (*binder).datePart
	}
}

func (b *binder) call(e *expr) value {
	if n := b.network(e.Name); n != nil {
		return b.applyNetwork(e, n)
	}
	called := signature{e.Name, len(e.Args)}
	if e.Is("==", "!=") && b.isText(e.Args[0]) && b.isText(e.Args[1]) && slices.ContainsFunc(e.Args, b.prefersText) {
		return scalarOf(scalarFunctions[called](b.Builder, b.comparable(e.Args[0], e.Args[1])))
	}
	if form := forms[called]; form != nil {
		return form(b, e)
	} else if form = forms[signature{e.Name, -1}]; form != nil && len(e.Args) > 0 {
		return form(b, e)
	}
	f := scalarFunctions[called]
	if f == nil {
		unknownFunction(e)
	}
	operands := make([]value, len(e.Args))
	for i, arg := range e.Args {
		operands[i] = b.value(arg)
	}
	result := b.elementwise(e, func(x []node) node { return f(b.Builder, x) }, operands...)
	switch {
	case e.Is("*") && operands[0].isScalar():
		return b.scaled(result, operands[1], operands[0].at(formula.Zero))
	case e.Is("*") && operands[1].isScalar():
		return b.scaled(result, operands[0], operands[1].at(formula.Zero))
	case e.Is("/") && operands[1].isScalar():
		return b.scaled(result, operands[0], b.Power(operands[1].at(formula.Zero), -1))
	case e.Is("*") && operands[0].columns > 0:
		e.Fail("* takes a number on one side of a matrix: write dot(a, b) for the product of matrices")
	}
	return result
}

func unknownFunction(e *expr) {
	var names []string
	for _, known := range slices.AppendSeq(slices.Collect(maps.Keys(scalarFunctions)), maps.Keys(forms)) {
		if known.name == e.Name {
			e.Fail("%s cannot take %d arguments", e.Name, len(e.Args))
		}
		if known.name[0] >= 'a' && known.name[0] <= 'z' {
			names = append(names, known.name)
		}
	}
	if _, isLaw := laws[e.Name]; isLaw {
		e.Fail("the distribution %s must stand alone on the right of ~", e.Name)
	}
	slices.Sort(names)
	e.Unknown("a function", e.Name, slices.Compact(names))
}

// comparable returns two numbers that are equal where two texts are.
func (b *binder) comparable(left, right *expr) []node {
	for range 2 {
		// A state is compared by its position, which also finds a misspelt one.
		if p := b.plateOf(left); p != nil && p.parent == nil {
			if at := b.spot(left); b.Class(at.position)&state != 0 {
				return []node{at.position, b.position(right, p, formula.Zero)}
			}
		}
		left, right = right, left
	}
	ids := []node{b.text(left), b.text(right)}
	b.doubtComparison(left, right)
	b.doubtComparison(right, left)
	return ids
}

func (b *binder) choice(e *expr) value {
	var yes, no value
	condition := b.scalar(e.Args[0])
	b.provided(condition, func() { yes = b.value(e.Args[1]) })
	b.provided(b.Not(condition), func() { no = b.value(e.Args[2]) })
	return b.elementwise(e, func(x []node) node { return b.Select(condition, x[0], x[1]) }, yes, no)
}

// logical reads its second operand only where the first has not decided.
func (b *binder) logical(e *expr) value {
	decided, outcome := b.scalar(e.Args[0]), formula.One
	if e.Name == "&&" {
		decided, outcome = b.Not(decided), formula.Zero
	}
	var second node
	b.provided(b.Not(decided), func() { second = b.scalar(e.Args[1]) })
	return scalarOf(b.Select(decided, outcome, b.Not(b.Not(second))))
}

func (b *binder) missing(e *expr) value {
	tolerant, cells := b.tolerant, b.cells
	b.tolerant, b.cells = true, nil
	var content node
	if followed, in := b.follow(e.Args[0]); b.isText(e.Args[0]) && !b.isNumbers(b.refer(followed, in)) {
		content = b.text(e.Args[0])
	} else {
		content = b.scalar(e.Args[0])
	}
	empty := b.empty(content)
	b.tolerant, b.cells = tolerant, cells
	return scalarOf(empty)
}

// isNumbers tells whether a reference is to a column that was read as numbers, where NA too is empty.
func (b *binder) isNumbers(r reference) bool {
	return r.table != nil && r.table.column(r.column).asNumber && r.table.column(r.column).fault == nil
}

func (b *binder) step(e *expr) value {
	if b.plateOf(e) == nil {
		e.Args[0].Unknown("a plate", e.Args[0].String(), keysOf(b.compiler.plates))
	}
	return scalarOf(b.numberAt(e))
}

func (b *binder) plateSize(e *expr) value {
	return scalarOf(b.Number(float64(b.plate(e.Args[0]).count)))
}

func (b *binder) datePart(e *expr) value {
	if !b.isText(e.Args[0]) {
		e.Args[0].Expect("a column of dates", e.Args[0].Quoted(), "")
	}
	id, part := b.text(e.Args[0]), dateParts[e.Name]
	result := b.Call(remember(b.compiler, e.Name, func() int32 {
		// Scans run on one goroutine, and a date is parsed once.
		parsed := map[float64]float64{}
		return b.AddFunction(func(dst, ids, _ []float64) {
			for i, id := range ids {
				var known bool
				if dst[i], known = parsed[id]; !known {
					if dst[i] = math.NaN(); id >= 0 {
						dst[i] = datePart(b.texts.all[int(id)], part)
						parsed[id] = dst[i]
					}
				}
			}
		})
	}), id, formula.Zero)
	b.guard(guard{
		at: e.Place, failed: b.Sub(b.Unary(formula.Missing, result), b.Unary(formula.Missing, id)), value: id,
		problem: e.Args[0].String() + " is not a date with one reading, such as 2024-01-31,",
		show:    b.texts.quote,
	})
	return scalarOf(result)
}

func (b *binder) concatenation(e *expr) value {
	var nodes []node
	for _, arg := range e.Args {
		if nodes = append(nodes, b.all(b.value(arg))...); len(nodes) > maxComponents {
			e.Fail("a vector has at most %d components", maxComponents)
		}
	}
	return b.vector(nodes)
}

func (b *binder) vectorArgument(e *expr) []node {
	v := b.value(e)
	if v.isScalar() || v.columns > 0 {
		e.Expect("a vector", e.Quoted()+", which is "+v.shape(), "")
	}
	return b.all(v)
}

func (b *binder) diagonal(e *expr) value {
	var entries []node
	if e.Name == "identity" {
		entries = slices.Repeat([]node{formula.One}, b.count(e.Args[0], 1, maxOrder))
	} else {
		entries = b.vectorArgument(e.Args[0])
	}
	along := func(f func(node) node) value {
		return b.matrix(len(entries), len(entries), func(i, j int) node {
			if i != j {
				return formula.Zero
			}
			return f(entries[i])
		})
	}
	m := along(func(x node) node { return x })
	m.invert = func() (func(node) node, node) {
		logs := b.dot(len(entries), func(k int) node { return b.Log(entries[k]) }, func(int) node { return formula.One })
		return along(func(x node) node { return b.Power(x, -1) }).at, logs
	}
	return m
}

// product multiplies two vectors, a matrix and a vector, or two matrices.
func (b *binder) product(e *expr) value {
	left, right := b.value(e.Args[0]), b.value(e.Args[1])
	rows, inner := left.rows, left.columns
	if inner == 0 {
		rows, inner = 1, left.rows
	}
	if inner == 0 || inner != right.rows {
		e.Expect("vectors or matrices whose sizes fit", left.shape()+" and "+right.shape(), "")
	}
	l, r, width := b.all(left), b.all(right), max(right.columns, 1)
	m := b.matrix(rows, right.columns, func(i, j int) node {
		return b.dot(inner, func(k int) node { return l[i*inner+k] }, func(k int) node { return r[k*width+j] })
	})
	switch {
	case left.columns > 0:
		return m
	case right.columns > 0:
		return b.vector(b.all(m))
	default:
		return scalarOf(m.at(formula.Zero))
	}
}

func (b *binder) inversion(e *expr) value {
	inverse, _ := b.inverted(b.definite(e.Args[0]))
	return inverse
}

func (b *binder) softmax(e *expr) value {
	v := b.value(e.Args[0])
	// The logarithm of the total, by log(e^a + e^b) = a + softplus(b - a), which cannot overflow.
	logs := b.vectorArgument(e.Args[0])
	total := logs[0]
	for _, log := range logs[1:] {
		total = b.Add(total, b.Unary(formula.Softplus, b.Sub(log, total)))
	}
	return b.elementwise(e, func(x []node) node { return b.Unary(formula.Exp, b.Sub(x[0], total)) }, v)
}

func (b *binder) total(e *expr) value { return scalarOf(b.Sum(b.vectorArgument(e.Args[0])...)) }

// sumOver writes out a term for each position of a plate.
func (b *binder) sumOver(e *expr) value {
	p := b.plate(e.Args[0])
	if p.parent != nil || p.count > maxChannels {
		e.Args[0].Expect(fmt.Sprintf("a plate of at most %d that is not ragged", maxChannels), p.name, "")
	}
	terms, inner := make([]node, p.count), b.scope
	inner.bound = map[*plate]node{}
	maps.Copy(inner.bound, b.scope.bound)
	for i := range terms {
		inner.bound[p] = b.Number(float64(i))
		b.within(e, inner, func() { terms[i] = b.scalar(e.Args[1]) })
	}
	return scalarOf(b.Sum(terms...))
}
