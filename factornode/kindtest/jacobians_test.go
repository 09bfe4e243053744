package kindtest_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode/kindtest"
	"github.com/lent-inference/lent/factornode/linear"
)

type flawed struct{ *linear.Batch }

func (f flawed) Linearise(first, end int, points, residuals, jacobians []float64) {
	f.Batch.Linearise(first, end, points, residuals, jacobians)
	if jacobians != nil {
		jacobians[len(jacobians)-1] *= 1.001
	}
}

func TestAWrongEntryIsNamed(t *testing.T) {
	kind := linear.Normal([]float64{2, -1}, 0.3, 1, 2, 3)
	points := kindtest.Points(kind, rand.New(rand.NewPCG(1, 0)))
	if err := kindtest.Jacobians(kind, points); err != nil {
		t.Error(err)
	}
	if err := kindtest.Jacobians(flawed{kind}, points); err == nil || !strings.Contains(err.Error(), "row 0 and column 2") {
		t.Errorf("got %v, want the last entry blamed", err)
	}
}
