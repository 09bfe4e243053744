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
	stretch   stretch
	// joint is the posterior of the cliques that have gone down since it was last added
	// to jointOf, by jointPlace. A run of nodes whose posteriors are pooled adds it once.
	jointOf    []float64
	jointPlace *placed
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
func (q *clique) factorise(logs bool) (vector, matrix []float64) {
	s := q.shape
	vector = q.product(q.vector[:s.rows], s.along, logs)
	if len(s.across) == 0 {
		return vector, nil
	}
	var table *float64
	if len(s.across) == 1 && s.across[0].input < len(q.factors) && !s.across[0].direct {
		if table = &q.inputs.values[s.across[0].input][0]; table == q.staged && s == q.stagedFor {
			return vector, q.matrix[:s.rows*s.columns]
		}
	}
	q.staged, q.stagedFor = table, s
	return vector, q.product(q.matrix[:s.rows*s.columns], s.across, logs)
}

// sumSmall sums the plain inputs over the pivots.
func (q *clique) sumSmall(sums []float64) {
	vector, matrix := q.factorise(false)
	if matrix == nil {
		sums[0] = total(vector)
		return
	}
	kernel.SumRows(sums, matrix, vector)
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
func (q *clique) distributeSmall(node int32, above []float64, scale float64) {
	s := q.shape
	vector, matrix := q.factorise(false)
	// onRows is the joint posterior of the pivots.
	onRows := q.sums[:s.rows]
	switch {
	case matrix == nil:
		kernel.Scale(onRows, vector, scale*above[0])
	case len(s.across) == 1 && s.across[0].input < len(q.factors):
		kernel.WeighRows(onRows, q.jointFor(&s.across[0], q.posteriorOf(q.factors[s.across[0].input])), matrix, vector, above, scale)
	default:
		q.flushJoint()
		joint := q.joint[:len(matrix)]
		kernel.WeighRows(onRows, joint, matrix, vector, above, scale)
		q.giveBack(s.across, joint)
		clear(joint)
	}
	q.giveBack(s.along, onRows)
	if !q.rehearsal {
		q.recordSmall(node, onRows)
	}
}

// recordSmall gives each pivot its row, from their joint posterior.
func (q *clique) recordSmall(node int32, onRows []float64) {
	s := q.shape
	if s.pivots == 1 {
		q.record(factornode.Var(q.Cliques.Of(node)[0]), onRows)
		return
	}
	for axis, v := range q.Cliques.Of(node)[:s.pivots] {
		posterior := q.vector[:s.dims[axis]]
		clear(posterior)
		(&placed{index: s.states[axis]}).addTo(posterior, onRows)
		q.record(factornode.Var(v), posterior)
	}
}

// jointFor returns where the posterior of a clique is added for the one factor that lies across it.
func (q *clique) jointFor(factor *placed, posterior []float64) []float64 {
	if factor.direct {
		return posterior
	}
	if q.jointPlace != factor || &q.jointOf[0] != &posterior[0] {
		q.flushJoint()
		q.jointOf, q.jointPlace = posterior, factor
	}
	return q.joint[:]
}

func (q *clique) flushJoint() {
	if q.jointPlace != nil {
		joint := q.joint[:len(q.jointPlace.index)]
		q.jointPlace.addTo(q.jointOf, joint)
		clear(joint)
		q.jointOf, q.jointPlace = nil, nil
	}
}

// giveBack gives each of some inputs its share of a posterior.
func (q *clique) giveBack(inputs []placed, posterior []float64) {
	for i := range inputs {
		if p := &inputs[i]; p.input < len(q.factors) {
			p.addTo(q.posteriorOf(q.factors[p.input]), posterior)
		} else {
			q.returnSmall(p, q.inputs.values[p.input], posterior)
		}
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
func (q *clique) maximiseSmall(peaks []float64) {
	vector, matrix := q.factorise(true)
	if matrix == nil {
		_, peaks[0] = kernel.Range(vector)
		return
	}
	kernel.MaxRows(peaks, matrix, vector)
}

func bestRow(vector, matrix []float64, column, columns int) (best int) {
	peak := math.Inf(-1)
	for row, x := range vector {
		if matrix != nil {
			x += matrix[row*columns+column]
		}
		if x > peak {
			best, peak = row, x
		}
	}
	return best
}

// chooseSmall completes chosen, which has the states of the separator, with the best states of the pivots.
func (q *clique) chooseSmall(chosen []int) {
	s, column := q.shape, 0
	for axis := s.pivots; axis < len(s.dims); axis++ {
		column = column*s.dims[axis] + chosen[axis]
	}
	vector, matrix := q.factorise(true)
	row := bestRow(vector, matrix, column, s.columns)
	for axis, states := range s.states {
		chosen[axis] = int(states[row])
	}
}
