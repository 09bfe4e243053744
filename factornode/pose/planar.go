package pose

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
)

type planarRecord = [3 + 3*3 + 1]float64

func square(x, y float64) float64 { return x*x + y*y }

func planarOffset(r *planarRecord) factornode.Offset {
	return factornode.Offset{
		Value:    r[:3],
		Position: (square(r[3], r[4]) + square(r[6], r[7]) + square(r[9], r[10])) / 2,
		Rotation: square(r[5], r[8]) + r[11]*r[11],
	}
}

func linearisePlanar(records, points, residuals, jacobians []float64) {
	for i := range len(records) / len(planarRecord{}) {
		record, p := (*planarRecord)(records[i*len(planarRecord{}):]), (*[6]float64)(points[6*i:])
		sin, cos := manifold.Sincos(p[2])
		dx, dy := p[3]-p[0], p[4]-p[1]
		x, y := cos*dx+sin*dy, cos*dy-sin*dx
		ex, ey, angle := x-record[0], y-record[1], manifold.Wrap(p[5]-p[2]-record[2])
		r := (*[3]float64)(residuals[3*i:])
		r[0] = record[3]*ex + record[4]*ey + record[5]*angle
		r[1] = record[6]*ex + record[7]*ey + record[8]*angle
		r[2] = record[9]*ex + record[10]*ey + record[11]*angle
		if jacobians == nil {
			continue
		}
		sin, cos = manifold.Sincos(p[5] - p[2])
		for row := range 3 {
			a, b, c := record[3+3*row], record[4+3*row], record[5+3*row]
			j := (*[6]float64)(jacobians[18*i+6*row:])
			j[0], j[1], j[2] = -a, -b, a*y-b*x-c
			j[3], j[4], j[5] = a*cos+b*sin, b*cos-a*sin, c
		}
	}
}
