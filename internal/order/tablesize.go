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
	if other.LargestInput > s.LargestInput {
		s.LargestInput = other.LargestInput
	}
	s.Width = max(s.Width, other.Width)
}

// NodeSize returns the size of one clique, without its LargestInput.
func (t *CliqueTree) NodeSize(node int32, states []int32) TableSize {
	clique, pivots := t.Cliques.Of(node), t.Pivots[node]
	entries := 1.0
	for _, p := range clique[pivots:] {
		entries *= float64(states[t.Order[p]])
	}
	messages := entries
	for _, p := range clique[:pivots] {
		entries *= float64(states[t.Order[p]])
	}
	return TableSize{Entries: entries, Messages: messages, Cliques: 1, Width: max(len(clique)-1, 0)}
}

// TableSize returns the size of the whole tree.
func (t *CliqueTree) TableSize(states []int32) (whole TableSize) {
	inputs := make([]float32, len(t.Parent))
	for node, parent := range t.Parent {
		size := t.NodeSize(int32(node), states)
		if size.LargestInput = float64(inputs[node]); parent >= 0 {
			inputs[parent] += float32(min(size.Messages, 1e30))
		}
		whole.Add(size)
	}
	return whole
}
