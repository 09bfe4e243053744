package learning

import (
	"math/rand/v2"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/kernel"
)

// Chart gives the parameters of a graph free coordinates as points, for a method
// that takes gradient steps of its own. None of them may be Conjugate.
type Chart struct {
	layout *layout
	runs   []itemRun
}

// itemRun is consecutive items of one block, with about runLength coordinates.
type itemRun struct{ block, first, end int }

const runLength = 1 << 14

// NewChart returns the chart of these parameters.
func NewChart(parameters []factornode.Parameter) Chart {
	points := slices.Clone(parameters)
	for i := range points {
		points[i].Posterior = false
	}
	c := Chart{layout: newLayout(points)}
	for at, b := range c.layout.blocks {
		for first, items := 0, runLength/b.width+1; first < b.Count; first += items {
			c.runs = append(c.runs, itemRun{at, first, min(first+items, b.Count)})
		}
	}
	return c
}

// Coordinates counts the coordinates of all parameters.
func (c Chart) Coordinates() int { return c.layout.coordinates }

// Slots counts the slots of all parameters.
func (c Chart) Slots() int { return c.layout.slots }

// Of returns the coordinates of one parameter, by its index, in a vector of them all.
func (c Chart) Of(parameter int, vector []float64) []float64 {
	b := &c.layout.blocks[parameter]
	return vector[b.first:][:b.Count*b.width]
}

// Start returns the coordinates of the starts that were given, and seeded ones for the others.
func (c Chart) Start(g *factornode.Graph, seed uint64) []float64 {
	return plainStart(g, c.layout, rand.New(rand.NewPCG(seed, 5))).x
}

// each calls do for runs of items, which are shared among threads if they are many.
func (c Chart) each(runner factornode.Runner, do func(b *block, first, end int)) {
	if c.layout.coordinates < 2*runLength {
		runner = factornode.Serial{}
	}
	runner.Parallel(len(c.runs), func(tile int) {
		r := c.runs[tile]
		do(&c.layout.blocks[r.block], r.first, r.end)
	})
}

// Expose sets the slots from the coordinates.
func (c Chart) Expose(runner factornode.Runner, slots, x []float64) {
	c.each(runner, func(b *block, first, end int) {
		if b.Constraint == factornode.Unbounded {
			copy(slots[b.Offset+first*b.width:], x[b.first:][first*b.width:end*b.width])
			return
		}
		for i := first; i < end; i++ {
			b.expose(b.item(i, x, slots, nil))
		}
	})
}

// Pull adds up gradients by the slots at x, in order, and sets dst to that by the coordinates. It is 0 for a Frozen parameter.
func (c Chart) Pull(runner factornode.Runner, dst, x, slots []float64, gradients [][]float64) {
	c.each(runner, func(b *block, first, end int) {
		switch own := dst[b.first:][first*b.width : end*b.width]; {
		case b.Frozen || len(gradients) == 0:
			clear(own)
		case b.Constraint == factornode.Unbounded:
			addUp(own, gradients, b.Offset+first*b.width)
		default:
			for i := first; i < end; i++ {
				it := b.item(i, x, slots, nil)
				it.gradient = make([]float64, b.Slots())
				addUp(it.gradient, gradients, b.Offset+i*b.Slots())
				b.pull(it, b.own(dst, i))
			}
		}
	})
}

// addUp sets total to the sum of the terms, each from an offset on.
func addUp(total []float64, terms [][]float64, offset int) {
	sum := terms[0][offset:]
	if len(terms) == 1 {
		copy(total, sum)
	}
	for _, term := range terms[1:] {
		kernel.Add(total, sum, term[offset:])
		sum = total
	}
}
