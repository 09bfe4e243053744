package expectation

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/factornode/iteration"
	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

// Assess implements iteration.Region. Its figures are minus the free energy, which
// at T = 0 is the log value of the means, and that free energy.
func (r *region) Assess(detail iteration.Detail) (output factornode.Output, figures []float64, err error) {
	r.prepare()
	w := borrow()
	defer w.giveBack()
	if detail != iteration.Totals {
		if err := r.describe(&output); err != nil {
			return output, nil, err
		}
	}
	a := accountant{output: &output, itemised: detail == iteration.Itemised, entropies: r.entropies(), workspace: w}
	for i := range r.terms {
		t := &r.terms[i]
		for first := 0; first < t.count; first += t.lanes {
			w.load(t, first, min(t.lanes, t.count-first))
			r.cavities(w, t.messagesOf(r.messages, first, w.count))
			w.sites(t, r.at, true)
			if r.at == belief.Max {
				clear(w.beliefs.variances)
				clear(w.cavities.variances)
			}
			if t.link != nil {
				a.chargeLinks(t)
			} else {
				a.chargeResiduals(t)
			}
		}
		for _, v := range t.Scopes.Vars {
			output.Entry.VariableEntropy += a.entropies[v]
		}
	}
	output.Entry.VariableEntropy -= kernel.Sum(a.entropies[r.copies:r.free])
	free := output.Entry.FreeEnergy()
	return output, []float64{-free, free}, nil
}

// describe adds the rows of the owned variables.
func (r *region) describe(output *factornode.Output) error {
	var improper []factornode.Var
	means, covariances := factornode.Section{Topic: factornode.Values}, factornode.Section{Topic: factornode.Covariances}
	for v := r.copies; v < r.free; v++ {
		mean, covariance := r.belief(r.moments, v)
		if slices.Max(covariance) > improperVariance {
			improper = append(improper, r.Variables[v])
		}
		means.Add(int32(r.Variables[v]), mean...)
		if r.at == belief.Sum {
			covariances.Add(int32(r.Variables[v]), covariance...)
		}
	}
	if improper != nil {
		return factornode.Errorf(factornode.NoAnswer, "the factors do not constrain {variables}, or the sweeps ended before they could: give each a prior").
			WithVariables(improper...)
	}
	output.Sections = append(output.Sections, means, covariances)
	return nil
}

// entropies returns that of each variable, which is 0 if it is clamped or at T = 0.
func (r *region) entropies() []float64 {
	entropies := make([]float64, len(r.Spaces))
	for v := 0; r.at == belief.Sum && v < r.free; v++ {
		if r.Narrowed(factornode.Var(v)) {
			continue
		}
		mean, covariance := r.belief(r.moments, v)
		logDeterminant := math.Log(covariance[0])
		if size := len(mean); size > 1 {
			logDeterminant, _ = mat.LogDet(mat.NewDense(size, size, covariance))
		}
		entropies[v] = belief.GaussianEntropy(len(mean), logDeterminant)
	}
	return entropies
}

// accountant charges the factors of a tile whose cavities and sites are in the workspace.
//
// A factor's energy less its entropy is minus the log mass of its tilt, less the
// entropy of each variable and that variable's divergence from its cavity.
type accountant struct {
	*workspace
	output    *factornode.Output
	itemised  bool
	entropies []float64
	defects   []float64
}

// divergence returns the sum, over the edges of some rows, of that of the belief from the cavity.
func (a *accountant) divergence(from, to int) float64 {
	sum, ratios := 0.0, 1.0
	for row := from; row < to; row++ {
		for edge := row; edge < len(a.beliefs.means); edge += a.rows {
			if variance, wider := a.beliefs.variances[edge], a.cavities.variances[edge]; variance > 0 {
				apart := a.beliefs.means[edge] - a.cavities.means[edge]
				sum += (variance+apart*apart)/wider - 1
				if ratios *= variance / wider; ratios < 1e-200 {
					sum, ratios = sum-math.Log(ratios), 1
				}
			}
		}
	}
	return (sum - math.Log(ratios)) / 2
}

// charge completes an account that has its energy, from the factor's log mass.
func (a *accountant) charge(t *term, lane int, account energy.Account, logMass float64) {
	account.Entropy = account.Energy + logMass + a.divergence(lane*t.rows, (lane+1)*t.rows)
	for _, v := range t.Scopes.Of(a.first + lane) {
		account.Entropy += a.entropies[v]
	}
	a.output.Charge(t.ID(a.first+lane), account, a.itemised)
}

// chargeLinks takes each energy under the Gaussian that stands for the tilt.
func (a *accountant) chargeLinks(t *term) {
	n, tilt := a.count, a.tilt
	a.scratch = memory.Resize(a.scratch, (3+factornode.TiltColumns)*n)
	means, variances, energies, points := a.scratch[:n], a.scratch[n:2*n], a.scratch[2*n:3*n], factornode.NewTilt(a.scratch[3*n:])
	for lane, variance := range tilt.Variances {
		share := 1 / (1 + tilt.Precisions[lane]*variance)
		means[lane], variances[lane] = (tilt.Means[lane]+tilt.Shifts[lane]*variance)*share, variance*share
	}
	points.Energies(energies, means, variances, func() { a.ask(t, points) })
	for lane, paid := range energies {
		a.charge(t, lane, energy.Account{Loss: paid, Energy: paid}, tilt.LogMasses[lane])
	}
}

func (a *accountant) chargeResiduals(t *term) {
	arity, output := len(t.sizes), -1
	if kind, ok := t.Batch.(factornode.Channelled); ok {
		_, output = kind.Channels()
	}
	a.defects = memory.Resize(a.defects, arity)
	for lane := range a.count {
		var account energy.Account
		normaliser := t.residual.LogNormaliser(a.first + lane)
		logMass := -normaliser
		clear(a.defects)
		for row := lane * t.rows; row < (lane+1)*t.rows; row++ {
			mean, spread := a.tilt.Means[row], 1+a.tilt.Variances[row]
			logMass -= (mean*mean/spread + math.Log(spread)) / 2
			account.Loss += mean * mean / (2 * spread * spread)
			account.Gap += a.tilt.Variances[row] / (2 * spread)
			for channel := range arity {
				variance := a.cavities.variances[a.edge(row, channel)]
				a.defects[channel] += variance / (2 * spread * max(spread-variance, 1))
			}
		}
		account.Energy = account.Loss + account.Gap + normaliser
		a.charge(t, lane, account, logMass)
		id := int32(t.ID(a.first + lane))
		for channel, defect := range a.defects {
			a.output.Entry.ChargeEdge(id, int32(channel), defect, channel == output)
		}
		if a.itemised {
			a.output.Section(factornode.Defects).Add(id, a.defects...)
		}
	}
}
