package actors

import (
	"context"
	"time"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
)

// progressEvery is the time between two calls of Controls.Progress.
const progressEvery = 100 * time.Millisecond

// Controls lets a caller follow and stop a job. The zero value does neither.
type Controls struct {
	// Stop, once closed, asks the job to end with what it has.
	Stop <-chan struct{}
	// Progress is called ten times a second, on the caller's goroutine.
	Progress func(factornode.Status)
}

// Result is how a job ended.
type Result struct {
	Status factornode.Status
	// Outputs is in cell order.
	Outputs []factornode.Output
}

// Run runs a program in this process. If ctx ends first, it returns the cause.
// An error of a cell or of the driver is returned as it is, without names.
func (p *Pool) Run(ctx context.Context, program factornode.Program, controls Controls) (Result, error) {
	if err := factornode.Fetch(program.Cells, p); err != nil {
		return Result{}, err
	}
	job := &soleSite{failed: make(chan error, 1), ended: make(chan factornode.Status, 1)}
	job.site = p.Host(program.Cells, job)
	defer job.site.Close()
	job.conductor = job.site.Conduct(Position{Driver: program.Driver}, job)
	select {
	case <-controls.Stop:
		job.conductor.Ask(factornode.Requests{Stop: true})
	default:
	}
	job.conductor.Start()

	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	result := Result{Outputs: make([]factornode.Output, len(program.Cells))}
	var collected <-chan struct{}
	for {
		select {
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		case err := <-job.failed:
			return Result{Status: job.conductor.Status()}, err
		case <-controls.Stop:
			controls.Stop = nil
			job.conductor.Ask(factornode.Requests{Stop: true})
		case <-ticker.C:
			if controls.Progress != nil {
				controls.Progress(job.conductor.Status())
			}
		case result.Status = <-job.ended:
			collected = job.site.Visit(func(id factornode.CellID, cell factornode.Cell) { result.Outputs[id] = cell.Output() })
		case <-collected:
			return result, nil
		}
	}
}

// soleSite is the Outside and the Ensemble of a job that has one site.
type soleSite struct {
	site      *Site
	conductor *Conductor
	failed    chan error
	ended     chan factornode.Status
}

func (*soleSite) Send(edge Edge, _ int32, _ []float64) {
	panic(factornode.Errorf(factornode.Failed, "the program lacks cell %d", edge.To))
}

func (s *soleSite) Report(cell factornode.CellID, report []float64) { s.conductor.Report(cell, report) }

// Post drops running accounts: only a controller shows them, and the final ones are in the outputs.
func (*soleSite) Post(energy.Posting) {}

func (s *soleSite) Fail(err error) { s.failed <- err }

func (s *soleSite) Begin(round *Round, _ factornode.Driver) { s.site.Begin(round) }

func (s *soleSite) End(status factornode.Status) { s.ended <- status }
