package factornode

import "slices"

// Lift removes every clamp on the variables that match. The factors that follow one move down by an index.
func (g *Graph) Lift(matches func(Var) bool) {
	groups, names := g.groups, g.factorNames
	g.groups, g.factorNames, g.factors = nil, nil, 0
	for i, group := range groups {
		named := names[i]
		if _, clamps := group.Batch.(Clamping); clamps && slices.ContainsFunc(group.Scopes.Vars, matches) {
			var kept []int32
			named = Names{}
			for factor, clamped := range group.Scopes.Vars {
				if !matches(clamped) {
					kept, named.Texts = append(kept, int32(factor)), append(named.Texts, string(names[i].Append(nil, factor)))
				}
			}
			if kept == nil {
				continue
			}
			group.Batch, group.Scopes = group.Batch.Select(kept), Wired(1, Pick(group.Scopes.Vars, 1, kept)...)
		}
		group.first = FactorID(g.factors)
		g.groups, g.factorNames, g.factors = append(g.groups, group), append(g.factorNames, named), g.factors+group.Batch.Len()
	}
}
