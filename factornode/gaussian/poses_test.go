package gaussian_test

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/gaussian"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/jobtest"
)

func read(t *testing.T, text string, options format.Options) *factornode.Graph {
	t.Helper()
	model, err := format.Read("drive.g2o", strings.NewReader(text), options)
	jobtest.Must(t, err)
	return model.Graph
}

func graphOf(t *testing.T, drive jobtest.Drive) *factornode.Graph {
	text, _ := drive.G2o()
	return read(t, text, format.Options{})
}

func drives(poses int, noise float64, seed uint64) map[string]jobtest.Drive {
	return map[string]jobtest.Drive{
		"plane":     {Poses: poses, Noise: noise, Seed: seed},
		"space":     {Poses: poses, Noise: noise, Seed: seed, Spatial: true},
		"landmarks": {Poses: poses, Noise: noise / 2, Seed: seed, Landmarks: true},
	}
}

func TestPoseGraphsAgreeWithDenseAlgebra(t *testing.T) {
	for name, drive := range drives(50, 0.1, 1) {
		for _, grain := range []int{0, 1, 7} {
			t.Run(fmt.Sprint(name, grain), func(t *testing.T) {
				if grain == 7 {
					gaussian.SliceFinely(t)
				}
				text, _ := drive.G2o()
				g := read(t, text+"FIX 3 40\n", format.Options{})
				s := solve(t, g, itemised(belief.Sum, grain))
				checkAgainstDense(t, g, s, belief.Sum, 2e-6)
				free := len(newDense(g, g.Start).gradient)
				near(t, "the sum of the gaps", list(s.Entry.Total.Gap), list(float64(free)/2), 1e-9)
				best := solve(t, g, itemised(belief.Max, grain))
				checkAgainstDense(t, g, best, belief.Max, 2e-2)
				near(t, "chi2", list(best.Figures[factornode.Chi2]), list(s.Figures[factornode.Chi2]), 1e-6)
			})
		}
	}
}

func TestPoorStartsReachTheMinimumThatTheTruthLeadsTo(t *testing.T) {
	for seed := range uint64(2) {
		for name, drive := range drives(700, 0.12, seed) {
			poor := solve(t, graphOf(t, drive), itemised(belief.Max, 0))
			drive.FromTruth = true
			want := solve(t, graphOf(t, drive), itemised(belief.Max, 0))
			near(t, name, list(poor.Figures[factornode.Chi2]), list(want.Figures[factornode.Chi2]), 1e-5)
		}
	}
}

func TestLargeResidualsConvergeInAFewDozenSteps(t *testing.T) {
	text, _ := jobtest.Drive{Poses: 120, Noise: 0.04, FalseShare: 0.3, Seed: 1}.G2o()
	g := read(t, text, format.Options{})
	s := solve(t, g, itemised(belief.Sum, 50))
	checkAgainstDense(t, g, s, belief.Sum, 2e-6)
	if robust := solve(t, read(t, text, format.Options{Robust: "huber:1"}), itemised(belief.Sum, 0)); max(s.Sweeps, robust.Sweeps) > 80 {
		t.Errorf("%d sweeps, and %d under Huber's loss", s.Sweeps, robust.Sweeps)
	}
}

// A loop that is wound once too often is a minimum at which no edge looks wrong.
func TestAStartInAWrongMinimumIsLeft(t *testing.T) {
	const poses = 60
	var text strings.Builder
	for i := range poses {
		turn, radius := 4*math.Pi*float64(i)/poses, poses/(4*math.Pi)
		fmt.Fprintln(&text, "VERTEX_SE2", i, radius*math.Sin(turn), -radius*math.Cos(turn), turn)
		fmt.Fprintln(&text, "EDGE_SE2", i, (i+1)%poses, 1, 0, 2*math.Pi/poses, "10 0 0 10 0 1000")
	}
	s := solve(t, read(t, text.String(), format.Options{}), itemised(belief.Sum, 0))
	near(t, "chi2", list(s.Figures[factornode.Chi2]), list(0), 1e-9)
}

func TestAGoodStartIsNotReplaced(t *testing.T) {
	for _, fromTruth := range []bool{true, false} {
		s := solve(t, graphOf(t, jobtest.Drive{Poses: 400, Noise: 0.04, FromTruth: fromTruth}), itemised(belief.Max, 0))
		if replaced := len(s.Notes) > 0 && strings.Contains(s.Notes[0].Message, "start was poor"); replaced == fromTruth {
			t.Errorf("from the truth %v, the notes are %v", fromTruth, s.Notes)
		}
	}
}

// jobtest.Run asks for accounts in rounds that depend on its seed, and takes turns in another order.
func TestRequestsAndTheOrderOfTurnsChangeNoBit(t *testing.T) {
	text, _ := jobtest.Drive{Poses: 200, Noise: 0.05, FalseShare: 0.1}.G2o()
	g := read(t, text, format.Options{Robust: "graduated"})
	var first []byte
	for seed := range uint64(3) {
		options := itemised(belief.Sum, 40)
		options.Seed += seed
		s := solve(t, g, options)
		bits := fmt.Append(nil, s.Figures, s.Entry, s.Variable(factornode.Values, 150), s.Variable(factornode.Covariances, 150))
		if first != nil && !bytes.Equal(bits, first) {
			t.Fatalf("%s\n%s", first, bits)
		}
		first = bits
	}
}

func outliersOf(s solved) map[string]bool {
	found := map[string]bool{}
	for f := range factornode.FactorID(s.Graph.Factors()) {
		if scope := s.Graph.Scope(f); s.Factor(factornode.Outliers, f) != nil {
			found[s.Graph.VariableName(scope[0])+" "+s.Graph.VariableName(scope[1])] = true
		}
	}
	return found
}

func TestRobustLossesTurnDownFalseClosures(t *testing.T) {
	for _, spatial := range []bool{false, true} {
		text, want := jobtest.Drive{Poses: 300, Noise: 0.02, FalseShare: 0.1, Spatial: spatial, Seed: 2}.G2o()
		for _, options := range []format.Options{{Robust: "graduated"}, {Robust: "graduated", Trust: "none"}, {Robust: "cauchy:3"}} {
			s := solve(t, read(t, text, options), itemised(belief.Sum, 0))
			got := outliersOf(s)
			maps.DeleteFunc(got, func(ends string, _ bool) bool { return !want[ends] })
			if extra := int(s.Figures["outliers"]) - len(got); len(want) < 5 || len(got) < len(want) || extra > 2 {
				t.Errorf("%+v in space %v: %d of %d false closures were turned down, and %d true ones", options, spatial, len(got), len(want), extra)
			}
		}
		plain, huber := solve(t, read(t, text, format.Options{}), itemised(belief.Max, 0)), solve(t, read(t, text, format.Options{Robust: "huber:2"}), itemised(belief.Max, 0))
		hint := plain.Notes[len(plain.Notes)-1]
		if !strings.Contains(hint.Message, "--robust graduated") || len(hint.Factors) != 5 {
			t.Errorf("without a loss, the last note is %v", hint)
		}
		if !(huber.Figures["robust_chi2"] < plain.Figures[factornode.Chi2] && plain.Figures[factornode.Chi2] < huber.Figures[factornode.Chi2]) {
			t.Errorf("Huber's loss gave %v, and none %v", huber.Figures, plain.Figures)
		}
	}
}

func TestAPoseThatCanTurnIsNamed(t *testing.T) {
	// Pose 9 and the one after it hang on a single landmark.
	text := "EDGE_SE2 0 1 1 0 0 1 0 0 1 0 1\nEDGE_SE2_XY 1 5 2 1 1 0 1\nEDGE_SE2_XY 9 5 3 1 1 0 1\nEDGE_SE2 9 10 1 0 0 1 0 0 1 0 1\n"
	for _, at := range []belief.Temperature{belief.Sum, belief.Max} {
		if got := fault(t, read(t, text, format.Options{}), itemised(at, 0), factornode.NoAnswer); !strings.HasPrefix(got.Message, "9 and 10 can move together in one direction") {
			t.Error(got)
		}
	}
}

func TestALimitOfSweepsIsNotConvergence(t *testing.T) {
	g := graphOf(t, jobtest.Drive{Poses: 100, Noise: 0.1})
	for sweeps, tolerance := range map[int64]float64{1: 1e-6, 30: 0} {
		options := itemised(belief.Sum, 0)
		options.Sweeps, options.Tolerance = sweeps, tolerance
		s, err := attempt(g, options)
		if err != nil || s.Converged || s.Sweeps != sweeps || !s.Has(factornode.Covariances) {
			t.Errorf("%d sweeps gave %v, %+v", sweeps, err, s.Status)
		}
	}
}
