package yaml

import (
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/expression"
	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/factornode/link"
)

// siteKind returns a kind for expectation propagation: one of the links if the law is one, and otherwise quadrature.
func (s *statement) siteKind(p *piece) factornode.Batch {
	var projection expression.Projection
	if argument, create := s.link(p); create == nil {
		var found bool
		if projection.Argument, found = s.projection(p.log); !found {
			s.refuse("it is neither Gaussian in its continuous variables nor a function of one linear combination of them; " +
				"use Normal or MvNormal with a scale that no variable changes, move some of those variables to parameters, " +
				"or add a section training, which fits independent Gaussian beliefs by gradients")
		}
		projection.At = s.Input(continuous)
		projection.Log = s.Substitute(map[node]node{projection.Argument: projection.At})(p.log)
	} else {
		linear := link.Linear{Count: p.places.count, Spaces: s.source(p).Spaces, Weights: make([]float64, len(p.point()))}
		if s.Class(argument)&slot == 0 {
			linear.Weights = s.interleaved(p.places, true, s.Gradient(argument, p.point())...)
			linear.Offsets = s.interleaved(p.places, true, s.atOrigin(p)(argument))
			return create(linear)
		}
		projection.Argument, projection.Link = argument, create(linear)
	}
	if s.Class(p.log)&slot != 0 {
		projection.Variance = s.variance(p, projection.Argument)
	}
	formulas := []*node{&projection.Argument, &projection.Variance, &projection.Log}
	for _, f := range formulas {
		*f = s.atValues()(*f)
	}
	source := s.source(p, formulas...)
	return expression.NewSites(source, projection)
}

// link returns the argument of a law that has a kind of its own, and a function that makes that kind, or nil.
func (s *statement) link(p *piece) (argument node, create func(link.Linear) *link.Batch) {
	if s.law == nil || s.law.arguments == nil || s.power != formula.One {
		return 0, nil
	}
	argument, outcome := s.settled(p)(s.law.arguments[0]), s.outcome.at(formula.Zero)
	if !s.isLinear(argument) || s.Class(outcome)&^data != 0 {
		return 0, nil
	}
	signed := s.Mul(s.Shift(-1, s.Scale(2, outcome)), argument)
	switch s.law.name {
	case "Probit":
		return signed, link.NewProbit
	case "Logit":
		return signed, link.NewLogit
	case "Poisson":
		return argument, func(l link.Linear) *link.Batch { return link.NewPoisson(l, s.interleaved(p.places, true, outcome)) }
	}
	if margin := s.law.arguments[1]; outcome == formula.One && s.Class(margin)&^data == 0 {
		return argument, func(l link.Linear) *link.Batch { return link.NewProbitWithin(l, s.interleaved(p.places, true, margin)) }
	}
	return 0, nil
}
