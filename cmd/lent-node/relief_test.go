package main

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
)

func TestANodeThatIsThrottledIsRelieved(t *testing.T) {
	c := newTrioAlone(t, func(p *process) { p.args = append(p.args, "--checkpoint-every", "3s") })
	ring := jobtest.Ring{Cells: 60, Width: 100, Stirs: 3000, Rounds: math.MaxInt64}
	stage := ring.Stage()
	// At this cost each cell can be placed on its own.
	stage.Costs = slices.Repeat([]factornode.Cost{{Work: 1e9}}, ring.Cells)
	job, err := c.Client.Client.Submit(c.ctx, cluster.Submission{Program: factornode.Sequence(stage)})
	jobtest.Must(t, err)
	c.await(job.Job, "to be spread evenly", func(s lent.JobStatus) bool { return len(s.Placement) == 3 && s.Placement[0].Cells == ring.Cells/3 })

	slow := c.worker()
	throttled, release := context.WithCancel(c.ctx)
	defer release()
	go jobtest.Throttle(throttled, slow.cmd.Process, 1.0/8)
	// At an eighth of the speed its due is 4 cells of the 20, and at a third it would be 9.
	c.await(job.Job, "to leave the slow node at most half of its cells", func(s lent.JobStatus) bool {
		at := slices.IndexFunc(s.Placement, func(p cluster.Placement) bool { return p.Address == slow.address })
		// It would have none if it were taken for lost, too.
		return len(s.Placement) > 0 && (at < 0 || s.Placement[at].Cells <= ring.Cells/6) && strings.Contains(c.logs(), "op=relieve")
	})
}
