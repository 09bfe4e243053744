package adjacency

// Sets is a partition of indices into sets that can be joined.
type Sets []int32

// NewSets puts each index in a set of its own.
func NewSets(count int) Sets {
	sets := make(Sets, count)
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
