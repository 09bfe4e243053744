package propagation

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/iteration"
)

// These bounds keep every product in oddsForm within a float64. A message is
// within 2^±32, so a slot is within 2^±768, and a weight within 2^±100.
const (
	widestRatio       = 0x1p32
	largestModerate   = 0x1p100
	mostInSlot        = 16
	largestPlainPrior = 256 * math.Ln2
	// A belief beyond largestLogOdds gives the same messages, to the last bit, as one at it.
	largestLogOdds = 768 * math.Ln2
)

// moderate tells whether a table may work in odds.
func moderate(table factornode.Table) bool {
	least, most := table.Values[0], table.Values[0]
	for _, weight := range table.Values {
		least, most = min(least, weight), max(most, weight)
	}
	return !table.Logs && least >= 1/largestModerate && most <= largestModerate && most <= least*widestRatio
}

// passOdds renews the messages of a block if the pass says so, and multiplies them into products.
func (r *region) passOdds(w *workspace, b *block, pass iteration.Pass, products []float64) {
	for first := 0; first < b.count; first += b.lanes {
		n := min(b.lanes, b.count-first)
		messages, slots := b.messagesOf(r.messages, first, n), b.slots[2*first:][:2*n]
		if pass.Renew {
			// Belief over message is the cavity's odds, so the two are its weights, with no division.
			w.shape(b, first, r.at)
			w.In[0][0], w.In[1][0] = messages[:n], messages[n:]
			gatherPairs(w.In[0][1], w.In[1][1], r.beliefs.odds, slots)
			w.ask(b)
			for channel, out := range w.Out {
				dampOdds(messages[channel*n:][:n], out[0], out[1], pass.Damping)
			}
		}
		scatterPairs(products, messages[:n], messages[n:], slots)
	}
}

// gatherPairs reads the odds of the two slots of each factor.
func gatherPairs(firsts, seconds, odds []float64, slots []factornode.Var) {
	slots, seconds = slots[:2*len(firsts)], seconds[:len(firsts)]
	for i := range firsts {
		firsts[i], seconds[i] = odds[slots[2*i]], odds[slots[2*i+1]]
	}
}

// scatterPairs multiplies the two messages of each factor into its slots.
func scatterPairs(products, firsts, seconds []float64, slots []factornode.Var) {
	slots, seconds = slots[:2*len(firsts)], seconds[:len(firsts)]
	for i, message := range firsts {
		products[slots[2*i]] *= message
		products[slots[2*i+1]] *= seconds[i]
	}
}

// dampOddsPortable sets each message to the odds of a mixture: damping parts of
// the old one, normalised, and the rest of the new weights, normalised.
func dampOddsPortable(messages, zeros, ones []float64, damping float64) {
	for i, old := range messages {
		kept, taken := damping*(zeros[i]+ones[i]), (1-damping)*(1+old)
		messages[i] = (kept*old + taken*ones[i]) / (kept + taken*zeros[i])
	}
}

// replaceOddsPortable copies after to before, and returns the largest ratio between the two, less 1.
func replaceOddsPortable(before, after []float64) (change float64) {
	for i, old := range before {
		change, before[i] = max(change, math.Abs(after[i]-old)/min(after[i], old)), after[i]
	}
	return change
}

// boundedExpPortable replaces each number, once it is within ±bound, by its exponential.
func boundedExpPortable(logs []float64, bound float64) {
	for i, log := range logs {
		logs[i] = math.Exp(max(-bound, min(log, bound)))
	}
}

// binaryChange is changeOf for many variables with one log odds each.
func binaryChange(before, after []float64) float64 {
	return oddsChange(before, after[:len(before)], vanished, noise)
}

func oddsChangePortable(before, after []float64, vanished, noise float64) (change float64) {
	for i, old := range before {
		if step := after[i] - old; math.Abs(old) <= vanished || step*old < 0 {
			change = max(change, math.Abs(step)-noise*math.Abs(after[i]))
		}
	}
	return change
}

// resized returns *column with n items of any value, and keeps its memory for next time.
func resized[T any](column *[]T, n int) []T {
	*column = slices.Grow((*column)[:0], n)[:n]
	return *column
}
