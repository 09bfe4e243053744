package formula

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// maxProduct is the most monomials that multiplying two sums out may give.
const maxProduct = 1 << 14

// Atom is an expression that cannot be expanded further, raised to a power.
type Atom struct {
	Node  Node
	Power float64
}

// Monomial is a coefficient times a product of atoms, which are in the order of their nodes.
type Monomial struct {
	Coefficient Node
	Atoms       []Atom
}

// Product returns the expression for a product of atoms.
func (b *Builder) Product(atoms []Atom) Node {
	product := One
	for _, atom := range atoms {
		product = b.Mul(product, b.Power(atom.Node, atom.Power))
	}
	return product
}

// Expand writes n as a sum of monomials whose coefficients have none of class,
// and whose atoms all have some. Logarithms and fractional powers are taken
// apart only where positive, if not nil, vouches for every atom.
func (b *Builder) Expand(n Node, class Class, positive func(Node) bool) []Monomial {
	e := expander{Builder: b, class: class, positive: positive, done: map[Node][]Monomial{}}
	return e.expand(n)
}

type expander struct {
	*Builder
	class    Class
	positive func(Node) bool
	done     map[Node][]Monomial
}

func (e *expander) expand(n Node) []Monomial {
	if e.classes[n]&e.class == 0 {
		return e.collect([]Monomial{{Coefficient: n}})
	}
	sum, known := e.done[n]
	if !known {
		if sum, known = e.takeApart(e.terms[n]); !known {
			sum = whole(n, 1)
		}
		sum = e.collect(sum)
		e.done[n] = sum
	}
	return sum
}

func whole(n Node, power float64) []Monomial {
	return []Monomial{{Coefficient: One, Atoms: []Atom{{Node: n, Power: power}}}}
}

func (e *expander) takeApart(t Term) ([]Monomial, bool) {
	switch t.Op {
	case Add:
		return slices.Concat(e.expand(t.A), e.expand(t.B)), true
	case Sub:
		return slices.Concat(e.expand(t.A), e.mapped(t.B, func(c Node) Node { return e.Scale(-1, c) })), true
	case Mul, Weigh:
		return e.multiply(e.expand(t.A), e.expand(t.B))
	case Div:
		if e.classes[t.B]&e.class == 0 {
			return e.mapped(t.A, func(c Node) Node { return e.Div(c, t.B) }), true
		}
		return e.multiply(e.expand(t.A), e.raise(t.B, -1))
	case Power:
		return e.raise(t.A, t.Value()), true
	case Log:
		return e.logarithm(t.A)
	case Select:
		if e.classes[t.A]&e.class == 0 {
			return slices.Concat(
				e.mapped(t.B, func(c Node) Node { return e.Select(t.A, c, Zero) }),
				e.mapped(t.C, func(c Node) Node { return e.Select(t.A, Zero, c) })), true
		}
	}
	return nil, false
}

// mapped returns the expansion of n with each coefficient changed.
func (e *expander) mapped(n Node, change func(Node) Node) []Monomial {
	sum := slices.Clone(e.expand(n))
	for i := range sum {
		sum[i].Coefficient = change(sum[i].Coefficient)
	}
	return sum
}

func (e *expander) isPositive(sum []Monomial) bool {
	return len(sum) == 1 && e.positive != nil && !slices.ContainsFunc(sum[0].Atoms, func(a Atom) bool { return !e.positive(a.Node) })
}

// branches returns the choice between f of each branch, if n is a choice that the class does not make.
func (e *expander) branches(n Node, f func(Node) Node) ([]Monomial, bool) {
	if t := e.terms[n]; t.Op == Select && e.classes[t.A]&e.class == 0 {
		return e.expand(e.Select(t.A, f(t.B), f(t.C))), true
	}
	return nil, false
}

func (e *expander) raise(base Node, power float64) []Monomial {
	if sum, chosen := e.branches(base, func(n Node) Node { return e.Power(n, power) }); chosen {
		return sum
	}
	sum := e.expand(base)
	if len(sum) == 1 && power == math.Trunc(power) || e.isPositive(sum) {
		raised := Monomial{Coefficient: e.Power(sum[0].Coefficient, power), Atoms: slices.Clone(sum[0].Atoms)}
		for i := range raised.Atoms {
			raised.Atoms[i].Power *= power
		}
		return []Monomial{raised}
	}
	if power == 2 {
		if square, ok := e.multiply(sum, sum); ok {
			return square
		}
	}
	return whole(base, power)
}

func (e *expander) logarithm(of Node) ([]Monomial, bool) {
	if sum, chosen := e.branches(of, e.Log); chosen {
		return sum, true
	}
	sum := e.expand(of)
	if !e.isPositive(sum) {
		return nil, false
	}
	logs := []Monomial{{Coefficient: e.Log(sum[0].Coefficient)}}
	for _, atom := range sum[0].Atoms {
		logs = append(logs, Monomial{Coefficient: e.Number(atom.Power), Atoms: []Atom{{Node: e.Log(atom.Node), Power: 1}}})
	}
	return logs, true
}

func (e *expander) multiply(left, right []Monomial) ([]Monomial, bool) {
	if min(len(left), len(right)) > 1 && len(left)*len(right) > maxProduct {
		return nil, false
	}
	var sum []Monomial
	for _, l := range left {
		for _, r := range right {
			atoms := slices.Concat(l.Atoms, r.Atoms)
			slices.SortFunc(atoms, func(a, b Atom) int { return cmp.Compare(a.Node, b.Node) })
			for i := 1; i < len(atoms); i++ {
				if atoms[i].Node == atoms[i-1].Node {
					atoms[i].Power, atoms[i-1].Power = atoms[i].Power+atoms[i-1].Power, 0
				}
			}
			atoms = slices.DeleteFunc(atoms, func(a Atom) bool { return a.Power == 0 })
			sum = append(sum, Monomial{Coefficient: e.Mul(l.Coefficient, r.Coefficient), Atoms: atoms})
		}
	}
	return sum, true
}

// collect adds up the monomials that have the same atoms, and drops those that vanish.
func (e *expander) collect(sum []Monomial) []Monomial {
	var collected []Monomial
	places := map[string]int{}
	for _, monomial := range sum {
		e.Spend()
		key := fmt.Sprint(monomial.Atoms)
		if at, seen := places[key]; seen {
			collected[at].Coefficient = e.Add(collected[at].Coefficient, monomial.Coefficient)
		} else {
			places[key], collected = len(collected), append(collected, monomial)
		}
	}
	return slices.DeleteFunc(collected, func(m Monomial) bool { return m.Coefficient == Zero })
}
