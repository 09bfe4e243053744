package iteration

import (
	"cmp"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/kernel"
)

// Amendable is a Region that takes the changes of a live job.
type Amendable interface {
	Region
	// Concerns says what it would make of a change.
	Concerns(change *factornode.Change) factornode.Amendment
	// Amend takes a change that concerns it, and keeps its messages. A pass that renews nothing follows.
	Amend(change *factornode.Change)
}

// Mendable is an Amendable that can renew just the messages that a change disturbs. It keeps,
// for each variable, how far its incoming messages have moved since its factors were last renewed.
type Mendable interface {
	Amendable
	// Border returns the beliefs of the border, in the layout of Collect's sums.
	Border() []float64
	// Disturb takes how far other cells have moved each number of the border.
	Disturb(moves []float64)
	// Mend renews the factors of the variables that are disturbed by more than level, again and again, until none is
	// or it has spent about as much as it may. A pass that renews nothing follows.
	Mend(level, damping float64, most Effort) (left float64, spent Effort)
}

// Effort is what mending takes: its sweeps, which are over the disturbed factors alone, and
// its work, in sweeps over all of the cell's factors.
type Effort struct{ Sweeps, Work float64 }

// Tappable is a Region whose cell is a factornode.Tappable.
type Tappable interface {
	Region
	Tap(f factornode.FactorID, v factornode.Var) (factornode.EdgeMessage, bool)
}

// The values of opMend. After them comes, for each cell of the round, the index of its mail, and
// then the end of the last. A cell's mail is the number of messages that it awaits, and the peers to which it sends.
const (
	mendDamping = iota
	mendLevel
	mendAllowance
	mendMail
)

// The report of opMend. After these comes each peer that has not been told all, with how much it lacks.
const (
	mendLeft = iota
	mendSweeps
	mendWork
	mendNews
)

// mending is a cell's view of its border while only some cells run. All is counted from a
// base, the last time that all cells agreed, so a cell that is never disturbed keeps nothing.
type mending struct {
	// stale tells that the beliefs have yet to be added up.
	begun, stale bool
	// shares and totals are the border's at the base, and moved is how far the cell's own shares are from there.
	shares, totals, moved []float64
	// told and heard have, for each link, how far the sums on one side of it are from the base, as far as the other side knows.
	told, heard [][]float64
	links       []peerLink
}

// peerLink is a peer, and the places in the border of the numbers that the two exchange.
type peerLink struct {
	peer   factornode.CellID
	places []int32
}

// links returns one for each peer, ascending. Both ends list first the numbers that the lower of them owns.
func (e *Exchange) links(self factornode.CellID) (links []peerLink) {
	add := func(peer factornode.CellID, places []int32, first bool) {
		at, found := slices.BinarySearchFunc(links, peer, peerLink.compare)
		switch {
		case !found:
			links = slices.Insert(links, at, peerLink{peer: peer, places: places})
		case first:
			links[at].places = slices.Concat(places, links[at].places)
		default:
			links[at].places = slices.Concat(links[at].places, places)
		}
	}
	next := int32(0)
	for _, o := range e.owners {
		places := make([]int32, o.numbers)
		for i := range places {
			places[i], next = next, next+1
		}
		add(o.cell, places, true)
	}
	for _, h := range e.holders {
		add(h.cell, h.places, self < h.cell)
	}
	return links
}

func (l peerLink) compare(peer factornode.CellID) int { return cmp.Compare(l.peer, peer) }

// Amend implements factornode.Amendable.
func (c *cell) Amend(change *factornode.Change) factornode.Amendment {
	region, amendable := c.region.(Amendable)
	if !amendable {
		return factornode.Amendment{Refused: true}
	}
	amendment := region.Concerns(change)
	if !amendment.Taken() {
		return amendment
	}
	if mendable, ok := region.(Mendable); ok {
		c.mending.begin(mendable)
		c.mending.stale = true
	}
	region.Amend(change)
	return amendment
}

// Tap implements factornode.Tappable.
func (c *cell) Tap(f factornode.FactorID, v factornode.Var) (factornode.EdgeMessage, bool) {
	if region, tappable := c.region.(Tappable); tappable {
		return region.Tap(f, v)
	}
	return factornode.EdgeMessage{}, false
}

func (m *mending) begin(region Mendable) {
	if !m.begun {
		m.begun, m.totals, m.shares = true, slices.Clone(region.Border()), slices.Clone(region.Collect(Pass{}))
		m.moved = make([]float64, len(m.shares))
	}
}

// step takes a turn of opMend: the first sends the cell's mail, and the second mends.
func (m *mending) step(region Mendable, exchange *Exchange, host factornode.Host, turn factornode.Turn) factornode.Outcome {
	values := turn.Command.Values
	if turn.Phase == 0 {
		m.begin(region)
		m.connect(exchange, turn.Self)
		place, _ := slices.BinarySearch(turn.Command.Only, turn.Self)
		mail := values[int(values[mendMail+place]):int(values[mendMail+place+1])]
		m.tell(host, mail[1:])
		return factornode.Await(int(mail[0]))
	}
	if len(turn.Inbox) > 0 {
		m.hear(region, turn.Inbox)
	}
	m.gather(region)
	left, spent := region.Mend(values[mendLevel], values[mendDamping], Effort{Sweeps: sweepsInRound, Work: values[mendAllowance]})
	m.stale = spent.Work > 0
	m.gather(region)
	return factornode.Finish(m.appendNews([]float64{mendLeft: left, mendSweeps: spent.Sweeps, mendWork: spent.Work}))
}

func (m *mending) connect(exchange *Exchange, self factornode.CellID) {
	if m.links == nil {
		m.links = exchange.links(self)
	}
	for _, l := range m.links[len(m.told):] {
		m.told, m.heard = append(m.told, make([]float64, len(l.places))), append(m.heard, make([]float64, len(l.places)))
	}
}

func (m *mending) find(peer factornode.CellID) int {
	at, _ := slices.BinarySearchFunc(m.links, peer, peerLink.compare)
	return at
}

// drift returns how far each total is from the base, as far as the cell knows.
func (m *mending) drift() []float64 {
	drift := slices.Clone(m.moved)
	for i, l := range m.links {
		for j, place := range l.places {
			drift[place] += m.heard[i][j]
		}
	}
	return drift
}

// tell sends each peer all of the drift but its own part, which makes an owner pass on what its holders tell it.
func (m *mending) tell(host factornode.Host, peers []float64) {
	drift := m.drift()
	for _, peer := range peers {
		i := m.find(factornode.CellID(peer))
		for j, place := range m.links[i].places {
			m.told[i][j] = drift[place] - m.heard[i][j]
		}
		host.Send(m.links[i].peer, 1, slices.Clone(m.told[i]))
	}
}

func (m *mending) hear(region Mendable, inbox []factornode.Message) {
	moves := make([]float64, len(m.moved))
	for _, message := range inbox {
		i := m.find(message.From)
		for j, place := range m.links[i].places {
			moves[place] += math.Abs(message.Values[j] - m.heard[i][j])
		}
		m.heard[i] = message.Values
	}
	region.Disturb(moves)
	m.stale = true
}

// gather adds the beliefs up again, if messages have changed.
func (m *mending) gather(region Mendable) {
	if !m.stale {
		return
	}
	border := region.Collect(Pass{})
	kernel.Sub(m.moved, border, m.shares)
	kernel.Add(border, m.totals, m.drift())
	region.Settle()
	m.stale = false
}

func (m *mending) appendNews(report []float64) []float64 {
	drift := m.drift()
	for i, l := range m.links {
		news := 0.0
		for j, place := range l.places {
			news = max(news, math.Abs(drift[place]-m.heard[i][j]-m.told[i][j]))
		}
		if news != 0 {
			report = append(report, float64(l.peer), news)
		}
	}
	return report
}

func (m *mending) Code(c *codec.Codec) {
	c.Bool(&m.begun, &m.stale)
	codec.Numbers(c, &m.shares, &m.totals, &m.moved)
	for _, columns := range []*[][]float64{&m.told, &m.heard} {
		codec.Slice(c, columns, func(column *[]float64, c *codec.Codec) { codec.Numbers(c, column) })
	}
}
