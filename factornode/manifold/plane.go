package manifold

import "math"

// Pose2 is a position and a heading in the plane.
type Pose2 struct{ X, Y, Angle float64 }

// Pose2At reads the coordinates of an SE(2) variable.
func Pose2At(point []float64) Pose2 { return Pose2{point[0], point[1], point[2]} }

// Store writes the coordinates of p.
func (p Pose2) Store(point []float64) { point[0], point[1], point[2] = p.X, p.Y, p.Angle }

// Compose returns the pose that is at other in p's frame.
func (p Pose2) Compose(other Pose2) Pose2 {
	sin, cos := Sincos(p.Angle)
	return Pose2{p.X + cos*other.X - sin*other.Y, p.Y + sin*other.X + cos*other.Y, Wrap(p.Angle + other.Angle)}
}

// Inverse returns the origin as seen from p.
func (p Pose2) Inverse() Pose2 {
	sin, cos := Sincos(p.Angle)
	return Pose2{-cos*p.X - sin*p.Y, sin*p.X - cos*p.Y, Wrap(-p.Angle)}
}

// exp2 returns the pose that a constant twist reaches from the origin in unit time.
func exp2(x, y, angle float64) Pose2 {
	sinc, versine := arcRatios(angle)
	return Pose2{sinc*x - versine*angle*y, versine*angle*x + sinc*y, angle}
}

// arcRatios returns sin(a)/a and (1 - cos a)/a², by their series where the quotients would cancel.
func arcRatios(a float64) (sinc, versine float64) {
	if s := a * a; s < 1e-3 {
		return 1 + s*(-1./6+s*(1./120-s*(1./5040))), 0.5 + s*(-1./24+s*(1./720-s*(1./40320)))
	}
	sin, cos := Sincos(a)
	return sin / a, (1 - cos) / (a * a)
}

// Wrap returns the angle in (-π, π] that has the same heading.
func Wrap(angle float64) float64 {
	if -math.Pi < angle && angle <= math.Pi {
		return angle
	}
	return angle - 2*math.Pi*math.Ceil((angle-math.Pi)*(0.5/math.Pi))
}

// circleSteps is the number of headings whose sines are tabulated.
const circleSteps = 256

var circle = func() (table [circleSteps]struct{ sin, cos float64 }) {
	// Whole quadrants are copied, so that right angles are exact.
	for i := range circleSteps / 4 {
		sin, cos := math.Sincos(float64(i) * (2 * math.Pi / circleSteps))
		for at := i; at < circleSteps; at += circleSteps / 4 {
			table[at].sin, table[at].cos = sin, cos
			sin, cos = cos, -sin
		}
	}
	return table
}()

// Sincos is math.Sincos to an absolute error of 1e-15, without the branches on
// the quadrant that the headings of a pose graph make unpredictable.
func Sincos(angle float64) (sin, cos float64) {
	if !(math.Abs(angle) < 7) {
		return math.Sincos(angle)
	}
	nearest := int(angle*(circleSteps/(2*math.Pi))+(2*circleSteps+0.5)) - 2*circleSteps
	rest := angle - float64(nearest)*(2*math.Pi/circleSteps)
	s, at := rest*rest, &circle[nearest&(circleSteps-1)]
	restSin, restVersine := rest+rest*s*(-1./6+s*(1./120)), s*(0.5+s*(-1./24+s*(1./720)))
	return at.sin + (at.cos*restSin - at.sin*restVersine), at.cos - (at.sin*restSin + at.cos*restVersine)
}
