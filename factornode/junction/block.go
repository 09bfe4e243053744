package junction

import "github.com/lent-inference/lent/factornode"

// block is a run of nodes whose tables are fetched from their kinds together, and
// whose posteriors go back together. It is small enough to stay in the cache.
type block struct {
	first, end int32
	// closed tells that the block holds whole trees, which go down as soon as they have come up.
	closed bool
	// spans has the factors of each group in the block, which are consecutive.
	spans []factorSpan
}

type factorSpan struct{ group, first, end int32 }

// cutBlocks cuts the cell's own nodes into blocks, at the roots of trees where it can.
func (c *cell) cutBlocks() (blocks []block) {
	const wanted, most, ofEachNode = 4096, 8192, 4
	roots := c.Roots
	if c.HasParent() {
		roots = nil
	}
	// loose counts the edges that leave the block in hand.
	first, entries, loose, entered := c.Stubs, 0, 0, false
	var spans []factorSpan
	spanOf, ofGroup := make([]int, len(c.Groups)), c.computedEntries()
	for node := first; node < c.Nodes(); node++ {
		entries += ofEachNode
		for _, slot := range c.Factors(node) {
			if ofGroup[slot.Group] > 0 {
				entries += ofGroup[slot.Group]
			} else {
				entries += c.Entries(c.Groups[slot.Group].Scopes.Of(int(slot.Index)))
			}
			if at := spanOf[slot.Group]; at >= len(spans) || spans[at].group != slot.Group {
				spanOf[slot.Group], spans = len(spans), append(spans, factorSpan{group: slot.Group, first: slot.Index})
			}
			spans[spanOf[slot.Group]].end = slot.Index + 1
		}
		for _, child := range c.Children.Of(node) {
			loose, entered = loose-1, entered || child < first
		}
		isRoot := len(roots) > 0 && roots[0] == node
		if isRoot {
			roots = roots[1:]
		} else {
			loose++
		}
		if entries >= most || isRoot && (entries >= wanted || entered) || node == c.Nodes()-1 {
			blocks = append(blocks, block{first: first, end: node + 1, closed: loose == 0 && !entered, spans: spans})
			first, entries, loose, entered, spans = node+1, 0, 0, false, nil
		}
	}
	return blocks
}

// computedEntries returns how much of a block each factor of a Computed group takes, and 0 for other groups.
func (c *cell) computedEntries() []int {
	entries := make([]int, len(c.Groups))
	for g, group := range c.Groups {
		if kind, computed := group.Batch.(factornode.Computed); computed {
			entries[g] = c.Entries(group.Scopes.Of(0))
			// One table for all is held once. Only the last run has a posterior for each factor.
			if which, count := kind.Sharing(); which != nil && count == 1 {
				entries[g] = 1 + entries[g]/16
			}
		}
	}
	return entries
}
