package expectation

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/iteration"
	"github.com/lent-inference/lent/internal/memory"
)

func init() { iteration.Regions.Register(func() iteration.Region { return &region{} }) }

const (
	// leastPrecision stands in for none, so that an improper belief has moments.
	leastPrecision = 1e-100
	// A variance above improperVariance means that nothing constrains the variable.
	improperVariance = 1e60
)

// region is a cell's factors. Its first variables are free, and the others clamped.
type region struct {
	factornode.Composite
	at                   belief.Temperature
	copies, border, free int

	// messages has a precision and a shift for each channel of each row of each term.
	messages []float64
	// moments has each variable's mean and covariance, and mark what it had at the last Drift.
	moments, mark []float64

	terms []term
	// starts has the place of each variable in moments and in sums. It is nil if all are single numbers.
	starts []int32
	// sums has the natural parameters that are being added up.
	sums []float64
}

func (*region) Kind() string { return "expectation" }

func (r *region) start(v int) int {
	if r.starts == nil {
		return 2 * v
	}
	return int(r.starts[v])
}

// belief returns the two parts of a variable's numbers: mean and covariance, or shift and precision.
func (r *region) belief(all []float64, v int) (vector, matrix []float64) {
	size := int(r.Spaces[v].Size)
	own := all[r.start(v):][:width(size)]
	return own[:size], own[size:]
}

// Numbers implements iteration.Accelerable.
func (r *region) Numbers() (numbers int) {
	for i := range r.Groups {
		t := newTerm(&r.Groups[i])
		numbers += t.numbers(t.count)
	}
	return numbers
}

// Messages implements iteration.Accelerable.
func (r *region) Messages() []float64 {
	r.prepare()
	return r.messages
}

func (r *region) bytes() float64 {
	const perCell, perVariable, perFactor, perChannel = 2000, 12, 12, 4
	bytes := perCell + 8*r.Numbers()
	for _, space := range r.Spaces {
		bytes += perVariable + 2*8*width(int(space.Size))
	}
	for _, group := range r.Groups {
		bytes += perFactor*group.Batch.Len() + perChannel*len(group.Scopes.Vars)
	}
	return float64(bytes)
}

func (r *region) prepare() {
	if r.terms != nil {
		return
	}
	r.terms = make([]term, len(r.Groups))
	numbers := 0
	for i := range r.terms {
		t := newTerm(&r.Groups[i])
		t.offset, numbers = numbers, numbers+t.numbers(t.count)
		r.terms[i] = t
	}
	if slices.ContainsFunc(r.Spaces, func(s factornode.Space) bool { return s.Size > 1 }) {
		r.starts = make([]int32, len(r.Spaces)+1)
		for v, space := range r.Spaces {
			r.starts[v+1] = r.starts[v] + int32(width(int(space.Size)))
		}
	}
	r.sums = memory.Make[float64](r.start(len(r.Spaces)))
	if r.moments != nil {
		return
	}
	r.moments, r.messages = memory.Make[float64](len(r.sums)), memory.Make[float64](numbers)
	for v := r.free; v < len(r.Spaces); v++ {
		copy(r.moments[r.start(v):], r.Point(factornode.Var(v)))
	}
	// A link's argument has a natural scale. Starting there gives a variable without a prior a proper belief at once.
	const startingPrecision = 0.1
	for _, t := range r.terms {
		for at := 0; t.link != nil && at < t.numbers(t.count); at += 2 {
			r.messages[t.offset+at] = startingPrecision
		}
	}
}

// Collect implements iteration.Region.
func (r *region) Collect(pass iteration.Pass) []float64 {
	r.prepare()
	w := borrow()
	defer w.giveBack()
	clear(r.sums)
	for i := range r.terms {
		t := &r.terms[i]
		for first := 0; first < t.count; first += t.lanes {
			w.load(t, first, min(t.lanes, t.count-first))
			messages := t.messagesOf(r.messages, first, w.count)
			if pass.Renew {
				r.cavities(w, t, messages)
				w.sites(t, r.at, false)
				w.renew(len(t.sizes), messages, pass.Damping)
			}
			r.addUp(w, messages)
		}
	}
	return r.sums[:r.start(r.border)]
}

// Settle implements iteration.Region. Every copy of a variable works its moments out from the same sums.
func (r *region) Settle() float64 {
	if r.starts == nil {
		for at := 0; at < 2*r.free; at += 2 {
			natural, variance := r.sums[at:at+2], 1/leastPrecision
			if natural[1] > leastPrecision {
				variance = 1 / natural[1]
			}
			natural[0], natural[1] = natural[0]*variance, variance
		}
	}
	for v := 0; r.starts != nil && v < r.free; v++ {
		toMoments(r.belief(r.sums, v))
	}
	step := r.distance(r.moments, r.sums)
	copy(r.moments, r.sums[:r.start(r.free)])
	return step
}

// toMoments replaces natural parameters by a mean and a covariance.
func toMoments(vector, matrix []float64) {
	size := len(vector)
	if size == 1 {
		matrix[0] = 1 / max(matrix[0], leastPrecision)
		vector[0] *= matrix[0]
		return
	}
	mean, covariance, proper := belief.Gaussian{Precision: matrix, Shift: vector}.Moments()
	clear(vector)
	clear(matrix)
	copy(vector, mean)
	copy(matrix, covariance)
	for i := 0; !proper && i < size; i++ {
		matrix[i*size+i] = 1 / leastPrecision
	}
}

// distance returns the largest move of an owned variable's mean, in standard deviations, or of the log of a deviation.
func (r *region) distance(before, after []float64) float64 {
	const rounding = 1e-14
	square := 0.0
	compare := func(mean, variance int) {
		moved := max(math.Abs(after[mean]-before[mean])-rounding*math.Abs(after[mean]), 0)
		widened := (after[variance] - before[variance]) / (after[variance] + before[variance])
		square = max(square, moved*moved/after[variance], widened*widened)
	}
	for v := r.copies; v < r.free; v++ {
		start, size := r.start(v), int(r.Spaces[v].Size)
		for i := range size {
			compare(start+i, start+size+i*size+i)
		}
	}
	if square < rounding*rounding {
		return 0
	}
	return math.Sqrt(square)
}

// Drift implements iteration.Region.
func (r *region) Drift() (drift float64) {
	if r.prepare(); r.mark != nil {
		drift = r.distance(r.mark, r.moments)
	}
	r.mark = append(r.mark[:0], r.moments...)
	return drift
}

// Restart implements iteration.Revisable. Each sweep reads the kinds afresh, and the messages are a warm start.
func (*region) Restart() {}

// Code implements iteration.Region.
func (r *region) Code(c *codec.Codec) {
	r.Composite.Code(c)
	codec.Number(c, &r.at)
	codec.Number(c, &r.copies, &r.border, &r.free)
}

// CodeState implements iteration.Region.
func (r *region) CodeState(c *codec.Codec) { codec.Numbers(c, &r.messages, &r.moments, &r.mark) }
