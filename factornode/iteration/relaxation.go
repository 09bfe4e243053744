package iteration

import (
	"cmp"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/kernel"
)

// These two bound the staleness of what a cell knows. Each round opens with an exchange
// among all neighbours, so no cell gets further ahead than mostLead sweeps.
const (
	// mostLead is the most sweeps of a cell in one round.
	mostLead = 16
	// mostRests is the most rounds in a row in which a cell does not sweep.
	mostRests = 32
)

// The values of an opRelax.
const (
	relaxDamping = iota
	// relaxStamp differs from round to round.
	relaxStamp
	// The round waits for one sweep of each cell whose residual is above relaxNeeded.
	// Meanwhile, cells go on for as long as theirs is above relaxUseful.
	relaxNeeded
	relaxUseful
	// A cell has slack if it took more than relaxSlack sweeps in the last round.
	relaxSlack
)

// Its report.
const (
	reportResidual = iota
	// reportNeeded is 1 if the round waited for the cell, and reportSweeps counts all sweeps since the last report.
	reportNeeded
	reportSweeps
)

// relaxation is a cell under the asynchronous schedule. It rests between Collect and Settle,
// so that a sweep starts from the newest of what its neighbours have said. None of it is
// in a checkpoint: any mixture of the cells' messages is a sound place to start again from.
type relaxation struct {
	// border has the region's own sums.
	border []float64
	// An owner tells the sum of all shares but this cell's, and a holder tells its share.
	owners, holders []link
	// totals is border with the holders' shares added, or empty if either has changed since.
	totals []float64

	// lastStep is what Settle last returned, and disturbance how far the news has moved since.
	lastStep, disturbance float64
	// sweeps counts from the last report, lead from the start of the round, and rests rounds from the last sweep.
	sweeps, lead, rests int
	// slack tells that the cell had time to spare in the last round.
	reported, slack bool
	report          [reportSweeps + 1]float64
}

// link is one end of an edge.
type link struct {
	cell factornode.CellID
	// heard is the newest that came, and spare an older buffer to send in.
	heard, spare []float64
	// slack is the other end's. Updates would only take more time from a cell that has none.
	slack bool
}

// The numbers that end a message.
const (
	trailerStamp = iota
	// trailerOwns is 1 if the sender is the owner, and trailerSlack if it has slack.
	trailerOwns
	trailerSlack
	trailerNumbers
)

func (r *relaxation) step(region Region, e *Exchange, host factornode.Host, turn factornode.Turn) factornode.Outcome {
	order := turn.Command.Values
	stamp := order[relaxStamp]
	for _, message := range turn.Inbox {
		r.hear(message, order)
	}
	switch turn.Phase {
	case sharesToOwners:
		r.lead, r.reported, r.slack = 0, false, float64(r.lead) > order[relaxSlack]
		r.tellOwners(e, host, totalsToCopies, stamp)
		return factornode.Await(len(r.holders))
	case totalsToCopies:
		r.tellHolders(e, host, totalsArrived, stamp)
		return factornode.Await(len(r.owners))
	case totalsArrived:
		if r.residual() > order[relaxNeeded] || r.rests == mostRests {
			return factornode.Outcome{Urgency: max(r.residual(), math.SmallestNonzeroFloat64)}
		}
		r.rests++
	case factornode.Free:
		if math.IsInf(r.lastStep, 1) && r.sweeps == 0 {
			// The first sums are of messages that nothing has renewed, so their step would tell nothing.
			r.sweep(region, e, order[relaxDamping])
		}
		r.sweep(region, e, order[relaxDamping])
		r.tellOwners(e, host, factornode.Free, stamp)
		r.tellHolders(e, host, factornode.Free, stamp)
	}
	return r.finish(order[relaxUseful])
}

func newRelaxation(region Region, e *Exchange) *relaxation {
	r := &relaxation{border: region.Collect(Pass{}), lastStep: math.Inf(1)}
	for _, o := range e.owners {
		r.owners = append(r.owners, link{cell: o.cell})
	}
	for _, h := range e.holders {
		r.holders = append(r.holders, link{cell: h.cell})
	}
	return r
}

func (r *relaxation) residual() float64 { return max(r.lastStep, r.disturbance) }

func (r *relaxation) finish(useful float64) (outcome factornode.Outcome) {
	if !r.reported {
		r.report[reportResidual], r.report[reportNeeded], r.report[reportSweeps] = r.residual(), float64(min(r.lead, 1)), float64(r.sweeps)
		outcome, r.reported, r.sweeps = factornode.Finish(r.report[:]), true, 0
	}
	if r.residual() > useful && r.lead < mostLead {
		outcome.Urgency = r.residual()
	}
	return outcome
}

func (r *relaxation) sweep(region Region, e *Exchange, damping float64) {
	copy(r.border, r.withShares(e))
	copies := r.border
	for _, owner := range r.owners {
		kernel.Add(copies[:len(owner.heard)], copies, owner.heard)
		copies = copies[len(owner.heard):]
	}
	r.lastStep, r.disturbance = region.Settle(), 0
	r.border = region.Collect(Pass{Renew: true, Damping: damping, Eager: true})
	r.sweeps, r.lead, r.rests, r.totals = r.sweeps+1, r.lead+1, 0, r.totals[:0]
}

func (r *relaxation) withShares(e *Exchange) []float64 {
	if len(r.totals) == 0 {
		r.totals = append(r.totals, r.border...)
		for i, h := range e.holders {
			h.addShares(r.totals, r.holders[i].heard)
		}
	}
	return r.totals
}

func (r *relaxation) tellOwners(e *Exchange, host factornode.Host, phase int, stamp float64) {
	shares := r.border
	for i, o := range e.owners {
		if l := &r.owners[i]; r.tells(l, phase) {
			message := r.message(l, int(o.numbers), stamp, false)
			copy(message, shares[:o.numbers])
			host.Send(l.cell, phase, message)
		}
		shares = shares[o.numbers:]
	}
}

func (r *relaxation) tellHolders(e *Exchange, host factornode.Host, phase int, stamp float64) {
	for i, h := range e.holders {
		if l := &r.holders[i]; r.tells(l, phase) {
			message, totals := r.message(l, len(h.places), stamp, true), r.withShares(e)
			for j, place := range h.places {
				message[j] = totals[place] - l.heard[j]
			}
			host.Send(l.cell, phase, message)
		}
	}
}

func (r *relaxation) tells(l *link, phase int) bool {
	return phase != factornode.Free || r.slack && l.slack
}

// message returns room for that many numbers, followed by their trailer.
func (r *relaxation) message(l *link, numbers int, stamp float64, owns bool) []float64 {
	trailer := [trailerNumbers]float64{trailerStamp: stamp}
	if owns {
		trailer[trailerOwns] = 1
	}
	if r.slack {
		trailer[trailerSlack] = 1
	}
	room := slices.Grow(l.spare[:0], numbers+trailerNumbers)[:numbers]
	l.spare = nil
	return append(room, trailer[:]...)
}

// hear drops an update of an earlier round, which the opening exchange has overtaken.
func (r *relaxation) hear(message factornode.Message, order []float64) {
	numbers := len(message.Values) - trailerNumbers
	news, trailer := message.Values[:numbers], message.Values[numbers:]
	if trailer[trailerStamp] != order[relaxStamp] {
		return
	}
	links := r.owners
	if trailer[trailerOwns] == 0 {
		links, r.totals = r.holders, r.totals[:0]
	}
	at, _ := slices.BinarySearchFunc(links, message.From, func(l link, cell factornode.CellID) int { return cmp.Compare(l.cell, cell) })
	l := &links[at]
	if r.residual() <= order[relaxNeeded] {
		r.disturbance += moved(l.heard, news)
	}
	l.heard, l.spare, l.slack = news, l.heard, trailer[trailerSlack] == 1
}

// moved guesses how far news changes beliefs, without knowing their family. A bad guess costs only time.
func moved(before, after []float64) (most float64) {
	for i, old := range before {
		if change, scale := math.Abs(after[i]-old), 1+math.Abs(old); change > most*scale {
			most = change / scale
		}
	}
	return most
}
