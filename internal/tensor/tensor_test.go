package tensor

import (
	"math"
	"math/rand/v2"
	"testing"
)

type contraction struct {
	dims            []int
	inputs, outputs []Axes
	values          [][]float64
}

func randomContraction(random *rand.Rand, leastSize int) contraction {
	var c contraction
	for size := 1; size < leastSize; {
		c.dims = append(c.dims, []int{2, 2, 2, 3, 4, 7}[random.IntN(6)])
		size *= c.dims[len(c.dims)-1]
	}
	subset := func() (axes Axes) {
		share := []float64{0.15, 0.5, 0.9, 1}[random.IntN(4)]
		for axis := range c.dims {
			if random.Float64() < share {
				axes = append(axes, uint8(axis))
			}
		}
		if random.IntN(4) == 0 {
			random.Shuffle(len(axes), func(i, j int) { axes[i], axes[j] = axes[j], axes[i] })
		}
		return axes
	}
	for range random.IntN(7) {
		axes := subset()
		values := make([]float64, c.size(axes))
		for i := range values {
			if random.IntN(6) > 0 {
				values[i] = 0.5 + random.Float64()
			}
		}
		c.inputs, c.values = append(c.inputs, axes), append(c.values, values)
	}
	for range 1 + random.IntN(2)*random.IntN(6) {
		c.outputs = append(c.outputs, subset())
	}
	return c
}

func (c contraction) size(axes Axes) int { return (&compiler{dims: c.dims}).size(axes.set()) }

// byEnumeration visits every joint state, and returns the sums and the maxima of the products.
func (c contraction) byEnumeration(scale float64) (sums, maxima [][]float64) {
	for _, axes := range c.outputs {
		sums, maxima = append(sums, make([]float64, c.size(axes))), append(maxima, make([]float64, c.size(axes)))
	}
	states := make([]int, len(c.dims))
	entry := func(axes Axes) (at int) {
		for _, axis := range axes {
			at = at*c.dims[axis] + states[axis]
		}
		return at
	}
	for joint := range c.size((set(1)<<len(c.dims) - 1).axes()) {
		for axis, dim := range c.dims {
			states[axis], joint = joint%dim, joint/dim
		}
		product := scale
		for i, axes := range c.inputs {
			product *= c.values[i][entry(axes)]
		}
		for i, axes := range c.outputs {
			at := entry(axes)
			sums[i][at], maxima[i][at] = sums[i][at]+product, max(maxima[i][at], product)
		}
	}
	return sums, maxima
}

func logsOf(tables [][]float64) (logs [][]float64) {
	for _, values := range tables {
		table := make([]float64, len(values))
		for i, x := range values {
			table[i] = math.Log(x)
		}
		logs = append(logs, table)
	}
	return logs
}

func TestEveryRingAgreesWithEnumeration(t *testing.T) {
	w := Borrow(1 << 33)
	defer w.Return()
	tiled := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		leastSize := []int{1, 20, 100, 1000, 5000}[seed%5]
		if seed%25 == 0 {
			leastSize = 3 * leastInTile
		}
		c := randomContraction(random, leastSize)
		scale := []float64{1, 0.25}[seed%2]
		sums, maxima := c.byEnumeration(scale)
		shuffled := func(tiles int, do func(int)) {
			tiled++
			for _, tile := range random.Perm(tiles) {
				do(tile)
			}
		}
		for _, trial := range []struct {
			ring         Ring
			scale        float64
			inputs, want [][]float64
		}{
			{SumProduct, scale, c.values, sums},
			{SumExp, math.Log(scale), logsOf(c.values), sums},
			{MaxSum, math.Log(scale), logsOf(c.values), logsOf(maxima)},
		} {
			var got [][]float64
			for _, want := range trial.want {
				got = append(got, w.Scratch(len(want)))
				fill(got[len(got)-1], math.NaN())
			}
			w.Run(w.Plan(c.dims, c.inputs, c.outputs), trial.ring, trial.scale, trial.inputs, got, shuffled)
			for i, want := range trial.want {
				for at, x := range want {
					if y := got[i][at]; y != x && !(math.Abs(y-x) <= 1e-11*max(1, math.Abs(x))) {
						t.Fatalf("seed %d, ring %+v: output %d has %v at %d, want %v", seed, trial.ring, i, y, at, x)
					}
				}
			}
			w.Release()
		}
	}
	if tiled == 0 {
		t.Error("no contraction was large enough to be tiled")
	}
}
