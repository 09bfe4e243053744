package junction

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
	spanOf := make([]int, len(c.Groups))
	for node := first; node < c.Nodes(); node++ {
		entries += ofEachNode
		for _, slot := range c.Factors(node) {
			entries += c.Entries(c.Groups[slot.Group].Scopes.Of(int(slot.Index)))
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
