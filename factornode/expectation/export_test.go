package expectation

import "testing"

// AccelerateOnMeans treats every graph as a large one until the test ends.
func AccelerateOnMeans(t *testing.T) {
	usual := mostEdgesInHistory
	mostEdgesInHistory = 0
	t.Cleanup(func() { mostEdgesInHistory = usual })
}
