package report

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/tabular"
)

// folder is a result folder.
type folder struct {
	dir     string
	summary *result.Summary
}

// eachRow visits the rows of a file, unless the summary does not list it.
func (f folder) eachRow(name string, columns []string, visit func(row)) error {
	if !slices.Contains(f.summary.Files, name) {
		return nil
	}
	path := filepath.Join(f.dir, name)
	file, err := os.Open(path)
	if err != nil {
		return format.Unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	rows, err := tabular.NewReader(file, path, tabular.Want{All: columns})
	for err == nil && rows.Next() {
		visit(row{rows, &err})
	}
	if err != nil {
		return err
	}
	return rows.Err()
}

// row is the current row of a file. Its first error ends the reading.
type row struct {
	*tabular.Reader
	err *error
}

// number returns NaN for an empty cell.
func (r row) number(column int) float64 {
	x, err := r.Number(column)
	if *r.err == nil {
		*r.err = err
	}
	return x
}

// required returns a finite number.
func (r row) required(column int) float64 {
	x := r.number(column)
	if isFinite(x) {
		return x
	}
	if *r.err == nil {
		*r.err = r.Errorf("expected a number, found %s", format.Quote(r.Bytes(column)))
	}
	return 0
}

// variable is the answer for one variable: it has either states or means.
type variable struct {
	name []byte
	// In a best assignment, the one state has the probability 1.
	states        []string
	probabilities []float64
	// A deviation that the result lacks is NaN.
	means, deviations []float64
}

func (v *variable) clone() *variable {
	return &variable{slices.Clone(v.name), slices.Clone(v.states), slices.Clone(v.probabilities), slices.Clone(v.means), slices.Clone(v.deviations)}
}

// family returns the name of the family that the variable would belong to, if any.
func (v *variable) family() (name []byte, plated bool) {
	if name, _, keyed := bytes.Cut(v.name, []byte("[")); keyed {
		return name, true
	}
	_, numbered := format.ParseInt(v.name)
	return nil, numbered
}

// keys returns the text between the outer brackets of the name, or else the name.
func (v *variable) keys() []byte {
	if _, keys, keyed := bytes.Cut(v.name, []byte("[")); keyed {
		return bytes.TrimSuffix(keys, []byte("]"))
	}
	return v.name
}

var betweenKeys = []byte("][")

// lastKey splits the keys before the last of them.
func (v *variable) lastKey() (before, last []byte) {
	keys := v.keys()
	if at := bytes.LastIndex(keys, betweenKeys); at >= 0 {
		return keys[:at], keys[at+len(betweenKeys):]
	}
	return nil, keys
}

// label returns the keys as a chart shows them.
func label(keys []byte) string { return string(bytes.ReplaceAll(keys, betweenKeys, []byte(", "))) }

// likeliest returns the place of the most probable state.
func (v *variable) likeliest() int { return slices.Index(v.probabilities, slices.Max(v.probabilities)) }

// addState reuses the text of the last variable's state, which is mostly the same.
func (v *variable) addState(name []byte, probability float64) {
	at := len(v.states)
	if v.states = slices.Grow(v.states, 1)[:at+1]; v.states[at] != string(name) {
		v.states[at] = string(name)
	}
	v.probabilities = append(v.probabilities, probability)
}

func (v *variable) addComponent(mean, variance float64) {
	v.means, v.deviations = append(v.means, mean), append(v.deviations, math.Sqrt(max(variance, 0)))
}

// eachVariable visits the variables of all files, each with the rows that it has there.
func (f folder) eachVariable(visit func(*variable)) error {
	var v variable
	flush := func() {
		if len(v.states)+len(v.means) > 0 {
			visit(&v)
		}
		v.states, v.probabilities, v.means, v.deviations = v.states[:0], v.probabilities[:0], v.means[:0], v.deviations[:0]
	}
	for _, file := range []struct {
		name    string
		columns []string
		add     func(row)
	}{
		{result.ProbabilitiesFile, []string{"variable", "state", "probability"}, func(r row) { v.addState(r.Bytes(1), r.required(2)) }},
		{result.MomentsFile, []string{"variable", "mean", "variance"}, func(r row) { v.addComponent(r.required(1), r.number(2)) }},
		{result.AssignmentFile, []string{"variable", "value"}, func(r row) { f.assign(&v, r.Bytes(1)) }},
	} {
		err := f.eachRow(file.name, file.columns, func(r row) {
			if name := r.Bytes(0); !bytes.Equal(name, v.name) {
				flush()
				v.name = append(v.name[:0], name...)
			}
			file.add(r)
		})
		if err != nil {
			return err
		}
		flush()
	}
	return nil
}

// assign takes a value of a best assignment, which is a state or a component.
func (f folder) assign(v *variable, value []byte) {
	name, plated := v.family()
	discrete := plated && slices.ContainsFunc(f.summary.Layout.Families, func(family result.Family) bool {
		return family.Name == string(name) && family.States > 0
	})
	if x, numeric := format.ParseFloat(value); numeric && isFinite(x) && !discrete {
		v.addComponent(x, math.NaN())
	} else {
		v.addState(value, 1)
	}
}
