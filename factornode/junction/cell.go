package junction

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/elimination"
	"github.com/lent-inference/lent/internal/memory"
	"github.com/lent-inference/lent/internal/tensor"
)

func init() { factornode.Cells.Register(func() factornode.Cell { return &cell{} }) }

// The rounds of a job. Each command has the slice as its value. A round that
// collects reports the log of the mass that its nodes divided out.
const (
	opCollect int32 = iota
	opDistribute
	opBoth
)

type cell struct {
	elimination.Passes
	temperature belief.Temperature
	itemised    bool

	// shifts has, for each node, the log of what was divided out of its message.
	shifts []float64
	// plain has 1 for each node that was summed without logs.
	plain  []uint8
	output factornode.Output
	// logMass is the report of the round in hand.
	logMass compensated
}

func (*cell) Kind() string { return "junction" }

func (c *cell) Code(coder *codec.Codec) {
	c.Subtree.Code(coder)
	codec.Number(coder, &c.temperature)
	coder.Bool(&c.itemised)
}

func (c *cell) CodeState(coder *codec.Codec) {
	c.CodeMessages(coder)
	codec.Numbers(coder, &c.shifts)
	codec.Numbers(coder, &c.plain)
	c.output.Code(coder)
}

func (c *cell) Output() factornode.Output { return c.output }

func (c *cell) Step(host factornode.Host, turn factornode.Turn) (factornode.Outcome, error) {
	op, slice := turn.Command.Op, int(turn.Command.Values[0])
	switch {
	case turn.Phase == 0 && op == opDistribute:
		return factornode.Await(c.AwaitDown(slice)), nil
	case turn.Phase == 0:
		return factornode.Await(c.AwaitUp(slice)), nil
	case turn.Phase == 2 || op == opDistribute:
		err := c.distribute(host, turn, slice)
		return factornode.Finish([]float64{c.logMass.total()}), err
	}
	err := c.collect(host, turn, slice)
	if op == opBoth {
		return factornode.Await(c.AwaitDown(slice)), err
	}
	return factornode.Finish([]float64{c.logMass.total()}), err
}

func (c *cell) collect(host factornode.Host, turn factornode.Turn, slice int) error {
	c.logMass = compensated{}
	if c.Fires(slice) {
		c.allocateMessages()
	}
	q := c.newClique(host)
	defer q.work.Return()
	return c.Up(host, turn, slice, q)
}

func (c *cell) distribute(host factornode.Host, turn factornode.Turn, slice int) error {
	if c.Fires(slice) {
		c.resetOutput()
	}
	q := c.newClique(host)
	defer q.work.Return()
	err := c.Down(host, turn, slice, q)
	if c.Fires(slice) {
		c.Messages, c.shifts, c.plain = nil, nil, nil
		host.Post(c.output.Entry)
	}
	return err
}

func (c *cell) newClique(host factornode.Host) *clique {
	return &clique{cell: c, work: tensor.Borrow(), parallel: host.Parallel, axisOf: make([]uint8, len(c.Variables))}
}

// allocateMessages carves the messages of the cell's own nodes from one block.
func (c *cell) allocateMessages() {
	if c.Messages == nil {
		c.Messages = make([][]float64, c.Nodes())
	}
	c.shifts, c.plain = make([]float64, c.Nodes()), make([]uint8, c.Nodes())
	size := func(node int32) int {
		length := 1
		for _, v := range c.Separator(node) {
			length *= c.Size(factornode.Var(v))
		}
		return length + 1
	}
	total := 0
	for node := c.Stubs; node < c.Nodes(); node++ {
		length := size(node)
		total = aligned(total, length) + length
	}
	block, used := memory.Make[float64](total), 0
	for node := c.Stubs; node < c.Nodes(); node++ {
		length := size(node)
		used = aligned(used, length) + length
		c.Messages[node] = block[used-length : used : used]
	}
}

// aligned moves the offset of a long message to the start of a cache line.
func aligned(offset, length int) int {
	if length < 64 {
		return offset
	}
	return (offset + 7) &^ 7
}

func (c *cell) resetOutput() {
	topic, rows, values := factornode.Probabilities, 0, 0
	for node := c.Stubs; node < c.Nodes(); node++ {
		for _, v := range c.Cliques.Of(node)[:c.Pivots[node]] {
			rows, values = rows+1, values+int(c.Spaces[v].Size)
		}
	}
	if c.temperature == belief.Max {
		topic, values = factornode.Values, rows
	}
	c.output = factornode.Output{Sections: []factornode.Section{
		{Topic: topic, Keys: make([]int32, 0, rows), Values: make([]float64, 0, values)},
	}}
}
