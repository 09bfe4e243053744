package pose

import (
	"slices"

	"github.com/lent-inference/lent/factornode/manifold"
)

// Settings implements factornode.Adjustable. They are the edge's measurement.
func (e *Edges) Settings(factor int) []float64 {
	return slices.Clone(e.record(factor)[:e.Coordinates()])
}

// Adjust implements factornode.Adjustable. The information stays as it was given.
func (e *Edges) Adjust(factor int, measurement []float64) error {
	space := e.Signature()[1]
	if err := manifold.Check(space, measurement); err != nil {
		return err
	}
	z, root := e.parts(factor)
	if !e.betweenPoses() {
		copy(z, measurement)
		return nil
	}
	// Negating an angle, or the w of a quaternion, gives the opposite rotation.
	z[len(z)-1] = -z[len(z)-1]
	e.turnRows(root, z)
	copy(z, measurement)
	manifold.Normalise(space, z)
	e.turnRows(root, z)
	return nil
}

// Mount tells that an edge was measured by a sensor at a pose in the frame of its first end. It is not for Polar.
func (e *Edges) Mount(factor int, sensor []float64) {
	z, root := e.parts(factor)
	manifold.Follow(z, sensor, z)
	e.turnRows(root, sensor)
}

func (e *Edges) parts(factor int) (measurement, root []float64) {
	return e.record(factor)[:e.Coordinates()], e.record(factor)[e.Coordinates():][:e.Rows()*e.Rows()]
}
