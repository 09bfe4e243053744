package order

import (
	"math"

	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/dense"
)

// GaussianSearch looks for the tree of fronts that factors a precision matrix
// soonest, its own time included.
type GaussianSearch struct {
	// Passes is about how many factorisations will use the tree. A selected inversion counts as two.
	Passes float64
	// MostWork is the work of one factorisation past which a tree is of no use.
	MostWork float64
	Seed     uint64
	Parallel func(tiles int, do func(int))
}

// orderer is one way of ordering, with what it is expected to cost and to save.
type orderer struct {
	// cost is its work for each vertex and each neighbour listed.
	cost float64
	// saving is the share of the work of the best tree so far that it may save.
	saving float64
	// decisive tells that no other orderer is worth trying if this one finds no tree.
	decisive bool
	// tree returns nil if it finds that its tree would take over mostWork.
	tree func(g *adjacency.Graph, mostWork float64) *CliqueTree
}

// Tree returns the amalgamated tree of g, whose sizes are degrees of freedom, and
// the work of one factorisation. The tree is nil if every order takes far more than MostWork.
func (s GaussianSearch) Tree(g *adjacency.Graph) (tree *CliqueTree, work float64) {
	var tops []int32
	// A tree that is too costly still tells whether a slower orderer could bring it within reach.
	const reach = 4
	work = reach * s.MostWork
	for _, next := range s.orderers(g) {
		if tree != nil && next.saving*s.Passes*work < next.cost*float64(g.Len()+len(g.Items)) {
			continue
		}
		found := next.tree(g, work)
		if found != nil {
			if foundTops, foundWork := absorbChildren(found, found.Shapes(g.Sizes)); foundWork < work {
				tree, tops, work = found, foundTops, foundWork
			}
		}
		if tree == nil && next.decisive {
			return nil, work
		}
	}
	return amalgamate(tree, tops), work
}

func (s GaussianSearch) orderers(g *adjacency.Graph) []orderer {
	levels := orderer{cost: 60, saving: 0.2, tree: func(g *adjacency.Graph, mostWork float64) *CliqueTree {
		return dissectByLevels(g, widestFront(g, mostWork), s.Parallel)
	}}
	degree := orderer{cost: 110, saving: 0.5, decisive: true, tree: func(g *adjacency.Graph, mostWork float64) *CliqueTree {
		order := new(quotient).order(g, g.Len(), dense.FlopsInWork*mostWork, make([]int32, 0, g.Len()))
		if order == nil {
			return nil
		}
		return Cliques(g, order, Unlimited)
	}}
	multilevel := orderer{cost: 700, saving: 0.3, tree: func(g *adjacency.Graph, mostWork float64) *CliqueTree {
		return Cliques(g, Dissection(g, s.Seed, s.Parallel), widestFront(g, mostWork))
	}}
	if !meshLike(g) {
		levels.saving = 0.03
		return []orderer{degree, levels, multilevel}
	}
	degree.saving, multilevel.saving = 0.05, 0.15
	return []orderer{levels, degree, multilevel}
}

// meshLike tells whether most vertices have nearly the most neighbours, as on a lattice or a chain.
func meshLike(g *adjacency.Graph) bool {
	most := 0
	for v := range int32(g.Len()) {
		most = max(most, len(g.Of(v)))
	}
	return 3*len(g.Items) >= 2*most*g.Len()
}

// widestFront is the most vertices in a clique that can be factored within the given work.
func widestFront(g *adjacency.Graph, work float64) int {
	return int(min(math.Cbrt(3*dense.FlopsInWork*work)/meanSize(g)+leafFreedoms, Unlimited))
}

func meanSize(g *adjacency.Graph) float64 {
	total := 0
	for _, size := range g.Sizes {
		total += int(size)
	}
	return float64(max(total, 1)) / float64(max(len(g.Sizes), 1))
}
