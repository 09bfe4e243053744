package result

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
)

// plated returns a file for each plated family, with its keys as columns. A name that is
// taken, by another file of the result or by one of the user's, gets ".result" added.
func (r *rows) plated(task string, taken func(name string) bool) []format.File {
	var files []format.File
	for family, span := range r.graph.Families() {
		count, at := r.within(span)
		if family.Names.Grid.Axes == nil || count == 0 {
			continue
		}
		topic, columns, row := r.layout(r.variable(at(0)), task)
		if r.answer.Variable(topic, at(0)) == nil {
			continue
		}
		name := url.PathEscape(family.Names.Prefix)
		for taken(name+".csv") || hasFile(files, name+".csv") {
			name += ".result"
		}
		files = append(files, csvFile(name+".csv", platedHeader(&family.Names.Grid, columns), count, func(dst []byte, item int) []byte {
			v := r.variable(at(item))
			v.keyed = true
			return row(dst, v, r.answer.Variable(topic, v.Var))
		}))
	}
	return files
}

// hasFile ignores letter case, as some file systems do.
func hasFile(files []format.File, name string) bool {
	return slices.ContainsFunc(files, func(file format.File) bool { return strings.EqualFold(file.Name, name) })
}

// layout returns the topic, the columns after the keys, and the rows of a family like v.
func (r *rows) layout(v variable, task string) (factornode.Topic, []string, rowFunc) {
	var columns []string
	if !v.space.IsDiscrete() && v.space.Size > 1 {
		columns = []string{"component"}
	}
	switch {
	case r.answer.Variable(factornode.Probabilities, v.Var) != nil:
		return factornode.Probabilities, []string{"state", "probability"}, appendProbabilities
	case r.answer.Variable(factornode.Values, v.Var) == nil:
		return factornode.Estimates, append(columns, "value"), appendComponents
	case task == MAP:
		return factornode.Values, append(columns, "value"), appendAssignment
	default:
		return factornode.Values, append(columns, "mean", "sd"), r.appendDeviations
	}
}

// platedHeader adds underscores to a plate's name until no other column has it.
func platedHeader(grid *factornode.Grid, values []string) string {
	var columns []string
	for key := range grid.Keys(0) {
		column := key.Plate
		for slices.Contains(columns, column) || slices.Contains(values, column) {
			column += "_"
		}
		columns = append(columns, column)
	}
	var header []byte
	for _, column := range append(columns, values...) {
		header = append(format.AppendCell(header, column), ',')
	}
	return string(header[:len(header)-1])
}
