package newton

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
)

// A pose graph's own start is found by two linear problems. The first treats each
// rotation matrix as free numbers, and its solution is rounded to true rotations.
// The second finds the positions that go with those. In the plane the unknowns of
// a rotation are its cosine and sine. In space each side has one row of its matrix.
//
// Offsets are linear in those numbers and the positions together. So under Frames
// the first problem has the positions too, and learns of rotations from sightings.

// faint is the weight of an offset that is only to hold what nothing else does.
const faint = 1e-7

// turns tells whether an offset says anything of a rotation.
func turns(offset factornode.Offset) bool { return offset.Rotation > 1e-14*offset.Position }

// relax fills the chunk's Jacobians for a system other than Steps, and adds to the gradient of each side.
func (t *Term) relax() {
	if t.rows == 0 {
		return
	}
	p, kind := t.problem, t.kind.(factornode.Relative)
	space := t.signature[0]
	for factor := t.first; factor < t.end; factor++ {
		offset, ends, jacobian := kind.Offset(factor), t.Scope(int32(factor)), t.Jacobian(int32(factor))
		if !turns(offset) {
			offset.Rotation = faint * offset.Position
		}
		if p.Task.Leeway > 0 && t.doubted(factor) {
			offset.Position, offset.Rotation = faint*offset.Position, faint*offset.Rotation
		}
		if p.Task.System == Positions {
			jacobian[1] = math.Sqrt(offset.Position)
			jacobian[0] = -jacobian[1]
			p.pullApart(ends, offset.Position, turned(space, p.point(p.trial, int(ends[0])), offset.Value))
			continue
		}
		clear(jacobian)
		if isPose(t.signature[1]) {
			t.fillTurn(jacobian, offset)
		}
		if p.Task.System == Frames {
			t.fillShift(jacobian, offset)
		}
		t.pullToFixed(jacobian, ends)
	}
}

// fillTurn sets the first rows of a Jacobian: the second end's rotation less the first's, turned by the offset.
func (t *Term) fillTurn(jacobian []float64, offset factornode.Offset) {
	k, second := math.Sqrt(offset.Rotation), t.Widths[0]
	if t.signature[0].Type == factornode.SE2Space {
		sin, cos := manifold.Sincos(offset.Value[2])
		upper, lower := jacobian, jacobian[t.Columns:]
		upper[0], upper[1], upper[second] = -k*cos, k*sin, k
		lower[0], lower[1], lower[second+1] = -k*sin, -k*cos, k
		return
	}
	x, y, z := manifold.RotationAt(offset.Value[3:]).Inverse().Rows()
	for row, turn := range [...]manifold.Vector3{x, y, z} {
		turn.Scale(-k).Store(jacobian[row*t.Columns:])
		jacobian[row*t.Columns+second+row] = k
	}
}

// fillShift sets the last rows of a Jacobian: the second end's position less the first's, and less the turned offset.
func (t *Term) fillShift(jacobian []float64, offset factornode.Offset) {
	k, z, last := math.Sqrt(offset.Position), offset.Value, t.Columns-1
	lower := jacobian[len(jacobian)-t.Columns:]
	if t.signature[0].Type == factornode.SE2Space {
		upper := jacobian[len(jacobian)-2*t.Columns:]
		upper[0], upper[1], upper[2], upper[last-1] = -k*z[0], k*z[1], -k, k
		lower[0], lower[1], lower[3], lower[last] = -k*z[1], -k*z[0], -k, k
		return
	}
	manifold.Vector3At(z).Scale(-k).Store(lower)
	lower[3], lower[last] = -k, k
}

// relaxed returns, for each side, the unknowns that the current value of a variable has under Frames. Those of Rotations come first.
func (p *Problem) relaxed(v factornode.Var) [3][4]float64 {
	switch x := p.point(p.points, int(v)); {
	case p.composite.Spaces[v].Type == factornode.SE2Space:
		sin, cos := manifold.Sincos(x[2])
		return [3][4]float64{{cos, sin, x[0], x[1]}}
	case p.composite.Spaces[v].Type == factornode.SE3Space:
		a, b, c := manifold.RotationAt(x[3:]).Rows()
		return [3][4]float64{{a.X, a.Y, a.Z, x[0]}, {b.X, b.Y, b.Z, x[1]}, {c.X, c.Y, c.Z, x[2]}}
	case len(x) == 2:
		return [3][4]float64{{x[0], x[1]}}
	default:
		return [3][4]float64{{x[0]}, {x[1]}, {x[2]}}
	}
}

// pullToFixed moves an end that is not free to the right-hand sides of the other.
func (t *Term) pullToFixed(jacobian []float64, ends []factornode.Var) {
	p, columns := t.problem, [2]int{0, t.Widths[0]}
	for fixed, v := range ends {
		free := ends[1-fixed]
		if !p.composite.Narrowed(v) || p.composite.Narrowed(free) {
			continue
		}
		sides := p.relaxed(v)
		for side, known := range sides[:p.Sides] {
			var residual, unused [4]float64
			for row := range t.rows {
				residual[row] = dot(known[:t.Widths[fixed]], jacobian[row*t.Columns+columns[fixed]:])
			}
			gradient := p.Gradient[side*p.Unknowns()+int(p.Offsets[free]):][:t.Widths[1-fixed]]
			accumulateBlock(gradient, unused[:], jacobian[columns[1-fixed]:], t.Columns, residual[:t.rows])
		}
	}
}

// turned returns the position of an offset in the axes of the world.
func turned(space factornode.Space, pose, offset []float64) [3]float64 {
	if space.Type == factornode.SE2Space {
		moved := manifold.Pose2{Angle: pose[2]}.Compose(manifold.Pose2{X: offset[0], Y: offset[1]})
		return [3]float64{moved.X, moved.Y}
	}
	moved := manifold.RotationAt(pose[3:]).Apply(manifold.Vector3At(offset))
	return [3]float64{moved.X, moved.Y, moved.Z}
}

// pullApart adds the right-hand sides that hold the second end at a distance from the first.
func (p *Problem) pullApart(ends []factornode.Var, weight float64, distance [3]float64) {
	n, signs := p.Unknowns(), [2]float64{-1, 1}
	for end, v := range ends {
		if p.composite.Narrowed(v) {
			for side, x := range p.position(p.points, int(v)) {
				distance[side] -= signs[end] * x
			}
		}
	}
	for end, v := range ends {
		if !p.composite.Narrowed(v) {
			for side, d := range distance[:p.Sides] {
				p.Gradient[side*n+int(p.Offsets[v])] += signs[end] * weight * d
			}
		}
	}
}

func (p *Problem) position(points []float64, v int) []float64 {
	if space := p.composite.Spaces[v]; isPose(space) {
		return p.point(points, v)[:Rotations.unknowns(space)]
	}
	return p.point(points, v)
}

// turn gives the trial the rotations that are nearest to the solution.
func (p *Problem) turn() {
	n := p.Unknowns()
	for v, space := range p.composite.Spaces {
		switch x, point := p.Solution[p.Offsets[v]:], p.point(p.trial, v); {
		case p.Offsets[v] == p.Offsets[v+1]:
		case space.Type == factornode.SE2Space:
			point[2] = math.Atan2(x[1], x[0])
		case space.Type == factornode.SE3Space:
			manifold.Pose3{Rotation: manifold.Nearest(manifold.Vector3At(x), manifold.Vector3At(x[n:]), manifold.Vector3At(x[2*n:]))}.Store(point)
		}
	}
}

// place gives the trial the positions of the solution.
func (p *Problem) place() {
	n := p.Unknowns()
	for v := range p.composite.Spaces {
		if at := int(p.Offsets[v]); at < int(p.Offsets[v+1]) {
			position := p.position(p.trial, v)
			for side := range position {
				position[side] = p.Solution[side*n+at]
			}
		}
	}
}

// mostTwist is the angle, in radians, by which a good start may miss the rotation of an offset.
const mostTwist = 0.3

func (p *Problem) countTwisted() {
	for g := range p.Terms {
		t := &p.Terms[g]
		kind, relative := t.kind.(factornode.Relative)
		if !relative || !isPose(t.signature[1]) {
			continue
		}
		for factor := range t.count {
			ends, offset := t.Scope(int32(factor)), kind.Offset(factor)
			if turns(offset) && twisted(p.point(p.points, int(ends[0])), p.point(p.points, int(ends[1])), offset.Value) {
				p.Result.twisted++
				return
			}
		}
	}
}

func twisted(from, to, offset []float64) bool {
	if len(offset) == 3 {
		return math.Abs(manifold.Wrap(to[2]-from[2]-offset[2])) > mostTwist
	}
	led, reached := manifold.RotationAt(from[3:]).Compose(manifold.RotationAt(offset[3:])), manifold.RotationAt(to[3:])
	return math.Abs(led.Dot(reached.Vector3)+led.W*reached.W) < 1-mostTwist*mostTwist/8
}
