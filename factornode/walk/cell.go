package walk

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/game"
)

func init() { factornode.Cells.Register(func() factornode.Cell { return &cell{} }) }

// The phases of the walk's one round.
const (
	pushing = 1 + iota
	settling
)

// The places in a cell's report.
const (
	// reportMass is the log mass of the cell's last pushforward.
	reportMass = iota
	reportInexact
	reportPointwise
	reportFreeEnergy
	reportLaxness
	// reportWorth is the fewest particles of equal weight that any of its results is worth.
	reportWorth
	reportLength
)

// cell is consecutive links of the chain.
type cell struct {
	links                   []link
	index, cells, particles int
	seed                    uint64
	temperature             belief.Temperature
	itemised                bool

	output factornode.Output
	// lenses lasts from the push to the settling, within the round.
	lenses []game.Lens
}

func (*cell) Kind() string { return "walk" }

func (c *cell) Step(host factornode.Host, turn factornode.Turn) (factornode.Outcome, error) {
	first, last := c.index == 0, c.index == c.cells-1
	var incoming belief.Distribution
	if len(turn.Inbox) > 0 {
		incoming = belief.Unflatten(turn.Inbox[0].Values)
	}
	switch {
	case turn.Phase == 0 && first:
		return factornode.Await(0), nil
	case turn.Phase == 0:
		return factornode.Await(1), nil
	case turn.Phase == pushing:
		pushed, err := c.push(incoming)
		if err != nil || last {
			return factornode.Await(0), err
		}
		host.Send(factornode.CellID(c.index+1), pushing, belief.Flatten(pushed))
		return factornode.Await(1), nil
	}
	report, upstream, err := c.settle(incoming)
	if err == nil && !first {
		host.Send(factornode.CellID(c.index-1), settling, belief.Flatten(upstream))
	}
	host.Post(c.output.Entry)
	return factornode.Finish(report), err
}

// push opens each lens at the pushforward of the one before. The first cell has no prior.
func (c *cell) push(prior belief.Distribution) (belief.Distribution, error) {
	if prior == nil && c.particles > 0 {
		prior = belief.Samples{Grade: belief.Grade{Temperature: c.temperature}, Logs: []float64{0}}
	} else if prior == nil {
		prior = belief.Trivial(c.temperature)
	}
	for _, l := range c.links {
		// Each factor has its own stream, so the cells make no difference.
		sampling := game.Sampling{Random: rand.New(rand.NewPCG(c.seed, uint64(l.factor))), Particles: max(c.particles, leastParticles)}
		lens, err := l.game.At(prior, sampling)
		if err != nil {
			return nil, err
		}
		c.lenses, prior = append(c.lenses, lens), lens.Pushforward()
	}
	return prior, nil
}

// settle takes the belief that comes back through each lens. The last cell has none: nothing follows its pushforward.
func (c *cell) settle(observed belief.Distribution) ([]float64, belief.Distribution, error) {
	pushed, report := c.lenses[len(c.lenses)-1].Pushforward(), make([]float64, reportLength)
	report[reportMass], report[reportWorth] = pushed.LogMass(), math.MaxInt32
	open := observed == nil
	if open {
		if observed = pushed; !pushed.Proper() {
			return nil, nil, factornode.Errorf(factornode.NoAnswer,
				"the walk ends at {factors} with probability zero, or with variables that nothing constrains").WithFactors(c.links[len(c.links)-1].factor)
		}
	}
	for i, l := range slices.Backward(c.links) {
		var statement game.Statement
		upstream, err := c.lenses[i].Settle(observed, &statement)
		if err != nil {
			return nil, nil, err
		}
		c.describe(l, observed, report)
		c.charge(l, &statement, observed, open)
		report[reportLaxness] += statement.Laxness
		if !upstream.Graded().Exact {
			report[reportInexact] = 1
		}
		if statement.Pointwise {
			report[reportPointwise] = 1
		}
		observed, open = upstream, false
	}
	c.lenses, report[reportFreeEnergy] = nil, c.output.Entry.FreeEnergy()
	return report, observed, nil
}

// describe gives the rows of the variables that a link made, from the belief over its observed channels.
func (c *cell) describe(l link, observed belief.Distribution, report []float64) {
	end := observed.Family().Width
	if samples, are := observed.(belief.Samples); are && c.particles > 0 && end > 0 {
		report[reportWorth] = min(report[reportWorth], worth(samples, l.game.Observed))
	}
	for i, v := range slices.Backward(l.made) {
		space := l.game.Observed[len(l.game.Observed)-len(l.made)+i]
		nodes := observed.Nodes().Columns(end-space.Coordinates(), end)
		mean, covariance := nodes.Moments()
		switch end -= space.Coordinates(); {
		case c.temperature == belief.Max:
			c.output.Section(factornode.Values).Add(int32(v), mean...)
		case space.IsDiscrete():
			states := belief.Family{Form: belief.Categorical, Width: 1, Shape: []int32{space.Size}}.Project(nodes)
			c.output.Section(factornode.Probabilities).Add(int32(v), states.(belief.Discrete).Normalised()...)
		default:
			c.output.Section(factornode.Values).Add(int32(v), mean...)
			c.output.Section(factornode.Covariances).Add(int32(v), covariance...)
		}
	}
}

// worth counts particles that share a continuous value as one, since they share an ancestor.
func worth(samples belief.Samples, spaces factornode.Signature) float64 {
	if slices.ContainsFunc(spaces, func(s factornode.Space) bool { return !s.IsDiscrete() }) {
		samples = samples.Nodes()
	}
	return samples.Effective()
}

// charge enters a link's accounts. An inversion has the entropy given its output, and a factor's own is that of all its channels.
func (c *cell) charge(l link, statement *game.Statement, observed belief.Distribution, open bool) {
	account := statement.Total()
	if form := observed.Family().Form; !statement.Pointwise && form != belief.Particles {
		if account.Entropy += observed.Entropy(); !open {
			c.output.Entry.VariableEntropy += observed.Entropy()
		}
	}
	c.output.Charge(l.factor, account, c.itemised)
	if defect := statement.Defect(); defect > 0 {
		c.output.Entry.ChargeEdge(int32(l.factor), int32(max(l.output, 0)), defect, true)
		if defects := make([]float64, l.channels); c.itemised && l.channels > 0 {
			defects[l.output] = defect
			c.output.Section(factornode.Defects).Add(int32(l.factor), defects...)
		}
	}
}

func (c *cell) Output() factornode.Output { return c.output }

func (c *cell) Code(coder *codec.Codec) {
	codec.Slice(coder, &c.links, func(l *link, coder *codec.Codec) {
		if l.game == nil {
			l.game = &game.Game{}
		}
		l.game.Code(coder)
		codec.Number(coder, &l.factor)
		codec.Numbers(coder, &l.made)
		codec.Number(coder, &l.output, &l.channels)
	})
	codec.Number(coder, &c.index, &c.cells, &c.particles)
	codec.Number(coder, &c.seed)
	codec.Number(coder, &c.temperature)
	coder.Bool(&c.itemised)
}

func (c *cell) CodeState(coder *codec.Codec) { c.output.Code(coder) }
