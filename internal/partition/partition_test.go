package partition

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func inOrder(tiles int, do func(int)) {
	for tile := range tiles {
		do(tile)
	}
}

func distinct(items []int32) []int32 { return slices.Compact(slices.Sorted(slices.Values(items))) }

func graphOf(variables int, pairs [][2]int) Graph {
	g := Graph{Parallel: inOrder, Variables: variables, Work: func(scope []int32) float64 { return float64(5 * len(scope)) }}
	for v := range int32(variables) {
		g.Scopes.Items = append(g.Scopes.Items, v)
		g.Scopes.End()
	}
	for _, pair := range pairs {
		g.Scopes.Items = append(g.Scopes.Items, int32(pair[0]), int32(pair[1]))
		g.Scopes.End()
	}
	return g
}

func grid(side int, name func(int) int) Graph {
	var pairs [][2]int
	for v := range side * side {
		if v%side+1 < side {
			pairs = append(pairs, [2]int{name(v), name(v + 1)})
		}
		if v+side < side*side {
			pairs = append(pairs, [2]int{name(v), name(v + side)})
		}
	}
	return graphOf(side*side, pairs)
}

func check(t *testing.T, g Graph, cells Cells, grain int) {
	t.Helper()
	for cell := range int32(cells.Factors.Len()) {
		factors := cells.Factors.Of(cell)
		if len(factors) == 0 || grain > 0 && len(factors) > grain {
			t.Fatalf("cell %d has %d factors at grain %d", cell, len(factors), grain)
		}
		var foreign []int32
		for _, f := range factors {
			foreign = append(foreign, g.Scopes.Of(f)...)
		}
		foreign = slices.DeleteFunc(distinct(foreign), func(v int32) bool { return cells.Owners[v] == cell })
		if !slices.Equal(foreign, slices.Sorted(slices.Values(cells.Copies.Of(cell)))) {
			t.Fatalf("cell %d copies other variables than it needs", cell)
		}
		if slices.ContainsFunc(cells.Owned.Of(cell), func(v int32) bool { return cells.Owners[v] != cell }) {
			t.Fatalf("cell %d lists a variable that it does not own", cell)
		}
	}
	last := cells.Factors.Len()
	if len(distinct(cells.Factors.Items[:cells.Factors.Starts[last]])) != g.Scopes.Len() || len(distinct(cells.Owned.Items[:cells.Owned.Starts[last]])) != g.Variables {
		t.Fatal("a factor or a variable is in no cell")
	}
	if grain == 0 && slices.Max(cells.Work) > 1.05*slices.Min(cells.Work) {
		t.Fatalf("the work of cells is uneven: %v", cells.Work)
	}
}

func TestAnyGrainGivesAValidCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		variables := 2 + random.IntN(40)
		var pairs [][2]int
		for range random.IntN(100) {
			pairs = append(pairs, [2]int(random.Perm(variables)))
		}
		g := graphOf(variables, pairs)
		g.Scopes.End()
		for _, grain := range []int{0, 1, 2, 7, 1000} {
			check(t, g, Cut(g, grain), grain)
		}
	}
}

func TestAGridIsCutWellHoweverItIsNumbered(t *testing.T) {
	const side = 300
	shuffled := rand.New(rand.NewPCG(2, 2)).Perm(side * side)
	for _, name := range []func(int) int{func(v int) int { return v }, func(v int) int { return shuffled[v] }} {
		g := grid(side, name)
		cells := Cut(g, 0)
		check(t, g, cells, 0)
		if cells.Factors.Len() < severalCells || len(cells.Copies.Items) > side*side/15 {
			t.Errorf("%d cells make %d copies of %d variables", cells.Factors.Len(), len(cells.Copies.Items), side*side)
		}
	}
}

func TestAHubIsSplitAndItsLeavesAreNot(t *testing.T) {
	var pairs [][2]int
	for leaf := 1; leaf < 100000; leaf++ {
		pairs = append(pairs, [2]int{0, leaf})
	}
	g := graphOf(len(pairs)+1, pairs)
	cells := Cut(g, 0)
	check(t, g, cells, 0)
	if count := cells.Factors.Len(); count < 2 || len(cells.Copies.Items) > 2*count {
		t.Errorf("%d cells make %d copies", count, len(cells.Copies.Items))
	}
}

func TestManyFactorsOnOneVariableAreSpread(t *testing.T) {
	g := Graph{Parallel: inOrder, Variables: 1, Work: func([]int32) float64 { return 20 }}
	for range 100000 {
		g.Scopes.Items = append(g.Scopes.Items, 0)
		g.Scopes.End()
	}
	cells := Cut(g, 0)
	check(t, g, cells, 0)
	if cells.Factors.Len() < severalCells {
		t.Errorf("got %d cells, want %d or more", cells.Factors.Len(), severalCells)
	}
}
