package factornode

import (
	"slices"
	"sync"
	"unsafe"
	"weak"
)

// alike is the last long column of equal spaces. It lasts for as long as some composite uses it.
var alike struct {
	sync.Mutex
	first weak.Pointer[Space]
	count int
}

// shareAlike returns the same spaces, which nobody may change. If they are many and all equal, the cells
// of a process share one column of them, which would else be a twelfth of a lattice's memory.
func shareAlike(spaces []Space) []Space {
	const leastShared = 1 << 12
	count := len(spaces)
	if count < leastShared || !slices.Equal(spaces[1:], spaces[:count-1]) {
		return spaces
	}
	alike.Lock()
	defer alike.Unlock()
	first := alike.first.Value()
	if first == nil || *first != spaces[0] || alike.count < count {
		// The next cell may be a little larger.
		alike.count = count + count/4
		first = &slices.Repeat(spaces[:1], alike.count)[0]
		alike.first = weak.Make(first)
	}
	return unsafe.Slice(first, count)
}
