package live

import "testing"

// LoosenAll has graphs of any size planned without their evidence, until the test ends.
func LoosenAll(t *testing.T) {
	least := leastLoosened
	leastLoosened = 0
	t.Cleanup(func() { leastLoosened = least })
}
