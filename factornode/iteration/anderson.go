package iteration

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/kernel"
)

// Acceleration removes slow modes by Anderson's method. A stride of a few sweeps takes the
// state from a start to an end. The next start is the weighted sum of recent
// ends whose moves, under the same weights, most nearly cancel.
type Acceleration struct {
	// Stride counts the sweeps of a stride, and Depth the most strides that are kept.
	Stride, Depth int
}

// OnMessages suits a state that is all the messages.
var OnMessages = Acceleration{Stride: 6, Depth: 24}

// history is a cell's share of the recent strides. Until a slot is recorded, its move holds the start.
type history struct{ ends, moves [][]float64 }

// record ends the stride of a slot, and appends the inner product of its move with each slot's.
func (h *history) record(products []float64, slot int, region Accelerable) []float64 {
	h.ends[slot] = region.State(h.ends[slot][:0])
	kernel.Sub(h.moves[slot], h.ends[slot], h.moves[slot])
	for _, move := range h.moves {
		products = append(products, kernel.Dot(move, h.moves[slot]))
	}
	return products
}

// mix moves the region to a weighted sum of ends, if there are weights, and starts a slot's stride there.
func (h *history) mix(region Accelerable, weights []float64, slot int) {
	if slot == len(h.moves) {
		h.ends, h.moves = append(h.ends, nil), append(h.moves, nil)
	}
	start := region.State(h.moves[slot][:0])
	if h.moves[slot] = start; len(weights) == 0 {
		return
	}
	clear(start)
	for i, weight := range weights {
		kernel.ScaleAdd(start, h.ends[i], weight)
	}
	region.Jump(start)
}

func (h *history) Code(c *codec.Codec) {
	column := func(numbers *[]float64, c *codec.Codec) { codec.Numbers(c, numbers) }
	codec.Slice(c, &h.ends, column)
	codec.Slice(c, &h.moves, column)
}

// accelerator is the driver's half of the method.
type accelerator struct {
	// depth counts the slots that fit in memory, or is 0 where acceleration is ruled out.
	depth, stride int
	// active tells that strides are being recorded, and left counts the sweeps to the end of this one.
	active bool
	left   int
	// slot is that of this stride, and filled counts the slots that hold one.
	slot, filled int
	// products has the inner products of the moves, depth by depth.
	products []float64
	// shortest is the squared length of the shortest move, and stale counts the strides since.
	shortest float64
	stale    int
}

// depthWithin returns the slots that fit in the given bytes.
func (a Acceleration) depthWithin(bytes float64, messages int) int {
	const leastDepth = 3
	if depth := int(min(float64(a.Depth), bytes/(16*float64(messages)))); messages > 0 && depth >= leastDepth {
		return depth
	}
	return 0
}

// start returns the values of the opMix that begins the first stride.
func (a *accelerator) start() []float64 {
	*a = accelerator{depth: a.depth, stride: a.stride, active: true, left: a.stride, products: make([]float64, a.depth*a.depth), shortest: math.MaxFloat64}
	return []float64{0}
}

// advance takes the inner products of a finished stride, and returns the values of the next opMix.
func (a *accelerator) advance(products []float64) []float64 {
	a.filled = max(a.filled, a.slot+1)
	for other, product := range products[:a.filled] {
		a.products[a.slot*a.depth+other], a.products[other*a.depth+a.slot] = product, product
	}
	length := products[a.slot]
	if a.stale++; length < a.shortest {
		a.shortest, a.stale = length, 0
	}
	weights := a.weights()
	a.slot, a.left = (a.slot+1)%a.depth, a.stride
	// A mix that overshot the range in which a sweep is nearly linear has spoilt the history.
	const overshot = 1e4
	if weights == nil || length > overshot*a.shortest {
		a.slot, a.filled = 0, 0
		return []float64{0}
	}
	return append([]float64{float64(a.slot)}, weights...)
}

// failed tells that the moves have long stopped getting shorter.
func (a *accelerator) failed() bool { return a.stale > 4*a.depth }

// weights minimises the length of the weighted sum of moves, under weights that add up to 1.
func (a *accelerator) weights() []float64 {
	// Normal equations square the condition number, and old moves are much longer than new ones.
	const ridge = 1e-11
	scales := make([]float64, a.filled)
	for i := range scales {
		scales[i] = 1 / math.Sqrt(a.products[i*a.depth+i])
	}
	cosines := mat.NewSymDense(a.filled, nil)
	for i := range scales {
		for j := range i {
			cosines.SetSym(i, j, a.products[i*a.depth+j]*scales[i]*scales[j])
		}
		cosines.SetSym(i, i, 1+ridge)
	}
	var root mat.Cholesky
	weights := make([]float64, a.filled)
	if !root.Factorize(cosines) || root.SolveVecTo(mat.NewVecDense(a.filled, weights), mat.NewVecDense(a.filled, scales)) != nil {
		return nil
	}
	floats.Mul(weights, scales)
	total := floats.Sum(weights)
	if !(total > 0 && total <= math.MaxFloat64) {
		return nil
	}
	floats.Scale(1/total, weights)
	return weights
}

func (a *accelerator) Code(c *codec.Codec) {
	c.Bool(&a.active)
	codec.Number(c, &a.depth, &a.stride, &a.left, &a.slot, &a.filled, &a.stale)
	codec.Number(c, &a.shortest)
	codec.Numbers(c, &a.products)
}
