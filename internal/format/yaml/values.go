package yaml

import (
	"fmt"
	"math"

	"github.com/lent-inference/lent/factornode/formula"
)

// value is a number, a vector or a matrix of formulas.
type value struct {
	// rows is 0 for a number, and columns is 0 but for a matrix.
	rows, columns int
	// at returns a component, row by row. The index may itself be a formula.
	at func(i node) node
	// over is the plate of its components, if it has one.
	over *plate
	// invert, if not nil, returns the components of a matrix's inverse, and its own log determinant, without factorising it.
	invert func() (at func(node) node, logDeterminant node)
}

func scalarOf(n node) value { return value{at: func(node) node { return n }} }

func (v value) isScalar() bool { return v.rows == 0 }

func (v value) size() int { return max(v.rows, 1) * max(v.columns, 1) }

func (v value) shape() string {
	switch {
	case v.isScalar():
		return "a number"
	case v.columns == 0:
		return fmt.Sprintf("a vector of %d", v.rows)
	default:
		return fmt.Sprintf("a matrix of %d by %d", v.rows, v.columns)
	}
}

// plate returns the plate of the first index.
func (v value) plate() *plate {
	if v.over != nil {
		return v.over
	}
	return &plate{name: v.shape(), count: v.rows, built: true}
}

func (c *compiler) all(v value) []node {
	nodes := make([]node, v.size())
	for i := range nodes {
		nodes[i] = v.at(c.Number(float64(i)))
	}
	return nodes
}

// entryOf returns an entry of a symmetric matrix from its lower triangle.
func (c *compiler) entryOf(m value, i, j int) node {
	return m.at(c.Number(float64(max(i, j)*m.columns + min(i, j))))
}

func (c *compiler) vector(nodes []node) value {
	var numbers []float64
	for _, n := range nodes {
		if x, fixed := c.Constant(n); fixed {
			numbers = append(numbers, x)
		}
	}
	return value{rows: len(nodes), at: func(i node) node {
		if x, fixed := c.Constant(i); fixed && x >= 0 && x < float64(len(nodes)) {
			return nodes[int(x)]
		}
		if len(numbers) == len(nodes) {
			return c.Entry(c.tableOf(numbers, 1), i, formula.Zero, 0)
		}
		chosen := c.Number(math.NaN())
		for at, n := range nodes {
			chosen = c.Select(c.Binary(formula.Equal, i, c.Number(float64(at))), n, chosen)
		}
		return chosen
	}}
}

// matrix returns the matrix with the given entries, or a vector if it has no columns.
func (c *compiler) matrix(rows, columns int, entry func(i, j int) node) value {
	if rows*max(columns, 1) > maxComponents {
		c.at.Fail("a vector or a matrix has at most %d components", maxComponents)
	}
	var nodes []node
	for i := range rows {
		for j := range max(columns, 1) {
			c.Spend()
			nodes = append(nodes, entry(i, j))
		}
	}
	m := c.vector(nodes)
	m.rows, m.columns = rows, columns
	return m
}

// list binds [a, b] as a vector, and a list of equally long vectors as a matrix.
func (b *binder) list(e *expr) value {
	var rows []value
	for _, arg := range e.Args {
		rows = append(rows, b.value(arg))
		if row := rows[len(rows)-1]; row.columns > 0 || row.rows != rows[0].rows {
			arg.Expect("numbers, or vectors of one length", row.shape(), "")
		}
	}
	if len(rows) == 0 {
		e.Expect("at least one number", "an empty list", "")
	}
	return b.matrix(len(rows), rows[0].rows, func(i, j int) node { return rows[i].at(b.Number(float64(j))) })
}

// elementwise applies f to each component. A number goes with every component of the other operands.
func (b *binder) elementwise(e *expr, f func(x []node) node, operands ...value) value {
	var result value
	for _, v := range operands {
		switch {
		case v.isScalar():
		case result.isScalar():
			result = value{rows: v.rows, columns: v.columns, over: v.over}
		case v.rows != result.rows || v.columns != result.columns:
			e.Expect("operands of one shape", result.shape()+" and "+v.shape(), "")
		}
	}
	result.at = func(i node) node {
		b.Spend()
		x := make([]node, len(operands))
		for k, v := range operands {
			if v.isScalar() {
				x[k] = v.at(formula.Zero)
			} else {
				x[k] = v.at(i)
			}
		}
		return f(x)
	}
	if result.isScalar() {
		return scalarOf(result.at(formula.Zero))
	}
	return result
}

// scaled gives the product of a matrix and a number the inverse that the matrix has.
func (c *compiler) scaled(product, m value, by node) value {
	if m.invert != nil {
		product.invert = func() (func(node) node, node) {
			at, logDeterminant := m.invert()
			return func(i node) node { return c.Div(at(i), by) }, c.Add(logDeterminant, c.Scale(float64(m.rows), c.Log(by)))
		}
	}
	return product
}

func (c *compiler) dot(n int, left, right func(k int) node) node {
	terms := make([]node, n)
	for k := range terms {
		c.Spend()
		terms[k] = c.Mul(left(k), right(k))
	}
	return c.Sum(terms...)
}

// root returns the lower Cholesky factor of a symmetric matrix. It has NaN where the matrix is not positive definite.
func (c *compiler) root(n int, entry func(i, j int) node) [][]node {
	l := make([][]node, n)
	for i := range n {
		l[i] = make([]node, n)
		for j := range i + 1 {
			rest := c.Sub(entry(i, j), c.dot(j, func(k int) node { return l[i][k] }, func(k int) node { return l[j][k] }))
			if j == i {
				l[i][j] = c.Power(rest, 0.5)
			} else {
				l[i][j] = c.Binary(formula.Weigh, rest, c.Power(l[j][j], -1))
			}
		}
	}
	return l
}

// inverted returns the inverse of a symmetric, positive definite matrix, and the matrix's log determinant.
func (c *compiler) inverted(m value) (value, node) {
	result := value{rows: m.rows, columns: m.columns, over: m.over}
	var logDeterminant node
	if m.invert != nil {
		result.at, logDeterminant = m.invert()
	} else {
		n := m.rows
		l, columns := c.root(n, func(i, j int) node { return c.entryOf(m, i, j) }), make([][]node, n)
		for j := range n {
			columns[j] = make([]node, n)
			columns[j][j], logDeterminant = c.Power(l[j][j], -1), c.Add(logDeterminant, c.Scale(2, c.Log(l[j][j])))
			for i := j + 1; i < n; i++ {
				columns[j][i] = c.Scale(-1, c.Div(c.dot(i, func(k int) node { return l[i][k] }, func(k int) node { return columns[j][k] }), l[i][i]))
			}
		}
		result.at = c.matrix(n, n, func(i, j int) node {
			return c.dot(n, func(k int) node { return columns[i][k] }, func(k int) node { return columns[j][k] })
		}).at
	}
	result.invert = func() (func(node) node, node) { return m.at, c.Scale(-1, logDeterminant) }
	return result, logDeterminant
}

// definite binds a symmetric, positive definite matrix.
func (b *binder) definite(e *expr) value {
	m := b.value(e)
	if m.columns == 0 || m.rows != m.columns || m.rows > maxOrder {
		e.Expect(fmt.Sprintf("a square matrix of at most %d rows", maxOrder), e.Quoted()+", which is "+m.shape(), "")
	}
	if m.invert == nil {
		entries := b.all(m)
		for at, entry := range entries {
			if mirror := entries[at%m.rows*m.rows+at/m.rows]; mirror < entry {
				apart := b.Unary(formula.Abs, b.Sub(entry, mirror))
				b.require(e, b.Binary(formula.Less, apart, b.Scale(1e-9, b.Unary(formula.Abs, entry))), "symmetric")
			}
		}
	}
	inverse, logDeterminant := b.inverted(m)
	b.require(e, b.isFinite(logDeterminant), "positive definite")
	m.invert = func() (func(node) node, node) { return inverse.at, logDeterminant }
	return m
}

func (c *compiler) isFinite(x node) node {
	return c.Binary(formula.Less, c.Unary(formula.Abs, x), c.Number(math.Inf(1)))
}
