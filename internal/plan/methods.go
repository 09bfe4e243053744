package plan

import "github.com/lent-inference/lent/factornode"

func chooseMethods(whole factornode.Part, _ factornode.Options, _ factornode.Runner) ([]staged, error) {
	return nil, factornode.Errorf(factornode.NoAnswer, "no method can take {factors}").WithFactors(whole.Factors...)
}
