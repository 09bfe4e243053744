package adjacency

import "github.com/lent-inference/lent/internal/memory"

// Sets is a partition of indices into sets that can be joined.
type Sets []int32

// NewSets puts each index in a set of its own.
func NewSets(count int) Sets {
	sets := memory.Make[int32](count)
	for i := range sets {
		sets[i] = int32(i)
	}
	return sets
}

// Find returns the lowest index in the set of i.
func (s Sets) Find(i int32) int32 {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// Join joins the sets of i and j, and tells whether they were apart.
func (s Sets) Join(i, j int32) bool {
	i, j = s.Find(i), s.Find(j)
	s[max(i, j)] = min(i, j)
	return i != j
}

// number uses the sets up, and returns the number of each index's set in the order of their lowest
// indices. A set whose lowest index does not count gets -1.
func (s Sets) number(counts func(lowest int) bool) (set []int32, count int) {
	// An index points below itself, so that one has its final number by the time it is asked.
	for i, lower := range s {
		switch {
		case int(lower) != i:
			s[i] = s[lower]
		case counts(i):
			s[i] = int32(count)
			count++
		default:
			s[i] = -1
		}
	}
	return s, count
}
