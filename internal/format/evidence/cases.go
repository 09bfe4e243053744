package evidence

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/tabular"
)

// missingMarks stand for a missing value, unless the variable has a state of that name.
var missingMarks = []string{"", "NA", "N/A", "NaN", "null", "?", "*"}

// ReadCases gives the model a case for each row of a table whose columns are variables.
// Cases are named by the column id, or if that is empty, by their row from 0.
func ReadCases(model *format.Model, path, id string) error {
	in, err := format.Open(path, 1)
	if err != nil {
		return err
	}
	defer in.Close()
	r := caseReader{graph: model.Graph, path: path, id: id}
	if err := r.readHeader(in); err != nil {
		return err
	}
	for r.rows.Next() {
		if err := r.readRow(); err != nil {
			return err
		}
	}
	if err := r.rows.Err(); err != nil {
		return err
	}
	if r.cases.Count == 0 {
		return &format.Error{File: path, Expected: "a row for each case", Found: "none"}
	}
	if others := r.rows.Unwanted(); len(others) > 0 {
		model.Notes = append(model.Notes, fmt.Sprintf("These columns of %s are no variables, and were ignored: %s.", path, factornode.List(others, format.Quote)))
	}
	return model.Graph.SetCases(r.cases)
}

type caseReader struct {
	graph    *factornode.Graph
	path, id string
	rows     *tabular.Reader
	cases    factornode.Cases
	// columns has, for each of the cases' variables, its column of the table and the states of the texts seen there.
	columns []caseColumn
	// lines has the line of each id.
	lines map[string]int
}

type caseColumn struct {
	index  int
	states map[string]int32
}

func (r *caseReader) readHeader(in *format.Input) (err error) {
	var want tabular.Want
	if r.id != "" {
		want.All, r.lines = []string{r.id}, map[string]int{}
	}
	var candidates []factornode.Var
	for v, space := range r.graph.Spaces() {
		if name := r.graph.VariableName(factornode.Var(v)); space.IsDiscrete() && name != r.id {
			want.Any, candidates = append(want.Any, name), append(candidates, factornode.Var(v))
		}
	}
	if r.rows, err = tabular.NewReader(in.Text(), r.path, want); err != nil {
		return err
	}
	var absent []string
	for i, v := range candidates {
		if column := len(want.All) + i; r.rows.Has(column) {
			r.cases.Variables, r.columns = append(r.cases.Variables, v), append(r.columns, caseColumn{column, map[string]int32{}})
		} else {
			absent = append(absent, want.Any[i])
		}
	}
	r.cases.States = make([][]int32, len(r.columns))
	return r.checkOthers(absent)
}

// checkOthers refuses a column that seems meant for a variable, since ignoring it would drop evidence.
func (r *caseReader) checkOthers(absent []string) error {
	find := r.graph.VariableFinder()
	for _, name := range r.rows.Unwanted() {
		fault := &format.Error{File: r.path, Line: r.rows.Line(), Expected: "columns named after discrete variables", Found: format.Quote(name)}
		_, isVariable := find(name)
		_, isNumber := format.ParseInt([]byte(name))
		if !isNumber && len(name) > 2 {
			fault.Hint = format.Suggest(name, slices.Values(absent))
		}
		if fault.Hint != "" && r.id == "" {
			fault.Hint += " If it names the cases, give it as --id"
		}
		if isVariable || isNumber || fault.Hint != "" || len(r.columns) == 0 {
			return fault
		}
	}
	return nil
}

func (r *caseReader) readRow() error {
	if r.id != "" {
		name := r.rows.Text(0)
		if line, taken := r.lines[name]; taken || name == "" {
			fault := &format.Error{File: r.path, Line: r.rows.Line(), Expected: "a " + r.id + " of its own for each case", Found: format.Quote(name)}
			if taken {
				fault.Found += fmt.Sprintf(", as on line %d", line)
			}
			return fault
		}
		r.lines[name], r.cases.Names.Texts = r.rows.Line(), append(r.cases.Names.Texts, name)
	} else {
		// A row of empty cells is a case that observes nothing: dropping it would shift the names of all later ones.
		for range r.rows.EmptyRows() {
			for i := range r.columns {
				r.cases.States[i] = append(r.cases.States[i], factornode.Missing)
			}
			r.cases.Count++
		}
	}
	for i, column := range r.columns {
		state := int32(factornode.Missing)
		if cell := r.rows.Bytes(column.index); len(cell) > 0 {
			var seen bool
			if state, seen = column.states[string(cell)]; !seen {
				var err error
				if state, err = r.state(r.cases.Variables[i], string(cell)); err != nil {
					return err
				}
				column.states[string(cell)] = state
			}
		}
		r.cases.States[i] = append(r.cases.States[i], state)
	}
	r.cases.Count++
	return nil
}

func (r *caseReader) state(v factornode.Var, text string) (int32, error) {
	state, fault := findState(r.graph, v, text)
	switch {
	case fault == nil:
		return int32(state), nil
	case slices.ContainsFunc(missingMarks, func(mark string) bool { return strings.EqualFold(mark, text) }):
		return factornode.Missing, nil
	default:
		fault.File, fault.Line = r.path, r.rows.Line()
		return 0, fault
	}
}
