package report

import (
	"math"
	"slices"

	"gonum.org/v1/plot/vg"

	"github.com/lent-inference/lent/factornode/manifold"
)

// ellipse is the uncertainty of a place's position, in its own frame.
type ellipse struct {
	place
	covariance [3][3]float64
}

// outline returns the points around the origin of the region that holds the position with a probability of 95%.
func (w view) outline(e *ellipse) (xs, ys []float64) {
	const corners, radius = 40, 2.447747
	back := manifold.Exp3(manifold.Vector3{}, e.turn).Rotation.Inverse()
	between := func(a, b manifold.Vector3) float64 {
		a, b = back.Apply(a), back.Apply(b)
		row := func(i int) float64 { return manifold.Vector3At(e.covariance[i][:]).Dot(b) }
		return a.X*row(0) + a.Y*row(1) + a.Z*row(2)
	}
	xx, xy, yy := between(w.right, w.right), between(w.right, w.up), between(w.up, w.up)
	middle, spread := (xx+yy)/2, math.Hypot((xx-yy)/2, xy)
	long, short := radius*math.Sqrt(max(middle+spread, 0)), radius*math.Sqrt(max(middle-spread, 0))
	tiltSin, tiltCos := math.Sincos(math.Atan2(2*xy, xx-yy) / 2)
	for i := range corners + 1 {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / corners)
		xs, ys = append(xs, long*cos*tiltCos-short*sin*tiltSin), append(ys, long*cos*tiltSin+short*sin*tiltCos)
	}
	return xs, ys
}

// reach returns half the length of an ellipse.
func (w view) reach(e *ellipse) float64 {
	xs, ys := w.outline(e)
	return math.Hypot(xs[0], ys[0])
}

// magnification returns the round factor that makes ellipses large enough to see and small enough to tell apart.
func (t *trajectory) magnification(w view, across float64) float64 {
	var radii []float64
	for _, e := range t.ellipses {
		radii = append(radii, w.reach(e))
	}
	if slices.Sort(radii); len(radii) == 0 || radii[len(radii)*3/4] == 0 {
		return 1
	}
	switch share := radii[len(radii)*3/4] / across; {
	case share < 0.006:
		return roundUp(0.01 / share)
	case share > 0.08:
		return roundUp(0.03 / share)
	}
	return 1
}

// apart returns the ellipses, from the last one back, that would not pile up on those before them.
func (t *trajectory) apart(w view, magnified float64) (kept []*ellipse) {
	for _, e := range slices.Backward(t.ellipses) {
		x, y := w.of(e.place)
		room := magnified * w.reach(e)
		if !slices.ContainsFunc(kept, func(other *ellipse) bool {
			otherX, otherY := w.of(other.place)
			return math.Hypot(x-otherX, y-otherY) < room
		}) {
			kept = append(kept, e)
		}
	}
	return kept
}

func paintEllipse(s surface, w view, e *ellipse, magnified float64) {
	x, y := w.of(e.place)
	xs, ys := w.outline(e)
	var around []vg.Point
	for i := range xs {
		around = append(around, s.at(x+magnified*xs[i], y+magnified*ys[i]))
	}
	s.FillPolygon(faded(amber, 0.16), s.ClipPolygonXY(around))
	s.StrokeLines(stroke(amber, 0.8), s.ClipLinesXY(around)...)
}
