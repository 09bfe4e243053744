package actors_test

import (
	"slices"
	"testing"

	"github.com/lent-inference/lent/actors"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
)

// eager asks for a free turn, tells its urgency to the first cell in it, and after its report asks for ever more urgent ones.
type eager struct {
	factornode.Cell
	urgency  float64
	finished bool
	// turns has the urgency of each cell that took the turn that the round needs, and heard the updates that came.
	turns, heard *[]float64
}

func (e *eager) Output() factornode.Output { return factornode.Output{} }

func (e *eager) Step(host factornode.Host, turn factornode.Turn) (factornode.Outcome, error) {
	if turn.Phase == 0 {
		e.finished = false
		return factornode.Outcome{Urgency: e.urgency}, nil
	}
	for _, update := range turn.Inbox {
		*e.heard = append(*e.heard, update.Values...)
	}
	if !e.finished {
		e.finished, *e.turns = true, append(*e.turns, e.urgency)
		if turn.Self != 0 {
			host.Send(0, factornode.Free, []float64{e.urgency})
		}
	}
	return factornode.Outcome{Finished: true, Urgency: 100 * e.urgency}, nil
}

// rounds is a driver that orders that many.
type rounds struct {
	factornode.Driver
	left int
}

func (r *rounds) Next([][]float64, factornode.Requests) (factornode.Command, bool, error) {
	r.left--
	return factornode.Command{}, r.left >= 0, nil
}

func (*rounds) Status() factornode.Status { return factornode.Status{} }

func TestFreeTurnsComeByNeedAndThenByUrgency(t *testing.T) {
	var turns, heard []float64
	stage := factornode.Stage{Driver: &rounds{left: 2}}
	for _, urgency := range []float64{1, 3, 4, 2} {
		stage.Cells = append(stage.Cells, &eager{urgency: urgency, turns: &turns, heard: &heard})
	}
	_, err := newPool(t, 1).Run(t.Context(), factornode.Sequence(stage), actors.Controls{})
	jobtest.Must(t, err)
	if !slices.Equal(turns, []float64{4, 3, 2, 1, 4, 3, 2, 1}) || !slices.Equal(heard, []float64{4, 3, 2, 4, 3, 2}) {
		t.Errorf("the turns came as %v, and the updates as %v", turns, heard)
	}
}
