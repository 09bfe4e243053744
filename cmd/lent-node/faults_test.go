package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/jobtest"
)

func TestKillingAWorkerChangesNoByte(t *testing.T) {
	c := newTrio(t, nil)
	jobs := c.halfway(exactTables, loopyTables, poses, training)
	c.worker().kill()
	c.recovered(jobs)
	c.finish(jobs)
}

func TestKillingTheLeaderChangesNoByte(t *testing.T) {
	c := newTrio(t, nil)
	jobs := c.halfway(exactTables, loopyTables, poses)
	c.leader().kill()
	c.recovered(jobs)
	c.finish(jobs)
}

func TestKillingTheLeaderChangesNoByteOfAModelFile(t *testing.T) {
	c := newTrio(t, nil)
	jobs := c.halfway(learning, ratings)
	c.leader().kill()
	c.recovered(jobs)
	c.finish(jobs)
}

func TestAChangeToALiveJobOutlivesEveryNode(t *testing.T) {
	c, live := newTrio(t, nil), loopyTables
	live.stay, live.sweeps = true, 0
	job, err := c.Submit(c.ctx, live.plan(t), lent.SubmitOptions{})
	jobtest.Must(t, err)
	_, err = c.Observe(c.ctx, job.Job, "0=1")
	jobtest.Must(t, err)
	for _, node := range c.nodes {
		node.kill()
	}
	for _, node := range c.nodes {
		node.start()
	}
	c.await(job.Job, "to be live", func(s lent.JobStatus) bool { return s.State == state.Live })
	_, err = c.Observe(c.ctx, job.Job, "5=0")
	jobtest.Must(t, err)
	beliefs, err := c.Query(c.ctx, job.Job, "0", "5")
	if err != nil || beliefs[0].Probabilities["1"] != 1 || beliefs[1].Probabilities["0"] != 1 {
		t.Errorf("got %+v, %v", beliefs, err)
	}
}

func TestKillingEveryNodeChangesNoByte(t *testing.T) {
	c := newTrio(t, nil)
	jobs := c.halfway(exactTables, loopyTables, poses)
	for _, node := range c.nodes {
		node.kill()
	}
	for _, node := range c.nodes {
		node.start()
	}
	c.recovered(jobs)
	c.finish(jobs)
}

func TestANodeThatWakesAfterItWasReplacedChangesNoByte(t *testing.T) {
	for name, pick := range map[string]func(*trio) *process{"worker": (*trio).worker, "leader": (*trio).leader} {
		t.Run(name, func(t *testing.T) {
			c := newTrio(t, nil)
			jobs := c.halfway(exactTables, loopyTables, poses)
			frozen := pick(c)
			frozen.signal(syscall.SIGSTOP)
			c.recovered(jobs)
			frozen.signal(syscall.SIGCONT)
			c.finish(jobs)
			jobtest.Eventually(t, "the node to be taken back", func() bool {
				return !slices.ContainsFunc(c.members(), func(n cluster.NodeStatus) bool { return !n.Alive })
			})
		})
	}
}

func TestAPowerCutLosesNoAcknowledgedJobOrCommittedCheckpoint(t *testing.T) {
	shadows := map[*process]*shadow{}
	c := newTrio(t, func(p *process) {
		shadows[p] = &shadow{dir: t.TempDir()}
		p.env = append(p.env, shadowVariable+"="+shadows[p].dir)
	})
	jobs := c.halfway(loopyTables)
	done, err := c.Submit(c.ctx, exactTables.plan(t), lent.SubmitOptions{})
	jobtest.Must(t, err)
	c.await(done.Job, "to end", func(s lent.JobStatus) bool { return s.State == state.Done })
	fresh, ended := c.submit(poses, 3), &held{model: exactTables, job: done.Job}
	for _, node := range c.nodes {
		node.kill()
	}
	// One node stays down, so each blob must have been synced on more than one.
	for _, node := range c.nodes[1:] {
		jobtest.Must(t, shadows[node].forget(node.disk()))
		node.start()
	}
	c.recovered(jobs)
	c.setGate(ended, 0)
	c.finish(append(jobs, fresh, ended))
}

func TestTheLedgerOutlivesItsLeaderAndLostReports(t *testing.T) {
	for _, m := range []model{poses, loopyPoses} {
		t.Run(m.name, func(t *testing.T) {
			c := newTrio(t, func(p *process) { p.env = append(p.env, lossyVariable+"=1") })
			jobs := c.halfway(m)
			showsDefects := func() bool {
				ledger, err := c.Ledger(c.ctx, jobs[0].job)
				jobtest.Must(t, err)
				total := ledger.Status.TotalDefect
				return ledger.Status.State == state.Running && total != nil && *total > 0 && len(ledger.Defects) > 0
			}
			c.creep(jobs[0], "to show defects", showsDefects)
			c.leader().kill()
			c.recovered(jobs)
			c.creep(jobs[0], "to show defects under a new leader", showsDefects)
			c.finish(jobs)
		})
	}
}

func TestAnEliminationGoesOnFromTheMiddleOfEitherPass(t *testing.T) {
	c := newTrio(t, nil)
	jobs := c.halfway(exactTables)
	h, victim := jobs[0], c.worker()
	if h.before.Progress <= 0 || h.before.Progress >= 0.5 {
		t.Fatalf("the job is not on its way up: %+v", h.before)
	}
	victim.kill()
	c.recovered(jobs)
	victim.start()
	c.creep(h, "to be on its way down", func() bool { return c.await(h.job, "", func(lent.JobStatus) bool { return true }).Progress > 0.5 })
	c.checkpoint(h)
	if h.before.Progress <= 0.5 || h.before.Progress >= 1 {
		t.Fatalf("the job is not on its way down: %+v", h.before)
	}
	c.worker().kill()
	c.recovered(jobs)
	c.finish(jobs)
}

func TestNodesThatAreTerminatedLoseNoRound(t *testing.T) {
	for name, pick := range map[string]func(*trio) []*process{
		"worker": func(c *trio) []*process { return []*process{c.worker()} },
		"leader": func(c *trio) []*process { return []*process{c.leader()} },
		"all":    func(c *trio) []*process { return c.nodes },
	} {
		t.Run(name, func(t *testing.T) {
			c := newTrio(t, nil)
			h := c.submit(loopyTables, 1)
			c.setGate(h, 20)
			before := c.await(h.job, "to sweep", func(s lent.JobStatus) bool { return s.Sweeps >= 5 })
			stopped := pick(c)
			for _, node := range stopped {
				node.signal(syscall.SIGTERM)
			}
			// The cluster cannot be asked, as all of it may be going.
			jobtest.Eventually(t, "the job to be told", func() bool { return strings.Contains(c.logs(), "op=close") })
			c.setGate(h, 100)
			for _, node := range stopped {
				if node.wait() != 0 {
					t.Error("a node did not shut down cleanly")
				}
			}
			for _, node := range stopped {
				node.start()
			}
			c.await(h.job, "to go on", func(s lent.JobStatus) bool { return s.Epoch > before.Epoch })
			c.finish([]*held{h})
			solved, err := c.Result(c.ctx, h.job)
			jobtest.Must(t, err)
			if next := solved.Summary.Epochs[before.Epoch]; next.FromSweep < before.Sweeps {
				t.Errorf("the job had made %d sweeps, and went on as %+v", before.Sweeps, next)
			}
		})
	}
}
