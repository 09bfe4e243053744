package result

import (
	"time"

	"github.com/lent-inference/lent/factornode"
)

// History has, for some of the sweeps, the residual and the value of one figure, or nil where that was not known.
type History struct {
	Sweeps    []int64           `json:"sweeps"`
	Residuals []float64         `json:"residuals"`
	Figure    factornode.Figure `json:"figure,omitempty"`
	Values    []*float64        `json:"values,omitempty"`
}

func historyOf(marks []factornode.Mark) (h History) {
	if len(marks) < 2 {
		return h
	}
	for _, mark := range marks {
		h.Sweeps, h.Residuals = append(h.Sweeps, mark.Sweep), append(h.Residuals, mark.Residual)
		if h.Figure == "" {
			h.Figure = mark.Figure
		}
	}
	for _, mark := range marks {
		if mark.Figure != h.Figure {
			h.Values = append(h.Values, nil)
		} else if h.Figure != "" {
			h.Values = append(h.Values, finite(mark.Value))
		}
	}
	return h
}

// Epoch is one placement of a job on the nodes of a cluster.
type Epoch struct {
	Epoch int64     `json:"epoch"`
	Began time.Time `json:"began"`
	// FromSweep is that of the checkpoint at which it began.
	FromSweep int64 `json:"from_sweep"`
	// Recovers, unless it is empty, is what cost the job the epoch before.
	Recovers  string  `json:"recovers,omitempty"`
	Placement []Share `json:"placement"`
}

// Share is the cells that one node had.
type Share struct {
	Address string `json:"address"`
	Cells   int    `json:"cells"`
}
