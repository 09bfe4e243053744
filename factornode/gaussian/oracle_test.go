package gaussian_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/plan"
)

// solved is what came of a job.
type solved struct {
	*factornode.Answer
	factornode.Status
	cells int
}

func attempt(g *factornode.Graph, options factornode.Options) (solved, error) {
	made, err := plan.Make(g, options, factornode.Serial{})
	if err != nil {
		return solved{}, err
	}
	answer, status, err := jobtest.Run(g, made.Program, options.Seed)
	if err == nil {
		err = answer.Add(made.Known)
	}
	return solved{answer, status, len(made.Program.Cells)}, err
}

func solve(t *testing.T, g *factornode.Graph, options factornode.Options) solved {
	t.Helper()
	s, err := attempt(g, options)
	if err != nil || !s.Converged {
		t.Fatalf("%v, %+v", err, s.Status)
	}
	return s
}

func itemised(at belief.Temperature, grain int) factornode.Options {
	options := factornode.DefaultOptions()
	options.Temperature, options.Grain, options.Accounts = at, grain, true
	return options
}

func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || !(floats.Distance(got, want, math.Inf(1)) <= tolerance*max(1, floats.Norm(want, math.Inf(1)))) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func list(numbers ...float64) []float64 { return numbers }

// dense is a whole graph, linearised at a point, as one matrix. A variable that is not free has no rows in it.
type dense struct {
	graph     *factornode.Graph
	rows      [][]int
	precision *mat.SymDense
	gradient  []float64
	factors   []denseFactor
	// logValue is the log of the product of all factors at the point.
	logValue float64
}

type denseFactor struct {
	id factornode.FactorID
	// rows has those of the free channels, and jacobian their columns. It is nil for a quadratic factor.
	rows               []int
	jacobian           *mat.Dense
	energy, normaliser float64
	// entry times the covariance of its channels is what a quadratic factor's energy gains on average.
	entry float64
}

func newDense(g *factornode.Graph, point func(factornode.Var) []float64) *dense {
	view, _ := factornode.NewView(g)
	d, n := &dense{graph: g, rows: make([][]int, len(g.Spaces()))}, 0
	for v := range d.rows {
		for range view.Size(factornode.Var(v)) {
			d.rows[v], n = append(d.rows[v], n), n+1
		}
	}
	d.precision, d.gradient = mat.NewSymDense(n, nil), make([]float64, n)
	for _, id := range view.Whole().Factors {
		group, i := g.Locate(id)
		f := denseFactor{id: id}
		var points []float64
		var columns []int
		width := 0
		for _, v := range g.Scope(id) {
			for k := range d.rows[v] {
				columns = append(columns, width+k)
			}
			points, f.rows, width = append(points, point(v)...), append(f.rows, d.rows[v]...), width+int(g.Spaces()[v].Size)
		}
		if kind, ok := group.Batch.(factornode.Residual); ok {
			d.addResidual(&f, kind, i, points, columns)
		} else {
			d.addEntry(&f, group.Batch.(factornode.Quadratic), i, points, columns)
		}
		d.factors, d.logValue = append(d.factors, f), d.logValue-f.energy-f.normaliser
	}
	return d
}

func (d *dense) addResidual(f *denseFactor, kind factornode.Residual, i int, points []float64, columns []int) {
	width := kind.Signature().Freedoms()
	residual, jacobian := make([]float64, kind.Rows()), make([]float64, kind.Rows()*width)
	kind.Linearise(i, i+1, points, residual, jacobian)
	f.energy, f.normaliser = floats.Dot(residual, residual)/2, kind.LogNormaliser(i)
	if len(columns) == 0 {
		return
	}
	f.jacobian = mat.NewDense(kind.Rows(), len(columns), nil)
	f.jacobian.Apply(func(row, j int, _ float64) float64 { return jacobian[row*width+columns[j]] }, f.jacobian)
	for a, row := range f.rows {
		d.gradient[row] += mat.Dot(f.jacobian.ColView(a), mat.NewVecDense(len(residual), residual))
		for b, column := range f.rows[:a+1] {
			d.precision.SetSym(row, column, d.precision.At(row, column)+mat.Dot(f.jacobian.ColView(a), f.jacobian.ColView(b)))
		}
	}
}

func (d *dense) addEntry(f *denseFactor, kind factornode.Quadratic, i int, x []float64, columns []int) {
	q, slopes := kind.Entries()[i], []float64{}
	if len(x) == 1 {
		f.energy, f.entry, slopes = q*x[0]*x[0]/2-kind.Linear()[i]*x[0], q/2, append(slopes, q*x[0]-kind.Linear()[i])
	} else {
		f.energy, f.entry, slopes = q*x[0]*x[1], q, append(slopes, q*x[1], q*x[0])
	}
	for a, row := range f.rows {
		d.gradient[row] += slopes[columns[a]]
	}
	if len(f.rows) < len(x) {
		f.entry = 0
		return
	}
	first, last := f.rows[0], f.rows[len(x)-1]
	d.precision.SetSym(first, last, d.precision.At(first, last)+q)
}

func block(m mat.Matrix, rows, columns []int) *mat.Dense {
	picked := mat.NewDense(len(rows), len(columns), nil)
	picked.Apply(func(i, j int, _ float64) float64 { return m.At(rows[i], columns[j]) }, picked)
	return picked
}

func entropyOf(covariance mat.Matrix, rows []int) float64 {
	if len(rows) == 0 {
		return 0
	}
	logDeterminant, _ := mat.LogDet(block(covariance, rows, rows))
	return (float64(len(rows))*math.Log(2*math.Pi*math.E) + logDeterminant) / 2
}

// explained returns tr(A S[:,v] inv(S[v,v]) S[v,:] A')/2.
func (f *denseFactor) explained(covariance mat.Matrix, v []int) float64 {
	if len(v) == 0 || f.jacobian == nil {
		return 0
	}
	var cross, inverse, product mat.Dense
	cross.Mul(f.jacobian, block(covariance, f.rows, v))
	_ = inverse.Inverse(block(covariance, v, v)) // An error only warns of the condition number.
	product.Product(&cross, &inverse, cross.T())
	return mat.Trace(&product) / 2
}

// checkAgainstDense checks every number of an itemised answer by dense algebra at its means.
func checkAgainstDense(t *testing.T, g *factornode.Graph, s solved, at belief.Temperature, tolerance float64) {
	t.Helper()
	d := newDense(g, func(v factornode.Var) []float64 { return s.Variable(factornode.Values, v) })
	var root mat.Cholesky
	var covariance mat.SymDense
	if !root.Factorize(d.precision) {
		t.Fatal("the precision is singular, but was solved")
	}
	jobtest.Must(t, root.InverseTo(&covariance))
	gradient := mat.NewVecDense(len(d.gradient), d.gradient)
	near(t, "the distance to the optimum", list(math.Sqrt(mat.Inner(gradient, &covariance, gradient))), list(0), tolerance)
	if s.Exact || at == belief.Sum {
		near(t, "log determinant", list(s.Figures[factornode.LogDeterminant]), list(root.LogDet()), tolerance)
	}
	if at == belief.Max {
		near(t, "log value", list(s.Figures[factornode.MapLogValue], -s.Entry.Total.Energy), list(d.logValue, d.logValue), 1e-9)
		if s.Has(factornode.Covariances) || s.Entry.Defect != 0 || s.Entry.Total.Gap != 0 {
			t.Fatalf("at T = 0 there are covariances, or the accounts %+v", s.Entry)
		}
		return
	}
	logEvidence := d.logValue + (float64(len(d.gradient))*math.Log(2*math.Pi)-root.LogDet())/2
	near(t, "log evidence", list(s.Figures[factornode.LogEvidence]), list(logEvidence), tolerance)
	var want energy.Entry
	for v, rows := range d.rows {
		if len(rows) > 0 {
			near(t, "covariance", s.Variable(factornode.Covariances, factornode.Var(v)), block(&covariance, rows, rows).RawMatrix().Data, tolerance)
			want.VariableEntropy -= entropyOf(&covariance, rows)
		}
	}
	for _, f := range d.factors {
		d.checkFactor(t, s, &f, &covariance, &want, tolerance)
	}
	near(t, "total defect and free energy", list(s.Entry.Defect, s.Entry.FreeEnergy()), list(want.Defect, want.FreeEnergy()), tolerance)
}

func (d *dense) checkFactor(t *testing.T, s solved, f *denseFactor, covariance mat.Matrix, sum *energy.Entry, tolerance float64) {
	t.Helper()
	want := energy.Account{Loss: f.energy, Gap: f.explained(covariance, f.rows), Entropy: entropyOf(covariance, f.rows)}
	if f.entry != 0 {
		want.Loss += f.entry * covariance.At(f.rows[0], f.rows[len(f.rows)-1])
	}
	want.Energy = want.Loss + want.Gap + f.normaliser
	sum.Total.Add(want)
	near(t, "account", s.Factor(factornode.Accounts, f.id), list(want.Loss, want.Gap, want.Energy, want.Entropy), tolerance)
	var defects []float64
	for _, v := range d.graph.Scope(f.id) {
		defects = append(defects, f.explained(covariance, d.rows[v]))
		sum.VariableEntropy += entropyOf(covariance, d.rows[v])
	}
	if group, _ := d.graph.Locate(f.id); f.jacobian != nil {
		near(t, "defects", s.Factor(factornode.Defects, f.id), defects, tolerance)
		if _, output := group.Batch.(factornode.Channelled).Channels(); output >= 0 {
			sum.Defect += defects[output]
		}
	}
}
