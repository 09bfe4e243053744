// Package adjacency holds the undirected graphs that orderings and partitioners work on.
package adjacency

import "github.com/lent-inference/lent/internal/memory"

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
	holders := newBuckets(items)
	for _, item := range l.Items {
		holders.reserve(item)
	}
	holders.open()
	for list := range int32(l.Len()) {
		for _, item := range l.Of(list) {
			holders.put(item, list)
		}
	}
	return holders.lists()
}

// Group returns, for each of the given number of keys, the indices at which keyOf
// has it, ascending. A negative key is in no list.
func Group(keyOf []int32, keys int) Lists {
	groups := newBuckets(keys)
	for _, key := range keyOf {
		if key >= 0 {
			groups.reserve(key)
		}
	}
	groups.open()
	for i, key := range keyOf {
		if key >= 0 {
			groups.put(key, int32(i))
		}
	}
	return groups.lists()
}

// Identity returns the indices from 0 up to count.
func Identity(count int) []int32 {
	indices := memory.Make[int32](count)
	for i := range indices {
		indices[i] = int32(i)
	}
	return indices
}

// buckets fills lists in any order: reserve room for every item, open, and put each.
type buckets struct{ ends, items []int32 }

func newBuckets(count int) buckets { return buckets{ends: memory.Make[int32](count + 2)} }

func (b *buckets) reserve(bucket int32) { b.ends[bucket+2]++ }

func (b *buckets) open() {
	total := int32(0)
	for i, count := range b.ends {
		total += count
		b.ends[i] = total
	}
	b.items = memory.Make[int32](int(total))
}

func (b *buckets) put(bucket, item int32) {
	b.items[b.ends[bucket+1]] = item
	b.ends[bucket+1]++
}

func (b *buckets) lists() Lists { return Lists{Starts: b.ends[:len(b.ends)-1], Items: b.items} }

// Graph lists the neighbours of each vertex, in no set order, without repeats or loops.
type Graph struct {
	Lists
	// Sizes has, for each vertex, its states or its degrees of freedom.
	Sizes []int32
}

// FromScopes returns the graph that joins any two vertices that share a scope.
func FromScopes(scopes Lists, sizes []int32) *Graph {
	if g := fromPairs(scopes, sizes); g != nil {
		return g
	}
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

// fromPairs is the quicker way for scopes of at most two vertices. For any others it returns nil.
func fromPairs(scopes Lists, sizes []int32) *Graph {
	neighbours := newBuckets(len(sizes))
	for i := range int32(scopes.Len()) {
		if scope := scopes.Of(i); len(scope) > 2 {
			return nil
		} else if len(scope) == 2 {
			neighbours.reserve(scope[0])
			neighbours.reserve(scope[1])
		}
	}
	neighbours.open()
	for i := range int32(scopes.Len()) {
		if scope := scopes.Of(i); len(scope) == 2 {
			neighbours.put(scope[0], scope[1])
			neighbours.put(scope[1], scope[0])
		}
	}
	lists, seenBy := neighbours.lists(), memory.Make[int32](len(sizes))
	kept, start := int32(0), int32(0)
	for v := range int32(len(sizes)) {
		seenBy[v] = v + 1
		for _, u := range lists.Items[start:lists.Starts[v+1]] {
			if seenBy[u] != v+1 {
				seenBy[u], lists.Items[kept] = v+1, u
				kept++
			}
		}
		start, lists.Starts[v+1] = lists.Starts[v+1], kept
	}
	lists.Items = lists.Items[:kept]
	return &Graph{Lists: lists, Sizes: sizes}
}
