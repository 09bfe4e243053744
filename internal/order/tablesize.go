package order

// TableSize is how large the cliques of a tree are when each vertex's size counts its states.
type TableSize struct {
	// Entries and Messages add up the joint states of the cliques and of their separators.
	Entries, Messages float64
	// LargestInput is the most message entries that meet in one clique.
	LargestInput float64
	Cliques      float64
	// Width is the most vertices in a clique, less one.
	Width int
}

// Add adds the cliques of other to s.
func (s *TableSize) Add(other TableSize) {
	s.Entries += other.Entries
	s.Messages += other.Messages
	s.Cliques += other.Cliques
	s.LargestInput = max(s.LargestInput, other.LargestInput)
	s.Width = max(s.Width, other.Width)
}

// TableSizes returns the size of each node.
func (t *CliqueTree) TableSizes(states []int32) []TableSize {
	sizes := make([]TableSize, len(t.Pivots))
	for node := range int32(len(sizes)) {
		size, clique := &sizes[node], t.Cliques.Of(node)
		size.Entries, size.Messages, size.Cliques, size.Width = 1, 1, 1, max(len(clique)-1, 0)
		for i, p := range clique {
			size.Entries *= float64(states[t.Order[p]])
			if i >= int(t.Pivots[node]) {
				size.Messages *= float64(states[t.Order[p]])
			}
		}
		if parent := t.Parent[node]; parent >= 0 {
			sizes[parent].LargestInput += size.Messages
		}
	}
	return sizes
}
