package gradient

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/energy"
)

// tally is the mean, over the draws so far, of what one factor gave.
type tally struct {
	energy energy.Mean
	// weight adds up those of the draws. summary is that of their mixture.
	weight, entropy float64
	summary         []float64
}

func (t *tally) Code(c *codec.Codec) {
	t.energy.Code(c)
	codec.Number(c, &t.weight, &t.entropy)
	codec.Numbers(c, &t.summary)
}

// mix adds a draw's belief. The spread of the means joins the variance.
func (t *tally) mix(weight float64, space factornode.Space, summary []float64) {
	if t.summary == nil {
		t.summary = make([]float64, len(summary))
	}
	t.weight += weight
	share, n := weight/t.weight, int(space.Size)
	for i, x := range summary[:n] {
		miss := x - t.summary[i]
		if t.summary[i] += share * miss; !space.IsDiscrete() {
			t.summary[n+i] += share * (summary[n+i] + (1-share)*miss*miss - t.summary[n+i])
		}
	}
}

// tally adds the round's draw to the tallies of its factors, and after the last draw gives their rows.
func (c *cell) tally() {
	at := 0
	for index := range c.steps {
		s := &c.steps[index]
		for i := range s.factors {
			if at == len(c.tallies) {
				c.tallies = append(c.tallies, tally{})
			}
			t, out, weight := &c.tallies[at], s.row(s.outputs, i), c.chance(s.entries[i])/float64(c.draws)
			if at, t.energy.Of = at+1, s.smooth; weight > 0 && s.loss != nil {
				t.energy.Add(weight, out)
			} else if weight > 0 {
				_, space := c.target(s, i)
				if t.mix(weight, space, out[len(out)-space.Summary():]); s.inverting != nil {
					t.entropy += weight * out[space.Coordinates()]
				}
			}
			if c.draw == c.draws-1 {
				c.conclude(s, i, t)
			}
		}
	}
	if c.draw == c.draws-1 {
		c.tallies = nil
	}
}

// target returns the variable of the graph that an inversion or a prediction gives.
func (c *cell) target(s *step, i int) (factornode.Var, factornode.Space) {
	if s.predicting != nil {
		return s.predicting.Target(int(s.factors[i]))
	}
	v := c.scope(s, i)[len(c.scope(s, i))-1]
	return c.Variables[v], c.Spaces[v]
}

func (c *cell) conclude(s *step, i int, t *tally) {
	id, weight := c.Groups[s.group].ID(int(s.factors[i])), s.weight.At(1)
	if s.loss != nil {
		account := energy.Account{Loss: weight * t.energy.Loss(), Gap: weight * max(t.energy.Gap(), 0)}
		account.Energy = account.Loss + account.Gap + weight*s.loss.LogNormaliser(int(s.factors[i]))
		c.output.Charge(id, account, c.itemised)
		c.chargeEdges(s, i, id, account.Gap)
		return
	}
	if s.inverting != nil && s.scales[i] > 0 {
		c.output.Charge(id, energy.Account{Entropy: weight * t.entropy}, c.itemised)
	}
	if factornode.CheckFinite(t.summary) != nil && c.report[reportFault] == 0 {
		c.report[reportFault] = 1 + float64(id)
	}
	v, space := c.target(s, i)
	n, best := int(space.Size), c.temperature == belief.Max && s.inverting != nil
	switch {
	case space.IsDiscrete() && best:
		c.output.Section(factornode.Values).Add(int32(v), float64(floats.MaxIdx(t.summary)))
	case space.IsDiscrete():
		c.output.Section(factornode.Probabilities).Add(int32(v), t.summary...)
	case best || s.inverting != nil && s.inverting.Temperature() == belief.Max:
		c.output.Section(factornode.Values).Add(int32(v), t.summary[:n]...)
	default:
		addMoments(&c.output, v, t.summary[:n], t.summary[n:])
	}
}

// addMoments gives a variable its rows, with no correlation between its components.
func addMoments(output *factornode.Output, v factornode.Var, means, variances []float64) {
	covariance := make([]float64, len(means)*len(means))
	for i, variance := range variances {
		covariance[i*len(means)+i] = variance
	}
	output.Section(factornode.Values).Add(int32(v), means...)
	output.Section(factornode.Covariances).Add(int32(v), covariance...)
}

// chargeEdges enters the defect of a factor that has one random input, which is its whole gap.
// With several, the defects would need draws within draws, and the report says that they are left out.
func (c *cell) chargeEdges(s *step, i int, id factornode.FactorID, gap float64) {
	scope := c.scope(s, i)
	channel, output := slices.IndexFunc(scope, c.Free), factornode.OutputOf(c.Groups[s.group].Batch)
	switch {
	case gap == 0 || channel < 0 || c.temperature == belief.Max:
	case c.uncertain || slices.ContainsFunc(scope[channel+1:], c.Free):
		c.report[reportUntraced]++
	default:
		c.output.Entry.ChargeEdge(int32(id), int32(channel), gap, channel == output)
		if defects := make([]float64, len(scope)); c.itemised {
			defects[channel] = gap
			c.output.Section(factornode.Defects).Add(int32(id), defects...)
		}
	}
}
