package gaussian

import (
	"math/bits"
	"sync"

	"github.com/lent-inference/lent/internal/memory"
)

// Large messages are made in the memory of those that have been used, since
// fresh memory costs more to touch than a message does to add up.
const leastRecycled = 1 << 12

// spent has a pool for each power of two, of slices with at least that capacity.
var spent [64]sync.Pool

// newMessage returns n numbers with any values.
func newMessage(n int) []float64 {
	if n < leastRecycled {
		return make([]float64, n)
	}
	class := bits.Len(uint(n - 1))
	if message, ok := spent[class].Get().(*[]float64); ok {
		return (*message)[:n]
	}
	return memory.Make[float64](1 << class)[:n]
}

// recycle takes a message that nothing refers to any more.
func recycle(message []float64) {
	if cap(message) >= leastRecycled {
		kept := message
		spent[bits.Len(uint(cap(kept)))-1].Put(&kept)
	}
}
