package partition

// grow returns the variables as compact regions, one after another, each with
// the work of one of count cells. A region grows breadth first from the edge of
// those before it, and never through a hub, whose neighbours are not near each other.
func (h *homes) grow(count int) []int32 {
	const leastHub = 16
	hub := int32(leastHub + 4*len(h.Scopes.Items)/max(h.Variables, 1))
	factorsOf := h.Scopes.Transpose(h.Variables)
	order := make([]int32, 0, h.Variables)
	// queuedIn has 0, the last region (from 1) that queued the variable, or placed.
	const placed = -1
	queuedIn := make([]int32, h.Variables)
	// spread marks the factors whose variables are all queued or among the seeds.
	spread := make([]bool, h.Scopes.Len())
	var queue, seeds []int32
	region, done, unseen := int32(1), 0.0, int32(0)
	for len(order) < h.Variables {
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
		if h.tallies[v].degree < hub {
			for _, f := range factorsOf.Of(v) {
				if spread[f] {
					continue
				}
				spread[f] = true
				for _, u := range h.Scopes.Of(f) {
					if queuedIn[u] != placed && queuedIn[u] != region {
						queuedIn[u], queue = region, append(queue, u)
					}
				}
			}
		}
		if done += float64(h.tallies[v].work); done >= h.work*float64(region)/float64(count) {
			region, seeds, queue = region+1, append(seeds, queue...), queue[:0]
		}
	}
	return order
}
