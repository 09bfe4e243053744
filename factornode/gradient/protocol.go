package gradient

import "github.com/lent-inference/lent/factornode"

// The commands.
const (
	// opLearn asks for the gradient of one batch, scaled to stand for all rows.
	opLearn int32 = iota
	// opMeasure asks for the gradient of one slice of the rows, and opBend for its curvature times a direction.
	opMeasure
	opBend
	// opAssess evaluates one slice for the results, and opPublish adds the rows of the parameters.
	opAssess
	opPublish
)

// The places in a report. Two sums for each baseline follow, and then the gradient by the slots, if the cell had rows.
const (
	reportObjective = iota
	// reportFault has 1 + the first factor whose cost was not finite.
	reportFault
	reportUnsettled
	reportUntraced
	reportHead
)

// request is what a command asks for.
type request struct {
	op int32
	// at is the step of a batch, or the slice. It is evaluated draws times, and this is the draw-th.
	at          int64
	draw, draws int
	// progress is the share of the training that is done.
	progress float64

	baseline, slotsAt, slotsAhead []float64
}

const requestHead = 4

// key seeds the noise of the request. All slices of a whole pass see the same draws.
func (r *request) key(seed uint64) uint64 {
	if r.op == opLearn {
		return mix(seed, uint64(r.draw), uint64(r.at))
	}
	return mix(seed, uint64(r.draw))
}

// write fills the head of a command's values, and returns the request with its slices there.
func (r request) write(values []float64, baselines, slots int) request {
	copy(values, []float64{float64(r.at), float64(r.draw), float64(r.draws), r.progress})
	return readRequest(factornode.Command{Op: r.op, Values: values}, baselines, slots)
}

func readRequest(command factornode.Command, baselines, slots int) request {
	head, rest := command.Values, command.Values[requestHead+baselines:]
	return request{
		op: command.Op, at: int64(head[0]), draw: int(head[1]), draws: int(head[2]), progress: head[3],
		baseline: head[requestHead:][:baselines], slotsAt: rest[:slots], slotsAhead: rest[slots:],
	}
}
