package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/transport"
)

// process is a lent-node that a test starts, stops and starts again.
type process struct {
	t       *testing.T
	address lent.Address
	// dir has its data folder and its log.
	dir       string
	args, env []string
	cmd       *exec.Cmd
}

func newProcess(t *testing.T, env ...string) *process {
	address, claim, err := transport.ReserveLoopback()
	jobtest.Must(t, err)
	p := &process{t: t, address: address, dir: t.TempDir()}
	p.env = append([]string{nodeVariable + "=1", "HOME=" + p.dir, "LENT_LISTEN=" + string(address)}, env...)
	t.Cleanup(func() {
		p.kill()
		_ = claim.Close()
		if t.Failed() {
			t.Logf("the log of %s:\n%s", address, p.log())
		}
	})
	return p
}

func (p *process) disk() string { return filepath.Join(p.dir, "disk") }
func (p *process) data() string { return filepath.Join(p.disk(), "data") }

func (p *process) log() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return string(text)
}

func (p *process) start() {
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	jobtest.Must(p.t, err)
	binary, err := os.Executable()
	jobtest.Must(p.t, err)
	p.cmd = exec.Command(binary, p.args...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = p.env, log, log
	_, err = p.cmd.StdinPipe()
	jobtest.Must(p.t, err)
	jobtest.Must(p.t, p.cmd.Start())
	jobtest.Must(p.t, log.Close())
}

func (p *process) signal(signal syscall.Signal) { jobtest.Must(p.t, p.cmd.Process.Signal(signal)) }

// wait returns the exit code.
func (p *process) wait() int {
	cmd := p.cmd
	p.cmd = nil
	defer time.AfterFunc(jobtest.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

func (p *process) kill() {
	if p.cmd != nil {
		p.signal(syscall.SIGKILL)
		p.wait()
	}
}

func (p *process) awaitLog(phrase string) {
	p.t.Helper()
	jobtest.Eventually(p.t, fmt.Sprintf("%s to log %q", p.address, phrase), func() bool { return strings.Contains(p.log(), phrase) })
}

// refuses starts the node, which must exit at once with that code and say the phrase.
func (p *process) refuses(code int, phrase string) {
	p.t.Helper()
	p.start()
	if got := p.wait(); got != code || !strings.Contains(p.log(), phrase) {
		p.t.Fatalf("%q: exit %d, want %d with %q", p.args, got, code, phrase)
	}
}

// trio is a cluster of three processes.
type trio struct {
	*lent.Client
	t           *testing.T
	ctx         context.Context
	nodes       []*process
	keys, gates string
}

// newTrio founds a cluster. Each node first goes through adjust, unless that is nil.
func newTrio(t *testing.T, adjust func(*process)) *trio {
	t.Parallel()
	return newTrioAlone(t, adjust)
}

// newTrioAlone is newTrio for a test whose cells would keep the processors from those of other tests.
func newTrioAlone(t *testing.T, adjust func(*process)) *trio {
	c := &trio{t: t, keys: t.TempDir(), gates: t.TempDir()}
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(t.Context(), jobtest.Patience)
	t.Cleanup(cancel)
	jobtest.Must(t, cluster.Init(c.keys))
	var peers []string
	for range 3 {
		node := newProcess(t, gatesVariable+"="+c.gates)
		c.nodes, peers = append(c.nodes, node), append(peers, string(node.address))
	}
	for _, node := range c.nodes {
		node.args = []string{
			"--data", node.data(), "--peers", strings.Join(peers, ","), "--credentials", cluster.CredentialsFile(c.keys, transport.Node),
			"--threads", "1", "--checkpoint-every", "1h",
		}
		jobtest.Must(t, os.Mkdir(node.disk(), 0o700))
		if adjust != nil {
			adjust(node)
		}
		node.start()
	}
	for _, node := range c.nodes {
		node.awaitLog("msg=ready")
	}
	var err error
	c.Client, err = lent.Dial(cluster.CredentialsFile(c.keys, transport.Client), cluster.Addresses(peers)...)
	jobtest.Must(t, err)
	c.Patience = jobtest.Patience
	t.Cleanup(c.Close)
	return c
}

func (c *trio) logs() (text string) {
	for _, node := range c.nodes {
		text += node.log()
	}
	return text
}

func (c *trio) members() []cluster.NodeStatus {
	nodes, err := c.Nodes(c.ctx)
	jobtest.Must(c.t, err)
	return nodes
}

// find returns the process of the last member that matches.
func (c *trio) find(match func(cluster.NodeStatus) bool) *process {
	for _, member := range slices.Backward(c.members()) {
		if match(member) {
			return c.nodes[slices.IndexFunc(c.nodes, func(p *process) bool { return p.address == member.Address })]
		}
	}
	c.t.Fatalf("no such member among %+v", c.members())
	return nil
}

func (c *trio) leader() *process { return c.find(func(n cluster.NodeStatus) bool { return n.Leader }) }

func (c *trio) worker() *process {
	return c.find(func(n cluster.NodeStatus) bool { return !n.Leader && n.Cells > 0 })
}

func (c *trio) await(job, what string, condition func(lent.JobStatus) bool) (status lent.JobStatus) {
	c.t.Helper()
	jobtest.Eventually(c.t, job+" "+what, func() bool {
		var err error
		if status, err = c.Status(c.ctx, job); err != nil || status.State.Final() && !condition(status) {
			c.t.Fatalf("waiting for %s %s: %+v, %v", job, what, status, err)
		}
		return condition(status)
	})
	return status
}

// held is a job whose rounds go only as far as its gate lets them.
type held struct {
	model
	job    string
	passes int
	// before is its status when it was left to stand.
	before lent.JobStatus
}

func (c *trio) setGate(h *held, passes int) {
	h.passes = passes
	jobtest.Must(c.t, os.WriteFile(filepath.Join(c.gates, h.job), fmt.Append(nil, passes), 0o600))
}

// submit makes a job that stands still in its first round. Jobs are numbered from 1.
func (c *trio) submit(m model, number int) *held {
	h := &held{model: m, job: fmt.Sprint("job-", number)}
	c.setGate(h, 0)
	var err error
	if h.before, err = c.Submit(c.ctx, m.plan(c.t), lent.SubmitOptions{}); err != nil || h.before.Job != h.job {
		c.t.Fatalf("%+v, %v", h.before, err)
	}
	return h
}

// creep lets a job go on slowly, until done has returned true.
func (c *trio) creep(h *held, what string, done func() bool) {
	c.t.Helper()
	stepped := time.Now()
	c.await(h.job, what, func(lent.JobStatus) bool {
		if done() {
			return true
		}
		if time.Since(stepped) > 200*time.Millisecond {
			c.setGate(h, h.passes+2)
			stepped = time.Now()
		}
		return false
	})
}

// halfway submits each model, and leaves it standing on three nodes, past a checkpoint.
func (c *trio) halfway(models ...model) (jobs []*held) {
	for i, m := range models {
		h := c.submit(m, i+1)
		c.awaitRunning(h)
		c.checkpoint(h)
		jobs = append(jobs, h)
	}
	return jobs
}

func (c *trio) awaitRunning(h *held) {
	h.before = c.await(h.job, "to run", func(s lent.JobStatus) bool { return s.State == state.Running && s.Method != "" })
}

// checkpoint has a job of few rounds pause for it, lest it run out of them while a slow disk syncs.
func (c *trio) checkpoint(h *held) {
	save := c.Checkpoint
	if h.sweeps < 100 {
		save = c.Pause
	}
	c.setGate(h, 4)
	saved := make(chan error, 1)
	go func() {
		_, err := save(c.ctx, h.job)
		saved <- err
	}()
	c.creep(h, "to reach a checkpoint", func() bool { return len(saved) > 0 })
	jobtest.Must(c.t, <-saved)
	c.setGate(h, 2)
	_, err := c.Resume(c.ctx, h.job)
	jobtest.Must(c.t, err)
	if c.awaitRunning(h); h.before.CheckpointRound == 0 {
		c.t.Fatalf("%s has no checkpoint: %+v", h.name, h.before)
	}
}

// recovered waits until each job runs in a later epoch, from a checkpoint that is no older.
func (c *trio) recovered(jobs []*held) {
	c.t.Helper()
	for _, h := range jobs {
		now := c.await(h.job, "to run again", func(s lent.JobStatus) bool {
			return s.Epoch > h.before.Epoch && (s.State == state.Running || s.State == state.Done)
		})
		if now.CheckpointRound < h.before.CheckpointRound {
			c.t.Fatalf("%s lost its checkpoint: %+v", h.name, now)
		}
	}
}

// finish lets the jobs end, and compares each with an undisturbed run in this process.
func (c *trio) finish(jobs []*held) {
	c.t.Helper()
	for _, h := range jobs {
		jobtest.Must(c.t, os.Remove(filepath.Join(c.gates, h.job)))
	}
	for _, h := range jobs {
		status, err := c.Wait(c.ctx, h.job, nil)
		jobtest.Must(c.t, err)
		solved, err := c.Result(c.ctx, h.job)
		jobtest.Must(c.t, err)
		local, err := h.plan(c.t).Run(c.ctx)
		jobtest.Must(c.t, err)
		got, want := files(c.t, solved.Result), files(c.t, local)
		for name := range want {
			if got[name] != want[name] {
				c.t.Errorf("%s: %s differs from that of a local run", h.name, name)
			}
		}
		if len(want) < 3 || len(got) != len(want) || *status.TotalDefect != *local.Summary.TotalDefect || status.Sweeps != local.Summary.Sweeps {
			c.t.Errorf("%s: %d files and %+v, want %d files and %+v", h.name, len(got), status, len(want), local.Summary)
		}
	}
}

// files returns the content of every result file but summary.json.
func files(t *testing.T, solved *lent.Result) map[string]string {
	dir, contents := t.TempDir(), map[string]string{}
	jobtest.Must(t, solved.Write(t.Context(), dir, lent.WriteOptions{Files: lent.WriteAll}))
	for _, name := range solved.Summary.Files {
		text, err := os.ReadFile(filepath.Join(dir, name))
		jobtest.Must(t, err)
		contents[name] = string(text)
	}
	return contents
}
