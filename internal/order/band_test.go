package order

import (
	"slices"
	"testing"

	"github.com/lent-inference/lent/internal/adjacency"
)

func TestOnlyThinGraphsAreBands(t *testing.T) {
	var forked []int32
	for v := range int32(9000) {
		// Several chains, in which every other vertex reaches further, and vertex 0 is in the middle of one.
		if next := (v + 1) % 9000; v%2500 != 1000 {
			forked = append(forked, v, next, v, (next+v%2)%9000)
		}
	}
	for name, g := range map[string]*adjacency.Graph{"chain": latticeOf(5000), "ladder": latticeOf(3, 2000), "forked": graphOfPairs(9003, forked)} {
		tree := bandTree(g)
		if tree == nil {
			t.Fatalf("the %s is no band", name)
		}
		checkFronts(t, g, tree)
	}
	if bandTree(latticeOf(100, 100)) != nil {
		t.Error("a square is a band")
	}
}

func TestABandInTheGivenOrderNeedsNoGraph(t *testing.T) {
	const n = 5003
	sizes := slices.Repeat([]int32{3}, n)
	for _, reach := range []int32{1, 4, 5} {
		var scopes adjacency.Lists
		for v := range n - reach {
			scopes.Items = append(scopes.Items, v+reach, v)
			if v%3 == 0 && reach > 1 {
				scopes.Items = append(scopes.Items, v+1)
			}
			scopes.End()
		}
		if tree := givenBandTree(scopes, sizes); (tree == nil) != (reach == 5) {
			t.Errorf("with a reach of %d, a band: %v", reach, tree != nil)
		} else if tree != nil {
			checkFronts(t, adjacency.FromScopes(scopes, sizes), tree)
		}
	}
}
