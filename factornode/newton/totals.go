package newton

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/energy"
)

// worstShown is how many factors a poor fit is laid on.
const worstShown = 5

// Totals is what the driver needs of the accounts of one cell, or of all.
type Totals struct {
	cost, chi2, normalisers, outliers float64
	// spread is what the covariances add to the energy: half the trace of the precision times the covariance.
	spread float64
	// worst ranks residuals by their chi2.
	worst energy.Ranking
}

// energy returns minus the log of the product of all factors at the point.
func (t *Totals) energy() float64 { return t.cost/2 + t.normalisers }

// Chi2 returns the sum of the squared residuals.
func (t *Totals) Chi2() float64 { return t.chi2 }

// Append adds the totals to the end of a report.
func (t *Totals) Append(report []float64) []float64 {
	report = append(report, t.cost, t.chi2, t.normalisers, t.outliers, t.spread)
	for _, item := range t.worst {
		report = append(report, float64(item.Factor), item.Amount)
	}
	return report
}

// Add adds the totals that are the whole of values to t.
func (t *Totals) Add(values []float64) {
	t.cost, t.chi2, t.normalisers, t.outliers = t.cost+values[0], t.chi2+values[1], t.normalisers+values[2], t.outliers+values[3]
	t.spread += values[4]
	for item := range slices.Chunk(values[5:], 2) {
		t.offer(factornode.FactorID(item[0]), item[1])
	}
}

func (t *Totals) offer(f factornode.FactorID, chi2 float64) {
	if len(t.worst) < worstShown || chi2 >= t.worst[worstShown-1].Amount {
		t.worst.Offer(energy.Item{Factor: int32(f), Amount: chi2})
		t.worst = t.worst[:min(len(t.worst), worstShown)]
	}
}

// Code implements codec.Coder.
func (t *Totals) Code(c *codec.Codec) {
	codec.Number(c, &t.cost, &t.chi2, &t.normalisers, &t.outliers, &t.spread)
	codec.Slice(c, (*[]energy.Item)(&t.worst), (*energy.Item).Code)
}
