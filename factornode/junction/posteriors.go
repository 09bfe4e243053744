package junction

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

// accounted tells whether the factors' accounts are wanted. Cases have none, as their posteriors are pooled.
func (q *clique) accounted() bool { return !q.rehearsal && q.cases == nil }

// makeRoom gives each factor an empty posterior. If pooled, factors that share a table share that too.
func (run *groupRun) makeRoom(pooled bool) {
	run.attended, run.posteriorAt = run.firsts, run.at
	total := run.starts[len(run.firsts)]
	if !pooled {
		run.every, run.ownAt, total = memory.Resize(run.every, len(run.tables)), memory.Resize(run.ownAt, len(run.tables)+1), 0
		countFrom(run.every, run.first, 1)
		for i, table := range run.tables {
			run.ownAt[i], total = total, total+run.starts[table+1]-run.starts[table]
		}
		run.attended, run.posteriorAt, run.ownAt[len(run.tables)] = run.every, run.ownAt, total
	}
	run.posteriors = memory.Resize(run.posteriors, int(total))
	clear(run.posteriors)
}

// posteriorOf returns the numbers from the posterior of a factor of the block in hand on.
func (b *blockTables) posteriorOf(slot factornode.Slot) []float64 {
	run := &b.runs[b.runOf[slot.Group]]
	return run.posteriors[run.posteriorAt[slot.Index-run.first]:]
}

// settle hands the posteriors of the block in hand to the kinds that learn from them, and takes the accounts.
func (q *clique) settle() {
	q.flushJoint()
	for i := range q.runs {
		run := &q.runs[i]
		q.work.Release()
		if kind, attentive := run.source.Batch.(factornode.Attentive); attentive && q.audience != nil {
			q.attend(run, kind)
		}
		if q.accounted() {
			q.charge(run)
		}
	}
	if q.accounted() {
		q.chargeVariables()
	}
}

func (q *clique) attend(run *groupRun, kind factornode.Attentive) {
	if q.tally == nil {
		q.tally = &q.audience.Tallies(1)[0]
	}
	posteriors := run.posteriors
	if q.narrowed {
		posteriors = q.widen(run)
	}
	factor := int(run.attended[0])
	defer run.source.Blame(&factor)
	kind.Attend(run.attended, posteriors, q.tally)
}

// widen returns the posteriors of a run over the whole spaces of their channels.
func (q *clique) widen(run *groupRun) []float64 {
	total, longest := 0, 0
	for _, factor := range run.attended {
		entries := q.Entries(run.source.Scopes.Of(int(factor)))
		total, longest = total+entries, max(longest, entries)
	}
	wide, counting, kept := q.work.Scratch(total), q.work.Scratch(longest), q.work.Scratch(longest)
	clear(wide)
	for i := range counting {
		counting[i] = float64(i)
	}
	posteriors, room := run.posteriors, wide
	for _, factor := range run.attended {
		scope := run.source.Scopes.Of(int(factor))
		channels, left := q.freeChannels(scope)
		for i, entry := range q.Restrict(kept[:0], counting, scope, channels) {
			room[int(entry)] = posteriors[i]
		}
		posteriors, room = posteriors[left:], room[q.Entries(scope):]
	}
	return wide
}

// charge takes the accounts of a run. A table has the identity scalarisation, so it has no gap and no defect.
func (q *clique) charge(run *groupRun) {
	run.takeLogs()
	logs, meanLogs, meanWeights := q.work.Scratch(len(run.posteriors)), q.work.Scratch(len(run.tables)), q.work.Scratch(len(run.tables))
	kernel.Log(logs, run.posteriors)
	kernel.Expect(meanLogs, run.posteriors, run.ownAt, logs, run.ownAt)
	kernel.Expect(meanWeights, run.posteriors, run.ownAt, run.raw.Values, run.at)
	for i, mean := range meanWeights {
		account := energy.Account{Loss: 0 - mean, Energy: 0 - mean, Entropy: max(0-meanLogs[i], 0)}
		q.output.Charge(run.source.ID(int(run.first)+i), account, q.itemised)
	}
}

// record gives a variable its row.
func (q *clique) record(v factornode.Var, posterior []float64) {
	total := 0.0
	for _, p := range posterior {
		total += p
	}
	for i := range posterior {
		posterior[i] /= total
	}
	rows := q.rows()
	rows.Keys, rows.Values = append(rows.Keys, int32(q.Variables[v])), q.Widen(rows.Values, v, posterior)
	q.recorded = append(q.recorded, v)
}

// chargeVariables adds the entropy of the variables that were recorded since the last call.
func (q *clique) chargeVariables() {
	count := 0
	for _, v := range q.recorded {
		count += int(q.Spaces[v].Size)
	}
	rows := q.rows().Values
	rows, logs := rows[len(rows)-count:], q.work.Scratch(count)
	kernel.Log(logs, rows)
	for _, v := range q.recorded {
		states, entropy := int(q.Spaces[v].Size), 0.0
		for state, p := range rows[:states] {
			if p > 0 {
				entropy -= p * logs[state]
			}
		}
		q.output.Entry.VariableEntropy += float64(q.Degrees[v]-1) * entropy
		rows, logs = rows[states:], logs[states:]
	}
	q.recorded = q.recorded[:0]
}
