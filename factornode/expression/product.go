package expression

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/formula"
)

//go:generate go run ./gen

const (
	// strip is how many rows of a product the kernel works out at once.
	strip = 8
	// panelRows is how many factors are multiplied at a time. The stride keeps
	// the columns of a panel in different sets of the cache.
	panelRows   = 256
	panelStride = panelRows + 8
	// mostCancelled is the largest sum of terms that may cancel to a log weight: it costs four digits.
	mostCancelled = 1e4
)

// product is a log weight written as a sum of features of a factor's data, each
// times a coefficient that depends on the state and the parameters alone. Tables
// and gradients are then products of matrices. The zero product serves nothing.
type product struct {
	// features takes the columns. coefficients takes the states, and slopes also the sum of each feature.
	features, coefficients, slopes *formula.Program
	// typical has the size of each feature.
	typical []float64
	// weights has the coefficients of each feature in turn, or is nil where they would cancel too much.
	weights []float64
}

// separate returns the product that log is, if it is one.
func separate(s Source, log formula.Node) product {
	const mostEntries = 1 << 12
	if entries(s.Spaces) < 2 || entries(s.Spaces) > mostEntries {
		return product{}
	}
	// Columns are centred, so that their powers do not cancel.
	centre, restore := map[formula.Node]formula.Node{}, map[formula.Node]formula.Node{}
	for i, input := range s.Inputs {
		mean, centred := floats.Sum(s.Columns[i])/float64(s.Count), s.Input(Data)
		centre[input], restore[centred] = s.Shift(mean, centred), s.Shift(-mean, input)
	}
	var features, coefficients, sums, terms []formula.Node
	restored := s.Substitute(restore)
	for _, monomial := range s.Expand(s.Substitute(centre)(log), Data, nil) {
		feature, sum := restored(s.Product(monomial.Atoms)), s.Input(Data)
		if s.Class(feature)&^Data != 0 {
			return product{}
		}
		features, coefficients = append(features, feature), append(coefficients, monomial.Coefficient)
		sums, terms = append(sums, sum), append(terms, s.Mul(sum, monomial.Coefficient))
	}
	p := product{
		features: s.Compile(s.Inputs, features...), coefficients: s.Compile(s.Point, coefficients...),
		slopes:  slopeProgram(s.Builder, slices.Concat(sums, s.Point), s.Sum(terms...)),
		typical: make([]float64, len(features)),
	}
	all, sample := s.rows(), make([]int32, min(s.Count, 1024))
	for i := range sample {
		sample[i] = int32(i * s.Count / len(sample))
	}
	all.sweep(p.features, listed(sample), func(m *formula.Machine, _, n int) {
		for f := range p.typical {
			p.typical[f] += floats.Norm(m.Output(f)[:n], 1) / float64(len(sample))
		}
	})
	return p
}

func (p *product) serves(factors []int32) bool { return p.weights != nil && len(factors) >= strip }

func (p *product) tune(r *rows) {
	if p.weights = nil; p.features == nil || r.count < strip {
		return
	}
	states := entries(r.spaces)
	weights, sizes := make([]float64, len(p.typical)*states), make([]float64, states)
	(&rows{slots: r.slots}).sweep(p.coefficients, job{count: 1, states: r.spaces}, func(m *formula.Machine, lane, n int) {
		for f, typical := range p.typical {
			for i, weight := range m.Output(f)[:n] {
				weights[f*states+lane+i] = weight
				sizes[lane+i] += math.Abs(weight) * typical
			}
		}
	})
	if !slices.ContainsFunc(sizes, func(size float64) bool { return !(size < mostCancelled) }) {
		p.weights = weights
	}
}

var panels = sync.Pool{New: func() any { return new([]float64) }}

// eachPanel calls visit with the features of some factors at a time, a column
// for each. The columns are padded to whole strips, and spare has that many zeros.
func (p *product) eachPanel(r *rows, factors []int32, spare int, visit func(panel, spare []float64, first, n int)) {
	held, size := panels.Get().(*[]float64), padded(len(p.typical))*panelStride
	defer panels.Put(held)
	*held = slices.Grow((*held)[:0], size+spare)[:size+spare]
	clear((*held)[len(p.typical)*panelStride:])
	r.sweep(p.features, listed(factors), func(m *formula.Machine, first, n int) {
		for f := range p.typical {
			copy((*held)[f*panelStride:], m.Output(f)[:n])
		}
		visit((*held)[:size], (*held)[size:], first, n)
	})
}

func padded(n int) int { return (n + strip - 1) / strip * strip }

func (p *product) logTables(r *rows, factors []int32, dst []float64) {
	states := entries(r.spaces)
	p.eachPanel(r, factors, strip*states, func(panel, spare []float64, first, n int) {
		for row := 0; row < n; row += strip {
			tables := dst[(first+row)*states : (first+min(row+strip, n))*states]
			if len(tables) == len(spare) {
				multiplyStrip(tables, panel[row:], p.weights, 1, panelStride, len(p.typical), states)
			} else {
				multiplyStrip(spare, panel[row:], p.weights, 1, panelStride, len(p.typical), states)
				copy(tables, spare)
			}
		}
	})
}

func (p *product) attend(r *rows, factors []int32, posteriors, gradient []float64) {
	states := entries(r.spaces)
	size := padded(len(p.typical)) * states
	p.eachPanel(r, factors, 2*size, func(panel, spare []float64, first, n int) {
		sums, part := spare[:size], spare[size:]
		for f := 0; f < len(p.typical); f += strip {
			multiplyStrip(part[f*states:], panel[f*panelStride:], posteriors[first*states:][:n*states], panelStride, 1, n, states)
		}
		if floats.Add(sums, part); first+n == len(factors) {
			p.pullBack(r, sums, gradient)
		}
	})
}

// pullBack adds the gradient, given each feature's sum under each state's posteriors.
func (p *product) pullBack(r *rows, sums, gradient []float64) {
	states := entries(r.spaces)
	byState := rows{slots: r.slots, columns: make([][]float64, 0, len(p.typical)+len(r.spaces))}
	for f := range p.typical {
		byState.columns = append(byState.columns, sums[f*states:][:states])
	}
	stride := states
	for _, space := range r.spaces {
		stride /= int(space.Size)
		column := make([]float64, states)
		formula.Count(column, 0, stride, int(space.Size))
		byState.columns = append(byState.columns, column)
	}
	byState.addSlopes(p.slopes, job{count: states}, nil, gradient)
}

// multiplyStripPortable sets the strip rows of dst, each of width numbers, to
// a times the depth rows of b. Entry (i, k) of a is at i*down + k*across.
func multiplyStripPortable(dst, a, b []float64, down, across, depth, width int) {
	for i := range strip {
		row := dst[i*width:][:width]
		clear(row)
		for k := range depth {
			floats.AddScaled(row, a[i*down+k*across], b[k*width:][:width])
		}
	}
}

func (p *product) code(c *codec.Codec) {
	formula.CodeOptional(c, &p.features, &p.coefficients, &p.slopes)
	codec.Numbers(c, &p.typical)
}
