package order

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lent-inference/lent/internal/adjacency"
)

func binaryGraph(vertices int, edges [][2]int32) *adjacency.Graph {
	var scopes adjacency.Lists
	for _, edge := range edges {
		scopes.Items = append(scopes.Items, edge[:]...)
		scopes.End()
	}
	return adjacency.FromScopes(scopes, slices.Repeat([]int32{2}, vertices))
}

// shuffledGrid hides the rows of a grid behind a random numbering.
func shuffledGrid(width, height int) *adjacency.Graph {
	name := rand.New(rand.NewPCG(1, 1)).Perm(width * height)
	var edges [][2]int32
	for v := range name {
		if v%width+1 < width {
			edges = append(edges, [2]int32{int32(name[v]), int32(name[v+1])})
		}
		if v+width < len(name) {
			edges = append(edges, [2]int32{int32(name[v]), int32(name[v+width])})
		}
	}
	return binaryGraph(len(name), edges)
}

func tableSearch(budget float64) TableSearch {
	return TableSearch{
		Price: func(size TableSize) float64 { return size.Entries }, Budget: budget, Seed: 1,
		Parallel: func(tiles int, do func(int)) {
			for tile := range tiles {
				do(tile)
			}
		},
	}
}

func TestTableOrdersAreNoWorseThanGoingRowByRow(t *testing.T) {
	for _, size := range [][2]int{{1, 5000}, {2, 3000}, {5, 1000}, {18, 18}, {12, 40}} {
		g, search := shuffledGrid(size[0], size[1]), tableSearch(1e10)
		order, wide := search.Order(g)
		if sorted := slices.Sorted(slices.Values(order)); len(slices.Compact(sorted)) != g.Len() || len(order) != g.Len() {
			t.Fatalf("%v: the order is not a permutation", size)
		}
		rowByRow := float64(g.Len() << (size[0] + 1))
		if got := search.measure(g, order).size.Entries; len(wide) > 0 || got > 1.01*rowByRow {
			t.Errorf("%v: %g entries, and row by row takes %g", size, got, rowByRow)
		}
	}
}

func TestAnnealingBeatsMinFill(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var edges [][2]int32
	for v := range int32(150) {
		edges = append(edges, [2]int32{v, (v + 1) % 150}, [2]int32{v, (v + 2 + random.Int32N(140)) % 150})
	}
	g, search := binaryGraph(150, edges), tableSearch(1e8)
	greedy := search.measure(g, minFill(g, false, random))
	tree := newAnnealer(g).treeOf(greedy.order)
	tree.anneal(1.5, 12, 2000, random)
	if annealed := search.measure(g, tree.order()); annealed.size.Entries > greedy.size.Entries/4 {
		t.Errorf("annealing left %g entries of min-fill's %g", annealed.size.Entries, greedy.size.Entries)
	}
}

func TestAWideGridIsReported(t *testing.T) {
	for _, side := range []int{45, 150} {
		if _, wide := tableSearch(1e8).Order(shuffledGrid(side, side)); len(wide) != 1 || wide[0].Size.Width < 40 {
			t.Errorf("a grid of side %d gave %+v", side, wide)
		}
	}
}

func TestAForestHasTheTreeThatEliminationGives(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 3))
		name := random.Perm(1 + int(seed))
		scopes := adjacency.Lists{Starts: []int32{0}}
		add := func(vertices ...int) {
			for _, v := range vertices {
				scopes.Items = append(scopes.Items, int32(name[v]))
			}
			scopes.End()
		}
		var pairs [][]int
		for v := range name {
			if add(v); v > 0 && random.IntN(5) > 0 {
				pairs = append(pairs, []int{v, random.IntN(v)})
				add(pairs[len(pairs)-1]...)
			}
		}
		g, tree := adjacency.FromScopes(scopes, slices.Repeat([]int32{2}, len(name))), Forest(scopes, len(name))
		if parents := eliminationParents(g, tree.Order); !slices.Equal(tree.Parent, parents) || !slices.Equal(postorder(tree.Order, parents), tree.Order) {
			t.Fatalf("seed %d: parents %v, want %v, in postorder", seed, tree.Parent, parents)
		}
		if got, want := tree.TableSize(g.Sizes).Entries, float64(2*len(name)+2*len(pairs)); got != want {
			t.Errorf("seed %d: %g entries, want %g", seed, got, want)
		}
		if len(pairs) > 0 {
			if add(pairs[0]...); Forest(scopes, len(name)) != nil {
				t.Errorf("seed %d: a loop of two scopes passed for a forest", seed)
			}
		}
	}
}

func TestTheOrderThatWasGivenIsTried(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	var edges [][2]int32
	for v := int32(9); v < 3*mostSearched; v++ {
		for range 4 {
			edges = append(edges, [2]int32{v, v - 1 - random.Int32N(9)})
		}
	}
	g, search := binaryGraph(3*mostSearched, edges), tableSearch(1e10)
	if order, _ := search.Order(g); search.measure(g, order).size.Width > 10 {
		t.Errorf("a band of width 9 got the width %d", search.measure(g, order).size.Width)
	}
}
