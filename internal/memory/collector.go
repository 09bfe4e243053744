package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastHeadroom is the garbage that may always build up between two collections. A small job needs none.
	leastHeadroom = 48 << 20
	// leastHeap is the size from which the runtime reckons the headroom of a smaller heap.
	leastHeap = 4 << 20
	// firstHeap is how much of the heap is advised before anything is in it.
	firstHeap = 36 << 20
)

// PaceCollector makes the collector run as often as its work allows, for the rest
// of the process, unless GOGC is set. By default a heap may double between two
// collections, since the work is in proportion to its size. Columns of numbers
// hold no pointers and cost no work, so they need no such room.
func PaceCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(100 * leastHeadroom / leastHeap)
		// The many small columns of a small job then share huge pages, which halves its page faults.
		Make[byte](firstHeap)
		runtime.GC()
		runtime.AddCleanup(new(*byte), repace, nil)
	}
}

// repace runs after every collection.
func repace(*byte) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	live, scanned := heap[0].Value.Uint64(), heap[1].Value.Uint64()
	headroom := max(leastHeadroom, min(2*scanned, live), live/32)
	debug.SetGCPercent(int(100 * headroom / max(live, leastHeap)))
	runtime.AddCleanup(new(*byte), repace, nil)
}
