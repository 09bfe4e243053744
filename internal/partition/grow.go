package partition

import "github.com/lent-inference/lent/internal/adjacency"

// grow returns the variables as compact regions, one after another, each with
// the factors of one of count cells. A region grows breadth first from the edge of
// those before it, and never through a hub, whose neighbours are not near each other.
// It returns nil for a graph whose regions are all edge, like a random one: no order helps there.
func (h *homes) grow(count int) []int32 {
	const leastHub, trialRegion = 16, 4096
	// queuedIn has 0, the last region (from 1) that queued the variable, or placed.
	const placed = -1
	queuedIn, variables := make([]int32, len(h.Sizes)), 0
	for v, size := range h.Sizes {
		if size == 0 {
			queuedIn[v] = placed
		} else {
			variables++
		}
	}
	hub, factorsOf := leastHub+4*h.edges/max(variables, 1), h.Holders()
	order := make([]int32, 0, variables)
	// spread marks the factors whose variables are all queued or among the seeds.
	spread := adjacency.NewBits(int(h.Factors[len(h.Factors)-1]))
	var queue, seeds []int32
	region, done, unseen := int32(1), 0, int32(0)
	for len(order) < variables {
		var v int32
		switch {
		case len(queue) > 0:
			v, queue = queue[0], queue[1:]
		case len(seeds) > 0:
			v, seeds = seeds[0], seeds[1:]
		default:
			v, unseen = unseen, unseen+1
		}
		if queuedIn[v] == placed {
			continue
		}
		queuedIn[v], order = placed, append(order, v)
		for _, f := range factorsOf.Of(v) {
			scope := h.BatchOf(f).Of(f)
			if home, _ := h.homeOf(scope); home == v {
				done++
			}
			if spread.Has(f) || int(h.degrees[v]) >= hub {
				continue
			}
			spread.Add(f)
			for _, u := range scope {
				if queuedIn[u] != placed && queuedIn[u] != region {
					queuedIn[u], queue = region, append(queue, u)
				}
			}
		}
		if region == 1 && (len(order) == trialRegion && len(queue) > trialRegion || len(order) == trialRegion/32 && len(queue) > trialRegion/4) {
			return nil
		}
		if done*count >= len(h.Factors)*int(region) {
			region, seeds, queue = region+1, append(seeds, queue...), queue[:0]
		}
	}
	return order
}
