// Package walk is the method that composes the factors of a graph as games and
// follows the chain rule. Priors are pushed forward from cell to cell, inversions
// come back along the same edges, and each cell enters the defects of its own.
//
// It takes what no other method can: games that were composed by hand, with their
// own inversions, and kinds that can only be simulated or weighed. A chain of
// tables or of linear residuals is walked in closed form. Anything else is walked
// with particles, as sequential importance resampling does.
package walk

import (
	"fmt"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/game"
)

const (
	// stepWork is the cost of taking one particle through one factor and back.
	stepWork = 2000
	// The budget sets the count of particles, within these limits.
	leastParticles, mostParticles = 1 << 9, 1 << 16
	// defaultGrain is the factors in a cell. Cells take turns, so they only spread the memory.
	defaultGrain = 16
)

// Needs tells whether only a walk can take a group.
func Needs(group *factornode.Group) bool {
	switch group.Batch.(type) {
	case factornode.Tabular, factornode.Residual:
		return false
	case *game.Game, factornode.Generative, factornode.Scoring:
		return true
	}
	return false
}

// link is a factor as a game from the wires before it to those after it.
type link struct {
	game   *game.Game
	factor factornode.FactorID
	// made lists the variables that it gives values, which are the last of its observed channels.
	made []factornode.Var
	// output is the channel on which its defect is entered, of so many.
	output, channels int
}

// Plan cuts the walk over a part into cells.
func Plan(part factornode.Part, options factornode.Options) (factornode.Stage, error) {
	uses, err := part.Schedule(func(group *factornode.Group, channels int) []factornode.Polarity {
		return factornode.Polarities(group.Batch, channels)
	})
	if err != nil {
		return factornode.Stage{}, err
	}
	links, err := chain(part, uses)
	if err != nil {
		return factornode.Stage{}, err
	}
	d, bytes := &driver{comparable: true, temperature: options.Temperature}, 0.0
	closed := true
	for _, l := range links {
		closed, d.comparable = closed && l.game.Closed(), d.comparable && l.game.Comparable()
		bytes += l.bytes()
	}
	fitting := int(min(options.Budget.Work/stepWork/float64(len(links))/8, options.Budget.Bytes/bytes, mostParticles))
	stage := factornode.Stage{Driver: d, Why: "the factors form a chain of games in closed form, each with its own inversion"}
	if !closed {
		d.particles = fitting
		stage.Why = fmt.Sprintf("some factor can only be simulated or weighed, so %d particles are taken through the graph and back", fitting)
		if fitting < leastParticles || options.Method == factornode.Exact {
			return stage, factornode.Errorf(factornode.NoAnswer,
				"{factors} need particles, which are not exact and of which the budget must allow %d; it allows %d", leastParticles, fitting).WithFactors(part.Factors...)
		}
	}
	grain := defaultGrain
	if options.Grain > 0 {
		grain = options.Grain
	}
	for own := range slices.Chunk(links, grain) {
		c := &cell{
			links: own, index: len(stage.Cells), cells: (len(links) + grain - 1) / grain,
			particles: d.particles, seed: options.Seed, temperature: options.Temperature, itemised: options.Accounts,
		}
		cost := factornode.Cost{Work: float64(stepWork * len(own) * max(d.particles, 1))}
		for _, l := range own {
			cost.Bytes += l.bytes() * float64(max(d.particles, 1))
		}
		stage.Cells, stage.Costs = append(stage.Cells, c), append(stage.Costs, cost)
	}
	return stage, nil
}

// bytes is the memory of a particle in the link.
func (l *link) bytes() float64 { return float64(16*l.game.Width() + 96) }

// chain turns a schedule into games that compose. The wires between two are the variables that later factors need.
func chain(part factornode.Part, uses []factornode.Use) ([]link, error) {
	lastUse := map[factornode.Var]int{}
	for i, use := range uses {
		for _, v := range part.Graph.Scope(use.Factor) {
			lastUse[v] = i
		}
	}
	var links []link
	var before []factornode.Var
	for i, use := range uses {
		alone, inputs, outputs, err := assemble(part, use)
		if err != nil {
			return nil, err
		}
		scope := part.Graph.Scope(use.Factor)
		l := link{factor: use.Factor, channels: len(scope), output: len(scope) - 1}
		if l.made = slices.DeleteFunc(slices.Clone(outputs), func(v factornode.Var) bool { return !part.Free(v) }); len(l.made) > 0 {
			l.output = slices.Index(scope, l.made[0])
		}
		after := append(slices.DeleteFunc(slices.Clone(before), func(v factornode.Var) bool { return lastUse[v] <= i }), l.made...)
		switch plain := slices.Equal(before, inputs); {
		case plain && slices.Equal(after, outputs):
			l.game = alone
		case plain && len(after) == 0:
			var y []float64
			for _, v := range outputs {
				y = append(y, part.Value(v)...)
			}
			l.game, err = game.Observe(alone, y...)
		default:
			l.game = game.Wire(alone, wiring(part, before, after, slices.Concat(inputs, outputs)))
		}
		if err != nil {
			return nil, err
		}
		links, before = append(links, l), after
	}
	return links, nil
}

// assemble returns the game of a factor, and the variables on its unobserved and its observed channels.
func assemble(part factornode.Part, use factornode.Use) (g *game.Game, inputs, outputs []factornode.Var, err error) {
	group, i := part.Graph.Locate(use.Factor)
	scope := group.Scopes.Of(i)
	if g, composed := group.Batch.(*game.Game); composed {
		inputs, outputs = scope[:len(g.Unobserved)], scope[len(g.Unobserved):]
		if len(use.Polarity.Select(factornode.Unobserved)) > 0 || !slices.ContainsFunc(outputs, part.Free) {
			return g, inputs, outputs, nil
		}
		return nil, nil, nil, factornode.Errorf(factornode.NoAnswer,
			"the outputs of the game {factors} must be clamped, or given by no other factor").WithFactors(use.Factor)
	}
	for channel, v := range scope {
		if use.Polarity[channel].Stance == factornode.Observed {
			inputs = append(inputs, v)
		} else {
			outputs = append(outputs, v)
		}
	}
	// The schedule's polarity is that of the message forward, and a lens is named for the way back.
	g, err = game.Assemble(part.Graph.FactorName(use.Factor), group.Batch.Select([]int32{int32(i)}), part.SpacesOf(scope), use.Polarity.Reverse())
	return g, inputs, outputs, err
}

func wiring(part factornode.Part, before, after, channels []factornode.Var) game.Wiring {
	w := game.Wiring{Unobserved: part.SpacesOf(before), Observed: part.SpacesOf(after)}
	wires := slices.Concat(before, after)
	// places returns where the coordinates of v first stand among so many of the wires.
	places := func(v factornode.Var, among int) []int32 {
		all, at := slices.Repeat([]int32{-1}, part.Spaces[v].Coordinates()), slices.Index(wires[:among], v)
		for i := 0; i < len(all) && at >= 0; i++ {
			all[i] = int32(part.SpacesOf(wires[:at]).Coordinates() + i)
		}
		return all
	}
	for _, v := range channels {
		if w.Places = append(w.Places, places(v, len(wires))...); part.Free(v) {
			w.Held = append(w.Held, make([]float64, part.Spaces[v].Coordinates())...)
		} else {
			w.Held = append(w.Held, part.Value(v)...)
		}
	}
	for _, v := range after {
		w.Passed = append(w.Passed, places(v, len(before))...)
	}
	return w
}
