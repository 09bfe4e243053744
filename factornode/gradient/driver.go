package gradient

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/learning"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

func init() { factornode.Drivers.Register(func() factornode.Driver { return &driver{} }) }

// optimiser decides where the objective is evaluated next.
type optimiser interface {
	codec.Coder
	// next takes the sums of the last sweep, which has no draws before the first, and moves
	// d.x. It returns the next sweep, or false once it has set d.reason.
	next(d *driver, stop bool) (sweep, bool)
	// done returns how many epochs or iterations it has taken.
	done(d *driver) int64
}

// sweep is rounds whose reports are added up: each draw of each step or slice from at up to end.
type sweep struct {
	request
	end int64
}

type driver struct {
	space
	training factornode.Training
	// slices counts the steps of an epoch, and allSlices those that also reach the idle rows.
	slices, allSlices, replicas int
	tolerance                   float64
	seed                        uint64
	// random tells that the objective has noise, and pointwise that it lacks the entropy of some inversion.
	random, pointwise bool

	optimiser optimiser
	// x is where the sweep is evaluated, and ahead where it bends to.
	x, ahead []float64
	sweep    sweep
	// sums has the reports' heads added up, byDraw the objective of each draw, and slope the gradient by x.
	sums, byDraw, slope []float64
	baseline            []float64
	converged           bool
	reason              string
	// objective is the latest estimate of the free energy, and residual of how far that can still fall.
	objective, residual float64

	// The rest is scratch. commands has the values of the last two commands, and current the last one's request.
	commands      [2][]float64
	current       request
	drawn, pulled []float64
	threads       factornode.Runner
}

func newDriver(view *factornode.View, options factornode.Options, f *flow) *driver {
	d := &driver{
		space: newSpace(view.Graph.Parameters()), training: *view.Graph.Training(), replicas: f.replicas(), tolerance: options.Tolerance,
		seed: options.Seed, pointwise: f.pointwise, baseline: make([]float64, len(f.baselines)),
	}
	d.random, d.x = f.random || len(d.beliefs) > 0, d.start(view, options.Seed)
	d.settle(f, options)
	d.chooseOptimiser()
	return d
}

func (d *driver) chooseOptimiser() {
	if d.optimiser = (&newton{}); d.training.Optimiser == factornode.Adam {
		d.optimiser = &adam{}
	}
}

// passes estimates how often each factor is evaluated.
func (d *driver) passes() float64 {
	passes := d.training.Draws
	if d.learns() {
		passes += d.training.Epochs
	}
	return float64(passes * d.replicas)
}

func (*driver) Kind() string { return "gradient" }

func (d *driver) Next(reports [][]float64, asked factornode.Requests) (factornode.Command, bool, error) {
	s := &d.sweep
	d.threads = cmp.Or(asked.Threads, factornode.Runner(factornode.Serial{}))
	if s.op == opPublish {
		s.at = s.end
		return factornode.Command{}, false, nil
	}
	if s.draws > 0 {
		d.add(reports)
		if s.draw++; s.draw == s.draws {
			s.draw, s.at = 0, s.at+1
		}
		if s.at < s.end {
			return d.command(), true, nil
		}
		// Only a trial step of a second-order optimiser can be taken back.
		if d.sums[reportFault] > 0 && (s.op != opMeasure || d.optimiser.done(d) == 0) {
			return factornode.Command{}, false, d.divergence()
		}
	}
	if s.op == opAssess {
		d.objective, d.sweep = d.total(), sweep{request{op: opPublish}, 1}
		return factornode.Command{Op: opPublish, Values: learning.Flatten(d.rows(d.x))}, true, nil
	}
	var more bool
	if d.learns() {
		*s, more = d.optimiser.next(d, asked.Stop)
	} else {
		d.converged, d.reason = true, "nothing was left to learn"
	}
	if !more {
		draws := d.training.Draws
		if asked.Stop {
			draws = min(draws, 2)
		}
		*s = sweep{request{op: opAssess, draws: draws * d.replicas, progress: 1}, int64(d.allSlices)}
	}
	d.sums, d.byDraw, d.slope = append(d.sums[:0], make([]float64, reportHead+2*len(d.baseline))...), make([]float64, s.draws), d.slope[:0]
	return d.command(), true, nil
}

// total returns the objective of the sweep.
func (d *driver) total() float64 { return d.sums[reportObjective] - d.entropy(d.x) }

func (d *driver) divergence() error {
	advice := "check its data and the start of its parameters"
	if d.optimiser.done(d) > 0 || d.sweep.op == opLearn && d.sweep.at > 1 {
		advice = "the steps have diverged, so lower the rate or scale the inputs"
	}
	return factornode.Errorf(factornode.NoAnswer, "{factors} has no finite value: %s", advice).WithFactors(factornode.FactorID(d.sums[reportFault] - 1))
}

// command writes the sweep's next round. The cells may still hold the last, so two buffers take turns.
func (d *driver) command() factornode.Command {
	slots, length := d.chart.Slots(), requestHead+len(d.baseline)+d.chart.Slots()
	if d.sweep.op == opBend {
		length += slots
	}
	d.commands = [2][]float64{memory.Resize(d.commands[1], length), d.commands[0]}
	d.current = d.sweep.write(d.commands[0], len(d.baseline), slots)
	copy(d.current.baseline, d.baseline)
	d.drawn = d.draw(d.drawn, d.x, d.sweep.key(d.seed))
	if d.chart.Expose(d.threads, d.current.slotsAt, d.drawn); d.sweep.op == opBend {
		d.chart.Expose(d.threads, d.current.slotsAhead, d.ahead)
	}
	return factornode.Command{Op: d.sweep.op, Values: d.commands[0]}
}

// add takes in the reports of a round.
func (d *driver) add(reports [][]float64) {
	var gradients [][]float64
	for _, report := range reports {
		fault := math.Max(d.sums[reportFault], report[reportFault])
		floats.Add(d.sums, report[:len(d.sums)])
		d.sums[reportFault] = fault
		if d.byDraw[d.sweep.draw] += report[reportObjective]; len(report) > len(d.sums) {
			gradients = append(gradients, report[len(d.sums):])
		}
	}
	if d.sweep.op == opAssess {
		return
	}
	if d.current.slotsAt == nil {
		// The driver was restored since it gave the command.
		d.command()
	}
	// The first round's gradient is the sum so far, and most sweeps have no other.
	first, target := len(d.slope) == 0, &d.pulled
	if first {
		target = &d.slope
	}
	*target = memory.Resize(*target, d.size)
	d.chart.Pull(d.threads, *target, d.drawn, d.current.slotsAt, gradients)
	if d.pullSpreads(*target, d.x, d.drawn, 1/float64(d.sweep.draws)); !first {
		kernel.Add(d.slope, d.slope, d.pulled)
	}
}

func (d *driver) Status() factornode.Status {
	status := factornode.Status{
		Method: "gradients (" + factornode.Optimisers[d.training.Optimiser] + ")", Sweeps: d.optimiser.done(d),
		Residual: min(d.residual, math.MaxFloat32), Figures: map[factornode.Figure]float64{},
	}
	if status.Progress = float64(status.Sweeps) / float64(d.training.Epochs); !d.learns() {
		status.Method = "the chosen inversions"
	}
	if status.Sweeps > 0 {
		status.Figures[factornode.FreeEnergy] = d.objective
	}
	if d.sweep.op != opPublish {
		return status
	}
	status.Converged, status.Reason, status.Progress = d.converged && d.sweep.at == d.sweep.end, d.reason, 1
	note := func(format string, args ...any) {
		status.Notes = append(status.Notes, *factornode.Errorf(factornode.NoAnswer, format, args...))
	}
	switch status.Figures[factornode.FreeEnergy] = d.objective; {
	case d.pointwise:
		note("an inversion gives best points, at T = 0, so the free energy has no entropy for them and is no log evidence")
	case d.random:
		note("the log evidence is a lower bound, from %d draws, with a standard error of %.3g", len(d.byDraw)/d.replicas, d.standardError())
		fallthrough
	default:
		status.Figures[factornode.LogEvidence] = -d.objective
	}
	if unsettled := d.sums[reportUnsettled] / float64(len(d.byDraw)); unsettled > 0 {
		note("a solver stopped early in %.0f rows, whose loss shows what that costs: raise its steps or give it a start", math.Ceil(unsettled))
	}
	if d.sums[reportUntraced] > 0 {
		note("the defects leave out %.0f factors that have several random inputs; each is at most its factor's gap", d.sums[reportUntraced])
	}
	return status
}

// standardError is that of the objective of the last sweep, whose draws are independent but for each run of replicas.
func (d *driver) standardError() float64 {
	estimates := make([]float64, len(d.byDraw)/d.replicas)
	for draw, share := range d.byDraw {
		estimates[draw/d.replicas] += share * float64(len(estimates))
	}
	return stat.StdErr(stat.StdDev(estimates, nil), float64(len(estimates)))
}

func (d *driver) Code(c *codec.Codec) {
	factornode.CodeParameters(c, &d.parameters)
	if d.training.Code(c); c.Reading() {
		d.space = newSpace(d.parameters)
		d.chooseOptimiser()
	}
	codec.Number(c, &d.slices, &d.allSlices, &d.replicas, &d.sweep.draw, &d.sweep.draws)
	codec.Number(c, &d.tolerance, &d.objective, &d.residual, &d.sweep.progress)
	codec.Number(c, &d.seed)
	codec.Number(c, &d.sweep.op)
	codec.Number(c, &d.sweep.at, &d.sweep.end)
	c.Bool(&d.random, &d.pointwise, &d.converged)
	codec.Numbers(c, &d.x, &d.ahead, &d.sums, &d.byDraw, &d.slope, &d.baseline)
	if c.String(&d.reason); d.optimiser != nil {
		d.optimiser.Code(c)
	}
}
