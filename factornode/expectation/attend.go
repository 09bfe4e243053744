package expectation

import (
	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
)

// Attend implements iteration.Revisable. A residual is given its joint posterior, and a Projected kind its cavity.
func (r *region) Attend(tally *factornode.Tally) {
	r.prepare()
	w := borrow()
	defer w.giveBack()
	var factors []int32
	var posteriors []float64
	for i := range r.terms {
		t := &r.terms[i]
		kind, attentive := t.Batch.(factornode.Attentive)
		for first := 0; attentive && first < t.count; first += t.lanes {
			w.load(t, first, min(t.lanes, t.count-first))
			messages := t.messagesOf(r.messages, first, w.count)
			r.cavities(w, messages)
			factors, posteriors = factors[:0], posteriors[:0]
			for lane := range w.count {
				factors = append(factors, int32(first+lane))
				posteriors = append(posteriors, make([]float64, width(t.columns))...)
				r.joint(w, t, lane, messages, posteriors[len(posteriors)-width(t.columns):])
			}
			for at := 0; r.at == belief.Max && at < len(posteriors); at += width(t.columns) {
				// A point has no covariance.
				clear(posteriors[at+t.columns : at+width(t.columns)])
			}
			kind.Attend(factors, posteriors, tally)
		}
	}
}

// joint fills dst, which is zeros, with the means of a factor's channels and then their covariance.
func (r *region) joint(w *workspace, t *term, lane int, messages sites, dst []float64) {
	n := t.columns
	means, covariance := dst[:n], dst[n:]
	scope, at := t.Scopes.Of(w.first+lane), 0
	for _, v := range scope {
		mean, own := r.belief(r.moments, int(v))
		copy(means[at:], mean)
		for i := range mean {
			copy(covariance[(at+i)*n+at:], own[i*len(mean):][:len(mean)])
		}
		at += len(mean)
	}
	// gains has the covariance of each component with the argument, under the cavity.
	gains := make([]float64, n)
	for row := lane * t.rows; row < (lane+1)*t.rows; row++ {
		weights := w.weights[row*n:][:n]
		at = 0
		for channel, v := range scope {
			edge, size := w.edge(row, channel), t.sizes[channel]
			precision, shift := messages.precisions[edge], messages.shifts[edge]
			share := max(1-precision*w.beliefs.variances[edge], leastShare)
			_, own := r.belief(r.moments, int(v))
			for i := range size {
				gains[at+i] = floats.Dot(own[i*size:][:size], weights[at:][:size]) / share
			}
			for i := at; i < at+size; i++ {
				line := covariance[i*n:][:n]
				if t.link != nil {
					means[i] += gains[i] * (precision*w.beliefs.means[edge] - shift)
					floats.AddScaled(line[at:at+size], gains[i]*precision*share, gains[at:at+size])
					continue
				}
				// Given the residual, what one channel gains the others must give back.
				for j := range at {
					line[j] -= gains[i] * gains[j] / (1 + w.tilt.Variances[row])
					covariance[j*n+i] = line[j]
				}
			}
			at += size
		}
	}
}
