package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/transport"
)

// A node is lastingly slow for a job if it is so in slowSpans spans in a row.
const slowSpans = 2

// paceSpan is the time over which the speed of nodes is measured. A move costs about what a checkpoint
// does, so a cluster that takes those often is quick to move too.
func (c *Config) paceSpan() time.Duration {
	return min(max(c.CheckpointEvery/3, time.Second), DefaultCheckpointEvery/3)
}

// paceSample is how long each share's threads had been busy at some time, in seconds.
type paceSample struct {
	epoch int64
	at    time.Time
	busy  []float64
	// slow counts the spans before it in which the job was held up.
	slow int
}

// relieve moves cells away from nodes that lastingly hold up a job.
func (c *controller) relieve(ctx context.Context) {
	var samples map[int64]paceSample
	for transport.Sleep(ctx, c.config.paceSpan()) == nil {
		v, next := c.machine.view(), map[int64]paceSample{}
		for _, job := range v.Jobs {
			sample, complete := c.samplePace(job)
			if !complete {
				continue
			}
			if last := samples[job.Number]; last.epoch == job.Epoch && !sample.advanced(last) {
				// The span grows until every share has worked in it, however long a round takes.
				sample = last
			} else if last.epoch == job.Epoch {
				if busy, heldUp := sample.since(last, v.State, job); heldUp {
					if sample.slow = last.slow + 1; sample.slow >= slowSpans {
						// If this is not committed, the next span tries again.
						_, _ = c.propose(state.Command{Op: state.Relieve, Job: job.Number, Epoch: job.Epoch, Busy: busy})
					}
				}
			}
			next[job.Number] = sample
		}
		samples = next
	}
}

func (c *controller) samplePace(job *state.Job) (sample paceSample, complete bool) {
	sample = paceSample{epoch: job.Epoch, at: time.Now()}
	for _, share := range job.Placement {
		if live, found := c.live(share.Node, job); found {
			sample.busy = append(sample.busy, live.Busy.Seconds())
		}
	}
	return sample, len(sample.busy) > 1 && len(sample.busy) == len(job.Placement)
}

func (p paceSample) advanced(last paceSample) bool {
	for i, busy := range p.busy {
		if busy <= last.busy[i] {
			return false
		}
	}
	return true
}

// since returns the busy times in a span. A job that mostly waits for the network is not held up by any node.
func (p paceSample) since(last paceSample, s state.State, job *state.Job) (busy []float64, heldUp bool) {
	busy = slices.Clone(p.busy)
	for i, share := range job.Placement {
		busy[i] -= last.busy[i]
		heldUp = heldUp || busy[i]/float64(s.Member(share.Node).Threads) > p.at.Sub(last.at).Seconds()/2
	}
	_, gains := s.Relieved(job, busy)
	return busy, heldUp && gains
}
