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

// TreeOfScopes is Tree for the graph that joins any two vertices of a scope.
func (s GaussianSearch) TreeOfScopes(scopes adjacency.Lists, sizes []int32) (tree *CliqueTree, work float64) {
	if tree = givenBandTree(scopes, sizes); tree != nil {
		return tree, tree.work(sizes)
	}
	return s.Tree(adjacency.FromScopes(scopes, sizes))
}

func (t *CliqueTree) work(sizes []int32) (work float64) {
	for _, shape := range t.Shapes(sizes) {
		work += shape.Work()
	}
	return work
}

// Tree returns the amalgamated tree of g, whose sizes are degrees of freedom, and
// the work of one factorisation. The tree is nil if every order takes far more than MostWork.
func (s GaussianSearch) Tree(g *adjacency.Graph) (tree *CliqueTree, work float64) {
	if tree = bandTree(g); tree != nil {
		return tree, tree.work(g.Sizes)
	}
	var best fronts
	if g.Len() < leastReduced || meshLike(g) {
		best = s.search(g)
	} else {
		reduced := reduce(g)
		if best = s.search(reduced.core); best.tree != nil {
			best = weigh(g, Cliques(g, reduced.order(best.tree.Order), Unlimited), math.Inf(1))
		}
	}
	if best.tree == nil {
		return nil, best.work
	}
	return amalgamate(best.tree, best.tops), best.work
}

// fronts is a tree, the node that each of its nodes is to merge with, and the work after that.
type fronts struct {
	tree *CliqueTree
	tops []int32
	work float64
}

// widest counts the vertices of the largest clique, or without a tree, the fewest that it may have had.
func (f fronts) widest(g *adjacency.Graph) (widest int) {
	if f.tree == nil {
		return widestFront(g, f.work)
	}
	for node := range f.tree.Pivots {
		widest = max(widest, len(f.tree.Cliques.Of(int32(node))))
	}
	return widest
}

// weigh returns no tree, and the limit, unless the tree's work is below that.
func weigh(g *adjacency.Graph, tree *CliqueTree, limit float64) fronts {
	if tree != nil {
		if tops, work := absorbChildren(tree, tree.Shapes(g.Sizes)); work < limit {
			return fronts{tree: tree, tops: tops, work: work}
		}
	}
	return fronts{work: limit}
}

func (s GaussianSearch) search(g *adjacency.Graph) fronts {
	// A tree that is too costly still tells whether a slower orderer could bring it within reach.
	const reach = 4
	best, orderers := fronts{work: reach * s.MostWork}, s.orderers(g)
	trial := newTrial(g, orderers[0])
	for i, next := range orderers {
		cost := next.cost * float64(g.Len()+len(g.Items))
		if i > 0 && (best.tree != nil && next.saving*s.Passes*best.work < cost || !trial.promising(next, best.widest(g))) {
			continue
		}
		if found := weigh(g, next.tree(g, best.work), best.work); found.tree != nil {
			best = found
		} else if best.tree == nil && next.decisive {
			break
		}
	}
	return best
}

// trial tries orderers on a small patch of a large mesh, since a mesh is much the same all over.
type trial struct {
	// mesh is nil if a patch would say nothing, or save nothing.
	mesh, patch *adjacency.Graph
	first       orderer
	// baseline is what the first orderer makes of the patch.
	baseline fronts
}

const patchVertices = 2000

func newTrial(g *adjacency.Graph, first orderer) *trial {
	if g.Len() < 16*patchVertices || !meshLike(g) {
		return &trial{}
	}
	return &trial{mesh: g, first: first}
}

// promising tells whether an orderer may do better than the first one, whose widest clique of the whole mesh is given.
func (t *trial) promising(rival orderer, widest int) bool {
	if t.mesh == nil {
		return true
	}
	unlimited := math.Inf(1)
	if t.patch == nil {
		t.patch = t.mesh.Induced(t.mesh.Reach(int32(t.mesh.Len()/2), patchVertices))
		t.baseline = weigh(t.patch, t.first.tree(t.patch, unlimited), unlimited)
	}
	// Cuts grow as a power of the vertices. Wider ones betray something that the patch lacks, such as a few long edges.
	power := math.Log(float64(t.baseline.widest(t.patch))) / math.Log(patchVertices)
	if t.patch.Len() < patchVertices || t.baseline.tree == nil || float64(widest) > 2*math.Pow(float64(t.mesh.Len()), power) {
		return true
	}
	return weigh(t.patch, rival.tree(t.patch, unlimited), 0.95*t.baseline.work).tree != nil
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
	return most <= 2 || 4*len(g.Items) >= 3*most*g.Len()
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
