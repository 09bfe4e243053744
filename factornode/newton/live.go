package newton

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
)

// Linear tells whether one solve gives the optimum.
func (p *Problem) Linear() bool { return p.traits.Linear }

// Resume readies an open problem for a new search, after a live job has clamped or freed some of its
// variables. It returns the degrees of freedom of those that it owns and that are clamped.
// A nonlinear search starts where the last ended, and a linear one at the origin.
func (p *Problem) Resume() (clamped int) {
	if p.scales = nil; p.traits.Linear {
		clear(p.points)
	}
	for v, space := range p.composite.Spaces {
		if point := p.composite.Point(factornode.Var(v)); point != nil {
			if copy(p.point(p.points, v), point); space.Type == factornode.SE3Space {
				manifold.Normalise(space, p.point(p.points, v))
			}
			if v < p.owned {
				clamped += int(space.Size)
			}
		}
	}
	copy(p.trial, p.points)
	return clamped
}

// Clamp tells a search that has not begun of degrees of freedom that were clamped after it was planned.
func (s *Search) Clamp(freedoms float64) { s.traits.freedoms -= freedoms }
