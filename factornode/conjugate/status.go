package conjugate

import (
	"fmt"
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
)

// The names of the method, for a linear model and for any other.
const (
	LinearMethod    = "conjugate gradients"
	NonlinearMethod = "gauss-newton with conjugate gradients"
)

// The figures of what is only estimated.
const (
	// LogDeterminantError is the standard error of the log determinant. That of the log evidence is half of it.
	LogDeterminantError factornode.Figure = "log_determinant_error"
	// Samples counts the samples behind the variances.
	Samples factornode.Figure = "samples"
)

func (d *driver) Status() factornode.Status {
	status := d.search.Status(nil)
	if d.stage == closed {
		status = d.search.Status(&d.totals)
	}
	status.Method = NonlinearMethod
	if d.linear {
		status.Method, status.Sweeps, status.Residual = LinearMethod, int64(d.iterations), math.MaxFloat32
		if d.remaining < status.Residual {
			status.Residual = d.remaining
		}
	}
	if d.stage != closed {
		status.Converged, status.Reason, status.Progress = false, "", d.progress(status)
		return status
	}
	d.explain(&status)
	if d.probes > 0 && (d.linear || d.temperature == belief.Sum) {
		d.search.AddEvidence(&status, &d.totals, d.base+d.forms/d.probes)
		status.Figures[LogDeterminantError] = math.Sqrt(d.variances) / d.probes
		status.Notes = append(status.Notes, factornode.Note{Message: fmt.Sprintf(
			"The log determinant is an estimate from %.0f probes, with a standard error of %.2g.", d.probes, status.Figures[LogDeterminantError])})
	}
	if samples := d.usableSamples(); samples > 0 {
		status.Figures[Samples] = float64(samples)
		status.Notes = append(status.Notes, factornode.Note{Message: fmt.Sprintf(
			"Variances, gaps and defects are estimates from %d samples. The standard error of a variance is at most %.0f%% of it; variance_errors.csv has each.",
			samples, math.Ceil(100*math.Sqrt(2/float64(samples))))})
	} else if d.temperature == belief.Sum {
		status.Notes = append(status.Notes, factornode.Note{Message: "There are no variances, since the job ended before it had enough samples."})
	}
	return status
}

// explain says why the job ended, where the search alone cannot.
func (d *driver) explain(status *factornode.Status) {
	switch {
	case d.stopped:
		status.Converged, status.Reason = false, "stopped on request"
	case d.exhausted && d.limited:
		status.Converged, status.Reason = false, fmt.Sprintf("reached the limit of %d sweeps", d.mostIterations)
	case d.exhausted || d.temperature == belief.Sum && d.usableSamples() == 0:
		status.Converged, status.Reason = false, fmt.Sprintf("a solve spent its budget of %d iterations, since the matrix is ill-conditioned", d.solver.goal.most)
	case d.linear:
		status.Reason = fmt.Sprintf("the error of every mean is within %g standard deviations", d.tolerance)
	}
}

// progress gives the means a tenth, if samples are to follow.
func (d *driver) progress(status factornode.Status) float64 {
	share := status.Progress
	if d.linear && status.Residual < 1 && d.tolerance > 0 && d.tolerance < 1 {
		share = min(math.Log(status.Residual)/math.Log(d.tolerance), 1)
	}
	if d.temperature == belief.Max {
		return share
	}
	sampled := float64(d.samples)
	return share/10 + 0.9*min(max(sampled/mostSamples, min(sampled/leastSamples, 2*float64(d.spent)/float64(d.budget+1))), 1)
}
