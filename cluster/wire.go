package cluster

import (
	"fmt"

	"github.com/lent-inference/lent/actors"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

// The nodes of one epoch of a job share a transport.Exchange. A message is a tag and what it names.
type tag = byte

const (
	edgeTag tag = iota
	orderTag
	reportsTag
	receiptTag
	errandTag
	findingsTag
	// failureTag has the factornode.Error of a cell of a job that stays.
	failureTag
)

// exchangePrefix has the epoch, so that nothing from an older one is ever received.
func exchangePrefix(job *state.Job) string {
	return fmt.Sprintf("lent.job.%d.%d", job.Number, job.Epoch)
}

// edgeMessage is what crosses an edge between two nodes.
type edgeMessage struct {
	edge   actors.Edge
	phase  int32
	values []float64
}

func (m *edgeMessage) Code(c *codec.Codec) {
	codec.Number(c, &m.edge.From, &m.edge.To, &m.edge.First)
	codec.Number(c, &m.phase)
	codec.Numbers(c, &m.values)
}

// task is something that every node of a job does, and answers with a receipt.
type task uint8

const (
	noTask task = iota
	loadCells
	storeStates
	storeOutputs
	tasks
)

// order is what the conductor tells a node between two rounds: to do a task, to begin the round, or both.
type order struct {
	round actors.Round
	task  task
	begin bool
}

func (o *order) Code(c *codec.Codec) {
	o.round.Code(c)
	codec.Number(c, &o.task)
	c.Bool(&o.begin)
}

// reports has those of some cells, which ascend.
type reports struct {
	cells  []factornode.CellID
	values [][]float64
}

func (r *reports) Code(c *codec.Codec) {
	codec.Numbers(c, &r.cells)
	codec.Slice(c, &r.values, func(report *[]float64, c *codec.Codec) { codec.Numbers(c, report) })
}

// receipt tells the conductor that a task is done, or what went wrong.
type receipt struct {
	task    task
	trouble string
}

func (r *receipt) Code(c *codec.Codec) {
	codec.Number(c, &r.task)
	c.String(&r.trouble)
}
