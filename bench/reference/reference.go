// Package reference reads the public models and reference answers that the
// conformance tests and the benchmarks share. They are not part of the repository.
package reference

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
)

// Variable is the environment variable that names the folder of public models, peers' drivers and generators.
const Variable = "LENT_SHARED"

// Case is a row of a cases.tsv, by column.
type Case struct {
	dir   string
	cells map[string]string
}

// Cases reads the cases of a folder of data, such as "discrete", under the shared folder.
func Cases(shared, folder string) ([]Case, error) {
	dir := filepath.Join(shared, "data", folder)
	text, err := os.ReadFile(filepath.Join(dir, "cases.tsv"))
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimRight(string(text), "\n"), "\n")
	columns := strings.Split(lines[0], "\t")
	var cases []Case
	for _, line := range lines[1:] {
		c := Case{dir: dir, cells: map[string]string{}}
		for i, cell := range strings.SplitN(line, "\t", len(columns)) {
			c.cells[columns[i]] = cell
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// Name returns the name of the case's model, without folder or extension.
func (c Case) Name() string {
	name, _, _ := strings.Cut(filepath.Base(c.cells["file"]), ".")
	return name
}

// Path returns the file that a column names, or "" if its cell is empty.
func (c Case) Path(column string) string {
	if c.cells[column] == "" {
		return ""
	}
	return filepath.Join(c.dir, c.cells[column])
}

// Number returns the number in a column, or NaN if there is none.
func (c Case) Number(column string) float64 {
	if x, ok := format.ParseFloat([]byte(c.cells[column])); ok {
		return x
	}
	return math.NaN()
}

// Arguments returns the case's model and evidence, as lent-ctl takes them.
func (c Case) Arguments() []string {
	if evidence := c.Path("evidence"); evidence != "" {
		return []string{c.Path("file"), "--evidence", evidence}
	}
	return []string{c.Path("file")}
}

// Model loads the case's model with its evidence.
func (c Case) Model() (*lent.Model, error) {
	model, err := lent.Load(c.Path("file"), lent.LoadOptions{})
	if err == nil && c.Path("evidence") != "" {
		err = model.ObserveFile(c.Path("evidence"))
	}
	return model, err
}

// Marginals has probabilities by variable and state.
type Marginals map[string]map[string]float64

// Set records one probability.
func (m Marginals) Set(variable, state string, probability float64) {
	if m[variable] == nil {
		m[variable] = map[string]float64{}
	}
	m[variable][state] = probability
}

// ReadMarginals reads a UAI .MAR file, or a CSV with the columns of probabilities.csv.
func ReadMarginals(path string) (Marginals, error) {
	in, err := format.Open(path, 1)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	marginals := Marginals{}
	if format.Extension(path) == ".mar" {
		in.NextLine()
		in.Field()
		numbers := format.NewNumbers(in)
		defer numbers.Close()
		for v := range numbers.Int("the number of variables", 0, factornode.MaxItems) {
			for state, p := range numbers.Append(nil, numbers.Int("a number of states", 1, math.MaxInt32), "a probability") {
				marginals.Set(strconv.Itoa(v), strconv.Itoa(state), p)
			}
		}
		return marginals, numbers.End("the marginals")
	}
	rows, err := csv.NewReader(in.Text()).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, row := range rows[1:] {
		p, err := strconv.ParseFloat(row[2], 64)
		if err != nil {
			return nil, err
		}
		marginals.Set(strings.TrimPrefix(row[0], "'"), strings.TrimPrefix(row[1], "'"), p)
	}
	return marginals, nil
}

// Difference returns the largest difference of any probability, which is 1 if the states are not the same.
func (m Marginals) Difference(other Marginals) float64 {
	if len(m) != len(other) {
		return 1
	}
	largest := 0.0
	for variable, states := range m {
		for state, p := range states {
			q, listed := other[variable][state]
			if !listed || len(states) != len(other[variable]) {
				return 1
			}
			largest = max(largest, math.Abs(p-q))
		}
	}
	return largest
}

// Errors compares the marginals in a file with the case's. It returns the largest difference, and the
// mean Hellinger distance over the unobserved variables with more than one state.
func (c Case) Errors(path string) (largest, hellinger float64, err error) {
	got, err := ReadMarginals(path)
	if err != nil {
		return 0, 0, err
	}
	want, err := ReadMarginals(c.Path("expected"))
	if err != nil {
		return 0, 0, err
	}
	model, err := c.Model()
	if err != nil {
		return 0, 0, err
	}
	view, err := factornode.NewView(model.Graph())
	if err != nil {
		return 0, 0, fmt.Errorf("%s: %w", c.Name(), err)
	}
	free := view.Whole().Variables
	for _, v := range free {
		name, squares := model.Graph().VariableName(v), 0.0
		for state, p := range want[name] {
			squares += math.Pow(math.Sqrt(p)-math.Sqrt(got[name][state]), 2)
		}
		hellinger += math.Sqrt(squares/2) / float64(len(free))
	}
	return got.Difference(want), hellinger, nil
}

// BestPeerHellinger has, for the cases that are too wide for a greedy order, the published mean Hellinger
// error of the best of plain propagation, generalised propagation and weighted mini-buckets.
var BestPeerHellinger = map[string]float64{
	"Grids_15": 0.003, "Grids_17": 0.175, "linkage_11": 0.005, "linkage_14": 0.006, "linkage_16": 0.011, "linkage_18": 0.025,
}
