package clamp

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/linear"
	"github.com/lent-inference/lent/factornode/table"
)

// Soft returns the factor between a state or a vector and a reading of it, which
// holds it with a finite precision. The reading, its second channel, is normal
// around a vector. For a state, each wrong reading is exp(-precision) times as
// likely as the right one.
func Soft(space factornode.Space, precision float64) factornode.Batch {
	n := int(space.Size)
	if space.IsDiscrete() {
		weights, wrong := make([]float64, n*n), math.Exp(-precision)
		for i := range weights {
			if weights[i] = 1 / (1 + float64(n-1)*wrong); i%(n+1) != 0 {
				weights[i] *= wrong
			}
		}
		return table.NewDense(weights)
	}
	reading := &linear.Batch{
		Spaces: factornode.Signature{space, space}, Output: 1, Height: n, Matrices: make([]float64, 2*n*n), Targets: make([]float64, n),
		LogNormalisers: []float64{float64(n) * (belief.LogTwoPi - math.Log(precision)) / 2},
	}
	for i := range n {
		reading.Matrices[i*2*n+i], reading.Matrices[i*2*n+n+i] = -math.Sqrt(precision), math.Sqrt(precision)
	}
	return reading
}
