// Package adjacency holds the undirected graphs that orderings and partitioners work on.
package adjacency

// Lists is many lists of indices in two flat arrays.
type Lists struct {
	// Starts has the offset of each list in Items, and then len(Items).
	Starts []int32
	Items  []int32
}

// Len counts the lists.
func (l *Lists) Len() int { return max(len(l.Starts)-1, 0) }

// Of returns list i.
func (l *Lists) Of(i int32) []int32 { return l.Items[l.Starts[i]:l.Starts[i+1]] }

// End closes the list made of the items that were appended since the last one.
func (l *Lists) End() {
	if len(l.Starts) == 0 {
		l.Starts = append(l.Starts, 0)
	}
	l.Starts = append(l.Starts, int32(len(l.Items)))
}

// Transpose returns, for each of the given number of items, the lists that hold it, ascending.
func (l *Lists) Transpose(items int) Lists {
	holders := Lists{Starts: make([]int32, items+2), Items: make([]int32, len(l.Items))}
	for _, item := range l.Items {
		holders.Starts[item+2]++
	}
	for i := 2; i < len(holders.Starts); i++ {
		holders.Starts[i] += holders.Starts[i-1]
	}
	for list := range int32(l.Len()) {
		for _, item := range l.Of(list) {
			holders.Items[holders.Starts[item+1]] = list
			holders.Starts[item+1]++
		}
	}
	holders.Starts = holders.Starts[:items+1]
	return holders
}

// Group returns, for each of the given number of keys, the indices at which keyOf
// has it, ascending. A negative key is in no list.
func Group(keyOf []int32, keys int) Lists {
	singles := Lists{Starts: make([]int32, 1, len(keyOf)+1), Items: make([]int32, 0, len(keyOf))}
	for _, key := range keyOf {
		if key >= 0 {
			singles.Items = append(singles.Items, key)
		}
		singles.End()
	}
	return singles.Transpose(keys)
}

// Graph lists the neighbours of each vertex, in no set order, without repeats or loops.
type Graph struct {
	Lists
	// Sizes has, for each vertex, its states or its degrees of freedom.
	Sizes []int32
}

// FromScopes returns the graph that joins any two vertices that share a scope.
func FromScopes(scopes Lists, sizes []int32) *Graph {
	holders := scopes.Transpose(len(sizes))
	g := &Graph{Lists: Lists{Starts: make([]int32, 1, len(sizes)+1), Items: make([]int32, 0, len(scopes.Items))}, Sizes: sizes}
	// seenBy has 1 + the last vertex that listed each neighbour.
	seenBy := make([]int32, len(sizes))
	for v := range int32(len(sizes)) {
		seenBy[v] = v + 1
		for _, scope := range holders.Of(v) {
			for _, u := range scopes.Of(scope) {
				if seenBy[u] != v+1 {
					seenBy[u] = v + 1
					g.Items = append(g.Items, u)
				}
			}
		}
		g.End()
	}
	return g
}
