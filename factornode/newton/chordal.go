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

// relax fills the chunk's Jacobians for Rotations or Positions, and adds to the gradient of each side.
func (t *Term) relax() {
	if t.rows == 0 {
		return
	}
	p, kind := t.problem, t.kind.(factornode.Relative)
	space := t.signature[0]
	for factor := t.first; factor < t.end; factor++ {
		offset, ends, jacobian := kind.Offset(factor), t.Scope(int32(factor)), t.Jacobian(int32(factor))
		if p.Task.System == Rotations {
			fillTurn(jacobian, space, offset)
			t.pullToFixed(jacobian, ends)
			continue
		}
		_, weight := t.weigh(factor, 0, &p.Task)
		weight = max(weight, leastWeight) * offset.Position
		jacobian[0], jacobian[1] = -math.Sqrt(weight), math.Sqrt(weight)
		p.pullApart(ends, weight, turned(space, p.point(p.trial, int(ends[0])), offset.Value))
	}
}

// fillTurn sets the Jacobian of the second end's unknowns less the first's, turned by the offset.
func fillTurn(jacobian []float64, space factornode.Space, offset factornode.Offset) {
	k := math.Sqrt(offset.Rotation)
	if space.Type == factornode.SE2Space {
		sin, cos := manifold.Sincos(offset.Value[2])
		*(*[8]float64)(jacobian) = [8]float64{-k * cos, k * sin, k, 0, -k * sin, -k * cos, 0, k}
		return
	}
	x, y, z := manifold.RotationAt(offset.Value[3:]).Inverse().Rows()
	clear(jacobian)
	for row, turn := range [...]manifold.Vector3{x, y, z} {
		turn.Scale(-k).Store(jacobian[6*row:])
		jacobian[7*row+3] = k
	}
}

// pullToFixed moves the rotation of an end that is not free to the right-hand sides of the other.
func (t *Term) pullToFixed(jacobian []float64, ends []factornode.Var) {
	p, width := t.problem, t.rows
	for fixed, v := range ends {
		free := ends[1-fixed]
		if !p.composite.Narrowed(v) || p.composite.Narrowed(free) {
			continue
		}
		point := p.point(p.points, int(v))
		var sides [3][3]float64
		if width == 2 {
			sides[0][1], sides[0][0] = manifold.Sincos(point[2])
		} else {
			x, y, z := manifold.RotationAt(point[3:]).Rows()
			sides = [3][3]float64{{x.X, x.Y, x.Z}, {y.X, y.Y, y.Z}, {z.X, z.Y, z.Z}}
		}
		for side, known := range sides[:p.Sides] {
			var residual, unused [3]float64
			for row := range width {
				for j, a := range jacobian[(2*row+fixed)*width:][:width] {
					residual[row] += a * known[j]
				}
			}
			accumulateBlock(p.Gradient[side*p.Unknowns()+int(p.Offsets[free]):][:width], unused[:], jacobian[(1-fixed)*width:], 2*width, residual[:width])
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
	for v := range p.composite.Spaces {
		x, point := p.Solution[p.Offsets[v]:], p.point(p.trial, v)
		switch p.Offsets[v+1] - p.Offsets[v] {
		case 2:
			point[2] = math.Atan2(x[1], x[0])
		case 3:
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
			ends := t.Scope(int32(factor))
			if twisted(p.point(p.points, int(ends[0])), p.point(p.points, int(ends[1])), kind.Offset(factor).Value) {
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
