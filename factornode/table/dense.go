// Package table has the kinds of factor that list a weight for each joint state
// of their channels: tables of their own, tables that many share, one table for all,
// Potts tables, and stacks of one shape. The last three give messages for many factors at once.
package table

//go:generate go run ./gen

import (
	"fmt"
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/kernel"
)

func init() {
	factornode.Kinds.Register(func() factornode.Batch { return &Dense{} })
	factornode.Kinds.Register(func() factornode.Batch { return &Shared{} })
	factornode.Kinds.Register(func() factornode.Batch { return &Potts{} })
	factornode.Kinds.Register(func() factornode.Batch { return &Stack{} })
}

// Dense is factors with a table each. In a table the last channel changes fastest.
type Dense struct {
	// Values has the tables one after another.
	Values []float64
	// Starts has the offset of each table in Values, and then len(Values).
	Starts []int
}

// NewDense returns a batch with a factor for each table.
func NewDense(tables ...[]float64) *Dense {
	dense := &Dense{Starts: []int{0}}
	for _, table := range tables {
		dense.Values = append(dense.Values, table...)
		dense.Starts = append(dense.Starts, len(dense.Values))
	}
	return dense
}

// Add adds one factor with a table over the given variables to g.
func Add(g *factornode.Graph, name string, scope []factornode.Var, weights ...float64) error {
	_, err := g.AddFactors(factornode.Named(name), NewDense(weights), factornode.Wired(len(scope), scope...))
	return err
}

// Kind implements factornode.Batch.
func (*Dense) Kind() string { return "table" }

// Len implements factornode.Batch.
func (d *Dense) Len() int { return max(len(d.Starts)-1, 0) }

func (d *Dense) weights(factor int) []float64 { return d.Values[d.Starts[factor]:d.Starts[factor+1]] }

// Table implements factornode.Tabular.
func (d *Dense) Table(factor int, _ []float64) factornode.Table {
	return factornode.Table{Values: d.weights(factor)}
}

// Range implements factornode.Ranged.
func (d *Dense) Range(first, end int) (least, most float64) {
	return kernel.Range(d.Values[d.Starts[first]:d.Starts[end]])
}

// Check implements factornode.Batch.
func (d *Dense) Check(factor int, channels []factornode.Space) error {
	if err := checkShape(len(d.weights(factor)), channels); err != nil {
		return err
	}
	return checkWeights(d.weights(factor)...)
}

// Select implements factornode.Batch.
func (d *Dense) Select(factors []int32) factornode.Batch { return d.pick(factors) }

func (d *Dense) pick(factors []int32) *Dense {
	picked := &Dense{Starts: make([]int, len(factors)+1)}
	for i, factor := range factors {
		picked.Starts[i+1] = picked.Starts[i] + len(d.weights(int(factor)))
	}
	picked.Values = make([]float64, picked.Starts[len(factors)])
	for i, factor := range factors {
		copy(picked.weights(i), d.weights(int(factor)))
	}
	return picked
}

// Code implements factornode.Batch.
func (d *Dense) Code(c *codec.Codec) {
	codec.Numbers(c, &d.Values)
	codec.Numbers(c, &d.Starts)
}

func checkShape(entries int, channels []factornode.Space) error {
	expected := 1.0
	for _, space := range channels {
		if !space.IsDiscrete() {
			return fmt.Errorf("expected discrete variables, found one in %v", space)
		}
		expected *= float64(space.Size)
	}
	if float64(entries) != expected {
		return fmt.Errorf("expected a table of %.0f entries, found %d", expected, entries)
	}
	return nil
}

func checkWeights(weights ...float64) error {
	for _, weight := range weights {
		if !(weight >= 0 && weight <= math.MaxFloat64) {
			return fmt.Errorf("expected finite weights that are not negative, found %v", weight)
		}
	}
	return nil
}
