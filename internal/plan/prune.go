package plan

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/adjacency"
)

// pruner removes from a view each state that some table rules out whatever the
// other variables are, until none is left to remove (arc consistency). That
// shrinks every clique, and finds most impossible evidence together with its cause.
type pruner struct {
	view *factornode.View
	// causes has, for each variable, the factors that took states from it.
	causes           map[factornode.Var][]factornode.FactorID
	scratch, weights []float64
	channels         []int
}

// prune takes the factors that have zeros.
func prune(view *factornode.View, factors []factornode.FactorID) error {
	if len(factors) == 0 {
		return nil
	}
	var scopes adjacency.Lists
	queue, queued := make([]int32, len(factors)), make([]bool, len(factors))
	for i, f := range factors {
		for _, v := range view.Graph.Scope(f) {
			scopes.Items = append(scopes.Items, int32(v))
		}
		scopes.End()
		queue[i], queued[i] = int32(i), true
	}
	holders := scopes.Transpose(len(view.Spaces))
	p := pruner{view: view, causes: map[factornode.Var][]factornode.FactorID{}}
	for ; len(queue) > 0; queue = queue[1:] {
		narrowed, possible := p.revise(factors[queue[0]])
		if !possible {
			return p.explain(factors[queue[0]])
		}
		for _, v := range narrowed {
			for _, other := range holders.Of(int32(v)) {
				if !queued[other] {
					queue, queued[other] = append(queue, other), true
				}
			}
		}
		queued[queue[0]] = false
	}
	return nil
}

func zeroOf(table factornode.Table) float64 {
	if table.Logs {
		return math.Inf(-1)
	}
	return 0
}

// factorsWithZeros leaves out the kinds that learn, whose zeros may not last.
func factorsWithZeros(view *factornode.View, runner factornode.Runner) (factors []factornode.FactorID) {
	const inTile = 1 << 14
	groups := view.Graph.Groups()
	for g := range groups {
		group := &groups[g]
		if _, learns := group.Batch.(factornode.Attentive); learns || !isTabular(group) {
			continue
		}
		count := group.Batch.Len()
		found := make([][]factornode.FactorID, (count+inTile-1)/inTile)
		runner.Parallel(len(found), func(tile int) {
			first, end := tile*inTile, min(count, (tile+1)*inTile)
			if kind, ranged := group.Batch.(factornode.Ranged); ranged {
				if least, _ := kind.Range(first, end); least > 0 {
					return
				}
			}
			if kind, computed := group.Batch.(factornode.Computed); computed {
				group.Guard(first, end, func(first, end int) { found[tile] = computedWithZeros(view, group, kind, first, end) })
				return
			}
			var scratch []float64
			for i := first; i < end; i++ {
				entries := view.Entries(group.Scopes.Of(i))
				scratch = slices.Grow(scratch[:0], entries)[:entries]
				if table := group.Table(i, scratch); slices.Contains(table.Values, zeroOf(table)) {
					found[tile] = append(found[tile], group.ID(i))
				}
			}
		})
		factors = append(factors, slices.Concat(found...)...)
	}
	return factors
}

func computedWithZeros(view *factornode.View, group *factornode.Group, kind factornode.Computed, first, end int) (found []factornode.FactorID) {
	const inCall = 1 << 13
	entries := view.Entries(group.Scopes.Of(first))
	which, _ := kind.Sharing()
	// Of a run of factors that share a table, only the first is asked for.
	var asked []int32
	for i := first; i < end; i++ {
		if which == nil || i == first || which[i] != which[i-1] {
			asked = append(asked, int32(i))
		}
	}
	step := max(inCall/entries, 1)
	logs := make([]float64, step*entries)
	for chunk := range slices.Chunk(asked, step) {
		kind.LogTables(chunk, logs[:len(chunk)*entries])
		for k, i := range chunk {
			if !slices.Contains(logs[k*entries:][:entries], math.Inf(-1)) {
				continue
			}
			for j := int(i); j == int(i) || which != nil && j < end && which[j] == which[i]; j++ {
				found = append(found, group.ID(j))
			}
		}
	}
	return found
}

// revise keeps the states that have a weight in one factor, and returns the variables that lost some.
func (p *pruner) revise(f factornode.FactorID) (narrowed []factornode.Var, possible bool) {
	group, i := p.view.Graph.Locate(f)
	scope := group.Scopes.Of(i)
	entries := p.view.Entries(scope)
	p.scratch, p.channels = slices.Grow(p.scratch[:0], entries)[:entries], p.channels[:0]
	for channel, v := range scope {
		if p.view.Free(v) {
			p.channels = append(p.channels, channel)
		}
	}
	table := group.Table(i, p.scratch)
	p.weights = p.view.Restrict(p.weights[:0], table.Values, scope, p.channels)
	weights, zero := p.weights, zeroOf(table)
	// Each step notes the states of the last channel, and then folds that channel away.
	for _, channel := range slices.Backward(p.channels) {
		v := scope[channel]
		supported := make([]bool, p.view.Size(v))
		rows := len(weights) / len(supported)
		for row := range rows {
			folded := zero
			for state, weight := range weights[row*len(supported):][:len(supported)] {
				if weight != zero {
					supported[state], folded = true, weight
				}
			}
			weights[row] = folded
		}
		if weights = weights[:rows]; slices.Contains(supported, false) && slices.Contains(supported, true) {
			p.keep(v, supported, f)
			narrowed = append(narrowed, v)
		}
	}
	return narrowed, weights[0] != zero
}

func (p *pruner) keep(v factornode.Var, supported []bool, cause factornode.FactorID) {
	var states []int32
	for i, kept := range supported {
		if kept {
			states = append(states, int32(p.view.State(v, i)))
		}
	}
	p.view.Keep(v, states)
	p.causes[v] = append(p.causes[v], cause)
}

// explain traces a factor that has no weight left back to the observations and factors that emptied it.
func (p *pruner) explain(emptied factornode.FactorID) error {
	graph := p.view.Graph
	factors, seen := []factornode.FactorID{emptied}, map[factornode.FactorID]bool{emptied: true}
	var observed []factornode.Var
	for next := 0; next < len(factors); next++ {
		for _, v := range graph.Scope(factors[next]) {
			if p.view.Narrowed(v) && p.causes[v] == nil {
				observed = append(observed, v)
			}
			for _, cause := range p.causes[v] {
				if !seen[cause] {
					factors, seen[cause] = append(factors, cause), true
				}
			}
		}
	}
	slices.Sort(observed)
	observed = slices.Compact(observed)
	culprits := "the factor {factors}"
	if len(factors) > 1 {
		culprits = "the factors {factors}"
	}
	if len(observed) == 0 {
		return factornode.Errorf(factornode.NoAnswer, "the model has probability zero: no joint state has a weight under %s", culprits).
			WithFactors(factors...)
	}
	observations := factornode.List(observed, func(v factornode.Var) string { return graph.Observation(v, p.view.Value(v)) })
	return factornode.Errorf(factornode.NoAnswer, "the evidence has probability zero: %s cannot hold under %s", observations, culprits).
		WithVariables(observed...).WithFactors(factors...)
}
