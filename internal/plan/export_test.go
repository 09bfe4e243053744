package plan

import "testing"

// HoldOnly has plans put away all cells past that many bytes, until the test ends.
func HoldOnly(t *testing.T, bytes int64) {
	usual := heldBytes
	heldBytes = bytes
	t.Cleanup(func() { heldBytes = usual })
}
