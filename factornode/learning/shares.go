package learning

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/lent-inference/lent/factornode"
)

// logOfZero stands for -Inf among coordinates, which must stay finite to be extrapolated.
const logOfZero = -1e4

// shares is the Dirichlet family: a simplex, or a probability as the second of
// two shares. The coordinates are the logarithms of a point's shares, or of a belief's counts.
type shares struct{ *factornode.Parameter }

func (s shares) logarithmic() []bool { return slices.Repeat([]bool{true}, s.Slots()-s.Size) }

// values returns the shares that have a slot for their value.
func (s shares) values(all []float64) []float64 { return all[len(all)-s.Size:] }

func (s shares) place(it item) {
	logs := it.slots[s.Size:]
	logs[0] = 1 - it.slots[0]
	copy(s.values(logs), it.slots)
	for i, share := range logs {
		logs[i] = math.Log(share)
		it.x[i] = max(logs[i], logOfZero)
	}
}

func (s shares) expose(it item) (entropy float64) {
	logs, logTotal := it.slots[s.Size:], floats.LogSumExp(it.x)
	for i, x := range s.values(it.x) {
		it.slots[i] = math.Exp(x - logTotal)
	}
	if !s.Posterior {
		for i, x := range it.x {
			if logs[i] = x - logTotal; x < logOfZero/2 {
				logs[i] = math.Inf(-1)
			}
		}
		return 0
	}
	total := math.Exp(logTotal)
	ofTotal := mathext.Digamma(total)
	for i, x := range it.x {
		count := math.Exp(x)
		logs[i] = mathext.Digamma(count) - ofTotal
		entropy += logGamma(count) - (count-1)*logs[i]
	}
	return entropy - logGamma(total)
}

func logGamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

// pseudocounts adds the pseudocount to the gradient, and returns the log prior that it stands for.
func (s shares) pseudocounts(it item) (logPrior float64) {
	for i, logShare := range it.slots[s.Size:] {
		if !math.IsInf(logShare, -1) {
			it.gradient[s.Size+i] += s.Pseudocount
			logPrior += s.Pseudocount * logShare
		}
	}
	return logPrior
}

func (s shares) step(it item, next, weights []float64) verdict {
	counts := weights
	for i, count := range it.gradient[s.Size:] {
		if counts[i] = max(count, 0); s.Posterior {
			counts[i] = count + 1
		}
	}
	total := floats.Sum(counts)
	if !(total > 0) || s.Posterior && !(floats.Min(counts) > 0) {
		return uninformed
	}
	if s.Posterior {
		total = 1
	}
	for i, count := range counts {
		next[i], weights[i] = max(math.Log(count/total), logOfZero), math.Sqrt(count)
	}
	return stepped
}

func (s shares) pull(it item, dst []float64) {
	copy(dst, it.gradient[s.Size:])
	for i := range s.Size {
		s.values(dst)[i] += it.gradient[i] * it.slots[i]
	}
	total := floats.Sum(dst)
	for i, logShare := range it.slots[s.Size:] {
		dst[i] -= total * math.Exp(logShare)
	}
}

func (s shares) moments(it item) [2]moments {
	mean, scale := it.slots[:s.Size], 1/(math.Exp(floats.LogSumExp(it.x))+1)
	if s.Size > mostCorrelated {
		return [2]moments{{mean: mean}}
	}
	covariance := make([]float64, s.Size*s.Size)
	for i, p := range mean {
		floats.AddScaled(covariance[i*s.Size:][:s.Size], -p*scale, mean)
		covariance[i*s.Size+i] += p * scale
	}
	return [2]moments{{mean, covariance}}
}
