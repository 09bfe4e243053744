package expectation

import (
	"sync"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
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
	const numbersInTile = 400
	t.lanes = max(numbersInTile/max(t.rows*t.columns, 2)&^7, 8)
	return t
}

// numbers counts those in the messages of that many factors.
func (t *term) numbers(factors int) int { return 2 * factors * t.rows * len(t.sizes) }

// sites is Gaussians in natural parameters, and gaussians is Gaussians by their moments.
type (
	sites     struct{ precisions, shifts []float64 }
	gaussians struct{ means, variances []float64 }
)

// messagesOf returns those of a tile, by edge.
func (t *term) messagesOf(all []float64, first, count int) sites {
	own := all[t.offset+t.numbers(first):][:t.numbers(count)]
	return sites{own[:len(own)/2], own[len(own)/2:]}
}

// workspace has one tile of a term. An edge is a channel of a row. The edges of
// the first channel come first, so that arithmetic runs down columns of rows.
type workspace struct {
	first, count, rows, arity int
	// weights has the columns of each row, offsets a number for each, and vars the channels of each.
	weights, offsets []float64
	vars             []factornode.Var
	// beliefs and cavities are over each edge's term of the argument.
	beliefs, cavities gaussians
	// tilt has an item for each row.
	tilt             factornode.Tilt
	columns, scratch []float64
	repeated         []factornode.Var
}

func (w *workspace) edge(row, channel int) int { return channel*w.rows + row }

var workspaces = sync.Pool{New: func() any { return &workspace{} }}

func borrow() *workspace { return workspaces.Get().(*workspace) }

func (w *workspace) giveBack() {
	w.vars = nil
	workspaces.Put(w)
}

// load reads the projections of count factors.
func (w *workspace) load(t *term, first, count int) {
	rows, arity := count*t.rows, len(t.sizes)
	w.first, w.count, w.rows, w.arity = first, count, rows, arity
	w.columns = memory.Resize(w.columns, (4*arity+5)*rows)
	rest := w.columns
	take := func(n int) (column []float64) {
		column, rest = rest[:n:n], rest[n:]
		return column
	}
	w.beliefs, w.cavities = gaussians{take(arity * rows), take(arity * rows)}, gaussians{take(arity * rows), take(arity * rows)}
	w.tilt = factornode.Tilt{Means: take(rows), Variances: take(rows), Precisions: take(rows), Shifts: take(rows)}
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

// project sets the belief on each edge.
func (r *region) project(w *workspace, moments []float64) {
	if r.starts == nil {
		for channel := range w.arity {
			from := w.edge(0, channel)
			gather(w.beliefs.means[from:from+w.rows], w.beliefs.variances[from:], moments, w.weights[channel:], indices(w.vars[channel:]), w.arity)
		}
		return
	}
	weights := w.weights
	for i, v := range w.vars {
		mean, covariance := r.belief(moments, int(v))
		own, variance := weights[:len(mean)], 0.0
		for i, weight := range own {
			variance += weight * floats.Dot(own, covariance[i*len(own):][:len(own)])
		}
		edge := w.edge(i/w.arity, i%w.arity)
		w.beliefs.means[edge], w.beliefs.variances[edge], weights = floats.Dot(own, mean), variance, weights[len(own):]
	}
}

// indices gives variables to the assembly, which may trust them: prepare has checked their range.
func indices(vars []factornode.Var) []int32 {
	return unsafe.Slice((*int32)(unsafe.SliceData(vars)), len(vars))
}

// leastShare is the least of a belief's precision that a cavity is taken to keep. One with none is improper.
const leastShare = 1e-12

// cavities takes each message out of its edge's belief, and adds the cavities of each row up.
func (r *region) cavities(w *workspace, messages sites) {
	r.project(w, r.moments)
	divide(w.cavities.means, w.cavities.variances, w.beliefs.means, w.beliefs.variances, messages.precisions, messages.shifts, leastShare)
	w.total(w.cavities)
}

// total sets the Gaussian over each argument to the sum of its edges.
func (w *workspace) total(edges gaussians) {
	copy(w.tilt.Means, w.offsets)
	clear(w.tilt.Variances)
	for from := 0; from < len(edges.means); from += w.rows {
		kernel.Add(w.tilt.Means, w.tilt.Means, edges.means[from:])
		kernel.Add(w.tilt.Variances, w.tilt.Variances, edges.variances[from:])
	}
}

// sites sets the site of each row. At T = 0 it expands the weight about the means, so that they settle on the mode.
func (w *workspace) sites(t *term, at belief.Temperature, masses bool) {
	if at == belief.Max {
		w.total(w.beliefs)
		clear(w.tilt.Variances)
	}
	if t.link == nil {
		clear(w.tilt.Shifts)
		kernel.Shift(w.tilt.Precisions, w.tilt.Shifts, 1)
		return
	}
	if masses {
		w.tilt.LogMasses = w.columns[len(w.columns)-w.rows:]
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
// It overwrites the beliefs and the Gaussians over the arguments.
func (w *workspace) renew(messages sites, damping float64) {
	n, others, later := w.rows, w.beliefs, gaussians{w.tilt.Means, w.tilt.Variances}
	if w.arity == 0 {
		return
	}
	copy(others.means, w.offsets)
	clear(others.variances[:n])
	for from := n; from < len(others.means); from += n {
		kernel.Add(others.means[from:from+n], others.means[from-n:], w.cavities.means[from-n:])
		kernel.Add(others.variances[from:from+n], others.variances[from-n:], w.cavities.variances[from-n:])
	}
	clear(later.means)
	clear(later.variances)
	for from := len(others.means) - n; from >= 0; from -= n {
		send(messages.precisions[from:from+n], messages.shifts[from:], w.tilt.Precisions, w.tilt.Shifts,
			others.means[from:], others.variances[from:], later.means, later.variances, damping)
		if from > 0 {
			kernel.Add(later.means, later.means, w.cavities.means[from:])
			kernel.Add(later.variances, later.variances, w.cavities.variances[from:])
		}
	}
}

// addUp adds each message to the natural parameters of its variable.
func (r *region) addUp(w *workspace, messages sites) {
	if r.starts == nil {
		for channel := range w.arity {
			from := w.edge(0, channel)
			scatter(messages.shifts[from:from+w.rows], messages.precisions[from:], r.sums, w.weights[channel:], indices(w.vars[channel:]), w.arity)
		}
		return
	}
	weights := w.weights
	for i, v := range w.vars {
		shift, precision := r.belief(r.sums, int(v))
		addSite(shift, precision, weights[:len(shift)], messages, w.edge(i/w.arity, i%w.arity))
		weights = weights[len(shift):]
	}
}

// addSite adds the message on an edge to the natural parameters of its variable, which the edge sees through weights.
func addSite(shift, precision, weights []float64, messages sites, edge int) {
	for i, weight := range weights {
		shift[i] += weight * messages.shifts[edge]
		floats.AddScaled(precision[i*len(weights):][:len(weights)], weight*messages.precisions[edge], weights)
	}
}

// gatherPortable reads a pair for each variable, and scales it by a weight and by its square. Weights and variables are step apart.
func gatherPortable(firsts, seconds, pairs, weights []float64, vars []int32, step int) {
	for i := range firsts {
		weight, v := weights[i*step], vars[i*step]
		firsts[i], seconds[i] = weight*pairs[2*v], weight*weight*pairs[2*v+1]
	}
}

// scatterPortable is the reverse, and adds to the pairs.
func scatterPortable(firsts, seconds, pairs, weights []float64, vars []int32, step int) {
	for i := range firsts {
		weight, v := weights[i*step], vars[i*step]
		pairs[2*v] += weight * firsts[i]
		pairs[2*v+1] += weight * weight * seconds[i]
	}
}

// dividePortable takes sites out of beliefs.
func dividePortable(cavityMeans, cavityVariances, means, variances, precisions, shifts []float64, least float64) {
	for i := range cavityMeans {
		scale := 1 / max(1-precisions[i]*variances[i], least)
		cavityMeans[i], cavityVariances[i] = (means[i]-shifts[i]*variances[i])*scale, variances[i]*scale
	}
}

// sendPortable moves messages towards their sites less two Gaussians.
func sendPortable(precisions, shifts, sitePrecisions, siteShifts, means, variances, moreMeans, moreVariances []float64, damping float64) {
	for i := range precisions {
		scale := (1 - damping) / (1 + sitePrecisions[i]*(variances[i]+moreVariances[i]))
		precisions[i] = damping*precisions[i] + sitePrecisions[i]*scale
		shifts[i] = damping*shifts[i] + (siteShifts[i]-sitePrecisions[i]*(means[i]+moreMeans[i]))*scale
	}
}
