package state

import (
	"slices"
	"time"

	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
)

// Op is what a command does. Applying a command twice is the same as applying it once.
type Op string

// What the leader sees of the nodes. These read Member.
const (
	// Join admits a node, or takes it back. It replaces any other at the same address.
	Join Op = "join"
	// Lose marks a node that fell silent, and Leave one that said goodbye.
	Lose  Op = "lose"
	Leave Op = "leave"
	// Close marks a node that is about to say goodbye, and has its jobs stop at a checkpoint.
	Close Op = "close"
	// Drain has a member give up its work, at a user's wish, and Retire removes it afterwards.
	Drain  Op = "drain"
	Retire Op = "retire"
)

// What users ask. Reserve reads Spec, and the others Job.
const (
	// Reserve gives a job its number before its upload, Touch tells that this goes on, and Submit queues it afterwards.
	Reserve    Op = "reserve"
	Touch      Op = "touch"
	Submit     Op = "submit"
	Pause      Op = "pause"
	Resume     Op = "resume"
	Cancel     Op = "cancel"
	Checkpoint Op = "checkpoint"
	Remove     Op = "remove"
)

// What happens to a job in one epoch. These read Job and Epoch, and do nothing in any other epoch.
const (
	// Place starts the next epoch on Placement.
	Place Op = "place"
	// Start tells that every node has loaded its share.
	Start Op = "start"
	// Save tells of the checkpoint before Round, which failed if there is a Fault.
	Save Op = "save"
	// Finish tells that the results are stored under Round.
	Finish Op = "finish"
	// Amend gives a job that stays the Change of the next Revision. If that has settled already, it does what Settle does too.
	Amend Op = "amend"
	// Settle tells that a job that stays is at rest after that Revision.
	Settle Op = "settle"
	// Replan tells that the cells of a new plan for that Revision, whose packs the Spec has, are stored under Round.
	Replan Op = "replan"
	// Relieve tells how Busy each share was, and moves the job if that shows a better placement.
	Relieve Op = "relieve"
	// Setback tells of a Fault that another epoch may not meet, and Fail of one that it would.
	Setback Op = "setback"
	Fail    Op = "fail"
	// Stall is a Setback that is no fault of the job, such as full disks, so the job never fails of it.
	Stall Op = "stall"
)

// Command is an entry of the raft log. Its Op says which fields it has.
type Command struct {
	Op Op
	// Request, if not 0, is the same in each try of one call by a user.
	Request uint64 `codec:",omitempty"`
	// At is the leader's time.
	At        time.Time       `codec:",omitempty"`
	Member    *Member         `codec:",omitempty"`
	Spec      *Spec           `codec:",omitempty"`
	Job       int64           `codec:",omitempty"`
	Epoch     int64           `codec:",omitempty"`
	Placement []Share         `codec:",omitempty"`
	Busy      []float64       `codec:",omitempty"`
	Round     int64           `codec:",omitempty"`
	Progress  *Progress       `codec:",omitempty"`
	Balance   *energy.Balance `codec:",omitempty"`
	// Serves is the job's Asked when the checkpoint began, and Held tells that the job stopped there.
	Serves int64             `codec:",omitempty"`
	Held   bool              `codec:",omitempty"`
	Fault  *factornode.Error `codec:",omitempty"`
	// Revision counts the changes that the news reflects. AtRest tells that a checkpoint has their results.
	Revision int64   `codec:",omitempty"`
	AtRest   bool    `codec:",omitempty"`
	Change   *Change `codec:",omitempty"`
}

func (c Command) manifest() checkpoint.Manifest {
	return checkpoint.Manifest{Epoch: c.Epoch, Round: c.Round}
}

// complete tells whether the command has what its Op reads.
func (c Command) complete() bool {
	switch c.Op {
	case Join, Lose, Leave, Close, Drain, Retire:
		return c.Member != nil
	case Amend:
		return c.Change != nil
	case Reserve, Replan:
		return c.Spec != nil && c.Spec.Check() == nil
	case Setback, Stall, Fail:
		return c.Fault != nil
	}
	return true
}

// Apply returns the state after a command, and the job that it concerns, if that
// exists. A command that is refused gives a *factornode.Error.
func (s State) Apply(c Command) (State, *Job, error) {
	if !c.complete() {
		return s, nil, refusal("the command %q lacks a part", c.Op)
	}
	switch c.Op {
	case Join, Lose, Leave:
		return s.changeMember(c), nil, nil
	case Close:
		return s.close(*c.Member), nil, nil
	case Drain:
		next, err := s.drain(c.Member.ID)
		return next, nil, err
	case Retire:
		return s.retire(c.Member.ID), nil, nil
	case Reserve:
		return s.reserve(*c.Spec, c.At)
	}
	at, found := s.jobIndex(c.Job)
	job := &Job{Number: c.Job}
	if !found {
		if c.Op == Remove || c.Epoch > 0 || c.Op == Place {
			return s, nil, nil
		}
		return s, nil, Unknown(job.ID())
	}
	*job = *s.Jobs[at]
	err := job.once(c.Request, func() error { return s.changeJob(job, c) })
	s.Jobs = slices.Clone(s.Jobs)
	if c.Op == Remove && err == nil {
		s.Jobs = slices.Delete(s.Jobs, at, at+1)
	} else {
		s.Jobs[at] = job
	}
	return s, job, err
}

// keptRequests is far above the calls that one job gets while a client is retrying.
const keptRequests = 64

// once applies a request unless it has been applied, and gives the same answer either way.
func (j *Job) once(id uint64, apply func() error) error {
	if id == 0 {
		return apply()
	}
	if i := slices.IndexFunc(j.Requests, func(r Request) bool { return r.ID == id }); i >= 0 {
		if j.Requests[i].Refusal != "" {
			return refusal("%s", j.Requests[i].Refusal)
		}
		return nil
	}
	request, err := Request{ID: id}, apply()
	if err != nil {
		request.Refusal = err.Error()
	}
	j.Requests = slices.Concat([]Request{request}, j.Requests[:min(len(j.Requests), keptRequests-1)])
	return err
}

// Unknown returns the error for a job that does not exist.
func Unknown(reference string) error {
	return refusal("there is no job %q: `lent-ctl jobs` lists them", reference)
}

func refusal(format string, args ...any) error {
	return factornode.Errorf(factornode.BadInput, format, args...)
}
