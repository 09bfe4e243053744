package table

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/kernel"
)

// AsPotts tells whether a square table with that many rows has one weight on its diagonal and one off it.
func AsPotts(weights []float64, states int) (same, differ float64, ok bool) {
	same, differ = weights[0], weights[1]
	// After the first entry the table repeats a run of differing states and one that agrees.
	for rest := weights[1:]; len(rest) > 0; rest = rest[states+1:] {
		for _, weight := range rest[:states] {
			if weight != differ {
				return 0, 0, false
			}
		}
		if rest[states] != same {
			return 0, 0, false
		}
	}
	return same, differ, true
}

// Messages implements factornode.Messaging, in time linear in the states.
func (p *Potts) Messages(run *factornode.Tile) {
	same, differ := p.Same[run.First:][:run.Count], p.Differ[run.First:][:run.Count]
	for channel := range 2 {
		pottsMessage(run.Temperature == belief.Max, run.Out[channel], run.In[1-channel], same, differ, run.Scratch(run.Count))
	}
}

// Energies implements factornode.Messaging.
func (p *Potts) Energies(run *factornode.Tile, energies []float64) {
	n := run.Count
	scratch := run.Scratch(3 * n)
	same, differ := energyTerms(scratch[:n], p.Same[run.First:]), energyTerms(scratch[n:2*n], p.Differ[run.First:])
	pottsMessage(false, run.Out[0], run.In[1], same, differ, scratch[2*n:])
	clear(energies[:n])
	for state, terms := range run.Out[0] {
		kernel.MulAdd(energies[:n], terms, run.In[0][state])
	}
}

// pottsMessage pools the other states from both ends. Taking one state away from
// the total would lose the digits of the rest where that state has nearly all.
func pottsMessage(largest bool, out, in [][]float64, same, differ, later []float64) {
	if len(in) == 2 {
		mixPair(largest, out[0], out[1], in[0], in[1], same, differ, differ, same)
		return
	}
	clear(out[0])
	for state := 1; state < len(in); state++ {
		if largest {
			kernel.Max(out[state], out[state-1], in[state-1])
		} else {
			kernel.Add(out[state], out[state-1], in[state-1])
		}
	}
	clear(later)
	for state := len(in) - 1; state >= 0; state-- {
		closePotts(largest, out[state], later, in[state], same, differ)
	}
}
