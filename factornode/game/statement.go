package game

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/energy"
)

// Share is what one game that is inverted as a whole pays, under the inversions downstream of it.
type Share struct {
	Name string
	// Loss is the vector loss: the expected vector energy less the vector entropy.
	Loss []float64
	// Early scalarises the loss at each value of the output and then takes the
	// expectation, as the scalar chain rule does. Late scalarises Loss.
	Early, Late float64
	// Account has the entropy of the inversion, given the output.
	Account energy.Account
}

// Defect is the chain-rule defect of the edge on the output.
func (s *Share) Defect() float64 { return max(s.Early-s.Late, 0) }

// Statement is the loss of a game, graded by its parts.
type Statement struct {
	// Shares is in the order in which the model runs.
	Shares []Share
	// Laxness is the mutual information, in nats, that tensors have dropped from their priors.
	Laxness float64
	// Pointwise tells that an inversion gave points in place of a density. Its entropy
	// is left out, so FreeEnergy is no bound.
	Pointwise bool
}

// Total adds up the accounts.
func (s *Statement) Total() (total energy.Account) {
	for _, share := range s.Shares {
		total.Add(share.Account)
	}
	return total
}

// FreeEnergy is the expected energy less the entropy. For a game without
// unobserved channels it is minus the log evidence, plus the divergence of the
// inversion from the posterior.
func (s *Statement) FreeEnergy() float64 {
	total := s.Total()
	return total.Energy - total.Entropy
}

// Defect adds up the defects edge by edge, since they do not telescope.
func (s *Statement) Defect() (total float64) {
	for _, share := range s.Shares {
		total += share.Defect()
	}
	return total
}

// kernel is the lens of a game that is inverted as a whole, but for its accounts.
type kernel interface {
	Pushforward() belief.Distribution
	LogEvidence(y []float64) (float64, error)
	Invert(y []float64) (belief.Distribution, error)
}

// leaf keeps the accounts of a kernel.
type leaf struct {
	kernel
	game *Game
}

func (l *leaf) Settle(observed belief.Distribution, into *Statement) (belief.Distribution, error) {
	grading, direction := l.game.Grading(), l.game.direction()
	share := Share{Name: l.game.Name(), Loss: make([]float64, len(direction))}
	energies, losses := energy.Mean{Of: grading}, energy.Mean{Of: grading}
	upstream, x := newMixture(observed), l.game.Unobserved.Coordinates()
	point, vector, loss := make([]float64, l.game.Width()), make([]float64, len(direction)), make([]float64, len(direction))
	for i, log := range upstream.over.Logs {
		y, weight := upstream.over.Point(i), math.Exp(log)
		inversion, err := l.Invert(y)
		if err == nil {
			err = upstream.include(inversion, inversion.Family().Columns(0, x))
		}
		if err != nil {
			return nil, err
		}
		entropy := 0.0
		if pointwise(inversion) {
			into.Pointwise = true
		} else {
			entropy = inversion.Entropy()
		}
		floats.ScaleTo(loss, -entropy, direction)
		nodes := inversion.Nodes()
		for j, inner := range nodes.Logs {
			copy(point[copy(point, nodes.Point(j)):], y)
			l.game.Energy(point, vector)
			energies.Add(weight*math.Exp(inner), vector)
			floats.AddScaled(loss, math.Exp(inner), vector)
			upstream.Add(log+inner, point[:x])
		}
		losses.Add(weight, loss)
		floats.AddScaled(share.Loss, weight, loss)
		share.Account.Entropy += weight * entropy
	}
	share.Late, share.Early = losses.Loss(), losses.Loss()+losses.Gap()
	share.Account.Loss, share.Account.Gap, share.Account.Energy = energies.Loss(), energies.Gap(), energies.Loss()+energies.Gap()
	for _, p := range l.game.parts {
		share.Account.Energy += p.logNormaliser()
	}
	into.Shares = slices.Insert(into.Shares, 0, share)
	return upstream.close(0)
}

func pointwise(inversion belief.Distribution) bool {
	family := inversion.Family()
	return family.Form == belief.Particles || family.Form == belief.PointMass && family.Width > 0 && !inversion.Graded().Exact
}

// direction returns the vector entropy for one nat.
func (g *Game) direction() (direction []float64) {
	for _, p := range g.parts {
		direction = append(direction, make([]float64, p.rows())...)
		copy(direction[len(direction)-p.rows():], p.Direction)
	}
	return direction
}
