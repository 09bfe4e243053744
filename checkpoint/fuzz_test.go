package checkpoint

import (
	"bytes"
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
)

// FuzzOpen checks that only what Seal makes is opened.
func FuzzOpen(f *testing.F) {
	f.Add(blobFormat.Seal("label", []byte("payload")))
	f.Add([]byte("lent blob 1\n"))
	f.Add([]byte("lent blob 01\n\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, sealed []byte) {
		var payload []byte
		var err error
		if used := jobtest.Allocated(func() { payload, err = blobFormat.Open("label", sealed) }); used > 1<<20+len(sealed) {
			t.Fatalf("%d bytes took %d of memory", len(sealed), used)
		}
		if err == nil && !bytes.Equal(blobFormat.Seal("label", payload), sealed) {
			t.Fatalf("%q was opened", sealed)
		}
	})
}

// FuzzNames checks that a file is taken for a blob only if it has that blob's name.
func FuzzNames(f *testing.F) {
	f.Add("state_2_30_1")
	f.Add("state_2_30_1.ab.partial")
	f.Add("../x_0_0_0")
	f.Fuzz(func(t *testing.T, file string) {
		if name, ok := parseName(7, file); ok && (name.String() != "7/"+file || name.check() != nil) {
			t.Fatalf("%q was taken for %+v", file, name)
		}
	})
}
