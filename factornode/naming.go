package factornode

import (
	"slices"
	"strconv"
)

// VariableName returns the name of v.
func (g *Graph) VariableName(v Var) string {
	family, i := g.Family(v)
	return string(family.Names.Append(nil, i))
}

// StateName returns the name of a state of v, which is its index unless the states were named.
func (g *Graph) StateName(v Var, state int) string {
	if family, _ := g.Family(v); family.States != nil {
		return family.States[state]
	}
	return strconv.Itoa(state)
}

// StateNames returns the state of each variable of scope at one entry of a table over them.
func (g *Graph) StateNames(scope []Var, entry int) []string {
	names := make([]string, len(scope))
	for i, v := range slices.Backward(scope) {
		states := int(g.spaces[v].Size)
		names[i], entry = g.StateName(v, entry%states), entry/states
	}
	return names
}

// FindState returns the state of v that has this name.
func (g *Graph) FindState(v Var, name string) (state int, found bool) {
	if family, _ := g.Family(v); family.States != nil {
		state = slices.Index(family.States, name)
		return state, state >= 0
	}
	state, err := strconv.Atoi(name)
	return state, err == nil && state >= 0 && state < int(g.spaces[v].Size)
}

// FactorName returns the name of f.
func (g *Graph) FactorName(f FactorID) string { return string(g.AppendFactorName(nil, f)) }

// AppendFactorName adds the name of f to dst.
func (g *Graph) AppendFactorName(dst []byte, f FactorID) []byte {
	group := g.groupOf(f)
	return g.factorNames[group].Append(dst, int(f-g.groups[group].first))
}

// ChannelName returns the name of a channel of f.
func (g *Graph) ChannelName(f FactorID, channel int) string {
	group, i := g.Locate(f)
	if kind, ok := group.Batch.(Channelled); ok {
		if names, _ := kind.Channels(); channel < len(names) {
			return names[channel]
		}
	}
	return g.VariableName(group.Scopes.Of(i)[channel])
}

// VariableFinder returns a function that finds variables by name. It builds its
// indexes as it needs them, so keep it for many names, on one goroutine.
func (g *Graph) VariableFinder() func(name string) (Var, bool) {
	runs := make([]namedRun, len(g.families))
	end := len(g.spaces)
	for i := range slices.Backward(g.families) {
		first := int(g.families[i].first)
		runs[i], end = namedRun{&g.families[i].Names, first, end - first}, first
	}
	return finderOver[Var](runs)
}

// FactorFinder is VariableFinder for factors.
func (g *Graph) FactorFinder() func(name string) (FactorID, bool) {
	runs := make([]namedRun, len(g.groups))
	for i, group := range g.groups {
		runs[i] = namedRun{&g.factorNames[i], int(group.first), group.Batch.Len()}
	}
	return finderOver[FactorID](runs)
}

type namedRun struct {
	names        *Names
	first, count int
}

func finderOver[T ~int32](runs []namedRun) func(string) (T, bool) {
	// A network has a run for each variable, so runs of one share a map.
	singles := map[string]T{}
	var finders []func(string) (int, bool)
	var firsts []int
	for _, run := range runs {
		if run.count == 1 {
			singles[string(run.names.Append(nil, 0))] = T(run.first)
		} else {
			finders, firsts = append(finders, run.names.Finder(run.count)), append(firsts, run.first)
		}
	}
	return func(name string) (T, bool) {
		if item, found := singles[name]; found {
			return item, true
		}
		for run, find := range finders {
			if i, found := find(name); found {
				return T(firsts[run] + i), true
			}
		}
		return 0, false
	}
}
