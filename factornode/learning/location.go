package learning

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
)

// location is the Gaussian family. The coordinates are the value, and then a belief's packed covariance.
type location struct{ *factornode.Parameter }

func (l location) logarithmic() []bool {
	if l.Posterior {
		return append(make([]bool, l.Size), logDiagonal(l.Size)...)
	}
	return make([]bool, l.Size)
}

func (l location) place(it item) { copy(it.x, it.slots[:l.Size]) }

func (l location) expose(it item) float64 {
	copy(it.slots, it.x[:l.Size])
	if !l.Posterior {
		return 0
	}
	root, logDeterminant := unpack(l.Size, it.x[l.Size:])
	copy(it.slots[2*l.Size:], root.timesTransposed(root).a)
	return belief.GaussianEntropy(l.Size, logDeterminant)
}

func (l location) step(it item, next, weights []float64) verdict {
	n := l.Size
	precision := square{n, it.gradient[2*n:]}.symmetric(-1)
	root, proper := precision.root()
	if !proper {
		return uninformed
	}
	covariance := root.inverseOfSquare()
	covariance.apply(next, it.gradient[n:2*n])
	floats.Add(next[:n], it.slots[:n])
	for i := range n {
		weights[i] = math.Sqrt(precision.at(i, i))
	}
	if l.Posterior {
		if root, proper = covariance.root(); !proper {
			return uninformed
		}
		root.pack(next[n:])
		weighTriangle(weights[n:], precision, 1)
	}
	return stepped
}

func (l location) pull(it item, dst []float64) {
	if copy(dst, it.gradient); l.Conjugate {
		copy(dst, it.gradient[l.Size:])
	}
}

func (l location) moments(it item) [2]moments {
	return [2]moments{{it.slots[:l.Size], it.slots[2*l.Size:]}}
}
