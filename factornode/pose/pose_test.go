package pose_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/factornode/kindtest"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/factornode/pose"
)

// randomInformation returns a matrix of the given rank, and its upper triangle.
func randomInformation(n, rank int, random *rand.Rand) (*mat.SymDense, []float64) {
	root := mat.NewDense(n, rank, nil)
	root.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, root)
	var information mat.SymDense
	information.SymOuterK(1, root)
	var triangle []float64
	for i := range n {
		triangle = append(triangle, mat.Row(nil, i, &information)[i:]...)
	}
	return &information, triangle
}

// errorOf composes poses as the definition of each geometry says.
func errorOf(geometry pose.Geometry, ends, z []float64) []float64 {
	e := make([]float64, 7)
	switch geometry {
	case pose.Planar:
		manifold.Pose2At(z).Inverse().Compose(manifold.Pose2At(ends).Inverse()).Compose(manifold.Pose2At(ends[3:])).Store(e)
	case pose.Sighting:
		manifold.Pose2At(ends).Inverse().Compose(manifold.Pose2{X: ends[3], Y: ends[4]}).Store(e)
		floats.Sub(e[:2], z)
	case pose.Polar:
		p := manifold.Pose2At(ends).Inverse().Compose(manifold.Pose2{X: ends[3], Y: ends[4]})
		e[0], e[1] = manifold.Wrap(math.Atan2(p.Y, p.X)-math.Atan2(z[1], z[0])), math.Hypot(p.X, p.Y)-math.Hypot(z[0], z[1])
	case pose.SpatialSighting:
		manifold.Pose3At(ends).Inverse().Compose(manifold.Pose3{Position: manifold.Vector3At(ends[7:])}).Position.Sub(manifold.Vector3At(z)).Store(e)
	default:
		manifold.Pose3At(z).Inverse().Compose(manifold.Pose3At(ends).Inverse()).Compose(manifold.Pose3At(ends[7:])).Store(e)
	}
	return e[:geometry.Rows()]
}

func TestResidualsAndJacobiansFollowTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for geometry := range pose.Geometries {
		rows := geometry.Rows()
		for trial := range 40 {
			components := make([]float64, rows)
			for i := range components {
				components[i] = 3 * random.NormFloat64()
			}
			z := manifold.AppendCoordinates(nil, geometry.Signature()[1], components)
			information, triangle := randomInformation(rows, rows-trial%2, random)
			edges := &pose.Edges{Geometry: geometry}
			if err := edges.Add(z, triangle); err != nil {
				t.Fatal(err)
			}
			ends, residual := kindtest.Points(edges, random), make([]float64, rows)
			edges.Linearise(0, 1, ends, residual, nil)
			e := mat.NewVecDense(rows, errorOf(geometry, ends, z))
			if got, want := floats.Dot(residual, residual), mat.Inner(e, information, e); math.Abs(got-want) > 1e-9*(1+want) {
				t.Errorf("%s: chi2 %v, want %v", edges.Kind(), got, want)
			}
			if want := (float64(rows)*math.Log(2*math.Pi) - math.Log(mat.Det(information))) / 2; trial%2 == 0 && math.Abs(edges.LogNormaliser(0)-want) > 1e-8 {
				t.Errorf("%s: log normaliser %v, want %v", edges.Kind(), edges.LogNormaliser(0), want)
			}
			if err := kindtest.Jacobians(edges, ends); err != nil {
				t.Errorf("%s: %v", edges.Kind(), err)
			}
		}
	}
}

func TestIndefiniteInformationIsReportedAndClipped(t *testing.T) {
	edges := &pose.Edges{Geometry: pose.Sighting}
	if err := edges.Add([]float64{0, 0}, []float64{1, 2, 1}); !errors.Is(err, pose.ErrIndefinite) {
		t.Fatalf("got %v", err)
	}
	residual := make([]float64, 2)
	// What is left has the eigenvalue 3 along (1, 1).
	edges.Linearise(0, 1, []float64{0, 0, 0, 2, 0}, residual, nil)
	if chi2 := floats.Dot(residual, residual); math.Abs(chi2-6) > 1e-12 {
		t.Errorf("chi2 %v, want 6", chi2)
	}
}
