package partition

// grow returns the variables as compact regions, one after another, each with
// the factors of one of count cells. A region grows breadth first from the edge of
// those before it, and never through a hub, whose neighbours are not near each other.
// It returns nil for a graph whose regions are all edge, like a random one: no order helps there.
func (h *homes) grow(count int) []int32 {
	const leastHub, trialRegion = 16, 4096
	hub := int32(leastHub + 4*len(h.Scopes.Items)/max(h.Variables, 1))
	factorsOf := h.Scopes.Transpose(h.Variables)
	order := make([]int32, 0, h.Variables)
	// queuedIn has 0, the last region (from 1) that queued the variable, or placed.
	const placed = -1
	queuedIn := make([]int32, h.Variables)
	// spread marks the factors whose variables are all queued or among the seeds.
	spread := make([]bool, h.Scopes.Len())
	var queue, seeds []int32
	region, done, unseen := int32(1), 0, int32(0)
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
		if h.degrees[v] < hub {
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
		if region == 1 && (len(order) == trialRegion && len(queue) > trialRegion || len(order) == trialRegion/32 && len(queue) > trialRegion/4) {
			return nil
		}
		if done += int(h.guests[v]); done*count >= len(h.of)*int(region) {
			region, seeds, queue = region+1, append(seeds, queue...), queue[:0]
		}
	}
	return order
}
