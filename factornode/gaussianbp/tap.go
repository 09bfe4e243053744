package gaussianbp

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
)

// Tap implements iteration.Tappable. A message to a pose is over a step from its current point, and any other over the value itself.
func (r *region) Tap(f factornode.FactorID, v factornode.Var) (message factornode.EdgeMessage, found bool) {
	slot, _, found := r.FindEdge(f, v)
	if !found || r.messages == nil {
		return message, false
	}
	r.open()
	channels, _ := r.openChannels(nil, slot)
	at := slices.IndexFunc(channels, func(c channel) bool { return r.Variables[c.variable] == v })
	if at < 0 {
		return message, false
	}
	c := channels[at]
	gaussian := slices.Clone(c.message)
	if !r.midway {
		recentre(gaussian, r.move(c.variable))
	}
	if r.Spaces[c.variable] == factornode.Real(c.size) {
		recentre(gaussian, floats.ScaleTo(make([]float64, c.size), -1, r.Problem.Point(factornode.Var(c.variable))))
	}
	message.Shift, message.Precision = gaussian[:c.size:c.size], make([]float64, c.size*c.size)
	for i := range c.size {
		for j, entry := range gaussian[c.size+i*(i+1)/2:][:i+1] {
			message.Precision[i*c.size+j], message.Precision[j*c.size+i] = entry, entry
		}
	}
	return message, true
}
