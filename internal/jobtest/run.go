// Package jobtest checks methods against the contract of cells and drivers, and
// gives their tests seeded models with answers by enumeration.
package jobtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/energy"
)

// Run runs a program in the least kind way that the contract allows. Cells take
// their turns, and tiles run, in a random order. Before each round the driver and
// every cell are replaced by what their bytes read back as. A message that is
// left over, or that never comes, is an error. Some updates are lost or come a round
// late, and some free turns that finished cells ask for are not given.
func Run(g *factornode.Graph, program factornode.Program, seed uint64) (answer *factornode.Answer, status factornode.Status, err error) {
	defer factornode.Recover(&err)
	random := rand.New(rand.NewPCG(seed, 0))
	driver, cells := program.Driver, slices.Clone(program.Cells)
	models := make([][]byte, len(cells))
	for i := range cells {
		models[i] = codec.Marshal(coded(&factornode.Cells, &cells[i]))
	}
	var reports [][]float64
	h := &host{random: random, mail: map[address][]factornode.Message{}, updates: map[factornode.CellID][]factornode.Message{}}
	for {
		if err := restore(&driver, cells, models); err != nil {
			return nil, status, err
		}
		command, more, err := driver.Next(reports, factornode.Requests{Accounts: random.IntN(4) == 0, Threads: &host{random: random}})
		if err != nil {
			return nil, driver.Status(), err
		}
		if !more {
			break
		}
		if reports, err = h.runRound(cells[command.First:][:command.Count], command); err != nil {
			return nil, driver.Status(), err
		}
	}
	answer = factornode.NewAnswer(g)
	for _, cell := range cells {
		if err := answer.Add(cell.Output()); err != nil {
			return nil, driver.Status(), err
		}
	}
	return answer, driver.Status(), nil
}

func coded[T codec.Kinded](registry *codec.Registry[T], v *T) codec.Coder {
	return codec.Func(func(c *codec.Codec) { registry.Code(v, c) })
}

func restore(driver *factornode.Driver, cells []factornode.Cell, models [][]byte) error {
	whole := coded(&factornode.Drivers, driver)
	if err := codec.Unmarshal(codec.Marshal(whole), whole); err != nil {
		return fmt.Errorf("restoring the driver: %w", err)
	}
	for i := range cells {
		state := codec.Marshal(codec.Func(cells[i].CodeState))
		if err := codec.Unmarshal(models[i], coded(&factornode.Cells, &cells[i])); err != nil {
			return fmt.Errorf("restoring cell %d: %w", i, err)
		}
		if err := codec.Unmarshal(state, codec.Func(cells[i].CodeState)); err != nil {
			return fmt.Errorf("restoring the state of cell %d: %w", i, err)
		}
	}
	return nil
}

type address struct {
	cell  factornode.CellID
	phase int
}

type host struct {
	random  *rand.Rand
	current factornode.CellID
	mail    map[address][]factornode.Message
	updates map[factornode.CellID][]factornode.Message
}

func (h *host) Parallel(tiles int, do func(int)) {
	for _, tile := range h.random.Perm(tiles) {
		do(tile)
	}
}

func (h *host) Send(to factornode.CellID, phase int, values []float64) {
	if phase == factornode.Free {
		if h.random.IntN(8) > 0 {
			h.updates[to] = append(h.updates[to], factornode.Message{From: h.current, Values: slices.Clone(values)})
		}
		return
	}
	box := address{to, phase}
	if to == h.current || slices.ContainsFunc(h.mail[box], func(m factornode.Message) bool { return m.From == h.current }) {
		panic(fmt.Sprintf("cell %d sent to itself, or twice to cell %d for phase %d", h.current, to, phase))
	}
	h.mail[box] = append(h.mail[box], factornode.Message{From: h.current, Values: slices.Clone(values)})
}

func (*host) Post(energy.Entry) {}

// standing is where a cell is in its round.
type standing struct {
	phase, awaited int
	finished       bool
}

// inbox returns that of the current cell's next turn, if it can take it.
func (h *host) inbox(s standing) (inbox []factornode.Message, ready bool) {
	if s.phase == factornode.Free {
		inbox, h.updates[h.current] = h.updates[h.current], nil
		return inbox, true
	}
	box := address{h.current, s.phase}
	if inbox = h.mail[box]; len(inbox) != s.awaited {
		return nil, false
	}
	delete(h.mail, box)
	slices.SortFunc(inbox, func(a, b factornode.Message) int { return cmp.Compare(a.From, b.From) })
	return inbox, true
}

func (h *host) runRound(cells []factornode.Cell, command factornode.Command) ([][]float64, error) {
	reports, standings := make([][]float64, len(cells)), make([]standing, len(cells))
	for waiting := h.random.Perm(len(cells)); len(waiting) > 0; {
		var still []int
		stuck := true
		for _, i := range waiting {
			s := &standings[i]
			h.current = factornode.CellID(i)
			inbox, ready := h.inbox(*s)
			if !ready {
				still = append(still, i)
				continue
			}
			stuck = false
			outcome, err := cells[i].Step(h, factornode.Turn{Command: command, Phase: s.phase, Inbox: inbox})
			if err != nil {
				return nil, err
			}
			if outcome.Finished && !s.finished {
				reports[i], s.finished = slices.Clone(outcome.Report), true
			}
			if s.phase, s.awaited = s.phase+1, outcome.Awaited; outcome.Urgency > 0 {
				s.phase = factornode.Free
			}
			if !s.finished || outcome.Urgency > 0 && h.random.IntN(3) > 0 {
				still = append(still, i)
			}
		}
		if stuck {
			s := standings[still[0]]
			return nil, fmt.Errorf("cell %d awaits %d messages for phase %d of op %d, and another number came", still[0], s.awaited, s.phase, command.Op)
		}
		waiting = still
	}
	if len(h.mail) > 0 {
		return nil, fmt.Errorf("%d turns of op %d were sent messages that they never awaited", len(h.mail), command.Op)
	}
	return reports, nil
}
