package actors

import (
	"container/heap"
	"sync"
	"sync/atomic"
)

// wish is a cell's request for a free turn.
type wish struct {
	actor *cellActor
	round *Round
	// needed tells that the round waits for the turn.
	needed  bool
	urgency float64
}

// freeTurn grants a wish, unless another round has begun since.
type freeTurn struct{ round *Round }

// wishes has those of a site that have not been granted.
type wishes struct {
	mu    sync.Mutex
	heap  wishHeap
	count atomic.Int64
}

func (w *wishes) add(one wish) {
	w.mu.Lock()
	defer w.mu.Unlock()
	heap.Push(&w.heap, one)
	w.count.Add(1)
}

// grant wakes the actor with the first claim, and tells whether there was one.
func (w *wishes) grant() bool {
	if w.count.Load() == 0 {
		return false
	}
	w.mu.Lock()
	if len(w.heap) == 0 {
		w.mu.Unlock()
		return false
	}
	first := heap.Pop(&w.heap).(wish)
	w.count.Add(-1)
	w.mu.Unlock()
	actorSystem().Root.Send(first.actor.pid, freeTurn{first.round})
	return true
}

// wishHeap puts the turns that a round waits for first, and then the more urgent.
type wishHeap []wish

func (h wishHeap) Len() int      { return len(h) }
func (h wishHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h wishHeap) Less(i, j int) bool {
	if h[i].needed != h[j].needed {
		return h[i].needed
	}
	return h[i].urgency > h[j].urgency
}

func (h *wishHeap) Push(one any) { *h = append(*h, one.(wish)) }

func (h *wishHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
