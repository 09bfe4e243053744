// Package g2o reads pose graphs in the text formats of g2o and TORO, and writes
// their solutions in that of g2o.
package g2o

import (
	"fmt"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/factornode/pose"
	"github.com/lent-inference/lent/internal/format"
)

func init() {
	format.Register(format.Format{
		Name: "g2o", Extensions: []string{".g2o", ".graph"}, Flags: []string{"--robust", "--trust", "--repair-information"},
		Read: read, Solution: solution,
	})
}

func read(in *format.Input, options format.Options) (*format.Model, error) {
	loss, err := lossOf(options)
	if err != nil {
		return nil, err
	}
	f, err := parse(in)
	if err != nil {
		return nil, err
	}
	model := &format.Model{Graph: &factornode.Graph{}, Extra: f.packed}
	if f.indefinite > 0 {
		what := fmt.Sprintf("%d of the file's information matrices", f.indefinite)
		if !options.RepairInformation {
			return nil, &format.Error{
				File: in.Path, Line: f.firstIndefinite, Expected: "an information matrix without negative eigenvalues", Found: "an indefinite one",
				Hint: "this holds for " + what + ", and --repair-information sets such eigenvalues to zero",
			}
		}
		model.Notes = append(model.Notes, fmt.Sprintf("Negative eigenvalues were set to zero in %s, first on line %d.", what, f.firstIndefinite))
	}
	if f.ignored > 0 {
		model.Notes = append(model.Notes, fmt.Sprintf("%d EQUIV lines were ignored.", f.ignored))
	}
	g, err := resolve(in.Path, f)
	if err != nil {
		return nil, err
	}
	anchors, notes := g.anchor()
	model.Notes = append(model.Notes, notes...)
	if err := g.addVariables(model.Graph); err != nil {
		return nil, err
	}
	if err := g.addEdges(model.Graph, loss, options.Trust != "none"); err != nil {
		return nil, err
	}
	return model, g.addClamps(model.Graph, anchors)
}

func lossOf(options format.Options) (energy.Robust, error) {
	switch {
	case options.Trust != "" && options.Trust != "odometry" && options.Trust != "none":
		return energy.Robust{}, factornode.Errorf(factornode.BadInput, "--trust: expected odometry or none, found %s", format.Quote(options.Trust))
	case options.Robust == "" && options.Trust != "":
		return energy.Robust{}, factornode.Errorf(factornode.BadInput, "--trust says which edges a robust loss spares, so it needs --robust")
	case options.Robust == "":
		return energy.Robust{}, nil
	}
	loss, err := energy.ParseRobust(options.Robust)
	if err != nil {
		return loss, factornode.Errorf(factornode.BadInput, "--robust: %v", err)
	}
	return loss, nil
}

// addVariables adds the vertices by ascending id, in a family for each run of one space.
func (g *poseGraph) addVariables(graph *factornode.Graph) error {
	for first, end := 0, 0; first < len(g.ids); first = end {
		for end < len(g.ids) && g.spaces[end] == g.spaces[first] {
			end++
		}
		family := factornode.Family{Names: factornode.Names{Numbers: g.ids[first:end]}, Start: g.values[g.starts[first]:g.starts[end]]}
		if _, err := graph.AddVariables(family, g.spaces[first:end]...); err != nil {
			return err
		}
	}
	return nil
}

func (g *poseGraph) addEdges(graph *factornode.Graph, loss energy.Robust, trustOdometry bool) error {
	for _, edges := range g.edges {
		parts := []wiredEdges{edges}
		if loss.Tail != energy.Squared && trustOdometry && edges.batch.Geometry != pose.Sighting {
			parts = g.splitOdometry(edges)
		}
		parts[len(parts)-1].batch.Loss = loss
		for _, part := range parts {
			if len(part.lines) == 0 {
				continue
			}
			names := factornode.Indexed("edge")
			names.Numbers = part.lines
			if _, err := graph.AddFactors(names, part.batch, factornode.Wired(2, part.ends...)); err != nil {
				return err
			}
		}
	}
	return nil
}

// splitOdometry returns the edges between poses that no other pose's id comes between, and then the others.
func (g *poseGraph) splitOdometry(edges wiredEdges) []wiredEdges {
	posesBefore := make([]int32, len(g.ids)+1)
	for v, space := range g.spaces {
		if posesBefore[v+1] = posesBefore[v]; isPose(space) {
			posesBefore[v+1]++
		}
	}
	var odometry, closures []int32
	for i := range int32(len(edges.lines)) {
		if gap := posesBefore[edges.ends[2*i]] - posesBefore[edges.ends[2*i+1]]; gap == 1 || gap == -1 {
			odometry = append(odometry, i)
		} else {
			closures = append(closures, i)
		}
	}
	pick := func(rows []int32) wiredEdges {
		return wiredEdges{edges.batch.Select(rows).(*pose.Edges), factornode.Pick(edges.ends, 2, rows), factornode.Pick(edges.lines, 1, rows)}
	}
	return []wiredEdges{pick(odometry), pick(closures)}
}

func (g *poseGraph) addClamps(graph *factornode.Graph, anchors []factornode.Var) error {
	for _, sort := range sorts {
		var held []factornode.Var
		var values []float64
		for _, v := range anchors {
			if g.spaces[v] == sort.space() {
				held, values = append(held, v), append(values, g.value(v)...)
			}
		}
		if err := clamp.ObserveAll(graph, held, values); err != nil {
			return err
		}
	}
	return nil
}
