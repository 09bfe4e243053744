// Package manifold moves the values of continuous variables: vectors, and poses
// in SE(2) and SE(3).
//
// A step of a pose is a twist in the pose's own frame, translation first. It is
// taken by the exponential of the group, so steps that describe one rigid motion
// of many poses keep those poses rigid, however large the motion is.
package manifold

import (
	"fmt"
	"math"

	"github.com/lent-inference/lent/factornode"
)

// Check returns an error for a 3D pose whose quaternion cannot be brought to unit length.
func Check(space factornode.Space, point []float64) error {
	if space.Type == factornode.SE3Space {
		q := Pose3At(point).Rotation
		if length := math.Sqrt(q.Dot(q.Vector3) + q.W*q.W); !(length > 1e-6 && length < 1e6) {
			return fmt.Errorf("expected a unit quaternion, found one of length %v", length)
		}
	}
	return nil
}

// Normalise wraps the angle of a 2D pose, and brings the quaternion of a 3D pose to unit length.
func Normalise(space factornode.Space, point []float64) {
	switch space.Type {
	case factornode.SE2Space:
		point[2] = Wrap(point[2])
	case factornode.SE3Space:
		Pose3At(point).Store(point)
	}
}

// Origin sets point to the zero vector, or to the pose that moves nothing.
func Origin(space factornode.Space, point []float64) {
	clear(point)
	if space.Type == factornode.SE3Space {
		point[6] = 1
	}
}

// Retract sets to, which may be from, to the point that step leads to.
func Retract(space factornode.Space, to, from, step []float64) {
	switch space.Type {
	case factornode.SE2Space:
		Pose2At(from).Compose(exp2(step[0], step[1], step[2])).Store(to)
	case factornode.SE3Space:
		Pose3At(from).Compose(Exp3(Vector3At(step), Vector3At(step[3:]))).Store(to)
	default:
		for i := range to {
			to[i] = from[i] + step[i]
		}
	}
}

// AppendComponents appends a point as users read it, with a number for each
// degree of freedom: the rotation of a 3D pose becomes a rotation vector.
func AppendComponents(dst []float64, space factornode.Space, point []float64) []float64 {
	if space.Type != factornode.SE3Space {
		return append(dst, point...)
	}
	turn := Pose3At(point).Rotation.Log()
	return append(dst, point[0], point[1], point[2], turn.X, turn.Y, turn.Z)
}

// AppendCoordinates undoes AppendComponents.
func AppendCoordinates(dst []float64, space factornode.Space, components []float64) []float64 {
	if space.Type != factornode.SE3Space {
		return append(dst, components...)
	}
	q := Exp3(Vector3{}, Vector3At(components[3:])).Rotation
	return append(dst, components[0], components[1], components[2], q.X, q.Y, q.Z, q.W)
}

// Follow sets to, which may be offset, to the pose or the point that is at an offset in the frame of a pose.
func Follow(to, pose, offset []float64) {
	// A point counts as a pose that is not turned.
	step := [7]float64{6: 1}
	if copy(step[:], offset); len(pose) == 3 {
		Pose2At(pose).Compose(Pose2At(step[:])).Store(step[:])
	} else {
		Pose3At(pose).Compose(Pose3At(step[:])).Store(step[:])
	}
	copy(to, step[:len(offset)])
}
