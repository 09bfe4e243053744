package state

import (
	"slices"

	"github.com/lent-inference/lent/checkpoint"
)

// IsClosing tells whether a member's process is about to stop, and waits for its jobs' checkpoints.
func (s State) IsClosing(id string) bool { return slices.Contains(s.Closing, id) }

// close has a member's jobs stop at a checkpoint. So do all others if the quorum may go with it,
// since they could take none afterwards.
func (s State) close(closing Member) State {
	if !slices.Contains(s.Members, closing) || s.IsClosing(closing.ID) {
		return s
	}
	s.Closing = append(slices.Clip(s.Closing), closing.ID)
	down := len(s.Members) - len(s.Living()) + len(s.Closing)
	return s.move(AtOnce, func(job *Job) bool { return job.ShareOf(closing.ID) >= 0 || 2*down >= Voters(len(s.Members)) })
}

// MayStop tells whether a member's process can stop without costing any job a round.
func (s State) MayStop(id string) bool {
	if !s.IsClosing(id) {
		return s.firstJob((*Job).Placed) == nil
	}
	return s.firstJob(func(job *Job) bool { return job.Moving == AtOnce }) == nil
}

// KeepersFrom returns the keepers in the order in which a node offers them a new blob: a ring
// from itself, with those that are closing at the end.
func (s State) KeepersFrom(id string) []string {
	keepers := s.Keepers()
	ring := checkpoint.From(keepers, slices.Index(keepers, id))
	closing := slices.DeleteFunc(slices.Clone(ring), func(id string) bool { return !s.IsClosing(id) })
	return append(slices.DeleteFunc(ring, s.IsClosing), closing...)
}
