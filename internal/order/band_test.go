package order

import (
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
