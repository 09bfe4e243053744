package learning

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
)

// spread is the Wishart family over the statistic Λ of a positive number or
// matrix, which at order 1 is the Gamma family. With a mean it is Normal-Wishart.
//
// The coordinates are the packed inverse of Λ's expectation and then any mean.
// A belief adds log(ν - order + 1) for its ν degrees of freedom and, with a mean,
// the logarithm of the count β by which Λ is multiplied to give the mean's precision.
type spread struct {
	*factornode.Parameter
	withMean bool
}

// parts splits a vector of coordinates.
func (s spread) parts(x []float64) (packed, mean, counts []float64) {
	packed, rest := x[:triangle(s.Size)], x[triangle(s.Size):]
	if s.withMean {
		return packed, rest[:s.Size], rest[s.Size:]
	}
	return packed, nil, rest
}

func (s spread) logarithmic() []bool {
	logs := logDiagonal(s.Size)
	if s.withMean {
		logs = append(logs, make([]bool, s.Size)...)
	}
	if s.Posterior {
		logs = append(logs, []bool{true, true}[:1+s.means()]...)
	}
	return logs
}

func (s spread) means() int {
	if s.withMean {
		return 1
	}
	return 0
}

// matrices splits slots, or their gradient, into the value, Λ and the log determinant.
func (s spread) matrices(slots []float64) (value, statistic square, logDeterminant *float64) {
	n := s.Size * s.Size
	return square{s.Size, slots[:n]}, square{s.Size, slots[n : 2*n]}, &slots[2*n]
}

func (s spread) place(it item) {
	packed, mean, _ := s.parts(it.x)
	copy(mean, it.meanSlots)
	value, _, _ := s.matrices(it.slots)
	root, _ := value.root()
	if s.Size == 1 {
		root.a[0] = math.Pow(value.a[0], -s.Power/2)
	} else if s.Power > 0 {
		root, _ = root.inverseOfSquare().root()
	}
	root.pack(packed)
	s.exposePoint(it)
}

func (s spread) exposePoint(it item) {
	packed, mean, _ := s.parts(it.x)
	copy(it.meanSlots, mean)
	root, logDeterminant := unpack(s.Size, packed)
	value, statistic, logStatistic := s.matrices(it.slots)
	copy(statistic.a, root.inverseOfSquare().a)
	*logStatistic = -logDeterminant
	switch {
	case s.Size == 1:
		value.a[0] = math.Exp(-logDeterminant / s.Power)
	case s.Power > 0:
		copy(value.a, statistic.a)
	default:
		copy(value.a, root.timesTransposed(root).a)
	}
}

// jacobian is the power of Λ's determinant by which a density over the value becomes one over Λ.
func (s spread) jacobian() float64 { return float64(s.Size+1) / 2 * (1/s.Power - 1) }

func (s spread) freedom(counts []float64) float64 { return math.Exp(counts[0]) + float64(s.Size-1) }

func (s spread) expose(it item) float64 {
	if s.exposePoint(it); !s.Posterior {
		return 0
	}
	_, _, counts := s.parts(it.x)
	_, _, logStatistic := s.matrices(it.slots)
	n, freedom := float64(s.Size), s.freedom(counts)
	// This is the log determinant of twice the scale matrix.
	logScale := *logStatistic + n*math.Log(2/freedom)
	*logStatistic = logScale
	for i := range s.Size {
		*logStatistic += mathext.Digamma((freedom - float64(i)) / 2)
	}
	entropy := freedom/2*(logScale+n) + mathext.MvLgamma(freedom/2, s.Size) - (freedom-n-1)/2**logStatistic
	entropy += s.jacobian()**logStatistic - math.Log(math.Abs(s.Power))
	if s.withMean {
		it.meanSlots[2*s.Size] = n * math.Exp(-counts[1])
		entropy += belief.GaussianEntropy(s.Size, -n*counts[1]-*logStatistic)
	}
	return entropy
}

func (s spread) step(it item, next, weights []float64) verdict {
	n := s.Size
	packed, mean, counts := s.parts(next)
	_, byStatistic, byLog := s.matrices(it.gradient)
	scatter, count, meanCount := byStatistic.symmetric(-1), 2**byLog, 0.0
	if s.withMean {
		shift := it.meanGradient[n : 2*n]
		if meanCount = -2 * it.meanGradient[2*n]; !(meanCount > 1e-100) {
			return uninformed
		}
		floats.AddScaledTo(mean, it.meanSlots[:n], 1/meanCount, shift)
		for i := range n {
			floats.AddScaled(scatter.row(i), -shift[i]/meanCount, shift)
		}
	}
	if s.Posterior {
		count += 2*s.jacobian() + float64(n+1-s.means())
		if copy(counts, []float64{math.Log(count - float64(n-1)), math.Log(meanCount)}); !(count > float64(n-1)) {
			return uninformed
		}
	} else if s.Power > 0 && scatter.a[0] > 0 {
		// A rate that has seen no event goes to zero.
		count = max(count, 1e-200*scatter.a[0])
	}
	if !(count > 0) {
		return uninformed
	}
	floats.Scale(1/count, scatter.a)
	root, proper := scatter.root()
	if !proper || !s.Posterior && s.vanished(root, it) {
		return collapsed
	}
	root.pack(packed)
	s.weigh(weights, root.inverseOfSquare(), count, meanCount)
	return stepped
}

// vanished tells whether a variance fell, in one step, to within the rounding of the sums that gave it.
func (s spread) vanished(root square, it item) bool {
	_, statistic, _ := s.matrices(it.slots)
	for i := range s.Size {
		if root.at(i, i)*root.at(i, i)*statistic.at(i, i) < 1e-14 && s.Power < 0 {
			return true
		}
	}
	return false
}

func (s spread) weigh(weights []float64, precision square, count, meanCount float64) {
	packed, mean, counts := s.parts(weights)
	weighTriangle(packed, precision, count)
	for i := range mean {
		mean[i] = math.Sqrt(meanCount * precision.at(i, i))
	}
	copy(counts, []float64{1, 1})
}

func (s spread) pull(it item, dst []float64) {
	n := s.Size
	value, statistic, _ := s.matrices(it.slots)
	byValue, byStatistic, byLog := s.matrices(it.gradient)
	packed, mean, _ := s.parts(dst)
	if s.withMean {
		statistic.apply(mean, it.meanGradient[n:2*n])
	}
	if n == 1 {
		packed[0] = -2 * (byStatistic.a[0]*statistic.a[0] + *byLog + byValue.a[0]*value.a[0]/s.Power)
		return
	}
	byValue, byStatistic = byValue.symmetric(0.5), byStatistic.symmetric(0.5)
	if s.Power > 0 {
		floats.Add(byStatistic.a, byValue.a)
		clear(byValue.a)
	}
	// The gradient by the inverse of Λ, and then by its root.
	byInverse := byValue
	floats.Sub(byInverse.a, statistic.timesTransposed(byStatistic).timesTransposed(statistic).a)
	floats.AddScaled(byInverse.a, -*byLog, statistic.a)
	root, _ := unpack(n, it.x)
	byRoot := byInverse.timesTransposed(root.transposed())
	for i := range n {
		floats.ScaleTo(packed[triangle(i):][:i+1], 2, byRoot.row(i)[:i+1])
		packed[triangle(i)+i] *= root.at(i, i)
	}
}

func (s spread) moments(it item) (both [2]moments) {
	packed, mean, counts := s.parts(it.x)
	value, statistic, _ := s.matrices(it.slots)
	n, freedom := s.Size, s.freedom(counts)
	root, _ := unpack(n, packed)
	scatter, spare := root.timesTransposed(root), freedom-float64(n+1)
	floats.Scale(freedom, scatter.a)
	if both[1].mean = mean; s.withMean && spare > 0 {
		both[1].covariance = floats.ScaleTo(make([]float64, n*n), math.Exp(-counts[1])/spare, scatter.a)
	}
	// Where the belief has no mean, the value at the expectation of Λ stands for it.
	both[0].mean = value.a
	switch {
	case n == 1:
		raw := func(power float64) float64 {
			return math.Exp(logGamma(freedom/2+power) - logGamma(freedom/2) - power*math.Log(scatter.a[0]/2))
		}
		if freedom/2+1/s.Power > 0 {
			both[0].mean = []float64{raw(1 / s.Power)}
		}
		if freedom/2+2/s.Power > 0 {
			both[0].covariance = []float64{max(0, raw(2/s.Power)-both[0].mean[0]*both[0].mean[0])}
		}
	case s.Power > 0:
		both[0].covariance = entryCovariance(statistic, 0, 1/freedom)
	case spare > 0:
		floats.Scale(1/spare, scatter.a)
		if both[0].mean = scatter.a; spare > 2 {
			both[0].covariance = entryCovariance(scatter, 2/((spare+1)*(spare-2)), spare/((spare+1)*(spare-2)))
		}
	}
	return both
}

// entryCovariance returns the covariance of the entries of a Wishart matrix, or of its inverse, whose mean is m.
func entryCovariance(m square, along, across float64) []float64 {
	if m.n*m.n > mostCorrelated {
		return nil
	}
	return tabulate(m.n*m.n, func(first, second int) float64 {
		i, j, k, l := first/m.n, first%m.n, second/m.n, second%m.n
		return along*m.at(i, j)*m.at(k, l) + across*(m.at(i, k)*m.at(j, l)+m.at(i, l)*m.at(j, k))
	}).a
}
