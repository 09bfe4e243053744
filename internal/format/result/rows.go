package result

import (
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/internal/format"
)

// The files that more than one place writes or reads.
const (
	ProbabilitiesFile = "probabilities.csv"
	AssignmentFile    = "assignment.csv"
	MomentsFile       = "moments.csv"
	CovariancesFile   = "covariances.csv"
	ParametersFile    = "parameters.csv"
	OutliersFile      = "outliers.csv"
	CasesFile         = "cases.csv"
	factorsFile       = "factors.csv"
	defectsFile       = "defects.csv"
)

const probabilitiesHeader, assignmentHeader = "variable,state,probability", "variable,component,value"

// rowFunc appends the rows of a variable, given its numbers in a topic.
type rowFunc func(dst []byte, v variable, values []float64) []byte

// rows writes the CSV files of an answer.
type rows struct {
	graph  *factornode.Graph
	answer *factornode.Answer
	// selected lists the variables to write, or is nil for all.
	selected []factornode.Var
}

// posteriors returns a file for each topic of variables that has rows.
func (r *rows) posteriors(task string) []format.File {
	var files []format.File
	add := func(name, header string, topic factornode.Topic, least int, row rowFunc) {
		if file, filled := r.ofVariables(name, header, topic, least, row); filled {
			files = append(files, file)
		}
	}
	add(ParametersFile, "parameter,component,value", factornode.Estimates, 1, appendComponents)
	if cases := r.graph.Cases(); cases != nil {
		return append(r.ofCases(cases, task), files...)
	}
	add(ProbabilitiesFile, probabilitiesHeader, factornode.Probabilities, 1, appendProbabilities)
	if task == MAP {
		add(AssignmentFile, assignmentHeader, factornode.Values, 1, appendAssignment)
	} else {
		add(MomentsFile, "variable,component,mean,variance", factornode.Values, 1, r.appendMoments)
	}
	add(CovariancesFile, "variable,row,column,value", factornode.Covariances, 2, appendCovariance)
	add("variance_errors.csv", "variable,component,standard_error", factornode.VarianceErrors, 1, appendComponents)
	if r.answer.Has(factornode.Outliers) {
		files = append(files, r.ofFactors(OutliersFile, "factor,from,to,chi2,weight", r.appendOutlier))
	}
	return files
}

// accounts returns the files that --write all adds.
func (r *rows) accounts() []format.File {
	return []format.File{
		r.ofFactors(factorsFile, "factor,kind,loss,gap,energy,entropy", r.appendAccount),
		r.ofFactors(defectsFile, "factor,channel,variable,defect", r.appendDefects),
	}
}

func csvFile(name, header string, count int, row func(dst []byte, item int) []byte) format.File {
	return format.File{Name: name, Write: func(w *format.Writer) error {
		if _, err := io.WriteString(w, header+"\n"); err != nil {
			return err
		}
		return w.Rows(count, row)
	}}
}

// variable is a variable with what it takes to name it and its states.
type variable struct {
	factornode.Var
	space  factornode.Space
	family *factornode.Family
	index  int
	// keyed gives it a cell for each key in place of its name, and no cell for a sole component.
	keyed bool
}

// appendName adds the cell of an item's name and a comma.
func appendName(dst []byte, names *factornode.Names, item int) []byte {
	return append(format.EscapeCell(names.Append(dst, item), len(dst)), ',')
}

// appendName adds the variable's cell and a comma.
func (v variable) appendName(dst []byte) []byte {
	if !v.keyed {
		return appendName(dst, &v.family.Names, v.index)
	}
	for key, index := range v.family.Names.Grid.Keys(v.index) {
		dst = append(format.EscapeCell(key.Append(dst, index), len(dst)), ',')
	}
	return dst
}

// appendComponent adds the cells of the variable and of a component, each with a comma.
func (v variable) appendComponent(dst []byte, component int) []byte {
	if dst = v.appendName(dst); v.keyed && (v.space.IsDiscrete() || v.space.Size == 1) {
		return dst
	}
	return append(appendInt(dst, component), ',')
}

func (v variable) appendState(dst []byte, state int) []byte {
	if v.family.States != nil {
		return format.AppendCell(dst, v.family.States[state])
	}
	return appendInt(dst, state)
}

func (r *rows) variable(v factornode.Var) variable {
	family, index := r.graph.Family(v)
	return variable{Var: v, space: r.graph.Spaces()[v], family: family, index: index}
}

func (r *rows) all() factornode.Span {
	return factornode.Span{End: factornode.Var(len(r.graph.Spaces()))}
}

// within counts the selected variables of a span, and returns a function that lists them.
func (r *rows) within(span factornode.Span) (int, func(item int) factornode.Var) {
	if r.selected == nil {
		return int(span.End - span.First), func(item int) factornode.Var { return span.First + factornode.Var(item) }
	}
	first, _ := slices.BinarySearch(r.selected, span.First)
	end, _ := slices.BinarySearch(r.selected, span.End)
	return end - first, func(item int) factornode.Var { return r.selected[first+item] }
}

// ofVariables returns the file of the variables that have at least that many numbers in a topic, if any has.
func (r *rows) ofVariables(name, header string, topic factornode.Topic, least int, row rowFunc) (format.File, bool) {
	count, at := r.within(r.all())
	file := csvFile(name, header, count, func(dst []byte, item int) []byte {
		v := at(item)
		if values := r.answer.Variable(topic, v); len(values) >= least {
			return row(dst, r.variable(v), values)
		}
		return dst
	})
	for item := 0; item < count && r.answer.Has(topic); item++ {
		if len(r.answer.Variable(topic, at(item))) >= least {
			return file, true
		}
	}
	return file, false
}

func appendInt(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(i), 10) }

// endRow adds a cell for each number to a row that ends in a comma, and ends the line.
func endRow(dst []byte, numbers ...float64) []byte {
	for _, x := range numbers {
		dst = append(format.AppendFloat(dst, x), ',')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func appendProbabilities(dst []byte, v variable, probabilities []float64) []byte {
	start := len(dst)
	dst = v.appendName(dst)
	name := dst[start:]
	for state, p := range probabilities {
		if state > 0 {
			dst = append(dst, name...)
		}
		dst = endRow(append(v.appendState(dst, state), ','), p)
	}
	return dst
}

func appendComponents(dst []byte, v variable, components []float64) []byte {
	for i, x := range components {
		dst = endRow(v.appendComponent(dst, i), x)
	}
	return dst
}

func appendAssignment(dst []byte, v variable, value []float64) []byte {
	if v.space.IsDiscrete() {
		return append(v.appendState(v.appendComponent(dst, 0), int(value[0])), '\n')
	}
	var room [8]float64
	return appendComponents(dst, v, manifold.AppendComponents(room[:0], v.space, value))
}

func (r *rows) appendDeviations(dst []byte, v variable, value []float64) []byte {
	return r.appendSpread(dst, v, value, func(variance float64) float64 { return math.Sqrt(max(variance, 0)) })
}

func (r *rows) appendMoments(dst []byte, v variable, value []float64) []byte {
	return r.appendSpread(dst, v, value, func(variance float64) float64 { return variance })
}

// appendSpread leaves the spread empty where the method stopped before it had a variance.
func (r *rows) appendSpread(dst []byte, v variable, value []float64, spread func(variance float64) float64) []byte {
	var room [8]float64
	means, covariance := manifold.AppendComponents(room[:0], v.space, value), r.answer.Variable(factornode.Covariances, v.Var)
	for i, mean := range means {
		dst = append(format.AppendFloat(v.appendComponent(dst, i), mean), ',')
		if covariance != nil {
			dst = format.AppendFloat(dst, spread(covariance[i*len(means)+i]))
		}
		dst = append(dst, '\n')
	}
	return dst
}

func appendCovariance(dst []byte, v variable, covariance []float64) []byte {
	size := int(v.space.Size)
	for i, x := range covariance {
		dst = endRow(append(appendInt(v.appendComponent(dst, i/size), i%size), ','), x)
	}
	return dst
}

func (r *rows) ofFactors(name, header string, row func([]byte, factornode.FactorID) []byte) format.File {
	return csvFile(name, header, r.graph.Factors(), func(dst []byte, f int) []byte { return row(dst, factornode.FactorID(f)) })
}

// appendFactor adds the factor's cell and a comma.
func (r *rows) appendFactor(dst []byte, f factornode.FactorID) []byte {
	return append(format.EscapeCell(r.graph.AppendFactorName(dst, f), len(dst)), ',')
}

func (r *rows) appendOutlier(dst []byte, f factornode.FactorID) []byte {
	values := r.answer.Factor(factornode.Outliers, f)
	if values == nil {
		return dst
	}
	scope := r.graph.Scope(f)
	dst = r.variable(scope[0]).appendName(r.appendFactor(dst, f))
	return endRow(r.variable(scope[len(scope)-1]).appendName(dst), values...)
}

func (r *rows) appendAccount(dst []byte, f factornode.FactorID) []byte {
	account := r.answer.Factor(factornode.Accounts, f)
	if account == nil {
		return dst
	}
	group, _ := r.graph.Locate(f)
	return endRow(append(format.AppendCell(r.appendFactor(dst, f), group.KindName()), ','), account...)
}

func (r *rows) appendDefects(dst []byte, f factornode.FactorID) []byte {
	if r.answer.Factor(factornode.Accounts, f) == nil {
		return dst
	}
	defects := r.answer.Factor(factornode.Defects, f)
	for channel, v := range r.graph.Scope(f) {
		defect := 0.0
		if defects != nil {
			defect = defects[channel]
		}
		dst = append(format.AppendCell(r.appendFactor(dst, f), r.graph.ChannelName(f, channel)), ',')
		dst = endRow(r.variable(v).appendName(dst), defect)
	}
	return dst
}
