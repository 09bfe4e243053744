// Package formula has expressions over numbers, their derivatives and their
// expansion into monomials, and compiles them into programs that work on a
// block of rows at a time.
//
// A [Builder] keeps each distinct expression once and folds constants as it
// goes, so two nodes that are equal stand for the same expression.
package formula

import (
	"errors"
	"math"
)

// MaxWork is the most expressions that one builder is asked for, repeats included.
const MaxWork = 4 << 20

// ErrTooLarge is what a builder panics with when it passes MaxWork.
var ErrTooLarge = errors.New("the expression is too large")

// Node is an expression in a builder.
type Node int32

// The constants that every builder starts with.
const (
	Zero Node = iota
	One
)

// Class is a set of bits, chosen by the caller, that says what an expression depends on.
type Class uint8

// Term is the top of an expression.
type Term struct {
	Op Op
	// Operands that the operation lacks are Zero.
	A, B, C Node
	// ID is the index of an Input, of the table of an Entry, or of the function of a Call.
	ID int32
	// bits has the value of a Constant, or the exponent of a Power.
	bits uint64
}

// Value returns the value of a Constant, or the exponent of a Power.
func (t Term) Value() float64 { return math.Float64frombits(t.bits) }

// Table is numbers addressed by an item and a component.
type Table struct {
	// Values is nil for a view of the numbers that a program is given at each run.
	Values []float64
	// The entry is at Offset + item*Stride + component.
	Offset, Stride int
	// Outside Items and Width an entry is NaN.
	Items, Width int
}

// Builder makes expressions. It is for one goroutine.
type Builder struct {
	terms     []Term
	classes   []Class
	nodes     map[Term]Node
	tables    []Table
	functions []func(dst, a, b []float64)
	inputs    int32
	work      int
}

// NewBuilder returns a builder that has only Zero and One.
func NewBuilder() *Builder {
	b := &Builder{nodes: map[Term]Node{}}
	b.Number(0)
	b.Number(1)
	return b
}

// Term returns the top of n.
func (b *Builder) Term(n Node) Term { return b.terms[n] }

// Class returns the union of the classes of the inputs and entries in n.
func (b *Builder) Class(n Node) Class { return b.classes[n] }

// Constant returns the value of n, if it is a constant.
func (b *Builder) Constant(n Node) (float64, bool) {
	return b.terms[n].Value(), b.terms[n].Op == Constant
}

// Spend counts one step toward MaxWork, for a caller whose own loops must end.
func (b *Builder) Spend() {
	if b.work++; b.work > MaxWork {
		panic(ErrTooLarge)
	}
}

func (b *Builder) intern(t Term, own Class) Node {
	b.Spend()
	n, known := b.nodes[t]
	if !known {
		n = Node(len(b.terms))
		if t.Op != Constant {
			own |= b.classes[t.A] | b.classes[t.B] | b.classes[t.C]
		}
		b.nodes[t], b.terms, b.classes = n, append(b.terms, t), append(b.classes, own)
	}
	return n
}

// Number returns a constant.
func (b *Builder) Number(x float64) Node {
	if x == 0 {
		x = 0 // Not minus zero.
	}
	return b.intern(Term{Op: Constant, bits: math.Float64bits(x)}, 0)
}

// Input returns a new number that differs from row to row.
func (b *Builder) Input(class Class) Node {
	b.inputs++
	return b.intern(Term{Op: Input, ID: b.inputs}, class)
}

// AddTable returns the index of a new table.
func (b *Builder) AddTable(table Table) int32 {
	b.tables = append(b.tables, table)
	return int32(len(b.tables) - 1)
}

// Table returns a table, which may be changed until a program that reads it is compiled.
func (b *Builder) Table(id int32) *Table { return &b.tables[id] }

// Entry returns a number of a table. Its class is that of the indices together with class.
func (b *Builder) Entry(table int32, item, component Node, class Class) Node {
	i, fixedItem := b.Constant(item)
	j, fixedComponent := b.Constant(component)
	if t := &b.tables[table]; fixedItem && fixedComponent && t.Values != nil {
		return b.Number(t.at(t.Values, i, j))
	}
	return b.intern(Term{Op: Entry, ID: table, A: item, B: component}, class)
}

// AddFunction returns the index of a new function of two columns, which must be
// safe for concurrent use. A program that calls one cannot be coded.
func (b *Builder) AddFunction(f func(dst, x, y []float64)) int32 {
	b.functions = append(b.functions, f)
	return int32(len(b.functions) - 1)
}

// Call applies a function.
func (b *Builder) Call(function int32, x, y Node) Node {
	u, fixedX := b.Constant(x)
	v, fixedY := b.Constant(y)
	if fixedX && fixedY {
		result := []float64{0}
		b.functions[function](result, []float64{u}, []float64{v})
		return b.Number(result[0])
	}
	return b.intern(Term{Op: Call, ID: function, A: x, B: y}, 0)
}

// Unary applies an operation of one operand.
func (b *Builder) Unary(op Op, x Node) Node {
	if u, fixed := b.Constant(x); fixed {
		return b.Number(unary[op](u))
	}
	if op == Log && b.terms[x].Op == Exp {
		return b.terms[x].A
	}
	return b.intern(Term{Op: op, A: x}, 0)
}

// Binary applies an operation of two operands.
func (b *Builder) Binary(op Op, x, y Node) Node {
	u, fixedX := b.Constant(x)
	v, fixedY := b.Constant(y)
	product := op == Mul || op == Weigh
	switch {
	case fixedX && fixedY:
		return b.Number(binary[op](u, v))
	case product && (x == Zero || y == Zero), op == Div && x == Zero:
		return Zero
	case (op == Add || op == Sub) && y == Zero, (product || op == Div) && y == One:
		return x
	case op == Add && x == Zero, product && x == One:
		return y
	case op == Sub && fixedY:
		return b.Binary(Add, b.Number(-v), x)
	case op == Sub && x == Zero:
		return b.Scale(-1, y)
	case op == Weigh && fixedX:
		return b.Binary(Mul, x, y)
	case op == Raise && fixedY:
		return b.Power(x, v)
	case (op == Add || op == Mul) && (fixedY || !fixedX && y < x):
		return b.Binary(op, y, x)
	case op == Mul && fixedX && b.terms[y].Op == Mul && b.terms[b.terms[y].A].Op == Constant:
		return b.Scale(u*b.terms[b.terms[y].A].Value(), b.terms[y].B)
	}
	return b.intern(Term{Op: op, A: x, B: y}, 0)
}

// Power raises x to a constant.
func (b *Builder) Power(x Node, exponent float64) Node {
	u, fixed := b.Constant(x)
	switch {
	case fixed:
		return b.Number(math.Pow(u, exponent))
	case exponent == 0:
		return One
	case exponent == 1:
		return x
	}
	return b.intern(Term{Op: Power, A: x, bits: math.Float64bits(exponent)}, 0)
}

// Select is yes where condition is not 0, and otherwise no. The other may be NaN.
func (b *Builder) Select(condition, yes, no Node) Node {
	_, fixed := b.Constant(condition)
	switch {
	case condition == Zero || yes == no:
		return no
	case fixed:
		return yes
	}
	return b.intern(Term{Op: Select, A: condition, B: yes, C: no}, 0)
}

// Add returns x + y.
func (b *Builder) Add(x, y Node) Node { return b.Binary(Add, x, y) }

// Sub returns x - y.
func (b *Builder) Sub(x, y Node) Node { return b.Binary(Sub, x, y) }

// Mul returns x * y.
func (b *Builder) Mul(x, y Node) Node { return b.Binary(Mul, x, y) }

// Div returns x / y.
func (b *Builder) Div(x, y Node) Node { return b.Binary(Div, x, y) }

// Scale returns s * x.
func (b *Builder) Scale(s float64, x Node) Node { return b.Binary(Mul, b.Number(s), x) }

// Shift returns s + x.
func (b *Builder) Shift(s float64, x Node) Node { return b.Binary(Add, b.Number(s), x) }

// Log returns the logarithm of x.
func (b *Builder) Log(x Node) Node { return b.Unary(Log, x) }

// Not is 1 where x is 0, and otherwise 0.
func (b *Builder) Not(x Node) Node { return b.Binary(Equal, x, Zero) }

// Sum adds terms up in a balanced tree, which keeps walks over it shallow.
func (b *Builder) Sum(terms ...Node) Node {
	switch len(terms) {
	case 0:
		return Zero
	case 1:
		return terms[0]
	}
	return b.Add(b.Sum(terms[:len(terms)/2]...), b.Sum(terms[len(terms)/2:]...))
}

// Walk calls visit once for each node of the roots, operands first. It skips
// what is below a node for which leaf, if not nil, is true.
func (b *Builder) Walk(leaf func(Node) bool, visit func(Node), roots ...Node) {
	seen := map[Node]bool{}
	var walk func(Node)
	walk = func(n Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		if t := b.terms[n]; leaf == nil || !leaf(n) {
			for _, operand := range []Node{t.A, t.B, t.C}[:t.Op.operands()] {
				walk(operand)
			}
		}
		visit(n)
	}
	for _, root := range roots {
		walk(root)
	}
}

// Rewriter returns a function that rebuilds an expression, with each node for
// which replace gives true replaced. It remembers what it has rebuilt.
func (b *Builder) Rewriter(replace func(Node) (Node, bool)) func(Node) Node {
	done := map[Node]Node{}
	var rewrite func(Node) Node
	rewrite = func(n Node) Node {
		result, known := done[n]
		if !known {
			if result, known = replace(n); !known {
				result = b.rebuild(n, rewrite)
			}
			done[n] = result
		}
		return result
	}
	return rewrite
}

// Substitute returns a function that replaces the keys of with by their values.
func (b *Builder) Substitute(with map[Node]Node) func(Node) Node {
	return b.Rewriter(func(n Node) (Node, bool) {
		replacement, found := with[n]
		return replacement, found
	})
}

func (b *Builder) rebuild(n Node, operand func(Node) Node) Node {
	switch t := b.terms[n]; {
	case t.Op.operands() == 0:
		return n
	case t.Op == Entry:
		return b.Entry(t.ID, operand(t.A), operand(t.B), b.classes[n]&^(b.classes[t.A]|b.classes[t.B]))
	case t.Op == Call:
		return b.Call(t.ID, operand(t.A), operand(t.B))
	case t.Op == Power:
		return b.Power(operand(t.A), t.Value())
	case t.Op == Select:
		return b.Select(operand(t.A), operand(t.B), operand(t.C))
	case t.Op.operands() == 1:
		return b.Unary(t.Op, operand(t.A))
	default:
		return b.Binary(t.Op, operand(t.A), operand(t.B))
	}
}
