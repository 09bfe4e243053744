package plan

import "github.com/lent-inference/lent/factornode"

func planContinuous(part factornode.Part, _ factornode.Options, _ factornode.Runner) ([]staged, error) {
	return nil, factornode.Errorf(factornode.NoAnswer, "no method can take {factors}").WithFactors(part.Factors...)
}
