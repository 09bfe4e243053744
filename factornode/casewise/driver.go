package casewise

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Drivers.Register(func() factornode.Driver { return &driver{} }) }

// run is the program of one case, whose cells follow its head. Its driver is nil if the case is impossible, or done.
type run struct {
	driver      factornode.Driver
	head, cells factornode.CellID
}

type driver struct {
	names  factornode.Names
	figure factornode.Figure
	runs   []run

	// done counts the cases that have ended, and concluding tells that the last command told one of them so.
	done       int
	concluding bool
	// The rest sums up those cases.
	methods          []string
	converged, exact bool
	sweeps           int64
	total, residual  float64
	unsettled        []int32
}

func (*driver) Kind() string { return "casewise" }

func (d *driver) Next(reports [][]float64, asked factornode.Requests) (factornode.Command, bool, error) {
	if d.concluding {
		if reports, d.concluding = nil, false; asked.Stop || d.done == len(d.runs) {
			return factornode.Command{}, false, nil
		}
	}
	r, logValue := &d.runs[d.done], math.Inf(-1)
	if r.driver != nil {
		asked.Accounts = false
		command, more, err := r.driver.Next(reports, asked)
		switch fault, _ := errors.AsType[*factornode.Error](err); {
		case fault != nil && fault.Class == factornode.NoAnswer:
		case more || err != nil:
			command.First += r.head + 1
			return command, more, err
		default:
			var answered bool
			if logValue, answered = d.add(r.driver.Status()); !answered {
				d.done, d.concluding = d.done+1, true
				return d.Next(nil, asked)
			}
		}
	}
	r.driver, d.done, d.concluding = nil, d.done+1, true
	return factornode.Command{Op: opConclude, Values: []float64{logValue}, First: r.head, Count: 1 + r.cells}, true, nil
}

// add takes the last status of a case, and returns its log value if it has one.
func (d *driver) add(status factornode.Status) (logValue float64, answered bool) {
	if !slices.Contains(d.methods, status.Method) {
		d.methods = append(d.methods, status.Method)
	}
	if !status.Converged {
		d.unsettled = append(d.unsettled, int32(d.done))
	}
	d.converged, d.exact = d.converged && status.Converged, d.exact && status.Exact
	d.sweeps, d.residual = max(d.sweeps, status.Sweeps), max(d.residual, status.Residual)
	if logValue, answered = status.Figures[d.figure]; !(logValue > math.Inf(-1)) {
		return math.Inf(-1), true
	}
	d.total += logValue
	return logValue, answered
}

func (d *driver) Status() factornode.Status {
	whole := d.done == len(d.runs)
	status := factornode.Status{
		Method: "each case on its own", Converged: whole && d.converged, Exact: whole && d.exact,
		Sweeps: d.sweeps, Residual: d.residual, Progress: float64(d.done) / float64(len(d.runs)),
	}
	if len(d.methods) > 0 {
		status.Method += ", by " + strings.Join(d.methods, ", or by ")
	}
	switch {
	case !whole:
		status.Reason = fmt.Sprintf("stopped after %d of %d cases", d.done, len(d.runs))
	case !d.converged:
		status.Reason = fmt.Sprintf("%d of %d cases did not converge", len(d.unsettled), len(d.runs))
	default:
		status.Reason = "every case converged"
	}
	if whole {
		status.Figures = map[factornode.Figure]float64{d.figure: d.total, factornode.FreeEnergy: 0 - d.total}
	}
	if len(d.unsettled) > 0 {
		names := factornode.List(d.unsettled, func(c int32) string { return string(d.names.Append(nil, int(c))) })
		status.Notes = []factornode.Note{{Message: "These cases did not converge: " + names + "."}}
	}
	return status
}

func (d *driver) Code(c *codec.Codec) {
	d.names.Code(c)
	c.String((*string)(&d.figure))
	codec.Slice(c, &d.runs, func(r *run, c *codec.Codec) {
		codeOptional(c, &factornode.Drivers, &r.driver)
		codec.Number(c, &r.head, &r.cells)
	})
	codec.Number(c, &d.done)
	c.Bool(&d.concluding, &d.converged, &d.exact)
	c.Strings(&d.methods)
	codec.Number(c, &d.sweeps)
	codec.Number(c, &d.total, &d.residual)
	codec.Numbers(c, &d.unsettled)
}
