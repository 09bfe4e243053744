package expectation

import "github.com/lent-inference/lent/internal/kernel"

// What is slow is sets of means that only a weak prior keeps from moving together. On
// a graph too large for a history of its messages, the owned means stand for them.

// Numbers implements iteration.Accelerable.
func (r *region) Numbers() (numbers int) {
	for i := 0; !r.onMeans && i < len(r.Groups); i++ {
		t := newTerm(&r.Groups[i])
		numbers += t.numbers(t.count)
	}
	for v := r.copies; r.onMeans && v < r.free; v++ {
		numbers += int(r.Spaces[v].Size)
	}
	return numbers
}

// State implements iteration.Accelerable.
func (r *region) State(dst []float64) []float64 {
	if r.prepare(); !r.onMeans {
		return append(dst, r.messages...)
	}
	for v := r.copies; v < r.free; v++ {
		mean, _ := r.belief(r.moments, v)
		dst = append(dst, mean...)
	}
	return dst
}

// Jump implements iteration.Accelerable. The moves of means go to their copies in the place of sums.
func (r *region) Jump(state []float64) {
	if r.prepare(); !r.onMeans {
		copy(r.messages, state)
		return
	}
	r.jumping = true
	clear(r.sums)
	for v := r.copies; v < r.free; v++ {
		mean, _ := r.belief(r.moments, v)
		move, _ := r.belief(r.sums, v)
		for i := range move {
			move[i], state = state[0]-mean[i], state[1:]
		}
	}
}

// land moves each belief, and each message into it, as far as its mean is to go. It returns the length of the jump.
func (r *region) land() float64 {
	w := borrow()
	defer w.giveBack()
	for i := range r.terms {
		t := &r.terms[i]
		for first := 0; first < t.count; first += t.lanes {
			w.load(t, first, min(t.lanes, t.count-first))
			r.project(w, r.sums)
			messages := t.messagesOf(r.messages, first, w.count)
			kernel.MulAdd(messages.shifts, messages.precisions, w.beliefs.means)
		}
	}
	r.jumping = false
	kernel.Add(r.sums, r.sums, r.moments)
	jump := r.distance(r.moments, r.sums)
	r.moments, r.sums = r.sums, r.moments
	return jump
}
