package order

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/lent-inference/lent/internal/adjacency"
)

func oneByOne(tiles int, do func(int)) {
	for tile := range tiles {
		do(tile)
	}
}

func allAtOnce(tiles int, do func(int)) {
	var group sync.WaitGroup
	for tile := range tiles {
		group.Go(func() { do(tile) })
	}
	group.Wait()
}

func graphOfPairs(vertices int, pairs []int32) *adjacency.Graph {
	scopes := adjacency.Lists{Items: pairs}
	for end := 0; end <= len(pairs); end += 2 {
		scopes.Starts = append(scopes.Starts, int32(end))
	}
	return adjacency.FromScopes(scopes, slices.Repeat([]int32{1}, vertices))
}

func latticeOf(sides ...int32) *adjacency.Graph {
	n := int32(1)
	for _, side := range sides {
		n *= side
	}
	var pairs []int32
	for v := range n {
		stride := int32(1)
		for _, side := range sides {
			if v/stride%side+1 < side {
				pairs = append(pairs, v, v+stride)
			}
			stride *= side
		}
	}
	return graphOfPairs(int(n), pairs)
}

// tangle returns a random graph of mixed sizes, which may have hubs, loose vertices and several components.
func tangle(random *rand.Rand, n int) *adjacency.Graph {
	var pairs []int32
	reach, hub := 1+random.IntN(n+1), random.IntN(3) == 0
	for range random.IntN(3*n + 1) {
		v := random.IntN(n)
		pairs = append(pairs, int32(v), int32((v+random.IntN(reach))%n))
		if hub {
			pairs = append(pairs, 0, int32(v))
		}
	}
	g := graphOfPairs(n, pairs)
	for v := range g.Sizes {
		g.Sizes[v] += random.Int32N(4)
	}
	return g
}

func checkPermutation(t *testing.T, order []int32, n int) {
	t.Helper()
	for i, v := range slices.Sorted(slices.Values(order)) {
		if v != int32(i) {
			t.Fatalf("the order lacks vertex %d", i)
		}
	}
	if len(order) != n {
		t.Fatalf("the order has %d vertices, expected %d", len(order), n)
	}
}

// checkFronts checks all that elimination relies on.
func checkFronts(t *testing.T, g *adjacency.Graph, tree *CliqueTree) {
	t.Helper()
	checkPermutation(t, tree.Order, g.Len())
	position, next := Inverse(tree.Order), int32(0)
	sizes := slices.Repeat([]int{1}, len(tree.Pivots))
	for node, parent := range tree.Parent {
		clique := tree.Cliques.Of(int32(node))
		if !slices.IsSorted(clique) || len(slices.Compact(slices.Clone(clique))) != len(clique) || tree.Pivots[node] < 1 {
			t.Fatalf("node %d has the clique %v", node, clique)
		}
		for _, p := range clique[:tree.Pivots[node]] {
			if p != next {
				t.Fatalf("node %d eliminates %d, expected %d", node, p, next)
			}
			next++
			for _, u := range g.Of(tree.Order[p]) {
				if position[u] > p && !slices.Contains(clique, position[u]) {
					t.Fatalf("node %d lacks a neighbour of its pivot", node)
				}
			}
		}
		for _, p := range tree.Separator(int32(node)) {
			if int(parent) <= node || !slices.Contains(tree.Cliques.Of(parent), p) {
				t.Fatalf("the parent of node %d lacks its separator", node)
			}
		}
		for below := node - sizes[node] + 1; below < node; below++ {
			if tree.Parent[below] < 0 || int(tree.Parent[below]) > node {
				t.Fatalf("the subtree of node %d is not a run", node)
			}
		}
		if parent >= 0 {
			sizes[parent] += sizes[node]
		}
	}
}

func TestEveryOrdererGivesSoundFronts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	search := GaussianSearch{Passes: 1e9, MostWork: math.Inf(1), Parallel: oneByOne}
	for round := range 150 {
		g := tangle(random, round*round/40)
		checkPermutation(t, MinimumDegree(g), g.Len())
		checkPermutation(t, Dissection(g, 1, oneByOne), g.Len())
		for _, next := range search.orderers(g) {
			if tree := next.tree(g, math.Inf(1)); tree != nil {
				tops, _ := absorbChildren(tree, tree.Shapes(g.Sizes))
				checkFronts(t, g, amalgamate(tree, tops))
			}
		}
		reduced := reduce(g)
		checkPermutation(t, reduced.order(MinimumDegree(reduced.core)), g.Len())
		tree, _ := search.Tree(g)
		checkFronts(t, g, tree)
	}
}

func flopsOf(g *adjacency.Graph, tree *CliqueTree) (flops float64) {
	for _, shape := range tree.Shapes(g.Sizes) {
		flops += shape.Flops()
	}
	return flops
}

func TestMinimumDegreeFillsNoTree(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var pairs []int32
	for v := int32(1); v < 3000; v++ {
		pairs = append(pairs, v, random.Int32N(v))
	}
	g := graphOfPairs(3000, pairs)
	if Cliques(g, MinimumDegree(g), 2) == nil {
		t.Fatal("a tree got a clique of three")
	}
}

// George's nested dissection of a k by k mesh takes 829/84 k³ multiplications, and as many additions.
func TestLatticeCostsLessThanGeorgesBound(t *testing.T) {
	const side = 150
	g, bound := latticeOf(side, side), 2*829.0/84*side*side*side
	for name, tree := range map[string]*CliqueTree{
		"minimum degree": Cliques(g, MinimumDegree(g), Unlimited),
		"multilevel":     Cliques(g, Dissection(g, 1, oneByOne), Unlimited),
		"level sets":     dissectByLevels(g, Unlimited, oneByOne),
	} {
		if flops := flopsOf(g, tree); flops > 0.8*bound {
			t.Errorf("%s takes %.3g flops, against a bound of %.3g", name, flops, bound)
		}
	}
}

func TestThreadsChangeNoDissection(t *testing.T) {
	g := latticeOf(30, 28, 26)
	if !slices.Equal(Dissection(g, 7, oneByOne), Dissection(g, 7, allAtOnce)) {
		t.Error("threads changed the multilevel order")
	}
	alone, shared := dissectByLevels(g, Unlimited, oneByOne), dissectByLevels(g, Unlimited, allAtOnce)
	if !slices.Equal(alone.Order, shared.Order) || !slices.Equal(alone.Cliques.Items, shared.Cliques.Items) {
		t.Error("threads changed the tree of level sets")
	}
}

func TestHopelessFillGivesNoTree(t *testing.T) {
	search := GaussianSearch{Passes: 1, MostWork: 1e5, Parallel: oneByOne}
	if tree, _ := search.Tree(latticeOf(20, 20, 20)); tree != nil {
		t.Fatal("a cube was ordered within next to no work")
	}
}

// The core must have the fill of what was eliminated, or its order would be chosen for another graph.
func TestTheCoreFillsAsTheWholeGraphDoes(t *testing.T) {
	g := latticeOf(40, 40)
	reduced := reduce(g)
	core := Dissection(reduced.core, 1, oneByOne)
	ofCore, whole := Cliques(reduced.core, core, Unlimited), Cliques(g, reduced.order(core), Unlimited)
	rest := flopsOf(g, whole) - flopsOf(reduced.core, ofCore)
	if eliminated := float64(g.Len() - reduced.core.Len()); eliminated < 500 || math.Abs(rest) > 100*eliminated {
		t.Fatalf("%v thin vertices take %v flops", eliminated, rest)
	}
}

func TestAFewLongEdgesDoNotSpoilAMesh(t *testing.T) {
	plain, random := latticeOf(200, 200), rand.New(rand.NewPCG(5, 6))
	var pairs []int32
	for v := range int32(plain.Len()) {
		for _, u := range plain.Of(v) {
			pairs = append(pairs, v, u)
		}
	}
	for range 100 {
		pairs = append(pairs, random.Int32N(40000), random.Int32N(40000))
	}
	search := GaussianSearch{Passes: 100, MostWork: math.Inf(1), Parallel: oneByOne}
	_, without := search.Tree(plain)
	if _, with := search.Tree(graphOfPairs(40000, pairs)); with > 2*without {
		t.Fatalf("long edges raise the work from %.3g to %.3g", without, with)
	}
}

func TestSatellitesLeaveTheGraphOfWhatTheyJoin(t *testing.T) {
	// Each of 3,000 points is seen by two cameras of a ring of 30.
	var pairs []int32
	for point := range int32(3000) {
		pairs = append(pairs, 30+point, point%30, 30+point, (point+1)%30)
	}
	g := graphOfPairs(3030, pairs)
	reduced := reduce(g)
	order := reduced.order(MinimumDegree(reduced.core))
	if checkPermutation(t, order, 3030); Cliques(g, order, 3) == nil {
		t.Fatal("a ring got a clique of four")
	}
}
