package walk

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Drivers.Register(func() factornode.Driver { return &driver{} }) }

// leastWorth is the fewest effective particles that count as an answer: an error of a tenth of a standard deviation.
const leastWorth = 100

type driver struct {
	// particles is 0 for a walk in closed form.
	particles   int
	comparable  bool
	temperature belief.Temperature

	started bool
	// total joins the reports, once there are any.
	total []float64
}

func (*driver) Kind() string { return "walk" }

func (d *driver) Next(reports [][]float64, _ factornode.Requests) (factornode.Command, bool, error) {
	if !d.started {
		d.started = true
		return factornode.Command{}, true, nil
	}
	d.total = make([]float64, reportLength)
	d.total[reportWorth] = math.MaxInt32
	for _, report := range reports {
		for _, place := range []int{reportInexact, reportPointwise, reportFreeEnergy, reportLaxness} {
			d.total[place] += report[place]
		}
		d.total[reportMass], d.total[reportWorth] = report[reportMass], min(d.total[reportWorth], report[reportWorth])
	}
	return factornode.Command{}, false, nil
}

func (d *driver) Status() factornode.Status {
	status := factornode.Status{Method: "the chain rule", Figures: map[factornode.Figure]float64{}}
	if d.particles > 0 {
		status.Method = "the chain rule on particles"
	}
	if d.total == nil {
		return status
	}
	note := func(format string, args ...any) {
		status.Notes = append(status.Notes, *factornode.Errorf(factornode.NoAnswer, format, args...))
	}
	status.Sweeps, status.Progress, status.Reason = 1, 1, "the walk is complete"
	status.Exact, status.Converged = d.total[reportInexact] == 0 && d.particles == 0, d.total[reportWorth] >= leastWorth
	if d.particles > 0 {
		worth := min(d.total[reportWorth], float64(d.particles))
		status.Residual = 1 / math.Sqrt(max(worth, 1))
		note("the least certain posterior rests on about %.0f particles, so its mean is off by about %.2g standard deviations", worth, status.Residual)
	}
	if !status.Converged {
		status.Reason = "too few particles agree with the evidence"
	}
	if d.total[reportLaxness] > 1e-12 {
		note("games side by side dropped %.4g nats of mutual information from their priors", d.total[reportLaxness])
	}
	switch {
	case !d.comparable:
		note("a density lacks its constant, so there is no log evidence")
	case d.temperature == belief.Max:
		status.Figures[factornode.MapLogValue] = -d.total[reportFreeEnergy]
	case d.total[reportPointwise] > 0:
		status.Figures[factornode.LogEvidence], status.Figures[factornode.FreeEnergy] = d.total[reportMass], -d.total[reportMass]
	default:
		status.Figures[factornode.LogEvidence], status.Figures[factornode.FreeEnergy] = d.total[reportMass], d.total[reportFreeEnergy]
	}
	return status
}

func (d *driver) Code(c *codec.Codec) {
	codec.Number(c, &d.particles)
	codec.Number(c, &d.temperature)
	c.Bool(&d.comparable, &d.started)
	codec.Numbers(c, &d.total)
}
