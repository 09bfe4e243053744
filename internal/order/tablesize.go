package order

import "github.com/lent-inference/lent/internal/memory"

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
	entries, messages := t.jointStates(node, states)
	return TableSize{Entries: entries, Messages: messages, Cliques: 1, Width: max(len(t.Cliques.Of(node))-1, 0)}
}

// jointStates counts those of a clique and of its separator.
func (t *CliqueTree) jointStates(node int32, states []int32) (clique, separator float64) {
	positions, pivots := t.Cliques.Of(node), int(t.Pivots[node])
	clique, separator = 1, 1
	for i, p := range positions {
		size := float64(states[t.Order[p]])
		if clique *= size; i >= pivots {
			separator *= size
		}
	}
	return clique, separator
}

// TableSize returns the size of the whole tree.
func (t *CliqueTree) TableSize(states []int32) TableSize {
	inputs := memory.Make[float32](len(t.Parent))
	entries, messages, largestInput, widest := 0.0, 0.0, float32(0), 1
	for node, parent := range t.Parent {
		clique, separator := t.jointStates(int32(node), states)
		entries, messages, widest = entries+clique, messages+separator, max(widest, len(t.Cliques.Of(int32(node))))
		if inputs[node] > largestInput {
			largestInput = inputs[node]
		}
		if separator > 1e30 {
			separator = 1e30
		}
		if parent >= 0 {
			inputs[parent] += float32(separator)
		}
	}
	return TableSize{Entries: entries, Messages: messages, LargestInput: float64(largestInput), Cliques: float64(len(t.Parent)), Width: widest - 1}
}
