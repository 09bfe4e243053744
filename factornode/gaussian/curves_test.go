package gaussian_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/cmplx"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lent-inference/lent/bench/reference"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/jobtest"
)

// formulas are complex, so that an imaginary step gives their exact derivatives.
var formulas = map[string]func(b []complex128, x complex128) complex128{
	"Misra1a": func(b []complex128, x complex128) complex128 { return b[0] * (1 - cmplx.Exp(-b[1]*x)) },
	"BoxBOD":  func(b []complex128, x complex128) complex128 { return b[0] * (1 - cmplx.Exp(-b[1]*x)) },
	"Thurber": func(b []complex128, x complex128) complex128 {
		return (b[0] + x*(b[1]+x*(b[2]+x*b[3]))) / (1 + x*(b[4]+x*(b[5]+x*b[6])))
	},
	"MGH09": func(b []complex128, x complex128) complex128 { return b[0] * (x*x + x*b[1]) / (x*x + x*b[2] + b[3]) },
	"Rat43": func(b []complex128, x complex128) complex128 {
		return b[0] / cmplx.Pow(1+cmplx.Exp(b[1]-b[2]*x), 1/b[3])
	},
	"Eckerle4": func(b []complex128, x complex128) complex128 {
		return b[0] / b[1] * cmplx.Exp(-(x-b[2])*(x-b[2])/(2*b[1]*b[1]))
	},
	"circle": func(b []complex128, _ complex128) complex128 { return b[0]*b[0] + b[1]*b[1] },
	"root": func(b []complex128, _ complex128) complex128 {
		if real(b[0]) < 0 {
			return cmplx.NaN()
		}
		return cmplx.Sqrt(b[0])
	},
}

// curve is the kind y ~ Normal(formula(b, x), sd), with a channel for each b.
type curve struct {
	formula  string
	channels int
	sd       float64
	xs, ys   []float64
}

func init() { factornode.Kinds.Register(func() factornode.Batch { return &curve{} }) }

func (*curve) Kind() string                        { return "curve" }
func (k *curve) Len() int                          { return len(k.xs) }
func (*curve) Check(int, []factornode.Space) error { return nil }
func (*curve) Rows() int                           { return 1 }
func (*curve) Linear() bool                        { return false }
func (k *curve) LogNormaliser(int) float64         { return math.Log(k.sd) + belief.LogTwoPi/2 }

func (k *curve) Signature() factornode.Signature {
	return slices.Repeat(factornode.Signature{factornode.Real(1)}, k.channels)
}

func (k *curve) Select(factors []int32) factornode.Batch {
	return &curve{k.formula, k.channels, k.sd, factornode.Pick(k.xs, 1, factors), factornode.Pick(k.ys, 1, factors)}
}

func (k *curve) Code(c *codec.Codec) {
	c.String(&k.formula)
	codec.Number(c, &k.channels)
	codec.Number(c, &k.sd)
	codec.Numbers(c, &k.xs, &k.ys)
}

func (k *curve) Linearise(first, end int, points, residuals, jacobians []float64) {
	const step = 1e-100
	b := make([]complex128, k.channels)
	for i := range end - first {
		for j := range b {
			b[j] = complex(points[i*len(b)+j], 0)
		}
		x := complex(k.xs[first+i], 0)
		residuals[i] = (real(formulas[k.formula](b, x)) - k.ys[first+i]) / k.sd
		for j := 0; j < len(b) && jacobians != nil; j++ {
			b[j] += step * 1i
			jacobians[i*len(b)+j] = imag(formulas[k.formula](b, x)) / step / k.sd
			b[j] -= step * 1i
		}
	}
}

func (k curve) graph(t *testing.T, start ...float64) *factornode.Graph {
	g, scope := &factornode.Graph{}, make([]factornode.Var, len(start))
	for v := range scope {
		scope[v] = factornode.Var(v)
	}
	k.channels = len(start)
	_, err := g.AddVariables(factornode.Family{Names: factornode.Indexed("b"), Start: start}, k.Signature()...)
	jobtest.Must(t, err)
	add(t, g, "fit", &k, slices.Repeat(scope, k.Len())...)
	return g
}

func TestARelationIsSolvedForEitherSide(t *testing.T) {
	circle := curve{formula: "circle", sd: 0.001, xs: list(0), ys: list(1)}
	for observed := range factornode.Var(2) {
		g := circle.graph(t, 0.5, 0.5)
		jobtest.Must(t, clamp.Observe(g, observed, 0.6))
		s := solve(t, g, itemised(belief.Sum, 0))
		near(t, "the other side", s.Variable(factornode.Values, 1-observed), list(0.8), 1e-9)
		if s.Exact {
			t.Error("a Laplace approximation is called exact")
		}
	}
	got := fault(t, circle.graph(t, 0.5, 0.5), itemised(belief.Sum, 0), factornode.NoAnswer)
	if !strings.HasPrefix(got.Message, "b[0] and b[1] can move together in one direction") {
		t.Error(got)
	}
}

func TestResidualsThatTurnNaN(t *testing.T) {
	root := curve{formula: "root", sd: 1, xs: list(0), ys: list(0.1)}
	// The first full step leaves the domain.
	near(t, "mean", solve(t, root.graph(t, 4), itemised(belief.Sum, 0)).Variable(factornode.Values, 0), list(0.01), 1e-8)

	got := fault(t, root.graph(t, -4), itemised(belief.Sum, 0), factornode.BadInput)
	if !strings.Contains(got.Message, "residual of fit[0] is NaN") || !strings.Contains(got.Message, "b[0] at [-4]") {
		t.Error(got)
	}

	root.ys = list(-1)
	s, err := attempt(root.graph(t, 4), itemised(belief.Sum, 0))
	if err != nil || s.Converged || len(s.Notes) == 0 || !strings.Contains(s.Notes[0].Named(s.Graph).Message, "fit[0] became NaN") {
		t.Errorf("an optimum on the edge of the domain gave %v, %+v", err, s.Status)
	}
}

type certified struct {
	Data       string
	Start1     []float64 `json:"start_1"`
	Start2     []float64 `json:"start_2"`
	Parameters []float64
	Deviations []float64 `json:"standard_deviations"`
	Scale      float64   `json:"residual_standard_deviation"`
}

func readColumns(t *testing.T, path string) (columns [2][]float64) {
	text, err := os.ReadFile(path)
	jobtest.Must(t, err)
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	jobtest.Must(t, err)
	for _, row := range rows[1:] {
		for i := range columns {
			x, err := strconv.ParseFloat(row[i], 64)
			jobtest.Must(t, err)
			columns[i] = append(columns[i], x)
		}
	}
	return columns
}

func TestNISTProblemsReachTheirCertifiedDigits(t *testing.T) {
	if os.Getenv(reference.Variable) == "" {
		t.Skip(reference.Variable + " is not set")
	}
	dir := filepath.Join(os.Getenv(reference.Variable), "data", "learning", "nist")
	text, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	jobtest.Must(t, err)
	var expected struct{ Problems map[string]certified }
	jobtest.Must(t, json.Unmarshal(text, &expected))
	for name, want := range expected.Problems {
		columns := readColumns(t, filepath.Join(dir, want.Data))
		for i, start := range [][]float64{want.Start1, want.Start2} {
			for tolerance, within := range map[float64]float64{1e-6: 1e-5, 1e-12: 1e-7} {
				t.Run(fmt.Sprint(name, "/", i+1, "/", tolerance), func(t *testing.T) {
					options := itemised(belief.Sum, 0)
					options.Tolerance = tolerance
					s := solve(t, curve{formula: name, sd: want.Scale, xs: columns[0], ys: columns[1]}.graph(t, start...), options)
					t.Log(s.Sweeps, "sweeps:", s.Reason)
					for b := range factornode.Var(len(start)) {
						mean, sd := s.Variable(factornode.Values, b)[0], math.Sqrt(s.Variable(factornode.Covariances, b)[0])
						near(t, "share of the certified value and deviation", list(mean/want.Parameters[b], sd/want.Deviations[b]), list(1, 1), within)
					}
				})
			}
		}
	}
}
