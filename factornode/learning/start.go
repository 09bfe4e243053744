package learning

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
)

// Observed is a Tabular kind whose factors each explain some numbers. Where
// parameters have no start, like numbers are first given to the same state.
type Observed interface {
	// Outcomes returns columns with a number for each factor, or none.
	Outcomes() [][]float64
}

// start returns the first point, and tunes the graph's kinds to it. A parameter
// without a start takes closed-form steps from guessed posteriors, or else a
// plain value. Noise tells its items apart.
func start(view *factornode.View, l *layout, seed uint64) point {
	g, random := view.Graph, rand.New(rand.NewPCG(seed, 5))
	at := point{x: make([]float64, l.coordinates), slots: make([]float64, l.slots)}
	for _, p := range g.Parameters() {
		for i := range p.Count {
			value := slotsOf(&p, at.slots, i)[:p.Components()]
			if given := g.Start(p.First + factornode.Var(i)); given != nil {
				copy(value, given)
			} else {
				plainValue(&p, value, random)
			}
		}
	}
	l.each(at.x, at.slots, nil, func(b *block, _ int, it item) { b.place(it) })
	tune(g, at.slots)
	if !slices.ContainsFunc(l.blocks, func(b block) bool { return guessable(g, &b) }) {
		return at
	}

	guesses, given := guessPosteriors(view, random)
	// The first pass finds the means, and the second the spread around them.
	for pass := range 2 {
		tally := factornode.Tally{Gradient: make([]float64, l.slots), Rehearsal: true}
		for _, guess := range guesses {
			guess.attend(&tally)
		}
		tally.Settle()
		at.slots = slices.Clone(at.slots)
		l.each(at.x, at.slots, tally.Gradient, func(b *block, i int, it item) {
			if guessable(g, b) {
				b.guess(g, i, it, pass == 1 && !given, random)
			}
		})
		tune(g, at.slots)
	}
	return at
}

func guessable(g *factornode.Graph, b *block) bool {
	unstarted := g.Start(b.First) == nil || b.mean != nil && g.Start(b.mean.First) == nil
	return unstarted && b.Count > 0 && b.Conjugate && !b.Coupled
}

// guess moves an item by its closed-form step, but for a part whose start was given.
func (b *block) guess(g *factornode.Graph, i int, it item, shake bool, random *rand.Rand) {
	next := make([]float64, b.width)
	if b.step(it, next, make([]float64, b.width)) != stepped {
		return
	}
	if b.Constraint == factornode.Simplex || b.Constraint == factornode.Probability {
		for j := range next {
			// A share that the guess leaves out must be able to come back.
			if next[j] = max(next[j], floats.Max(next)-10); shake {
				next[j] += 0.1 * random.NormFloat64()
			}
		}
	}
	copy(it.x, next)
	b.expose(it)
	if b.mean != nil {
		if copy(it.slots, g.Start(b.First+factornode.Var(i)))+copy(it.meanSlots, g.Start(b.mean.First+factornode.Var(i))) > 0 {
			b.place(it)
		}
	}
}

func plainValue(p *factornode.Parameter, value []float64, random *rand.Rand) {
	for i := range value {
		noise := 0.0
		if p.Count > 1 {
			noise = 0.1 * random.NormFloat64()
		}
		switch {
		case p.Constraint == factornode.Unbounded:
			value[i] = noise
		case p.Constraint == factornode.Probability:
			value[i] = 1 / (1 + math.Exp(noise))
		case p.Constraint == factornode.Simplex || i%(p.Size+1) == 0:
			value[i] = math.Exp(noise)
		}
	}
	if p.Constraint == factornode.Simplex {
		floats.Scale(1/floats.Sum(value), value)
	}
}

func tune(g *factornode.Graph, slots []float64) {
	for _, group := range g.Groups() {
		if kind, attentive := group.Batch.(factornode.Attentive); attentive {
			kind.Tune(slots)
		}
	}
}

// guess is a posterior for each factor of a group of tables, in which the channels are independent.
type guess struct {
	view  *factornode.View
	group *factornode.Group
	// clusters, if not nil, has the likely state of each factor's only channel.
	clusters []int32
}

// guessPosteriors also tells whether the user gave the start of a discrete variable.
func guessPosteriors(view *factornode.View, random *rand.Rand) (guesses []guess, given bool) {
	g := view.Graph
	for i := range g.Groups() {
		group := &g.Groups()[i]
		_, attentive := group.Batch.(factornode.Attentive)
		if _, tabular := group.Batch.(factornode.Tabular); !attentive || !tabular || group.Batch.Len() == 0 {
			continue
		}
		next, scope := guess{view: view, group: group}, group.Scopes.Of(0)
		started := slices.ContainsFunc(scope, func(v factornode.Var) bool { return g.Start(v) != nil })
		if kind, observed := group.Batch.(Observed); observed && len(scope) == 1 && !started {
			next.clusters = cluster(kind.Outcomes(), int(view.Spaces[scope[0]].Size), random)
		}
		guesses, given = append(guesses, next), given || started
	}
	return guesses, given
}

func (g *guess) attend(tally *factornode.Tally) {
	var factors []int32
	var posteriors, marginal []float64
	for f := range g.group.Batch.Len() {
		first := len(posteriors)
		factors, posteriors = append(factors, int32(f)), append(posteriors, 1)
		for _, v := range slices.Backward(g.group.Scopes.Of(f)) {
			marginal = g.marginal(marginal[:0], f, v)
			inner := len(posteriors) - first
			for _, p := range marginal[1:] {
				for _, q := range posteriors[first:][:inner] {
					posteriors = append(posteriors, p*q)
				}
			}
			floats.Scale(marginal[0], posteriors[first:][:inner])
		}
		if len(posteriors) > 1<<14 || f == g.group.Batch.Len()-1 {
			g.group.Batch.(factornode.Attentive).Attend(factors, posteriors, tally)
			factors, posteriors = factors[:0], posteriors[:0]
		}
	}
}

func (g *guess) marginal(dst []float64, factor int, v factornode.Var) []float64 {
	states, likely, doubt := int(g.view.Spaces[v].Size), 0, 1.0
	if started := g.view.Graph.Start(v); !g.view.Free(v) {
		likely, doubt = g.view.State(v, 0), 0
	} else if started != nil {
		likely, doubt = int(started[0]), 0
	} else if g.clusters != nil {
		likely, doubt = int(g.clusters[factor]), 0.02
	}
	for range states {
		dst = append(dst, doubt/float64(states))
	}
	dst[likely] += 1 - doubt
	return dst
}
