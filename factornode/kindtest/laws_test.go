package kindtest_test

import (
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/clamp"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/kindtest"
	"github.com/lent-inference/lent/factornode/linear"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/jobtest"
)

var pair = factornode.Signature{factornode.Discrete(2), factornode.Discrete(2)}

func TestBuiltInKindsKeepTheLaws(t *testing.T) {
	normal := linear.Normal([]float64{2, 3}, 0.5, 1, 2)
	jobtest.Must(t, kindtest.Check(normal, normal.Spaces))
	jobtest.Must(t, kindtest.Check(table.NewDense([]float64{1, 2, 0, 4}, []float64{5, 6, 7, 8}), pair))
	jobtest.Must(t, kindtest.Check(table.NewStack([]int32{2, 2}, 2, factornode.Table{Values: []float64{1, 2, 0, 4, 5, 6, 7, 8}}), pair))
	for _, weights := range [][]float64{{1, 2, 0, 4}, {3, 1, 1, 3}} {
		jobtest.Must(t, kindtest.Check(table.NewRepeated([]int32{2, 2}, 300, weights), pair))
	}
	jobtest.Must(t, kindtest.Check(&clamp.Batch{Width: 1, Values: []float64{0, 1}}, pair[:1]))
}

// faulty is tables with one fault.
type faulty struct {
	table.Dense
	fault string
}

func init() { factornode.Kinds.Register(func() factornode.Batch { return &faulty{} }) }

func (f *faulty) Kind() string {
	return map[bool]string{true: "stranger", false: "faulty"}[f.fault == "built without"]
}

func (f *faulty) Check(int, []factornode.Space) error { return nil }

func (f *faulty) Code(c *codec.Codec) {
	if f.Dense.Code(c); f.fault != "read back" {
		c.String(&f.fault)
	} else {
		c.String(new(string))
	}
}

func (f *faulty) Select(factors []int32) factornode.Batch {
	if f.fault == "Select" {
		factors = make([]int32, len(factors))
	}
	return &faulty{Dense: *f.Dense.Select(factors).(*table.Dense), fault: f.fault}
}

func (f *faulty) Table(factor int, scratch []float64) factornode.Table {
	copy(scratch, f.Dense.Table(factor, nil).Values)
	switch f.fault {
	case "read back":
		scratch[0]++
	case "negative":
		scratch[0] = -1
	case "3 entries":
		scratch = scratch[:3]
	}
	return factornode.Table{Values: scratch}
}

func TestEachBrokenLawIsFound(t *testing.T) {
	for _, fault := range []string{"", "built without", "read back", "Select", "negative", "3 entries"} {
		err := kindtest.Check(&faulty{Dense: *table.NewDense([]float64{1, 2, 3, 4}, []float64{5, 6, 7, 8}), fault: fault}, pair)
		if (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
			t.Errorf("the fault %q gave %v", fault, err)
		}
	}
}
