package cluster

import (
	"math"
	"time"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/transport"
)

// JobStatus is where a job stands. A number that is not known yet is nil.
type JobStatus struct {
	Job   string      `json:"job"`
	Name  string      `json:"name"`
	Model string      `json:"model"`
	State state.Phase `json:"state"`

	Method    string  `json:"method"`
	Converged bool    `json:"converged"`
	Exact     bool    `json:"exact"`
	Sweeps    int64   `json:"sweeps"`
	Residual  float64 `json:"residual"`
	// Progress estimates the share of the work that is done.
	Progress    float64  `json:"progress"`
	FreeEnergy  *float64 `json:"free_energy"`
	TotalDefect *float64 `json:"total_defect"`
	// Seconds is the running time, without rounds that were lost.
	Seconds float64 `json:"seconds"`

	Epoch int64 `json:"epoch"`
	// Revision counts the changes that a live job has taken.
	Revision int64 `json:"revision"`
	// CheckpointSweep and CheckpointRound are 0 before the first checkpoint. CheckpointError is why the last one failed.
	CheckpointSweep int64  `json:"checkpoint_sweep"`
	CheckpointRound int64  `json:"checkpoint_round"`
	CheckpointError string `json:"checkpoint_error,omitempty"`
	// Error is why the job failed, or why it is recovering.
	Error string `json:"error,omitempty"`

	Cells     int         `json:"cells"`
	Placement []Placement `json:"placement"`
	Submitted time.Time   `json:"submitted"`
	Ended     time.Time   `json:"ended,omitzero"`
}

// Placement is the run of a job's cells that one node has.
type Placement struct {
	Address   transport.Address `json:"address"`
	FirstCell int               `json:"first_cell"`
	Cells     int               `json:"cells"`
}

// NodeStatus describes a member of the cluster.
type NodeStatus struct {
	ID       string            `json:"id"`
	Address  transport.Address `json:"address"`
	Version  string            `json:"version"`
	Leader   bool              `json:"leader"`
	Voter    bool              `json:"voter"`
	Alive    bool              `json:"alive"`
	Draining bool              `json:"draining"`
	Cells    int               `json:"cells"`
	Threads  int               `json:"threads"`
	// Memory is the bytes that it offers, and Placed those that its cells are counted to need.
	Memory int64 `json:"memory"`
	Placed int64 `json:"memory_placed"`
}

func describe(s state.State, job *state.Job, progress state.Progress, balance energy.Balance) JobStatus {
	status := JobStatus{
		Job: job.ID(), Name: job.Name, Model: job.Model, State: job.Phase, Revision: job.Revision,
		Method: progress.Method, Converged: progress.Converged, Exact: progress.Exact, Sweeps: progress.Sweeps,
		Residual: progress.Residual, Progress: progress.Share, FreeEnergy: progress.FreeEnergy, Seconds: progress.Elapsed.Seconds(),
		Epoch: job.Epoch, CheckpointSweep: job.Progress.Sweeps, CheckpointRound: job.Manifest.Round, CheckpointError: job.Trouble,
		Cells: state.Cells(job.Packs), Placement: []Placement{}, Submitted: job.Submitted, Ended: job.Ended,
	}
	if balance.Cells > 0 || job.Phase.Solved() {
		status.TotalDefect = finite(balance.Defect)
	}
	if job.Fault != nil && (job.Phase == state.Failed || job.Phase == state.Recovering) {
		status.Error = job.Fault.Error()
	}
	for _, share := range job.Placement {
		status.Placement = append(status.Placement, Placement{
			Address: s.Member(share.Node).Address, FirstCell: state.Cells(job.Packs[:share.First]), Cells: state.Cells(job.Packs[share.First:share.End]),
		})
	}
	return status
}

func describeNode(s state.State, member state.Member) NodeStatus {
	held := s.Held(member.ID)
	return NodeStatus{
		ID: member.ID, Address: member.Address, Version: member.Version, Alive: member.Alive, Draining: s.IsDraining(member.ID), Cells: held.Cells, Threads: member.Threads,
		Memory: int64(member.Memory), Placed: int64(held.Cost.Bytes),
	}
}

func summarise(status factornode.Status, elapsed time.Duration) state.Progress {
	progress := state.Progress{
		Method: status.Method, Converged: status.Converged, Exact: status.Exact, Sweeps: status.Sweeps,
		Residual: status.Residual, Share: status.Progress, Elapsed: elapsed,
	}
	if energy, known := status.Figures[factornode.FreeEnergy]; known {
		progress.FreeEnergy = finite(energy)
	}
	return progress
}

func finite(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return &x
}
