package kindtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
)

// cotangents compares a tape's way back with differences of a random sum of its outputs, for all factors in one pass.
func (k subject) cotangents() error {
	kind, differentiable := k.Batch.(factornode.Differentiable)
	if !differentiable {
		return nil
	}
	var inputs []float64
	for factor := range k.Len() {
		inputs = append(inputs, k.point(uint64(factor))...)
	}
	seeds, moving := normals(k.Len()*kind.Outputs(), rand.New(rand.NewPCG(1, 6))), k.channels
	if inversion, inverts := kind.(factornode.Inverting); inverts {
		if inversion.Coupling() == factornode.Diagonal {
			return nil
		}
		// Its noise takes no cotangent, and of its outputs only the value and the entropy are functions of the rest.
		moving = moving[:len(moving)-1]
		for row := range slices.Chunk(seeds, kind.Outputs()) {
			clear(row[k.channels[len(moving)].Coordinates()+1:])
		}
	}
	tape, pass, got := kind.Tape(), k.pass(k.all()...), make([]float64, len(inputs))
	pass.Slots, pass.Gradient = slices.Clone(k.slots), make([]float64, len(k.slots))
	tape.Forward(pass, inputs)
	tape.Backward(pass, seeds, got)
	compare := func(what string, numbers []float64, at int, given float64) error {
		before := numbers[at]
		want := fd.Derivative(func(x float64) float64 {
			numbers[at] = x
			return floats.Dot(seeds, tape.Forward(pass, inputs))
		}, before, &fd.Settings{Formula: fd.Central})
		if numbers[at] = before; !(math.Abs(given-want) <= 1e-5*(1+math.Abs(want))) {
			return fmt.Errorf("the derivative by %s %d is %v, and differences give %v", what, at, given, want)
		}
		return nil
	}
	for at, given := range pass.Gradient {
		if err := compare("slot", pass.Slots, at, given); err != nil {
			return err
		}
	}
	for channel, space := range moving {
		for i := 0; i < k.Len()*space.Coordinates() && !space.IsDiscrete(); i++ {
			at := i/space.Coordinates()*k.channels.Coordinates() + moving[:channel].Coordinates() + i%space.Coordinates()
			if err := compare("input", inputs, at, got[at]); err != nil {
				return err
			}
		}
	}
	return nil
}
