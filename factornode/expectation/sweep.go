package expectation

import (
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/memory"
)

// term is a group of factors, each of which has rows arguments. Either link or residual is set.
type term struct {
	*factornode.Group
	link     factornode.Projected
	residual factornode.Residual
	// sizes has the components of each channel, and columns their total.
	sizes         []int
	rows, columns int
	// count is the factors, taken lanes at a time. Their messages start at offset.
	count, lanes, offset int
}

func newTerm(group *factornode.Group) term {
	t := term{Group: group, rows: 1, count: group.Batch.Len()}
	if t.link, _ = group.Batch.(factornode.Projected); t.link == nil {
		t.residual = group.Batch.(factornode.Residual)
		t.rows = t.residual.Rows()
	}
	for _, space := range group.Batch.(factornode.Continuous).Signature() {
		t.sizes, t.columns = append(t.sizes, int(space.Size)), t.columns+int(space.Size)
	}
	const numbersInTile = 512
	t.lanes = max(numbersInTile/max(t.rows*t.columns, 2), 1)
	return t
}

// numbers counts those in the messages of that many factors.
func (t *term) numbers(factors int) int { return 2 * factors * t.rows * len(t.sizes) }

func (t *term) messagesOf(all []float64, first, count int) []float64 {
	return all[t.offset+t.numbers(first):][:t.numbers(count)]
}

// gaussian is over one channel's term of an argument.
type gaussian struct{ mean, variance float64 }

// workspace has one tile of a term. An edge is a channel of a row.
type workspace struct {
	first, count int
	// weights has the columns of each row, and offsets a number for each.
	weights, offsets []float64
	// vars, beliefs and cavities have an item for each edge.
	vars              []factornode.Var
	beliefs, cavities []gaussian
	// tilt has an item for each row.
	tilt             factornode.Tilt
	columns, scratch []float64
	repeated         []factornode.Var
	others           []gaussian
}

var workspaces = sync.Pool{New: func() any { return &workspace{} }}

func borrow() *workspace { return workspaces.Get().(*workspace) }

func (w *workspace) giveBack() {
	w.vars = nil
	workspaces.Put(w)
}

// load reads the projections of count factors.
func (w *workspace) load(t *term, first, count int) {
	rows, arity := count*t.rows, len(t.sizes)
	w.first, w.count = first, count
	w.weights, w.offsets = memory.Resize(w.weights, rows*t.columns), memory.Resize(w.offsets, rows)
	t.Guard(first, first+count, func(from, to int) {
		if t.link != nil {
			t.link.Project(from, to, w.weights, w.offsets)
			return
		}
		w.scratch = memory.Resize(w.scratch, (to-from)*t.columns)
		clear(w.scratch)
		t.residual.Linearise(from, to, w.scratch, w.offsets[:(to-from)*t.rows], w.weights[:(to-from)*t.rows*t.columns])
	})
	if w.vars = t.Scopes.Vars[first*arity:][:count*arity]; t.rows != 1 {
		w.repeated = w.repeated[:0]
		for row := range rows {
			w.repeated = append(w.repeated, t.Scopes.Of(first+row/t.rows)...)
		}
		w.vars = w.repeated
	}
}

// project sets the belief on each edge. Its loads do not depend on each other, so their cache misses overlap.
func (r *region) project(w *workspace) {
	w.beliefs = memory.Resize(w.beliefs, len(w.vars))
	beliefs, weights := w.beliefs, w.weights
	if r.starts == nil {
		moments := r.moments
		for edge, v := range w.vars {
			weight := weights[edge]
			beliefs[edge] = gaussian{weight * moments[2*v], weight * weight * moments[2*v+1]}
		}
		return
	}
	for edge, v := range w.vars {
		mean, covariance := r.belief(r.moments, int(v))
		own, variance := weights[:len(mean)], 0.0
		for i, weight := range own {
			variance += weight * floats.Dot(own, covariance[i*len(own):][:len(own)])
		}
		beliefs[edge], weights = gaussian{floats.Dot(own, mean), variance}, weights[len(own):]
	}
}

// leastShare is the least of a belief's precision that a cavity is taken to keep. One with none is improper.
const leastShare = 1e-12

func cavityShare(precision, variance float64) float64 {
	if share := 1 - precision*variance; share > leastShare {
		return share
	}
	return leastShare
}

// cavities takes each message out of its edge's belief, and adds the cavities of each row up.
func (r *region) cavities(w *workspace, t *term, messages []float64) {
	r.project(w)
	rows, arity := len(w.offsets), len(t.sizes)
	w.cavities, w.columns = memory.Resize(w.cavities, len(w.vars)), memory.Resize(w.columns, 5*rows)
	column := func(i int) []float64 { return w.columns[i*rows : (i+1)*rows] }
	w.tilt = factornode.Tilt{Means: column(0), Variances: column(1), Precisions: column(2), Shifts: column(3)}
	cavities, means, variances := w.cavities, w.tilt.Means, w.tilt.Variances
	for edge, b := range w.beliefs {
		message := messages[2*edge : 2*edge+2]
		scale := 1 / cavityShare(message[0], b.variance)
		cavities[edge] = gaussian{(b.mean - message[1]*b.variance) * scale, b.variance * scale}
	}
	for row, mean := range w.offsets {
		variance := 0.0
		for _, cavity := range cavities[row*arity : (row+1)*arity] {
			mean, variance = mean+cavity.mean, variance+cavity.variance
		}
		means[row], variances[row] = mean, variance
	}
}

// sites sets the site of each row. At T = 0 it expands the weight about the means, so that they settle on the mode.
func (w *workspace) sites(t *term, at belief.Temperature, masses bool) {
	rows, arity := len(w.offsets), len(t.sizes)
	for row := 0; at == belief.Max && row < rows; row++ {
		w.tilt.Means[row], w.tilt.Variances[row] = w.offsets[row], 0
		for _, b := range w.beliefs[row*arity:][:arity] {
			w.tilt.Means[row] += b.mean
		}
	}
	if t.link == nil {
		for row := range rows {
			w.tilt.Precisions[row], w.tilt.Shifts[row] = 1, 0
		}
		return
	}
	if masses {
		w.tilt.LogMasses = w.columns[4*rows:]
	}
	w.ask(t, w.tilt)
}

// ask has the kind tilt the tile, and names the factor if the kind panics.
func (w *workspace) ask(t *term, tilt factornode.Tilt) {
	t.Guard(w.first, w.first+w.count, func(first, end int) {
		from, to := first-w.first, end-w.first
		part := factornode.Tilt{Means: tilt.Means[from:to], Variances: tilt.Variances[from:to], Precisions: tilt.Precisions[from:to], Shifts: tilt.Shifts[from:to]}
		if tilt.LogMasses != nil {
			part.LogMasses = tilt.LogMasses[from:to]
		}
		t.link.Tilt(first, part)
	})
}

// renew sends each channel the site, less the cavities of the other channels. They
// are added up from both ends, as taking an improper one from the total would leave nothing of the rest.
func (w *workspace) renew(arity int, messages []float64, damping float64) {
	w.others = memory.Resize(w.others, arity)
	others, precisions, shifts := w.others, w.tilt.Precisions, w.tilt.Shifts
	send := func(message []float64, precision, shift float64, rest gaussian) {
		scale := (1 - damping) / (1 + precision*rest.variance)
		message[0], message[1] = damping*message[0]+precision*scale, damping*message[1]+(shift-precision*rest.mean)*scale
	}
	for row, offset := range w.offsets {
		cavities, own := w.cavities[row*arity:(row+1)*arity], messages[2*row*arity:2*(row+1)*arity]
		precision, shift := precisions[row], shifts[row]
		if arity == 2 {
			send(own[:2], precision, shift, gaussian{offset + cavities[1].mean, cavities[1].variance})
			send(own[2:4], precision, shift, gaussian{offset + cavities[0].mean, cavities[0].variance})
			continue
		}
		sum := gaussian{mean: offset}
		for channel, cavity := range cavities {
			others[channel], sum = sum, gaussian{sum.mean + cavity.mean, sum.variance + cavity.variance}
		}
		sum = gaussian{}
		for channel := arity - 1; channel >= 0; channel-- {
			send(own[2*channel:], precision, shift, gaussian{sum.mean + others[channel].mean, sum.variance + others[channel].variance})
			sum = gaussian{sum.mean + cavities[channel].mean, sum.variance + cavities[channel].variance}
		}
	}
}

// addUp adds each message to the natural parameters of its variable.
func (r *region) addUp(w *workspace, messages []float64) {
	weights := w.weights
	if r.starts == nil {
		for edge, v := range w.vars {
			weight, message, sums := weights[edge], messages[2*edge:2*edge+2], r.sums[2*v:2*v+2]
			sums[0], sums[1] = sums[0]+weight*message[1], sums[1]+weight*weight*message[0]
		}
		return
	}
	for edge, v := range w.vars {
		shift, precision := r.belief(r.sums, int(v))
		own := weights[:len(shift)]
		for i, weight := range own {
			shift[i] += weight * messages[2*edge+1]
			floats.AddScaled(precision[i*len(own):][:len(own)], weight*messages[2*edge], own)
		}
		weights = weights[len(own):]
	}
}
