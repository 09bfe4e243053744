package junction

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Drivers.Register(func() factornode.Driver { return &driver{} }) }

// driver takes the slices up and then down. A tree of one slice takes one round.
type driver struct {
	temperature belief.Temperature
	slices      int
	// started and finished count the slices of both passes.
	started, finished int
	stopped           bool
	logMass           logProduct
}

func (*driver) Kind() string { return "junction" }

func (d *driver) Code(c *codec.Codec) {
	codec.Number(c, &d.temperature)
	codec.Number(c, &d.slices, &d.started, &d.finished)
	c.Bool(&d.stopped)
	d.logMass.Code(c)
}

func (d *driver) Next(reports [][]float64, asked factornode.Requests) (factornode.Command, bool, error) {
	if d.finished < d.slices {
		for _, report := range reports {
			d.logMass.add(report[0])
		}
	}
	d.finished = d.started
	op, slice := opCollect, d.finished
	switch {
	case d.finished == 2*d.slices:
		return factornode.Command{}, false, nil
	case d.slices == 1:
		op = opBoth
		d.started++
	case asked.Stop:
		d.stopped = true
		return factornode.Command{}, false, nil
	case d.finished >= d.slices:
		op, slice = opDistribute, 2*d.slices-1-d.finished
	}
	d.started++
	return factornode.Command{Op: op, Values: []float64{float64(slice)}}, true, nil
}

func (d *driver) Status() factornode.Status {
	status := factornode.Status{Method: Method, Progress: float64(d.finished) / float64(2*d.slices)}
	if d.finished >= d.slices {
		status.Figures = figures(d.temperature, d.logMass.total())
	}
	switch {
	case d.finished == 2*d.slices:
		status.Converged, status.Exact, status.Sweeps, status.Reason = true, true, 1, "both passes are complete"
	case d.stopped:
		status.Reason = "stopped before both passes were complete"
		status.Notes = []factornode.Note{{Message: "elimination has no partial answers, so the variables that it did not reach have no rows"}}
	}
	return status
}

func figures(at belief.Temperature, logMass float64) map[factornode.Figure]float64 {
	figure := factornode.LogEvidence
	if at == belief.Max {
		figure = factornode.MapLogValue
	}
	return map[factornode.Figure]float64{figure: logMass, factornode.FreeEnergy: 0 - logMass}
}
