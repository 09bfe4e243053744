package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

// curve is points in the order of their sweeps.
type curve struct{ sweeps, values []float64 }

func (c *curve) add(sweep int64, value float64) {
	c.sweeps, c.values = append(c.sweeps, float64(sweep)), append(c.values, value)
}

// plot has a logarithmic scale if that is asked for, or if the values need it.
func (c *curve) plot(name string, sweeps int64, logarithmic bool) *plot.Plot {
	within, ticks := extentOf(c.values), roundTicks{}
	if logarithmic || within.low > 0 && within.high > 100*within.low {
		for i, value := range c.values {
			c.values[i] = math.Log10(value)
		}
		within, ticks = extentOf(c.values), powerTicks
		within.cover(math.Floor(within.low), math.Ceil(within.high))
	}
	p := axes("sweep", name, extentOf([]float64{0, float64(sweeps)}).padded(0.02), within.padded(0.04))
	p.X.Tick.Marker, p.Y.Tick.Marker = wholeTicks, ticks
	p.Add(painter(func(s surface) {
		var line []vg.Point
		for i, value := range c.values {
			line = append(line, s.at(c.sweeps[i], value))
			s.dot(blue, 1.8, line[i])
		}
		s.StrokeLines(stroke(blue, 1.3), line)
	}))
	return p
}

func convergence(s *result.Summary) section {
	const height = 200
	h, drawn := s.History, section{Title: "Convergence"}
	var residuals, values curve
	for i, sweep := range h.Sweeps {
		// A method says 1 until it has an estimate.
		if i < len(h.Residuals) && h.Residuals[i] > 0 && (h.Residuals[i] != 1 || residuals.values != nil) {
			residuals.add(sweep, h.Residuals[i])
		}
		// A method repeats a figure until it works it out again.
		if i < len(h.Values) && h.Values[i] != nil && (i == 0 || i == len(h.Values)-1 || h.Values[i-1] == nil || *h.Values[i-1] != *h.Values[i]) {
			values.add(sweep, *h.Values[i])
		}
	}
	width := fullWidth
	if len(residuals.values) > 1 && len(values.values) > 1 {
		width = halfWidth
	}
	if len(residuals.values) > 1 {
		drawn.Charts = append(drawn.Charts, newChart("Estimated remaining error", "It is on the scale of the tolerance.",
			width, height, residuals.plot("residual", s.Sweeps, true)))
	}
	if name := strings.ReplaceAll(string(h.Figure), "_", " "); name != "" && len(values.values) > 1 {
		drawn.Charts = append(drawn.Charts, newChart(strings.ToUpper(name[:1])+name[1:], "Lower is better.", width, height, values.plot(name, s.Sweeps, false)))
	}
	switch {
	case drawn.Charts == nil && s.Exact:
		drawn.Text = "Nothing was iterated: " + s.Reason + "."
	case s.Residual != nil && *s.Residual > 0:
		drawn.Text = fmt.Sprintf("After %s, the remaining error is estimated at %s.", format.Count(s.Sweeps, "sweep"), digits(*s.Residual, 2))
	default:
		drawn.Text = fmt.Sprintf("It stopped after %s: %s.", format.Count(s.Sweeps, "sweep"), s.Reason)
	}
	return drawn
}

func placement(s *result.Summary) section {
	if len(s.Epochs) == 0 {
		return section{}
	}
	t := table{Columns: []string{"epoch", "began (UTC)", "from sweep", "nodes", "recovers from"}}
	var rows []stack
	var nodes palette
	recoveries := 0
	for _, epoch := range s.Epochs {
		if epoch.Recovers != "" {
			recoveries++
		}
		t.add(whole(epoch.Epoch), epoch.Began.UTC().Format(time.DateTime), whole(epoch.FromSweep), whole(len(epoch.Placement)), epoch.Recovers)
		row := stack{name: "epoch " + whole(epoch.Epoch)}
		for _, share := range epoch.Placement {
			row.parts = append(row.parts, part{share.Address, float64(share.Cells) / float64(max(s.Cells, 1)), nodes.place(share.Address)})
		}
		rows = append(rows, row)
	}
	drawn := section{Title: "Placement and recoveries", Tables: []table{t}}
	drawn.Charts = []chart{stacks("Cells on each node", "", "share of "+format.Count(s.Cells, "cell"), fullWidth, rows)}
	drawn.Charts[0].Legend = nodes.legend()
	switch first := s.Epochs[0].Epoch; {
	case first > 1:
		drawn.Text = fmt.Sprintf("These are the last %d of the job's %d placements.", len(s.Epochs), first+int64(len(s.Epochs))-1)
	case recoveries == 0:
		drawn.Text = "The job lost no node."
	default:
		drawn.Text = fmt.Sprintf("The job went back to its last checkpoint %s.", format.Count(recoveries, "time"))
	}
	drawn.Text += " A new epoch begins with each placement."
	return drawn
}
