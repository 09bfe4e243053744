package plan

import (
	"sync/atomic"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/spool"
)

// heldBytes is the most that the cells which a plan keeps in memory are counted to need. Tests lower it.
var heldBytes int64 = 512 << 20

// shelf is the Runner of a planner. Once it has seen heldBytes of cells, it puts the others on disk.
type shelf struct {
	factornode.Runner
	spool *spool.Spool
	seen  atomic.Int64
}

// withShelf returns the runner as it is if a kind of the graph could not be read back.
func withShelf(runner factornode.Runner, g *factornode.Graph) factornode.Runner {
	for _, group := range g.Groups() {
		if _, err := factornode.Kinds.New(group.Batch.Kind()); err != nil {
			return runner
		}
	}
	return &shelf{Runner: runner, spool: spool.New("", 0)}
}

// Shelve implements factornode.Shelver.
func (s *shelf) Shelve(cell factornode.Cell, cost factornode.Cost) factornode.Cell {
	if s.seen.Add(int64(cost.Bytes)) <= heldBytes {
		return cell
	}
	return &shelved{kind: cell.Kind(), model: s.spool.Put(cell), state: s.spool.Put(codec.Func(cell.CodeState))}
}

// shelved stands for a cell on disk, and has its bytes.
type shelved struct {
	kind         string
	model, state spool.Slip
}

func (s *shelved) Kind() string { return s.kind }

func (s *shelved) Code(c *codec.Codec) { write(c, s.model) }

func (s *shelved) CodeState(c *codec.Codec) { write(c, s.state) }

func write(c *codec.Codec, slip spool.Slip) {
	c.Encoded(func(dst []byte) []byte {
		dst, err := slip.AppendTo(dst)
		if err != nil {
			panic(factornode.Errorf(factornode.Failed, "%v", err))
		}
		return dst
	})
}

// Fetch implements factornode.Shelved.
func (s *shelved) Fetch() (factornode.Cell, error) {
	cell, err := factornode.Cells.New(s.kind)
	if err == nil {
		err = s.model.Read(cell)
	}
	if err == nil {
		err = s.state.Read(codec.Func(cell.CodeState))
	}
	return cell, err
}

func (*shelved) Step(factornode.Host, factornode.Turn) (factornode.Outcome, error) {
	return factornode.Outcome{}, factornode.Errorf(factornode.Failed, "a cell was run before it was fetched")
}

func (*shelved) Output() factornode.Output { return factornode.Output{} }
