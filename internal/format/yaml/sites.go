package yaml

import "github.com/lent-inference/lent/factornode"

func (s *statement) siteKind(*piece) factornode.Batch {
	s.refuse("it is not Gaussian in its continuous variables; use Normal or MvNormal, or move them to parameters")
	return nil
}
