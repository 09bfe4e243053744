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
	sin, cos := math.Sincos(p.Angle)
	return Pose2{p.X + cos*other.X - sin*other.Y, p.Y + sin*other.X + cos*other.Y, Wrap(p.Angle + other.Angle)}
}

// Inverse returns the origin as seen from p.
func (p Pose2) Inverse() Pose2 {
	sin, cos := math.Sincos(p.Angle)
	return Pose2{-cos*p.X - sin*p.Y, sin*p.X - cos*p.Y, Wrap(-p.Angle)}
}

// Exp2 returns the pose that a constant twist reaches from the origin in unit time.
func Exp2(x, y, angle float64) Pose2 {
	sinc, versine := arcRatios(angle)
	return Pose2{sinc*x - versine*angle*y, versine*angle*x + sinc*y, angle}
}

// arcRatios returns sin(a)/a and (1 - cos a)/a², by their series where the quotients would cancel.
func arcRatios(a float64) (sinc, versine float64) {
	if s := a * a; s < 1e-3 {
		return 1 + s*(-1./6+s*(1./120-s*(1./5040))), 0.5 + s*(-1./24+s*(1./720-s*(1./40320)))
	}
	sin, cos := math.Sincos(a)
	return sin / a, (1 - cos) / (a * a)
}

// Wrap returns the angle in (-π, π] that has the same heading.
func Wrap(angle float64) float64 {
	if -math.Pi < angle && angle <= math.Pi {
		return angle
	}
	return angle - 2*math.Pi*math.Ceil((angle-math.Pi)*(0.5/math.Pi))
}
