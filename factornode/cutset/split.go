package cutset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/order"
)

const (
	// Each elimination may take this share of the budget. Posteriors usually settle within usualRuns.
	runsInBudget, usualRuns = 400, 30
	// Regions have from 2^leastBits to 2^mostBits joint states. Smaller ones gain little on plain propagation.
	leastBits, mostBits = 6, 28
	// A graph with more than mostVariables is not small.
	mostVariables = 30000
)

// Split returns an approximate stage, or false if the budget has no room for regions that are worth it.
func Split(p Problem) (stage factornode.Stage, fits bool, err error) {
	if len(p.Variables) > mostVariables {
		return stage, false, nil
	}
	bytes := p.Options.Budget.Bytes
	if p.Options.Temperature == belief.Max && bytes > 2*mostNeighbourhoods*p.overhead().Bytes {
		// The rest is for the neighbourhoods.
		bytes /= 4
	}
	r := p.chooseSplits(bytes)
	if r == nil {
		return stage, false, nil
	}
	splits := r.numberSlots(p.Variables)
	runs := p.Options.Budget.Work / r.cost.Work
	if p.Options.Temperature == belief.Max {
		neighbourhoods := p.chooseNeighbourhoods(r.cost)
		plan := newConsensus(splits, r.origins, newPolisher(neighbourhoods), p.Options, runs)
		reductions := slices.Concat([]*reduction{r, p.whole()}, neighbourhoods)
		stage, err = p.stage(plan, min(runs, usualRuns*float64(len(reductions))), reductions...)
	} else {
		stage, err = p.stage(newCompensation(splits, p.Options, r.cost.Work), min(runs, usualRuns), r)
	}
	stage.Why = fmt.Sprintf("%d of the variables are split into clones, which leaves a junction tree of width %d that is solved until they agree", len(splits.variables), r.size.Width)
	return stage, true, err
}

// chooseSplits returns the reduction with the fewest clones that fits, among those of a few orders.
func (p *Problem) chooseSplits(bytes float64) (best *reduction) {
	graph := adjacency.FromScopes(p.Structure())
	orders := [][]int32{p.Order, order.MinimumDegree(graph), order.Dissection(graph, p.Options.Seed, p.Runner.Parallel)}
	found := make([]*reduction, len(orders))
	p.Runner.Parallel(len(orders), func(i int) {
		sort.Search(mostBits-leastBits+1, func(more int) bool {
			r := p.miniBuckets(orders[i], float64(leastBits+more))
			fits := r.cost.Bytes <= bytes && r.cost.Work*runsInBudget <= p.Options.Budget.Work
			if fits && (found[i] == nil || len(r.origins) < len(found[i].origins)) {
				found[i] = r
			}
			return !fits
		})
	})
	for _, r := range found {
		if r != nil && (best == nil || len(r.origins) < len(best.origins)) {
			best = r
		}
	}
	return best
}

// member is a variable in the scope of a table or a message, by its position in the order, with one of its edges there.
type member struct{ position, edge int32 }

// bucket is tables that are multiplied together. Its members ascend.
type bucket struct {
	members []member
	bits    float64
}

// miniBuckets eliminates in an order, but where a variable's tables have over 2^bits
// joint states it eliminates it from several groups of them, as a clone for each.
func (p *Problem) miniBuckets(variables []int32, bits float64) *reduction {
	scopes, sizes := p.Structure()
	positions, bitsAt := order.Inverse(variables), make([]float64, len(variables))
	for position, v := range variables {
		bitsAt[position] = math.Log2(float64(sizes[v]))
	}
	waiting := make([][]bucket, len(variables))
	wait := func(members []member) {
		table := bucket{members: members}
		for _, m := range members {
			table.bits += bitsAt[m.position]
		}
		if len(members) > 0 {
			waiting[members[0].position] = append(waiting[members[0].position], table)
		}
	}
	for f := range int32(scopes.Len()) {
		var members []member
		for edge := scopes.Starts[f]; edge < scopes.Starts[f+1]; edge++ {
			members = append(members, member{positions[scopes.Items[edge]], edge})
		}
		slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.position, b.position) })
		wait(members)
	}

	// Edges that meet in a group have the same clone.
	r, joined := &reduction{cloneOn: make([]int32, len(scopes.Items))}, adjacency.NewSets(len(scopes.Items))
	for position, v := range variables {
		for _, group := range pack(waiting[position], bits, bitsAt, joined) {
			r.cloneOn[joined.Find(group.members[0].edge)], r.origins = int32(len(r.origins)), append(r.origins, v)
			wait(group.members[1:])
		}
		waiting[position] = nil
	}
	for edge := range r.cloneOn {
		r.cloneOn[edge] = r.cloneOn[joined.Find(int32(edge))]
	}
	r.measure(p)
	return r
}

// pack puts each table, largest first, in the group that it enlarges least within the limit.
func pack(tables []bucket, limit float64, bitsAt []float64, joined adjacency.Sets) (groups []bucket) {
	slices.SortStableFunc(tables, func(a, b bucket) int { return cmp.Compare(b.bits, a.bits) })
	find := func(group *bucket, m member) (int, bool) {
		return slices.BinarySearchFunc(group.members, m, func(a, b member) int { return cmp.Compare(a.position, b.position) })
	}
	for _, table := range tables {
		var best *bucket
		least := math.Inf(1)
		// A hub has many groups, and the old ones are full.
		const mostTried = 16
		for i := max(0, len(groups)-mostTried); i < len(groups); i++ {
			growth := 0.0
			for _, m := range table.members {
				if _, present := find(&groups[i], m); !present {
					growth += bitsAt[m.position]
				}
			}
			if growth < least && (growth == 0 || groups[i].bits+growth <= limit) {
				best, least = &groups[i], growth
			}
		}
		if best == nil {
			groups = append(groups, table)
			continue
		}
		best.bits += least
		for _, m := range table.members {
			if at, present := find(best, m); present {
				joined.Join(best.members[at].edge, m.edge)
			} else {
				best.members = slices.Insert(best.members, at, m)
			}
		}
	}
	return groups
}

// splits lists the variables that have several clones. The slots have a bias for each state of each of those clones.
type splits struct {
	// variables has their indices in the graph, and clones the clones of each.
	variables []factornode.Var
	clones    adjacency.Lists
	// starts has the first slot of each variable, and then the count of slots.
	starts []int32
}

// numberSlots gives the clones of each split variable their biases.
func (r *reduction) numberSlots(variables []factornode.Var) (s splits) {
	all, slots := r.clonesOf(len(variables)), int32(0)
	r.biasAt = slices.Repeat([]int32{none}, len(r.origins))
	for v, variable := range variables {
		if clones := all.Of(int32(v)); len(clones) > 1 {
			s.variables, s.starts, s.clones.Items = append(s.variables, variable), append(s.starts, slots), append(s.clones.Items, clones...)
			s.clones.End()
			for _, clone := range clones {
				r.biasAt[clone], slots = slots, slots+r.sizes[clone]
			}
		}
	}
	s.starts = append(s.starts, slots)
	return s
}

func (s *splits) slots() int { return int(s.starts[len(s.variables)]) }

// rows returns a variable's numbers among the slots, as a row for each clone.
func (s *splits) rows(slots []float64, split int) [][]float64 {
	own := slots[s.starts[split]:s.starts[split+1]]
	return slices.Collect(slices.Chunk(own, len(own)/len(s.clones.Of(int32(split)))))
}

func (s *splits) Code(c *codec.Codec) {
	codec.Numbers(c, &s.variables)
	codec.Numbers(c, &s.clones.Starts, &s.clones.Items, &s.starts)
}
