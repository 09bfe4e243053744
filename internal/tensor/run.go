package tensor

import (
	"math"
	"sync"

	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

// Ring says how entries are multiplied and reduced.
type Ring struct {
	// logs adds the inputs, exp then exponentiates, and maximum reduces by the largest.
	logs, exp, maximum bool
}

// The rings.
var (
	// SumProduct takes weights and gives sums of their products.
	SumProduct = Ring{}
	// MaxSum takes log weights and gives the largest of their sums.
	MaxSum = Ring{logs: true, maximum: true}
	// SumExp takes log weights and gives sums of the weights of their products.
	SumExp = Ring{logs: true, exp: true}
)

// One is the input that changes no product.
func (r Ring) One() float64 {
	if r.logs {
		return 0
	}
	return 1
}

// zero is the input that rules a product out.
func (r Ring) zero() float64 {
	if r.logs {
		return math.Inf(-1)
	}
	return 0
}

// empty is the reduction of nothing.
func (r Ring) empty() float64 {
	if r.maximum {
		return math.Inf(-1)
	}
	return 0
}

func (r Ring) in(as role) Ring {
	switch as {
	case gathering:
		return Ring{logs: r.logs, maximum: r.logs}
	case scattering:
		return Ring{logs: r.maximum, maximum: r.maximum}
	default:
		return r
	}
}

// Parallel calls do for each tile, on any threads.
type Parallel func(tiles int, do func(tile int))

// Workspace has the scratch memory and the plans of one goroutine. Take one with Borrow.
type Workspace struct {
	plans  map[string]*Plan
	key    []byte
	tables [][]float64
	// used counts the numbers that are lent, and most the most that ever were. Those past the arena have memory of their own.
	arena      []float64
	used, most int
	walker     walker
	// mostInGroup bounds the entries of a temporary.
	mostInGroup int
}

var workspaces = sync.Pool{New: func() any { return &Workspace{plans: map[string]*Plan{}} }}

// Borrow returns a workspace, which Return gives back. The few temporaries
// of its contractions take a small share of a job's bytes.
func Borrow(bytes float64) *Workspace {
	const share, most = 1.0 / 64, 1 << 23
	w := workspaces.Get().(*Workspace)
	w.mostInGroup = int(min(max(share*bytes/8, largestKept), most))
	return w
}

// Return gives the workspace back, with all its scratch.
func (w *Workspace) Return() {
	w.Release()
	workspaces.Put(w)
}

// Scratch returns n numbers with any values, which are valid until Release.
func (w *Workspace) Scratch(n int) []float64 {
	// Whole cache lines keep vector loads aligned.
	room := (n + 7) &^ 7
	start := w.used
	if w.used += room; w.used <= len(w.arena) {
		return w.arena[start : start+n : start+n]
	}
	w.most = max(w.most, w.used)
	if start > 0 {
		return memory.Make[float64](n)
	}
	w.grow()
	return w.arena[:n:n]
}

// grow leaves some room, so that a slowly rising need does not allocate each time.
func (w *Workspace) grow() {
	const least = 4096
	w.arena = nil
	w.arena = memory.Make[float64](max(least, w.most+min(w.most, w.mostInGroup)))
}

// Release takes back all scratch.
func (w *Workspace) Release() {
	if w.used = 0; w.most > len(w.arena) {
		w.arena = nil
	}
}

// largestKept is the most entries of a contraction whose plan is kept. No bound on temporaries changes such a plan.
const largestKept = 1 << 14

// Plan compiles the contraction over axes of the given lengths. It keeps the plans of small shapes, which recur.
func (w *Workspace) Plan(dims []int, inputs, outputs []Axes) *Plan {
	const mostKept, longestKey = 4096, 256
	size := 1
	key := append(w.key[:0], byte(len(dims)))
	for _, dim := range dims {
		size, key = size*dim, append(key, byte(dim), byte(dim>>8))
	}
	for _, tables := range [2][]Axes{inputs, outputs} {
		for _, axes := range tables {
			key = append(append(key, byte(len(axes))), axes...)
		}
		key = append(key, MaxAxes+1)
	}
	if w.key = key; size > largestKept || len(key) > longestKey {
		return compile(dims, inputs, outputs, w.mostInGroup)
	}
	plan, kept := w.plans[string(key)]
	if !kept {
		if len(w.plans) == mostKept {
			clear(w.plans)
		}
		plan = compile(dims, inputs, outputs, w.mostInGroup)
		w.plans[string(key)] = plan
	}
	return plan
}

// Run overwrites each output with the product of the inputs and of scale (one
// more input, without axes), reduced onto its axes. No output may overlap an
// input. The result does not depend on how parallel spreads the tiles.
func (w *Workspace) Run(plan *Plan, ring Ring, scale float64, inputs, outputs [][]float64, parallel Parallel) {
	used := w.used
	tables := append(append(w.tables[:0], inputs...), outputs...)
	for _, length := range plan.temporaries {
		tables = append(tables, w.Scratch(length))
	}
	w.tables = tables
	for i := range plan.passes {
		p := &plan.passes[i]
		ring, scale := ring.in(p.role), scale
		if p.role != whole {
			scale = ring.One()
		}
		switch p.tiles {
		case 0:
			p.runSmall(ring, scale, tables, w.walker.small[:p.block])
		case 1:
			p.prepare(ring, tables)
			w.walker.walk(p, ring, scale, tables, 0)
		default:
			p.runTiles(ring, scale, tables, parallel)
		}
	}
	w.used = used
	clear(tables)
}

func (p *pass) runTiles(ring Ring, scale float64, tables [][]float64, parallel Parallel) {
	p.prepare(ring, tables)
	parallel(p.tiles, func(tile int) {
		helper := walkers.Get().(*walker)
		helper.walk(p, ring, scale, tables, tile)
		walkers.Put(helper)
	})
}

// prepare empties the outputs. A contiguous one is left to the first visit of each block.
func (p *pass) prepare(ring Ring, tables [][]float64) {
	for i := range p.outputs {
		if o := &p.outputs[i]; o.access != contiguous {
			fill(tables[o.table], ring.empty())
		}
	}
}

func (p *pass) runSmall(ring Ring, scale float64, tables [][]float64, product []float64) {
	for e := range product {
		product[e] = scale
	}
	for i := range p.inputs {
		values, index := tables[p.inputs[i].table], p.inputs[i].index[:len(product)]
		if ring.logs {
			for e, at := range index {
				product[e] += values[at]
			}
		} else {
			for e, at := range index {
				product[e] *= values[at]
			}
		}
	}
	if ring.exp {
		kernel.Exp(product, product)
	}
	for i := range p.outputs {
		values := tables[p.outputs[i].table]
		fill(values, ring.empty())
		ring.scatter(values, p.outputs[i].index, product)
	}
}

// scatter reduces each entry of block into the entry of values that index gives.
func (r Ring) scatter(values []float64, index []int32, block []float64) {
	block = block[:len(index)]
	if r.maximum {
		for e, at := range index {
			if block[e] > values[at] {
				values[at] = block[e]
			}
		}
		return
	}
	for e, at := range index {
		values[at] += block[e]
	}
}

func fill(values []float64, x float64) {
	if x == 0 && len(values) > smallSize {
		clear(values)
		return
	}
	for i := range values {
		values[i] = x
	}
}
