package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/lent-inference/lent/factornode"
)

// MaxSetbacks is how many epochs a job may lose, with no checkpoint between them, before it fails.
const MaxSetbacks = 8

// changeJob applies a command to a copy of a job's record.
func (s State) changeJob(job *Job, c Command) error {
	switch c.Op {
	case Place:
		if c.Epoch == job.Epoch && job.waiting() && job.coveredBy(c.Placement) && !slices.ContainsFunc(c.Placement, s.closed) {
			s.recordAttempt(job, c)
			job.place(c.Placement)
		}
	case Relieve:
		if relieved, gains := s.Relieved(job, c.Busy); c.Epoch == job.Epoch && gains {
			*job = *relieved
		}
	case Replan:
		if c.Epoch == job.Epoch && job.Placed() {
			s.replan(job, c)
		}
	case Start, Save, Finish, Amend, Settle, Setback, Stall, Fail:
		if c.Epoch == job.Epoch && job.Placed() {
			job.hear(c)
		}
	default:
		return job.obey(c)
	}
	return nil
}

// gone tells whether the process that was given a share is no longer alive.
func (s State) gone(share Share) bool {
	member := s.Member(share.Node)
	return member == nil || !member.Alive || member.Boot != share.Boot
}

func (s State) closed(share Share) bool {
	return s.gone(share) || s.IsDraining(share.Node) || s.IsClosing(share.Node)
}

// coveredBy tells whether the shares have each pack once, in order.
func (j *Job) coveredBy(placement []Share) bool {
	next := 0
	for _, share := range placement {
		if share.First != next || share.End < next {
			return false
		}
		next = share.End
	}
	return len(placement) > 0 && next == len(j.Packs)
}

func (j *Job) waiting() bool { return (j.Phase == Queued || j.Phase == Recovering) && !j.Placed() }

func (j *Job) place(placement []Share) {
	j.Epoch++
	j.Placement, j.Nodes = placement, len(placement)
	if j.Phase == Queued {
		j.Phase = Running
	}
}

// obey does what a user asks.
func (j *Job) obey(c Command) error {
	active := !j.Phase.Final() && j.Phase != Uploading
	switch {
	case c.Op == Touch:
		if j.Phase == Uploading {
			j.Secured = c.At
		}
	case c.Op == Submit:
		if j.Phase == Uploading {
			j.Phase = Queued
		}
	case c.Op == Pause && active:
		if j.Pausing = j.Placed(); !j.Pausing {
			j.Phase = Paused
		}
	case c.Op == Resume && active:
		if j.Pausing = false; j.Phase == Paused {
			j.Phase = Queued
		}
	case c.Op == Resume && j.givenUp():
		j.Phase, j.Setbacks, j.Fault, j.Ended = Queued, 0, nil, time.Time{}
	case c.Op == Checkpoint && active:
		// A job that no node holds is at its checkpoint already.
		if j.Placed() {
			j.Asked++
		}
	case c.Op == Cancel && !j.Phase.Final():
		j.end(Cancelled, nil, c.At)
	case c.Op == Cancel && j.Phase == Cancelled, c.Op == Remove && !active:
	case c.Op == Remove:
		return refusal("%s is %s: cancel it first", j.ID(), j.Phase)
	default:
		return refusal("cannot %s %s, which is %s", c.Op, j.ID(), j.Phase)
	}
	return nil
}

// hear takes news from the nodes of the current epoch.
func (j *Job) hear(c Command) {
	switch c.Op {
	case Start:
		if j.Phase == Recovering {
			j.Phase = Running
		}
	case Amend:
		j.amend(c)
	case Settle:
		j.settle(c)
	case Save:
		j.save(c)
	case Finish:
		// A job that stays settles instead.
		if !j.Stay {
			j.commit(c)
			j.end(Done, nil, c.At)
		}
	case Setback:
		j.setback(c.Fault, c.At)
	case Stall:
		j.Fault, j.Trouble = c.Fault, c.Fault.Message
		j.release(Recovering)
	default:
		j.fail(c.Fault, c.At)
	}
}

func (j *Job) save(c Command) {
	if c.manifest().Compare(j.Tried) <= 0 || !j.canHave(c.Revision) {
		return
	}
	j.Tried, j.Served = c.manifest(), max(j.Served, c.Serves)
	if c.Fault != nil {
		j.Trouble = c.Fault.Message
	} else {
		j.commit(c)
	}
	if c.Held || j.Moving != Stay && c.Fault == nil {
		j.release(Queued)
	}
}

func (j *Job) commit(c Command) {
	j.Manifest, j.Trouble, j.Setbacks = c.manifest(), "", 0
	j.Secured, j.Taken = c.At, c.Revision
	if c.AtRest && j.Stay {
		j.rest()
	}
	// The checkpoint of a change may be committed after the change has settled.
	if j.Rest == nil || !c.AtRest && c.Revision > j.Settled {
		j.note(c)
	}
}

func (j *Job) note(c Command) {
	if c.Progress != nil {
		j.Progress = *c.Progress
	}
	if c.Balance != nil {
		j.Balance = *c.Balance
	}
}

func (j *Job) setback(fault *factornode.Error, at time.Time) {
	if j.Setbacks++; j.Setbacks >= MaxSetbacks {
		j.fail(factornode.Errorf(factornode.Failed,
			"the job was started %d times without reaching a checkpoint, and `lent-ctl resume` tries again; the last time, %s", j.Setbacks, fault.Message), at)
		return
	}
	j.Fault = fault
	j.release(Recovering)
}

// release takes the job off its nodes, to wait in a phase unless it was to pause.
func (j *Job) release(phase Phase) {
	if j.Pausing {
		phase = Paused
	}
	j.Phase, j.Placement, j.Pausing, j.Moving = phase, nil, false, Stay
}

// fail ends the job, unless a change to it can be blamed.
func (j *Job) fail(fault *factornode.Error, at time.Time) {
	if j.refusable() {
		j.refuse(fault)
	} else {
		j.end(Failed, fault, at)
	}
}

func (j *Job) end(phase Phase, fault *factornode.Error, at time.Time) {
	j.Pausing, j.Trouble, j.Fault, j.Ended = false, "", fault, at
	j.release(phase)
}

// changeMember applies Join, Lose or Leave, and takes jobs off the processes that are gone.
func (s State) changeMember(c Command) State {
	before, changed := s, *c.Member
	if s.IsRetired(changed.ID) {
		return s
	}
	s = s.without(func(m Member) bool { return c.Op == Join && m.Address == changed.Address && m.ID != changed.ID })
	changed.Alive = c.Op == Join
	switch member := s.Member(changed.ID); {
	case member == nil:
		s.Members = append(s.Members, changed)
	case changed.Alive:
		*member = changed
	default:
		member.Alive = false
	}
	s.Closing = slices.DeleteFunc(slices.Clone(s.Closing), func(id string) bool { return id == changed.ID })
	s.Cluster = cmp.Or(s.Cluster, changed.ID)
	s.Jobs = slices.Clone(s.Jobs)
	for i, job := range s.Jobs {
		lost := slices.IndexFunc(job.Placement, s.gone)
		if lost < 0 {
			continue
		}
		s.Jobs[i] = new(*job)
		if c.Op == Leave {
			s.Jobs[i].Fault = factornode.Errorf(factornode.Failed, "the node %s was shut down", before.Member(changed.ID).Address)
			s.Jobs[i].release(Recovering)
		} else {
			s.Jobs[i].setback(factornode.Errorf(factornode.Failed, "the node %s was lost", before.Member(job.Placement[lost].Node).Address), c.At)
		}
	}
	if c.Op == Join {
		return s.move(AtNextCheckpoint, s.gains)
	}
	return s
}
