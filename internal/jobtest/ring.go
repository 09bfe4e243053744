package jobtest

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/energy"
)

// Ring is a method for testing the engine. Its cells stand in a ring, and each
// round mixes a cell's numbers chaotically with those of its two neighbours and
// with the sum of all reports, so that any slip changes the bits of the outputs.
type Ring struct {
	// Cells is at least 3, and Width counts the numbers in a cell and in a message.
	Cells, Width int
	// Rounds is how many rounds run unless the job is asked to stop.
	Rounds int64
	// Stirs is how many more times a cell mixes its numbers in a round, to give it work.
	Stirs int
	// PanicAt, if above 0, is the round in which cell 1 panics.
	PanicAt int64
}

func init() {
	factornode.Cells.Register(func() factornode.Cell { return &ringCell{} })
	factornode.Drivers.Register(func() factornode.Driver { return &ringDriver{} })
}

// Stage returns the ring's stage. Cell i gives the values of variable i of Graph.
func (r Ring) Stage() factornode.Stage {
	stage := factornode.Stage{Driver: &ringDriver{rounds: r.Rounds}}
	for i := range r.Cells {
		cell := &ringCell{ring: r, index: i, values: make([]float64, r.Width)}
		for k := range cell.values {
			cell.values[k] = 1 / float64(2+i+k)
		}
		stage.Cells = append(stage.Cells, cell)
		stage.Costs = append(stage.Costs, factornode.Cost{Work: float64(r.Width), Bytes: 24 * float64(r.Width)})
	}
	return stage
}

// Graph returns a graph with a variable for each cell.
func (r Ring) Graph() *factornode.Graph {
	spaces := make([]factornode.Space, r.Cells)
	for i := range spaces {
		spaces[i] = factornode.Real(r.Width)
	}
	g := &factornode.Graph{}
	if _, err := g.AddVariables(factornode.Family{Names: factornode.Indexed("x")}, spaces...); err != nil {
		panic(err)
	}
	return g
}

// The operations of a ring's commands.
const (
	mix = iota
	mixAndPost
)

type ringCell struct {
	ring   Ring
	index  int
	round  int64
	values []float64
	report [1]float64
	// spare has the two buffers that came last, to be sent on.
	spare [2][]float64
}

func (*ringCell) Kind() string { return "test ring" }

func (r *ringCell) Code(c *codec.Codec) {
	codec.Number(c, &r.ring.Cells, &r.ring.Width, &r.ring.Stirs, &r.index)
	codec.Number(c, &r.ring.PanicAt)
}

func (r *ringCell) CodeState(c *codec.Codec) {
	codec.Number(c, &r.round)
	codec.Numbers(c, &r.values)
}

func (r *ringCell) Step(host factornode.Host, turn factornode.Turn) (factornode.Outcome, error) {
	if turn.Phase == 0 {
		if r.round++; r.round == r.ring.PanicAt && r.index == 1 {
			panic("the ring broke")
		}
		for side, offset := range [2]int{1, r.ring.Cells - 1} {
			host.Send(factornode.CellID((r.index+offset)%r.ring.Cells), 1, append(r.spare[side][:0], r.values...))
		}
		return factornode.Await(2), nil
	}
	r.spare = [2][]float64{turn.Inbox[0].Values, turn.Inbox[1].Values}
	shift := turn.Command.Values[0] + float64(turn.Inbox[0].From)
	for range 1 + r.ring.Stirs {
		for k, value := range r.values {
			sum := 3*value + 5*r.spare[0][k] + 7*r.spare[1][k] + shift
			r.values[k] = sum - math.Floor(sum)
		}
	}
	if turn.Command.Op == mixAndPost {
		host.Post(r.entry())
	}
	r.report[0] = r.values[0]
	return factornode.Finish(r.report[:]), nil
}

func (r *ringCell) entry() energy.Entry { return energy.Entry{Defect: r.values[0]} }

func (r *ringCell) Output() factornode.Output {
	output := factornode.Output{Entry: r.entry()}
	output.Section(factornode.Values).Add(int32(r.index), r.values...)
	return output
}

type ringDriver struct{ rounds, begun int64 }

func (*ringDriver) Kind() string { return "test ring" }

func (d *ringDriver) Code(c *codec.Codec) { codec.Number(c, &d.rounds, &d.begun) }

func (d *ringDriver) Next(reports [][]float64, asked factornode.Requests) (factornode.Command, bool, error) {
	if d.begun == d.rounds || asked.Stop {
		return factornode.Command{}, false, nil
	}
	d.begun++
	command := factornode.Command{Op: mix, Values: []float64{0}}
	for _, report := range reports {
		command.Values[0] += report[0]
	}
	if asked.Accounts {
		command.Op = mixAndPost
	}
	return command, true, nil
}

func (d *ringDriver) Status() factornode.Status {
	return factornode.Status{Method: "ring", Sweeps: d.begun, Converged: d.begun == d.rounds, Progress: float64(d.begun) / float64(d.rounds)}
}
