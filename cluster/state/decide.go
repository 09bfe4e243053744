package state

import (
	"cmp"
	"slices"
	"time"
)

// UploadSilence is how long nothing may be heard of an upload before its job is removed.
const UploadSilence = 10 * time.Minute

// Decide returns the next command that the leader should propose, if there is one.
func (s State) Decide(now time.Time) (Command, bool) {
	for _, job := range s.Jobs {
		if job.Phase == Uploading && now.Sub(job.Secured) > UploadSilence || job.expired(now) {
			return Command{Op: Remove, Job: job.Number}, true
		}
	}
	if job, placement := s.nextPlacement(now); job != nil {
		return Command{Op: Place, Job: job.Number, Epoch: job.Epoch, Placement: placement}, true
	}
	return Command{}, false
}

// Held adds up the packs that are placed on a node.
func (s State) Held(node string) (held Pack) {
	for _, job := range s.Jobs {
		if i := job.ShareOf(node); i >= 0 {
			for _, pack := range job.Packs[job.Placement[i].First:job.Placement[i].End] {
				held.Cells += pack.Cells
				held.Cost.Add(pack.Cost)
			}
		}
	}
	return held
}

// room is what a member has left.
type room struct {
	member Member
	// free is its memory that no job has, and load the work placed on each of its threads.
	free, load float64
	// speed is what its threads are worth.
	speed float64
}

// rooms lists the members that take new cells, the least loaded first, as they would be without one job, which may be nil.
func (s State) rooms(without *Job) []room {
	if without != nil {
		s = s.keeping(func(job *Job) bool { return job.Number != without.Number })
	}
	rooms := []room{}
	for _, member := range s.staying() {
		if member.Alive && !s.IsClosing(member.ID) {
			held := s.Held(member.ID).Cost
			rooms = append(rooms, room{member: member, free: member.Memory - held.Bytes, load: held.Work / float64(member.Threads)})
		}
	}
	slices.SortStableFunc(rooms, func(a, b room) int { return cmp.Compare(a.load, b.load) })
	return rooms
}

// paced returns the rooms with the speeds that they have for the job.
func (j *Job) paced(rooms []room) []room {
	rooms = slices.Clone(rooms)
	for i := range rooms {
		rooms[i].speed = j.speed(rooms[i].member)
	}
	return rooms
}

// divide gives each room one run of packs, which keeps neighbouring cells
// together. Of the divisions that fit the rooms' memory, it finds the one whose
// busiest thread has the least work, or returns nil if none fits.
func divide(packs []Pack, rooms []room) []Share {
	if len(rooms) == 0 {
		return nil
	}
	if len(packs) == 0 {
		return []Share{{Node: rooms[0].member.ID, Boot: rooms[0].member.Boot}}
	}
	low, high := 0.0, 1.0
	for _, pack := range packs {
		high += pack.work() / leastPace
	}
	best := fill(packs, rooms, high)
	for step := 0; best != nil && step < 40; step++ {
		if shares := fill(packs, rooms, (low+high)/2); shares != nil {
			best, high = shares, (low+high)/2
		} else {
			low = (low + high) / 2
		}
	}
	return best
}

// work counts something for each cell, so that cells without a cost are spread too.
func (p Pack) work() float64 { return p.Cost.Work + float64(p.Cells) }

// fill gives each room in turn all the packs that it can take, up to that much work for each thread.
func fill(packs []Pack, rooms []room, limit float64) (shares []Share) {
	next := 0
	for _, r := range rooms {
		first, work, bytes := next, limit*r.speed, r.free
		for ; next < len(packs) && packs[next].work() <= work && packs[next].Cost.Bytes <= bytes; next++ {
			work, bytes = work-packs[next].work(), bytes-packs[next].Cost.Bytes
		}
		if next > first {
			shares = append(shares, Share{Node: r.member.ID, Boot: r.member.Boot, First: first, End: next})
		}
	}
	if next < len(packs) {
		return nil
	}
	return shares
}
