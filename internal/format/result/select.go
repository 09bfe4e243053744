package result

import (
	"bytes"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format/evidence"
)

// Select returns the variables that --only names, in the graph's order: each name
// stands for itself and for all that add keys to it, as skill does for skill[Spain].
// Without names it returns nil, which stands for all variables.
func Select(g *factornode.Graph, names []string) ([]factornode.Var, error) {
	if len(names) == 0 {
		return nil, nil
	}
	used := make(map[string]bool, len(names))
	for _, name := range names {
		used[name] = false
	}
	var selected []factornode.Var
	var name []byte
	for v := range factornode.Var(len(g.Spaces())) {
		family, i := g.Family(v)
		name = family.Names.Append(name[:0], i)
		chosen := false
		for end := len(name); end > 0; end = bytes.LastIndexByte(name[:end], '[') {
			if _, asked := used[string(name[:end])]; asked {
				used[string(name[:end])], chosen = true, true
			}
		}
		if chosen {
			selected = append(selected, v)
		}
	}
	for _, name := range names {
		if !used[name] {
			fault := evidence.UnknownVariable(g, name)
			fault.File = "--only"
			return nil, fault
		}
	}
	return selected, nil
}
