// Package evidence reads observations, from files and from NAME=VALUE, and clamps them in a graph.
package evidence

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/tabular"
)

// Set gathers observations of one graph. It is for one goroutine.
type Set struct {
	graph *factornode.Graph
	find  func(string) (factornode.Var, bool)
	// byWidth has the observations by the number of coordinates of their values, since a batch has one width.
	byWidth []observations
}

type observations struct {
	variables []factornode.Var
	values    []float64
}

// NewSet returns an empty set of observations of g, which may be an outline.
func NewSet(g *factornode.Graph) *Set { return &Set{graph: g, find: g.VariableFinder()} }

func (s *Set) add(v factornode.Var, value ...float64) {
	for len(s.byWidth) <= len(value) {
		s.byWidth = append(s.byWidth, observations{})
	}
	alike := &s.byWidth[len(value)]
	alike.variables, alike.values = append(alike.variables, v), append(alike.values, value...)
}

// Clamp adds the observations to the graph.
func (s *Set) Clamp() error {
	for _, alike := range s.byWidth {
		if err := clamp.ObserveAll(s.graph, alike.variables, alike.values); err != nil {
			return err
		}
	}
	s.byWidth = nil
	return nil
}

// Variable returns the variable of that name. Its error has no place yet, and suggests the nearest name.
func (s *Set) Variable(name string) (factornode.Var, *format.Error) {
	if v, found := s.find(name); found {
		return v, nil
	}
	return 0, UnknownVariable(s.graph, name)
}

// UnknownVariable returns the error, still without a place, for a name that g lacks.
func UnknownVariable(g *factornode.Graph, name string) *format.Error {
	names := numbered(len(g.Spaces()), func(v int) string { return g.VariableName(factornode.Var(v)) })
	return &format.Error{Expected: "a variable of the model", Found: format.Quote(name), Hint: hint(name, len(g.Spaces()), names)}
}

// Value returns the coordinates of a value of v: a state by its name, or a number for each component.
func (s *Set) Value(v factornode.Var, text string) ([]float64, *format.Error) {
	g, space := s.graph, s.graph.Spaces()[v]
	if space.IsDiscrete() {
		state, fault := findState(g, v, text)
		return []float64{float64(state)}, fault
	}
	fields := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,;[]", r) })
	var components []float64
	for _, field := range fields {
		if x, ok := format.ParseFloat([]byte(field)); ok {
			components = append(components, x)
		}
	}
	if len(fields) != int(space.Size) || len(components) != len(fields) {
		expected := "a number"
		if space.Size > 1 {
			expected = fmt.Sprintf("%d numbers", space.Size)
		}
		return nil, &format.Error{Expected: expected + " for " + g.VariableName(v), Found: format.Quote(text)}
	}
	return manifold.AppendCoordinates(nil, space, components), nil
}

// findState takes a state's name, or else what a spreadsheet makes of just one state: TRUE of true, or 1.0 of 1.
func findState(g *factornode.Graph, v factornode.Var, text string) (int, *format.Error) {
	if state, found := g.FindState(v, text); found {
		return state, nil
	}
	count := int(g.Spaces()[v].Size)
	number, isNumber := format.ParseFloat([]byte(text))
	var alike []int
	composed := norm.NFC.String(text)
	for state := range count {
		name := g.StateName(v, state)
		if x, ok := format.ParseFloat([]byte(name)); strings.EqualFold(norm.NFC.String(name), composed) || isNumber && ok && x == number {
			alike = append(alike, state)
		}
	}
	if len(alike) == 1 {
		return alike[0], nil
	}
	states := numbered(count, func(state int) string { return g.StateName(v, state) })
	return 0, &format.Error{Expected: "a state of " + g.VariableName(v), Found: format.Quote(text), Hint: hint(text, count, states)}
}

func numbered(count int, name func(int) string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range count {
			if !yield(name(i)) {
				return
			}
		}
	}
}

// hint suggests the nearest of count names, or else lists the first of them.
func hint(wrong string, count int, names iter.Seq[string]) string {
	// The nearest to a number that is out of range is no help.
	if _, err := strconv.Atoi(wrong); err != nil {
		if suggestion := format.Suggest(wrong, names); suggestion != "" {
			return suggestion
		}
	}
	const shown = 8
	var first []string
	for name := range names {
		if first = append(first, name); len(first) == shown && count > shown {
			return fmt.Sprintf("there are %d: %s, ...", count, strings.Join(first, ", "))
		}
	}
	return fmt.Sprintf("there are %d: %s", count, strings.Join(first, ", "))
}

// Split takes NAME=VALUE apart. Either side may hold an equals sign, as the state >=7.5 does.
func (s *Set) Split(observation string) (v factornode.Var, value string, fault *format.Error) {
	for at, letter := range observation {
		if letter != '=' {
			continue
		}
		if v, found := s.find(strings.TrimSpace(observation[:at])); found {
			return v, strings.TrimSpace(observation[at+1:]), nil
		}
	}
	if name, _, found := strings.Cut(observation, "="); found {
		return 0, "", UnknownVariable(s.graph, strings.TrimSpace(name))
	}
	return 0, "", &format.Error{Expected: "NAME=VALUE", Found: format.Quote(observation)}
}

// Observe adds one observation, written as NAME=VALUE.
func (s *Set) Observe(observation string) error {
	v, text, fault := s.Split(observation)
	var value []float64
	if fault == nil {
		value, fault = s.Value(v, text)
	}
	if fault != nil {
		fault.File = "the observation " + observation
		return fault
	}
	s.add(v, value...)
	return nil
}

// ReadFile adds the observations of a UAI .evid file, or of a table with the columns variable and value.
func (s *Set) ReadFile(path string) error {
	in, err := format.Open(path, 1)
	if err != nil {
		return err
	}
	defer in.Close()
	if strings.HasPrefix(format.Extension(path), ".evi") {
		return s.readUAI(in)
	}
	err = s.readTable(in)
	if _, lacks := errors.AsType[*tabular.MissingColumnError](err); lacks {
		return fmt.Errorf("%w (evidence in the UAI format needs a name that ends in .evid)", err)
	}
	return err
}

// readTable takes a row with an empty value as no observation.
func (s *Set) readTable(in *format.Input) error {
	const variable, value = 0, 1
	rows, err := tabular.NewReader(in.Text(), in.Path, tabular.Want{All: []string{"variable", "value"}})
	if err != nil {
		return err
	}
	for rows.Next() {
		v, fault := s.Variable(rows.Text(variable))
		if fault == nil && len(rows.Bytes(value)) > 0 {
			fault = s.addCell(v, rows, value)
		}
		if fault != nil {
			fault.File, fault.Line = in.Path, rows.Line()
			return fault
		}
	}
	return rows.Err()
}

func (s *Set) addCell(v factornode.Var, rows *tabular.Reader, column int) *format.Error {
	// The table knows its decimal mark.
	if s.graph.Spaces()[v] == factornode.Real(1) {
		if x, err := rows.Number(column); err == nil {
			if !math.IsNaN(x) {
				s.add(v, x)
			}
			return nil
		}
	}
	value, fault := s.Value(v, rows.Text(column))
	if fault == nil {
		s.add(v, value...)
	}
	return fault
}
