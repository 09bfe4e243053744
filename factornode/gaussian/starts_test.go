package gaussian_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/jobtest"
)

// fitsItsNoise fails unless chi2 is within four standard deviations of its degrees of freedom, as at the true minimum.
func fitsItsNoise(t *testing.T, g *factornode.Graph, s solved) {
	t.Helper()
	view, _ := factornode.NewView(g)
	freedoms := 0.0
	for _, group := range g.Groups() {
		if kind, ok := group.Batch.(factornode.Residual); ok {
			freedoms += float64(kind.Len() * kind.Rows())
		}
	}
	for v := range factornode.Var(len(g.Spaces())) {
		freedoms -= float64(view.Size(v))
	}
	if chi2 := s.Figures[factornode.Chi2]; !(math.Abs(chi2-freedoms) < 4*math.Sqrt(2*freedoms)) || s.Sweeps > 25 {
		t.Errorf("chi2 is %v after %d sweeps, with %v degrees of freedom", chi2, s.Sweeps, freedoms)
	}
}

func TestVeryNoisyLandmarkGraphsReachTheTrueMinimum(t *testing.T) {
	for seed := range uint64(6) {
		g := graphOf(t, jobtest.Drive{Poses: 1000, Noise: 0.2, Landmarks: true, Seed: seed})
		fitsItsNoise(t, g, solve(t, g, itemised(belief.Max, 0)))
	}
}

// A receiver far from the origin gives the only hold, and the file starts with the wrong heading.
func TestPriorsOnPositionsTurnTheWholeMap(t *testing.T) {
	for _, spatial := range []bool{false, true} {
		drive, random := jobtest.Drive{Poses: 300, Noise: 0.03, Spatial: spatial, FromTruth: true}, rand.New(rand.NewPCG(1, 0))
		text, _ := drive.G2o()
		var priors strings.Builder
		truth := read(t, text, format.Options{})
		for v := 0; v < drive.Poses; v += 10 {
			at := truth.Start(factornode.Var(v))
			x, y := 5e5-at[0]+random.NormFloat64(), 4e6-at[1]+random.NormFloat64()
			if spatial {
				fmt.Fprintln(&priors, "EDGE_SE3_PRIORXYZ", v, x, y, random.NormFloat64(), "1 0 0 1 0 1")
			} else {
				fmt.Fprintln(&priors, "EDGE_PRIOR_SE2_XY", v, x, y, "1 0 1")
			}
		}
		g := read(t, text+priors.String(), format.Options{})
		fitsItsNoise(t, g, solve(t, g, itemised(belief.Sum, 0)))
	}
}

// Least squares gives a few false closures so much leverage on a bare loop that it winds the odometry up.
func TestFalseClosuresDoNotWindALoop(t *testing.T) {
	const lap = 100
	for seed := range uint64(4) {
		var text strings.Builder
		random := rand.New(rand.NewPCG(seed, 0))
		edge := func(from, to int, z manifold.Pose2) {
			fmt.Fprintln(&text, "EDGE_SE2", from, to, z.X+0.05*random.NormFloat64(), z.Y+0.05*random.NormFloat64(), z.Angle+0.01*random.NormFloat64(), "400 0 0 400 0 10000")
		}
		for i := 1; i < 2*lap; i++ {
			if edge(i-1, i, manifold.Pose2{X: 1, Angle: 2 * math.Pi / lap}); i >= lap && i%5 == 0 {
				edge(i-lap, i, manifold.Pose2{})
			}
		}
		var wrong []string
		for range 4 {
			from := random.IntN(lap)
			to := from + 20 + random.IntN(60)
			edge(from, to, manifold.Pose2{Angle: 6 * random.Float64()})
			wrong = append(wrong, fmt.Sprint(from, to))
		}
		for _, trust := range []string{"odometry", "none"} {
			got := outliersOf(solve(t, read(t, text.String(), format.Options{Robust: "graduated", Trust: trust}), itemised(belief.Max, 0)))
			for _, ends := range wrong {
				if !got[ends] || len(got) > len(wrong)+1 {
					t.Fatalf("seed %d, trusting %s: %v are turned down, want %v", seed, trust, got, wrong)
				}
			}
		}
	}
}

func TestTheOptimumAloneHasALogDeterminant(t *testing.T) {
	g := graphOf(t, jobtest.Drive{Poses: 200, Noise: 0.05})
	best, all := solve(t, g, itemised(belief.Max, 0)), solve(t, g, itemised(belief.Sum, 0))
	nearShare(t, "log determinant", best.Figures[factornode.LogDeterminant], all.Figures[factornode.LogDeterminant], 1e-4)
}

// Without noise the linear start is the answer, even if only landmarks tie the poses together.
func TestTheLinearStartOfExactSightingsIsTheOptimum(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 0))
	for _, spatial := range []bool{false, true} {
		vector := func(planar, other float64) manifold.Vector3 {
			if spatial {
				planar, other = max(planar, other), max(planar, other)
			}
			return manifold.Vector3{X: planar * random.NormFloat64(), Y: planar * random.NormFloat64(), Z: other * random.NormFloat64()}
		}
		var points []manifold.Vector3
		for range 25 {
			points = append(points, vector(5, 0))
		}
		text := []byte("PARAMS_SE3OFFSET 0 0 0 0 0 0 0 1\n")
		// The first points are held where they are, so that the start must also turn the map the right way.
		for id, point := range points[:6] {
			if spatial {
				text = fmt.Appendln(text, "EDGE_POINTXYZ_PRIOR", 100+id, point.X, point.Y, point.Z, "1 0 0 1 0 1")
			} else {
				text = fmt.Appendln(text, "EDGE_PRIOR_XY", 100+id, point.X, point.Y, "1 0 1")
			}
		}
		for id := range 20 {
			back := manifold.Exp3(vector(5, 0), vector(0, 2)).Inverse()
			for k, point := range points[id : id+6] {
				if z := back.Compose(manifold.Pose3{Position: point}).Position; spatial {
					text = fmt.Appendln(text, "EDGE_SE3_TRACKXYZ", id, 100+id+k, 0, z.X, z.Y, z.Z, "100 0 0 100 0 100")
				} else {
					text = fmt.Appendln(text, "EDGE_SE2_XY", id, 100+id+k, z.X, z.Y, "100 0 100")
				}
			}
		}
		if s := solve(t, read(t, string(text), format.Options{}), itemised(belief.Max, 0)); s.Sweeps > 1 || s.Figures[factornode.Chi2] > 1e-12 {
			t.Errorf("in space %v: chi2 is %v after %d sweeps", spatial, s.Figures[factornode.Chi2], s.Sweeps)
		}
	}
}
