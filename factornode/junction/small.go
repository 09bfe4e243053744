package junction

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/kernel"
)

// Most cliques of a large sparse model have a few dozen entries, where setting up
// a contraction would cost more than doing it. They are worked as a vector along
// the rows times a matrix.
type smallScratch struct {
	vector, sums, matrix, joint [mostInSmall]float64
	// staged is the factor's table that matrix holds, laid out for stagedFor, or nil.
	// A run of nodes that share one table lays it out once.
	staged    *float64
	stagedFor *shape
}

// product returns the product of some inputs, or with logs their sum, in dst or in the one input itself.
func (q *clique) product(dst []float64, inputs []placed, logs bool) []float64 {
	var result []float64
	for i := range inputs {
		values, index := q.inputs.values[inputs[i].input], inputs[i].index[:len(dst)]
		switch direct := inputs[i].direct; {
		case i == 0 && direct:
			result = values[:len(dst)]
			continue
		case i == 0:
			for e, at := range index {
				dst[e] = values[at]
			}
		case logs:
			for e, x := range result[:len(dst)] {
				dst[e] = x + values[index[e]]
			}
		case direct && len(dst) > short:
			kernel.Mul(dst, result, values)
		default:
			for e, x := range result[:len(dst)] {
				dst[e] = x * values[index[e]]
			}
		}
		result = dst
	}
	if len(inputs) > 0 {
		return result
	}
	for e := range dst {
		if dst[e] = 1; logs {
			dst[e] = 0
		}
	}
	return dst
}

// factorise returns the clique in hand as a vector and a matrix. The matrix is nil if there is no separator.
func (q *clique) factorise(factors int, logs bool) (vector, matrix []float64) {
	s := q.shape
	vector = q.product(q.vector[:s.rows], s.along, logs)
	if len(s.across) == 0 {
		return vector, nil
	}
	var table *float64
	if len(s.across) == 1 && s.across[0].input < factors && !s.across[0].direct {
		if table = &q.inputs.values[s.across[0].input][0]; table == q.staged && s == q.stagedFor {
			return vector, q.matrix[:s.rows*s.columns]
		}
	}
	q.staged, q.stagedFor = table, s
	return vector, q.product(q.matrix[:s.rows*s.columns], s.across, logs)
}

// sumSmall sums the plain inputs over the pivots.
func (q *clique) sumSmall(sums []float64, factors int) {
	vector, matrix := q.factorise(factors, false)
	if matrix == nil {
		sums[0] = total(vector)
		return
	}
	columns, column := len(sums), 0
	for ; column+4 <= columns; column += 4 {
		var a, b, c, d float64
		at := column
		for _, x := range vector {
			m := (*[4]float64)(matrix[at:])
			a, b, c, d, at = a+x*m[0], b+x*m[1], c+x*m[2], d+x*m[3], at+columns
		}
		*(*[4]float64)(sums[column:]) = [4]float64{a, b, c, d}
	}
	for ; column < columns; column++ {
		sum := 0.0
		for row, x := range vector {
			sum += x * matrix[row*columns+column]
		}
		sums[column] = sum
	}
}

func total(values []float64) (sum float64) {
	if len(values) > short {
		return kernel.Sum(values)
	}
	for _, x := range values {
		sum += x
	}
	return sum
}

// distributeSmall is the pass down of a plain node. The message from above is taken times scale.
func (q *clique) distributeSmall(node int32, tables []factorTable, above []float64, scale float64) {
	s := q.shape
	vector, matrix := q.factorise(len(tables), false)
	// onRows is the joint posterior of the pivots, and joint that of the clique.
	onRows, joint := q.sums[:s.rows], q.joint[:len(matrix)]
	if matrix == nil {
		for row, x := range vector {
			onRows[row] = x * (scale * above[0])
		}
	} else {
		weighRows(onRows, joint, vector, matrix, above, scale)
	}
	children := q.Children.Of(node)
	for _, side := range [2]struct {
		inputs    []placed
		posterior []float64
	}{{s.along, onRows}, {s.across, joint}} {
		for i := range side.inputs {
			if p := &side.inputs[i]; p.input < len(tables) {
				p.addTo(tables[p.input].posterior, side.posterior)
			} else {
				q.returnSmall(p, fromMessage(q.Messages[children[p.input-len(tables)]]).values, side.posterior)
			}
		}
	}
	if q.rehearsal {
		return
	}
	for axis, v := range q.Cliques.Of(node)[:s.pivots] {
		posterior := q.vector[:s.dims[axis]]
		clear(posterior)
		(&placed{index: s.states[axis]}).addTo(posterior, onRows)
		q.record(factornode.Var(v), posterior)
	}
}

func weighRows(onRows, joint, vector, matrix, above []float64, scale float64) {
	for row, x := range vector {
		x *= scale
		weights, out := matrix[row*len(above):][:len(above)], joint[row*len(above):][:len(above)]
		sum := 0.0
		for column, r := range above {
			p := weights[column] * r * x
			out[column] = p
			sum += p
		}
		onRows[row] = sum
	}
}

// addTo adds a posterior over the rows, or over the clique, to that of an input.
func (p *placed) addTo(dst, posterior []float64) {
	if p.direct && len(posterior) > short {
		kernel.Add(dst[:len(posterior)], dst, posterior)
		return
	}
	for e, at := range p.index[:len(posterior)] {
		dst[at] += posterior[e]
	}
}

// returnSmall replaces the weights that came up from a child by their posterior over them.
func (q *clique) returnSmall(p *placed, up, posterior []float64) {
	if !p.direct {
		marginal := q.vector[:len(up)]
		clear(marginal)
		p.addTo(marginal, posterior)
		posterior = marginal
	}
	kernel.Ratio(up, posterior, up)
}

// maximiseSmall maximises the sum of the inputs' logs over the pivots.
func (q *clique) maximiseSmall(peaks []float64, factors int) {
	vector, matrix := q.factorise(factors, true)
	for column := range peaks {
		_, peaks[column] = bestRow(vector, matrix, column, len(peaks))
	}
}

func bestRow(vector, matrix []float64, column, columns int) (best int, peak float64) {
	peak = math.Inf(-1)
	for row, x := range vector {
		if matrix != nil {
			x += matrix[row*columns+column]
		}
		if x > peak {
			best, peak = row, x
		}
	}
	return best, peak
}

// chooseSmall completes chosen, which has the states of the separator, with the best states of the pivots.
func (q *clique) chooseSmall(chosen []int, factors int) {
	s, column := q.shape, 0
	for axis := s.pivots; axis < len(s.dims); axis++ {
		column = column*s.dims[axis] + chosen[axis]
	}
	vector, matrix := q.factorise(factors, true)
	row, _ := bestRow(vector, matrix, column, s.columns)
	for axis, states := range s.states {
		chosen[axis] = int(states[row])
	}
}
