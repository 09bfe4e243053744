package cutset

import (
	"fmt"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/junction"
	"github.com/lent-inference/lent/internal/adjacency"
	"github.com/lent-inference/lent/internal/order"
)

func init() { strategies.Register(func() strategy { return &enumeration{} }) }

// Condition returns an exact stage, or false if no cutset was found that fits the budget.
func Condition(p Problem) (stage factornode.Stage, fits bool, err error) {
	conditioned, runs := p.chooseCutset()
	if conditioned == nil {
		return stage, false, nil
	}
	_, sizes := p.Structure()
	r := p.without(conditioned, p.Order)
	plan := &enumeration{
		at: p.Options.Temperature, fixing: r.fixing, sizes: factornode.Pick(sizes, 1, conditioned),
		named: factornode.Pick(p.Variables, 1, conditioned), runs: int64(runs), logMass: math.Inf(-1),
	}
	stage, err = p.stage(plan, runs, r)
	stage.Why = fmt.Sprintf("a junction tree fits the memory once %d of its variables are fixed: it has width %d, and is solved for each of their %.0f joint states",
		len(conditioned), r.size.Width, runs)
	return stage, true, err
}

// without returns the reduction that lacks the conditioned variables, and eliminates the others as an order has them.
func (p *Problem) without(conditioned, variables []int32) *reduction {
	scopes, sizes := p.Structure()
	r, cloneOf := &reduction{fixing: fixing{conditioned: conditioned}}, make([]int32, len(sizes))
	for _, v := range conditioned {
		cloneOf[v] = gone
	}
	for _, v := range variables {
		if cloneOf[v] != gone {
			cloneOf[v], r.origins = int32(len(r.origins)), append(r.origins, v)
		}
	}
	r.cloneOn = factornode.Pick(cloneOf, 1, scopes.Items)
	r.measure(p)
	return r
}

// chooseCutset fixes, one at a time, the variable that frees the most memory for the runs that it costs.
func (p *Problem) chooseCutset() (conditioned []int32, runs float64) {
	scopes, sizes := p.Structure()
	tree := order.Cliques(adjacency.FromScopes(scopes, sizes), p.Order, widest)
	states, overhead, budget := slices.Clone(sizes), p.overhead(), p.Options.Budget
	for runs = 1; tree != nil; {
		cost := junction.Cost(tree.TableSize(states))
		if cost.Add(overhead); cost.Work*runs > budget.Work {
			break
		}
		if cost.Bytes <= budget.Bytes {
			return conditioned, runs
		}
		gains := make([]float64, len(states))
		for node := range int32(len(tree.Parent)) {
			size := tree.NodeSize(node, states)
			for _, position := range tree.Separator(node) {
				if v := tree.Order[position]; states[v] > 1 {
					gains[v] += size.Messages * (1 - 1/float64(states[v])) / math.Log(float64(states[v]))
				}
			}
		}
		best := slices.Index(gains, slices.Max(gains))
		if gains[best] == 0 {
			break
		}
		conditioned, runs, states[best] = append(conditioned, int32(best)), runs*float64(states[best]), 1
	}
	return nil, 0
}

// enumeration runs through the joint states of the conditioned variables.
type enumeration struct {
	at belief.Temperature
	fixing
	sizes      []int32
	named      []factornode.Var
	runs, done int64
	stopped    bool
	// logMass pools those of the runs so far, and best is their best assignment.
	logMass float64
	best    []float64
}

func (*enumeration) Kind() string { return "enumeration" }

func (e *enumeration) states() []float64 {
	states, rest := make([]float64, len(e.sizes)), e.done
	for i, size := range e.sizes {
		states[i], rest = float64(rest%int64(size)), rest/int64(size)
	}
	return states
}

func (e *enumeration) next(asked factornode.Requests) (run, bool, error) {
	if e.done == e.runs && math.IsInf(e.logMass, -1) {
		return run{}, false, impossible(e.named)
	}
	e.stopped = asked.Stop && e.done > 0 && e.done < e.runs
	return run{slots: e.states()}, e.done < e.runs && !e.stopped, nil
}

func (e *enumeration) shares(logMass float64) (keep, take float64) {
	pooled := e.at.Pool(e.logMass, logMass)
	return math.Exp(e.logMass - pooled), math.Exp(logMass - pooled)
}

func (e *enumeration) observe(logMass float64, found []float64) error {
	if e.at == belief.Max && logMass > e.logMass {
		e.best = make([]float64, len(e.origins)+len(e.conditioned))
		e.assign(e.best, found)
		for i, state := range e.states() {
			e.best[e.conditioned[i]] = state
		}
	}
	e.logMass = e.at.Pool(e.logMass, logMass)
	e.done++
	return nil
}

func (e *enumeration) answer() (states []float64, latest, exists bool) {
	return e.best, false, !math.IsInf(e.logMass, -1)
}

func (e *enumeration) status() factornode.Status {
	status := factornode.Status{Method: "elimination with conditioning", Sweeps: e.done, Progress: float64(e.done) / float64(e.runs)}
	if e.done == e.runs || e.at == belief.Max {
		status.Figures = figures(e.logMass, e.at == belief.Max)
	}
	if e.done == e.runs {
		status.Converged, status.Exact, status.Reason = true, true, "every joint state of the fixed variables is solved"
	} else if status.Residual = 1; e.stopped {
		status.Reason = fmt.Sprintf("stopped after %d of %d joint states", e.done, e.runs)
		status.Notes = []factornode.Note{{Message: "the answer covers only the states of {variables} that were reached", Variables: e.named}}
	}
	return status
}

func (e *enumeration) Code(c *codec.Codec) {
	codec.Number(c, &e.at)
	e.fixing.Code(c)
	codec.Numbers(c, &e.sizes)
	codec.Numbers(c, &e.named)
	codec.Number(c, &e.runs, &e.done)
	c.Bool(&e.stopped)
	codec.Number(c, &e.logMass)
	codec.Numbers(c, &e.best)
}
