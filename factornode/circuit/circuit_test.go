package circuit_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/circuit"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/factornode/kindtest"
	"github.com/lent-inference/lent/internal/jobtest"
)

func normals(count int) (numbers []float64) {
	for random := rand.New(rand.NewPCG(uint64(count), 1)); len(numbers) < count; {
		numbers = append(numbers, random.NormFloat64())
	}
	return numbers
}

func TestANetworkComputesItsLayers(t *testing.T) {
	var g factornode.Graph
	network := &circuit.Network{Sizes: []int{2, 2, 1}}
	jobtest.Must(t, network.AddTo(&g, "net", factornode.Parameter{}, nil))
	if name := g.VariableName(2); name != "net.weights1[1][0]" || g.VariableName(8) != "net.biases2[0]" {
		t.Errorf("the third weight is called %s", name)
	}
	pass := &factornode.Pass{Runner: factornode.Serial{}, Factors: []int32{0, 1}, Slots: []float64{1, 2, 3, -4, 5, 6, 0.5, 0.25, 7}}
	jobtest.Near(t, "with ReLU", 1e-15, network.Tape().Forward(pass, []float64{1, 1, 1, 0}), 5*4.5+7, 5*1.5+6*2.25+7)
	network.Activation = circuit.Tanh
	jobtest.Near(t, "with tanh", 1e-15, network.Tape().Forward(pass, []float64{1, 1, 0, 0})[:1], 5*math.Tanh(4.5)+6*math.Tanh(-1.75)+7)
}

// nested applies one network twice, with formulas of data and of further slots between.
func nested(network *circuit.Network, slots int) *circuit.Loss {
	loss := &circuit.Loss{Circuit: circuit.Circuit{Count: 7, Channels: factornode.Signature{factornode.Real(2), factornode.Real(1)}}, Scalariser: energy.SquaredNorm{}, Output: -1}
	first := loss.Add(network, []circuit.Wire{2, circuit.Column(0), 0}, normals(7))
	b := formula.NewBuilder()
	gains := b.AddTable(formula.Table{Offset: slots - 2, Stride: 1, Items: 2, Width: 1})
	x, y, which := b.Input(1), b.Input(1), b.Input(2)
	mixed := b.Add(b.Mul(b.Entry(gains, which, formula.Zero, 4), b.Unary(formula.Sin, x)), b.Mul(b.Entry(gains, formula.Zero, formula.Zero, 4), y))
	second := loss.Add(circuit.NewFormula(b, []formula.Node{x, y}, []formula.Node{which}, mixed), []circuit.Wire{first[0], 1, circuit.Column(0)}, []float64{0, 1, 1, 0, 1, 0, 0})
	loss.Add(network, slices.Concat(first, second), nil)
	return loss
}

func TestAContainerOfLayersHasTheirGradients(t *testing.T) {
	for activation := range circuit.Activations {
		network := &circuit.Network{Sizes: []int{3, 11, 9, 2}, Activation: circuit.Activation(activation), Weights: 1}
		weights, biases := network.Counts()
		loss := nested(network, weights+biases+3)
		jobtest.Must(t, kindtest.Check(loss, loss.Signature(), normals(weights+biases+3)...))
	}
	b := formula.NewBuilder()
	sd := b.Unary(formula.Exp, b.Entry(b.AddTable(formula.Table{Stride: 1, Items: 1, Width: 1}), formula.Zero, formula.Zero, 1))
	jobtest.Must(t, kindtest.Check(circuit.Shrink(2, 5, b, sd), nil, normals(8)...))
}

func TestACircuitThatReadsAheadIsRefused(t *testing.T) {
	loss := nested(&circuit.Network{Sizes: []int{3, 2}}, 10)
	loss.Steps[0].Reads[0] = 3
	if loss.Check(0, loss.Signature()) == nil {
		t.Error("a step read its own output")
	}
}
