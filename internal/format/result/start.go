package result

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/tabular"
)

// startColumns has, for each file that can start a search, its columns of names and of numbers.
var startColumns = map[string][2]string{
	MomentsFile:    {"variable", "mean"},
	AssignmentFile: {"variable", "value"},
	ParametersFile: {"parameter", "value"},
}

// Start makes the continuous variables and the parameters of a model start where
// the result in dir has those of the same names, and notes how many do.
func Start(model *format.Model, dir string) error {
	summary, err := ReadSummary(dir)
	if err != nil {
		return err
	}
	g := model.Graph
	s := starts{graph: g, find: g.VariableFinder(), components: make([][]float64, len(g.Spaces()))}
	for _, name := range summary.Files {
		if columns, usable := startColumns[name]; usable {
			if err := s.read(filepath.Join(dir, name), columns); err != nil {
				return err
			}
		}
	}
	started := 0
	for family, span := range g.Families() {
		started += s.apply(family, span)
	}
	note := fmt.Sprintf("The result in %s gave the start of %s.", dir, format.Count(started, "variable"))
	if started == 0 {
		note += " Only continuous variables and parameters have a start, and they go by name. To go on from the messages of tables, use a live job."
	}
	model.Notes = append(model.Notes, note)
	return nil
}

// StartAt makes the continuous variables and the parameters of g start where an answer has them. Both number them alike.
func StartAt(g *factornode.Graph, answer *factornode.Answer) {
	s := starts{graph: g, components: make([][]float64, len(g.Spaces()))}
	for i, space := range g.Spaces() {
		if v := factornode.Var(i); space.IsDiscrete() {
			continue
		} else if value := answer.Variable(factornode.Values, v); value != nil {
			s.components[v] = manifold.AppendComponents(nil, space, value)
		} else {
			s.components[v] = answer.Variable(factornode.Estimates, v)
		}
	}
	for family, span := range g.Families() {
		s.apply(family, span)
	}
}

type starts struct {
	graph *factornode.Graph
	find  func(string) (factornode.Var, bool)
	// components has what was read for each variable, with NaN for what was not.
	components [][]float64
}

func (s *starts) read(path string, columns [2]string) error {
	const name, number, component = 0, 1, 2
	in, err := format.Open(path, 1)
	if err != nil {
		return err
	}
	defer in.Close()
	rows, err := tabular.NewReader(in.Text(), path, tabular.Want{All: append(columns[:], "component")})
	if err != nil {
		return err
	}
	for rows.Next() {
		v, found := s.find(rows.Text(name))
		if !found || s.graph.Spaces()[v].IsDiscrete() {
			continue
		}
		size := int(s.graph.Spaces()[v].Size)
		i, ok := format.ParseInt(rows.Bytes(component))
		if !ok || i < 0 || i >= int64(size) {
			return rows.Errorf("expected a component of %s from 0 to %d, found %s", rows.Text(name), size-1, format.Quote(rows.Bytes(component)))
		}
		if s.components[v] == nil {
			s.components[v] = slices.Repeat([]float64{math.NaN()}, size)
		}
		if s.components[v][i], err = rows.Number(number); err != nil {
			return err
		}
	}
	return rows.Err()
}

// apply gives a family a new Start, and returns how many of its variables were read whole.
func (s *starts) apply(family *factornode.Family, span factornode.Span) int {
	spaces, read := s.graph.Spaces()[span.First:span.End], s.components[span.First:span.End]
	known := 0
	for i, components := range read {
		if slices.ContainsFunc(components, math.IsNaN) {
			read[i] = nil
		} else if components != nil {
			known++
		}
	}
	// The origin is no start for a parameter that must be positive.
	partial := known < len(read) && family.Start == nil && family.Role == factornode.Learned
	if known == 0 || partial || slices.ContainsFunc(spaces, func(space factornode.Space) bool { return space != spaces[0] }) {
		return 0
	}
	width := spaces[0].Coordinates()
	start := make([]float64, len(read)*width)
	copy(start, family.Start)
	for i, components := range read {
		if point := start[i*width : (i+1)*width]; components != nil {
			manifold.AppendCoordinates(point[:0], spaces[0], components)
		} else if family.Start == nil {
			manifold.Origin(spaces[0], point)
		}
	}
	family.Start = start
	return known
}
