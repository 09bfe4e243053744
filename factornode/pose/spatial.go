package pose

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
)

type spatialRecord = [7 + 6*6 + 1]float64

// rootRow returns the weights that a row of the root gives to the position and to the quaternion.
func rootRow(record *spatialRecord, row int) (position, turn manifold.Vector3) {
	s := (*[6]float64)(record[7+6*row:])
	return manifold.Vector3At(s[:3]), manifold.Vector3At(s[3:])
}

func spatialOffset(record *spatialRecord) factornode.Offset {
	offset := factornode.Offset{Value: record[:7]}
	for row := range 6 {
		position, turn := rootRow(record, row)
		offset.Position += position.Dot(position) / 3
		offset.Rotation += turn.Dot(turn) / 12 // The quaternion moves by half the angle.
	}
	return offset
}

func lineariseSpatial(records, points, residuals, jacobians []float64) {
	for i := range len(records) / len(spatialRecord{}) {
		record, p := (*spatialRecord)(records[i*len(spatialRecord{}):]), (*[14]float64)(points[14*i:])
		back := manifold.RotationAt(p[3:]).Inverse()
		position, rotation := back.Apply(manifold.Vector3At(p[7:]).Sub(manifold.Vector3At(p[:]))), back.Compose(manifold.RotationAt(p[10:]))
		shift, q := position.Sub(manifold.Vector3At(record[:])), manifold.RotationAt(record[3:]).Inverse().Compose(rotation)
		sign := math.Copysign(1, q.W)
		q = manifold.Rotation{Vector3: q.Scale(sign), W: sign * q.W}
		r := (*[6]float64)(residuals[6*i:])
		for row := range r {
			a, b := rootRow(record, row)
			r[row] = a.Dot(shift) + b.Dot(q.Vector3)
		}
		if jacobians == nil {
			continue
		}
		x, y, z := rotation.Rows()
		for row := range r {
			a, b := rootRow(record, row)
			turn := b.Scale(q.W).Add(b.Cross(q.Vector3)).Scale(0.5)
			j := (*[12]float64)(jacobians[72*i+12*row:])
			a.Scale(-1).Store(j[0:3])
			a.Cross(position).Sub(manifold.Vector3{X: x.Dot(turn), Y: y.Dot(turn), Z: z.Dot(turn)}).Store(j[3:6])
			x.Scale(a.X).Add(y.Scale(a.Y)).Add(z.Scale(a.Z)).Store(j[6:9])
			turn.Store(j[9:12])
		}
	}
}
