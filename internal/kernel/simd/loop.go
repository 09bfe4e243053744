package simd

import (
	"fmt"
	"iter"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var labels int

// NewLabel returns a label that no other has.
func NewLabel(name string) string {
	labels++
	return fmt.Sprintf("%s%d", name, labels)
}

// Step is one vector's turn in a loop.
type Step struct {
	Machine
	// Copy tells the unrolled copies of the body apart, so that each may have its own accumulator.
	Copy int
	// Index holds the index of the first item of copy 0.
	Index reg.Register
}

// At returns the step's place in the array of float64 at base.
func (s Step) At(base reg.Register) operand.Mem {
	return operand.Mem{Base: base, Index: s.Index, Scale: 8, Disp: 8 * s.Copy * s.Lanes}
}

// Get loads from the step's place in the array at base.
func (s Step) Get(base reg.Register) V { return s.Load(s.At(base)) }

// Repeat is Get, but in the tail of a loop its one number fills every lane.
func (s Step) Repeat(base reg.Register) V {
	if s.single {
		return s.Broadcast(s.At(base))
	}
	return s.Get(base)
}

// Put stores at the step's place in the array at base.
func (s Step) Put(base reg.Register, v V) { s.Store(s.At(base), v) }

// Prefetch asks for the part of each array that comes a few thousand bytes later. It serves
// a kernel that is called for one short run after another, too briefly for the processor to look ahead.
func (s Step) Prefetch(bases ...reg.Register) {
	const ahead, lanesInLine = 2048, 8
	if s.single || s.Copy*s.Lanes%lanesInLine != 0 {
		return
	}
	for _, base := range bases {
		build.PREFETCHT0(s.At(base).Offset(ahead))
	}
}

// Loop emits body for the items from 0 up to count: unroll vectors at a time,
// then one vector at a time, then one number at a time.
func (m Machine) Loop(count reg.Register, unroll int, body func(Step)) {
	m.loop(count, unroll, body, func(steps []Step) {
		for _, step := range steps {
			body(step)
		}
	})
}

// Abreast is Loop for a body that takes all the copies at once, so that they can share an inner loop or what it loads.
func (m Machine) Abreast(count reg.Register, copies int, body func([]Step)) {
	m.loop(count, copies, func(s Step) { body([]Step{s}) }, body)
}

// Weave is Loop for a body that is one long chain of operations. The copies take
// turns, an operation at a time, so that the processor has several chains in view.
// The body must do its arithmetic through its Step, and the registers must suffice for all copies.
func (m Machine) Weave(count reg.Register, copies int, body func(Step)) {
	m.loop(count, copies, body, func(steps []Step) {
		var turns []func() (struct{}, bool)
		for _, step := range steps {
			turn, stop := iter.Pull(func(yield func(struct{}) bool) {
				step.pause = func() { yield(struct{}{}) }
				body(step)
			})
			defer stop()
			turns = append(turns, turn)
		}
		for more := true; more; {
			for _, turn := range turns {
				_, more = turn()
			}
		}
	})
}

func (m Machine) loop(count reg.Register, copies int, body func(Step), unrolled func([]Step)) {
	index := build.GP64()
	build.XORQ(index, index)
	stride := func(items int, emit func()) {
		last := build.GP64()
		build.LEAQ(operand.Mem{Base: count, Disp: 1 - items}, last)
		While(index, last, items, emit)
	}
	if copies > 1 {
		steps := make([]Step, copies)
		for c := range steps {
			steps[c] = Step{Machine: m, Copy: c, Index: index}
		}
		stride(copies*m.Lanes, func() { unrolled(steps) })
	}
	stride(m.Lanes, func() { body(Step{Machine: m, Index: index}) })
	m.single = true
	stride(1, func() { body(Step{Machine: m, Index: index}) })
}

// While emits a loop that runs body, and adds step to index, while index is below end.
func While(index, end reg.Register, step int, body func()) {
	top, done := NewLabel("loop"), NewLabel("done")
	build.CMPQ(index, end)
	build.JGE(operand.LabelRef(done))
	build.Label(top)
	body()
	build.ADDQ(operand.I32(step), index)
	build.CMPQ(index, end)
	build.JLT(operand.LabelRef(top))
	build.Label(done)
}
