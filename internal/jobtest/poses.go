package jobtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/lent-inference/lent/factornode/manifold"
)

// Drive describes a robot that wanders along the streets of a square town.
type Drive struct {
	Poses int
	// Spatial gives poses in three dimensions, each tilted at random.
	Spatial bool
	// Landmarks, in the plane, puts a point at each crossing, and closes loops only by seeing those.
	Landmarks bool
	// Noise is the standard deviation of an angle. That of a length is 0.05.
	Noise float64
	// FalseShare is the chance that a loop closure is followed by a false one.
	FalseShare float64
	// FromTruth starts at the true poses, not at chained odometry.
	FromTruth bool
	Seed      uint64
}

const (
	lengthNoise = 0.05
	blockSide   = 4
)

// G2o returns the drive as a pose graph, and the ends of its false closures as "FROM TO".
func (d Drive) G2o() (text string, falseClosures map[string]bool) {
	w := driveWriter{Drive: d, random: rand.New(rand.NewPCG(d.Seed, 3))}
	side := blockSide * max(1, int(math.Sqrt(float64(d.Poses)/20)))
	var truth []manifold.Pose3
	var guess manifold.Pose3
	latest, falseClosures := map[[2]int]int{}, map[string]bool{}
	at, heading := [2]int{}, 0
	for i := range d.Poses {
		truth = append(truth, w.poseAt(at, heading))
		if i == 0 {
			guess = truth[0]
		} else {
			guess = guess.Compose(w.edge(i-1, i, truth[i-1].Inverse().Compose(truth[i])))
		}
		if d.FromTruth {
			guess = truth[i]
		}
		w.vertex(i, guess)
		crossing := at[0]%blockSide == 0 && at[1]%blockSide == 0
		switch before, seen := latest[at]; {
		case d.Landmarks:
			w.sight(i, truth[i], at, side)
		case seen && w.random.IntN(2) == 0:
			w.edge(before, i, truth[before].Inverse().Compose(truth[i]))
			if other := w.random.IntN(i - 1); w.random.Float64() < d.FalseShare && truth[other].Position != truth[i].Position {
				w.edge(other, i, w.poseAt([2]int{}, w.random.IntN(4)))
				falseClosures[fmt.Sprint(other, i)] = true
			}
		}
		latest[at] = i
		at, heading = w.advance(at, heading, crossing, side)
	}
	return w.vertices.String() + w.edges.String(), falseClosures
}

type driveWriter struct {
	Drive
	random          *rand.Rand
	vertices, edges strings.Builder
}

func (w *driveWriter) advance(at [2]int, heading int, mayTurn bool, side int) (to [2]int, newHeading int) {
	steps := [4][2]int{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}
	for {
		if newHeading = heading; mayTurn {
			newHeading = (heading + 3 + w.random.IntN(3)) % 4
		}
		if to = [2]int{at[0] + steps[newHeading][0], at[1] + steps[newHeading][1]}; min(to[0], to[1]) >= 0 && max(to[0], to[1]) <= side {
			return to, newHeading
		}
	}
}

// vector returns noise along the given axes, of which those in spatial count only in three dimensions.
func (w *driveWriter) vector(planar, spatial manifold.Vector3) manifold.Vector3 {
	if w.Spatial {
		planar = planar.Add(spatial)
	}
	return manifold.Vector3{X: planar.X * w.random.NormFloat64(), Y: planar.Y * w.random.NormFloat64(), Z: planar.Z * w.random.NormFloat64()}
}

func (w *driveWriter) poseAt(at [2]int, heading int) manifold.Pose3 {
	turn := w.vector(manifold.Vector3{}, manifold.Vector3{X: 0.5, Y: 0.5}).Add(manifold.Vector3{Z: float64(heading) * math.Pi / 2})
	return manifold.Pose3{Position: manifold.Vector3{X: float64(at[0]), Y: float64(at[1])}, Rotation: manifold.Exp3(manifold.Vector3{}, turn).Rotation}
}

func (w *driveWriter) coordinates(p manifold.Pose3) string {
	if q := p.Rotation; w.Spatial {
		return fmt.Sprintf("%.5f %.5f %.5f %.7f %.7f %.7f %.7f", p.Position.X, p.Position.Y, p.Position.Z, q.X, q.Y, q.Z, q.W)
	}
	return fmt.Sprintf("%.5f %.5f %.6f", p.Position.X, p.Position.Y, p.Rotation.Log().Z)
}

func (w *driveWriter) tag() string {
	if w.Spatial {
		return "SE3:QUAT"
	}
	return "SE2"
}

func (w *driveWriter) vertex(id int, p manifold.Pose3) {
	fmt.Fprintf(&w.vertices, "VERTEX_%s %d %s\n", w.tag(), id, w.coordinates(p))
}

// edge writes a noisy measurement of an offset, and returns it.
func (w *driveWriter) edge(from, to int, offset manifold.Pose3) manifold.Pose3 {
	measured := offset.Compose(manifold.Exp3(
		w.vector(manifold.Vector3{X: lengthNoise, Y: lengthNoise}, manifold.Vector3{Z: lengthNoise}),
		w.vector(manifold.Vector3{Z: w.Noise}, manifold.Vector3{X: w.Noise, Y: w.Noise})))
	length, angle := 1/(lengthNoise*lengthNoise), 1/(w.Noise*w.Noise)
	information := fmt.Sprintf("%.6g 0 0 %.6[1]g 0 %.6g", length, angle)
	if w.Spatial {
		information = fmt.Sprintf("%.6g 0 0 0 0 0 %.6[1]g 0 0 0 0 %.6[1]g 0 0 0 %.6[2]g 0 0 %.6[2]g 0 %.6[2]g", length, 4*angle)
	}
	fmt.Fprintf(&w.edges, "EDGE_%s %d %d %s %s\n", w.tag(), from, to, w.coordinates(measured), information)
	return measured
}

// sight writes a sighting of the landmark beside the nearest crossing. Landmarks have no vertex lines.
func (w *driveWriter) sight(id int, from manifold.Pose3, at [2]int, side int) {
	x, y := (at[0]+blockSide/2)/blockSide*blockSide, (at[1]+blockSide/2)/blockSide*blockSide
	point := manifold.Pose3{Position: manifold.Vector3{X: float64(x) + 0.5, Y: float64(y) + 0.5}}
	seen := from.Inverse().Compose(point).Position.Add(w.vector(manifold.Vector3{X: 0.2, Y: 0.2}, manifold.Vector3{}))
	fmt.Fprintf(&w.edges, "EDGE_SE2_XY %d %d %.5f %.5f 25 0 25\n", id, w.Poses+x*(side+1)+y, seen.X, seen.Y)
}
