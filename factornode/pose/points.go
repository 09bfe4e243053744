package pose

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
)

type (
	sightingRecord        = [2 + 2*2 + 1]float64
	spatialSightingRecord = [3 + 3*3 + 1]float64
)

// sightingOffset is the offset of a record whose error is in the units of its measurement.
func sightingOffset(record []float64, rows int) factornode.Offset {
	offset := factornode.Offset{Value: record[:rows]}
	for _, x := range record[rows:][:rows*rows] {
		offset.Position += x * x / float64(rows)
	}
	return offset
}

// polarOffset has the precision along the line of sight or across it, whichever is less.
func polarOffset(r *sightingRecord) factornode.Offset {
	offset := factornode.Offset{Value: r[:2], Position: square(r[3], r[5])}
	if across := square(r[2], r[4]) / square(r[0], r[1]); across < offset.Position {
		offset.Position = across
	}
	return offset
}

// seen returns a point in the frame of a pose, given the coordinates of both, and the sine and cosine of the pose's angle.
func seen(p *[5]float64) (x, y, sin, cos float64) {
	sin, cos = manifold.Sincos(p[2])
	dx, dy := p[3]-p[0], p[4]-p[1]
	return cos*dx + sin*dy, cos*dy - sin*dx, sin, cos
}

// fillSighting sets a row of a Jacobian, given its derivatives a and b by what seen returns as x and y.
func fillSighting(j *[5]float64, a, b, x, y, sin, cos float64) {
	j[0], j[1], j[2] = -a, -b, a*y-b*x
	j[3], j[4] = a*cos-b*sin, a*sin+b*cos
}

func lineariseSighting(records, points, residuals, jacobians []float64) {
	for i := range len(records) / len(sightingRecord{}) {
		record := (*sightingRecord)(records[i*len(sightingRecord{}):])
		x, y, sin, cos := seen((*[5]float64)(points[5*i:]))
		for row := range 2 {
			a, b := record[2+2*row], record[3+2*row]
			residuals[2*i+row] = a*(x-record[0]) + b*(y-record[1])
			if jacobians != nil {
				fillSighting((*[5]float64)(jacobians[10*i+5*row:]), a, b, x, y, sin, cos)
			}
		}
	}
}

func linearisePolar(records, points, residuals, jacobians []float64) {
	for i := range len(records) / len(sightingRecord{}) {
		z := (*sightingRecord)(records[i*len(sightingRecord{}):])
		x, y, sin, cos := seen((*[5]float64)(points[5*i:]))
		length := math.Sqrt(square(x, y))
		bearing, distance := math.Atan2(z[0]*y-z[1]*x, z[0]*x+z[1]*y), length-math.Sqrt(square(z[0], z[1]))
		// A point that starts on the pose has no bearing, and moves along the measured one.
		alongX, alongY, reach := z[0], z[1], math.Sqrt(square(z[0], z[1]))
		if length > 0 {
			alongX, alongY, reach = x, y, length
		}
		for row := range 2 {
			a, b := z[2+2*row], z[3+2*row]
			if residuals[2*i+row] = a*bearing + b*distance; jacobians != nil {
				a, b = a/(reach*reach), b/reach
				fillSighting((*[5]float64)(jacobians[10*i+5*row:]), b*alongX-a*alongY, b*alongY+a*alongX, x, y, sin, cos)
			}
		}
	}
}

func lineariseSpatialSighting(records, points, residuals, jacobians []float64) {
	for i := range len(records) / len(spatialSightingRecord{}) {
		record, p := (*spatialSightingRecord)(records[i*len(spatialSightingRecord{}):]), (*[10]float64)(points[10*i:])
		rotation := manifold.RotationAt(p[3:])
		position := rotation.Inverse().Apply(manifold.Vector3At(p[7:]).Sub(manifold.Vector3At(p[:])))
		for row := range 3 {
			a := manifold.Vector3At(record[3+3*row:])
			if residuals[3*i+row] = a.Dot(position.Sub(manifold.Vector3At(record[:]))); jacobians != nil {
				j := (*[9]float64)(jacobians[27*i+9*row:])
				a.Scale(-1).Store(j[0:3])
				a.Cross(position).Store(j[3:6])
				rotation.Apply(a).Store(j[6:9])
			}
		}
	}
}
