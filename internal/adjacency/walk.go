package adjacency

// Components returns the connected component of each vertex, and their count.
// They are numbered in the order of their lowest vertices.
func Components(scopes Lists, vertices int) (component []int32, count int) {
	leader := NewSets(vertices)
	for i := range int32(scopes.Len()) {
		scope := scopes.Of(i)
		for k := 1; k < len(scope); k++ {
			leader.Join(scope[0], scope[k])
		}
	}
	return leader.number(func(int) bool { return true })
}

// Reach returns the first most vertices of a breadth-first walk from start.
func (g *Graph) Reach(start int32, most int) []int32 {
	seen := make([]bool, g.Len())
	reached := append(make([]int32, 0, min(most, g.Len())), start)
	seen[start] = true
	for next := 0; next < len(reached); next++ {
		for _, u := range g.Of(reached[next]) {
			if !seen[u] && len(reached) < most {
				seen[u], reached = true, append(reached, u)
			}
		}
	}
	return reached
}

// Induced returns the graph on the given vertices, numbered in that order.
func (g *Graph) Induced(vertices []int32) *Graph {
	// index has 1 + the new number of each vertex that is kept.
	index := make([]int32, g.Len())
	induced := &Graph{Lists: Lists{Starts: []int32{0}}, Sizes: make([]int32, len(vertices))}
	for i, v := range vertices {
		index[v], induced.Sizes[i] = int32(i)+1, g.Sizes[v]
	}
	for _, v := range vertices {
		for _, u := range g.Of(v) {
			if index[u] > 0 {
				induced.Items = append(induced.Items, index[u]-1)
			}
		}
		induced.End()
	}
	return induced
}
