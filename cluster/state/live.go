package state

import "time"

// A change to a live job is a revision: a hidden job with the changed model. The
// live job keeps answering until the revision is solved, and is then replaced by
// it in one step. A revision that fails leaves the job as it was.

// hiddenFor is how long a hidden job outlasts its end, for the clients that are still reading it.
const hiddenFor = time.Minute

// pending tells whether the job is a revision that is being solved.
func (j *Job) pending() bool { return j.Revises != 0 && j.Phase != Uploading && !j.Phase.Final() }

func (j *Job) expired(now time.Time) bool {
	keep := j.Keep
	if j.Hidden {
		keep = hiddenFor
	}
	return j.Phase.Final() && j.Phase != Live && keep > 0 && now.Sub(j.Ended) >= keep
}

// revised returns the job that a revision is to replace, or nil if that is no longer live.
func (s State) revised(revision *Job) *Job {
	if job := s.Job(revision.Revises); job != nil && job.Phase == Live {
		return job
	}
	return nil
}

// revisionOf returns a pending revision of the job with that number other than the one given, or nil.
func (s State) revisionOf(number int64, but *Job) *Job {
	return s.firstJob(func(other *Job) bool { return other != but && other.Revises == number && other.pending() })
}

// Shown returns the phase that users see: a live job is running while a change to it settles.
func (s State) Shown(job *Job) Phase {
	if job.Phase == Live && s.revisionOf(job.Number, nil) != nil {
		return Running
	}
	return job.Phase
}

// revise follows up a command on a job that may be a revision. The state's list of jobs, and job, are its own to change.
func (s State) revise(job *Job, c Command) {
	if job.Revises == 0 || !job.pending() && job.Phase != Live {
		return
	}
	old := s.revised(job)
	switch {
	case old == nil || s.revisionOf(job.Revises, job) != nil:
		// It was planned without a change that came first.
		job.end(Cancelled, nil, c.At)
	case job.Phase == Live:
		job.Name, job.Token, job.Keep = old.Name, old.Token, old.Keep
		job.Hidden, job.Revises, job.Origin, job.Revision = false, 0, old.KnownAs(), old.Revision+1
		replaced := *old
		replaced.Name, replaced.Token, replaced.Hidden = "", "", true
		replaced.end(Done, nil, c.At)
		at, _ := s.jobIndex(old.Number)
		s.Jobs[at] = &replaced
	}
}
