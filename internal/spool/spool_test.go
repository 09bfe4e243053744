package spool

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/lent-inference/lent/factornode/codec"
)

type text []byte

func (t *text) Code(c *codec.Codec) { codec.Numbers(c, (*[]byte)(t)) }

func textOf(i int) text { return bytes.Repeat([]byte{byte(i)}, 100+i) }

// fill puts values from several goroutines, checks that each reads back, and counts the bytes that stayed in memory.
func fill(t *testing.T, s *Spool) (slips []Slip, held int) {
	t.Helper()
	slips = make([]Slip, 100)
	var putting sync.WaitGroup
	for i := range slips {
		putting.Go(func() { slips[i] = s.Put(new(textOf(i))) })
	}
	putting.Wait()
	var want []byte
	for i, slip := range slips {
		var got text
		if err := slip.Read(&got); err != nil || !bytes.Equal(got, textOf(i)) {
			t.Fatalf("value %d read back as %v: %v", i, got, err)
		}
		want, held = codec.Append(want, &got), held+len(slip.held)
	}
	if got, err := Join(slips); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the joined bytes differ: %v", err)
	}
	return slips, held
}

func TestOnlyTheAllowanceStaysInMemoryAndNoFileIsSeen(t *testing.T) {
	dir := t.TempDir()
	s := New(dir, 1000)
	defer s.Close()
	if _, held := fill(t, s); held == 0 || held > 1000 {
		t.Errorf("%d bytes are in memory", held)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("the folder has %v", entries)
	}
}

func TestWithoutADiskNothingIsLost(t *testing.T) {
	s := New(filepath.Join(t.TempDir(), "missing"), 0)
	defer s.Close()
	fill(t, s)
}

func TestAFlippedBitIsAnError(t *testing.T) {
	s := New(t.TempDir(), 0)
	defer s.Close()
	slips, _ := fill(t, s)
	if _, err := slips[7].file.WriteAt([]byte{7 ^ 1}, slips[7].offset+50); err != nil {
		t.Fatal(err)
	}
	if _, err := Join(slips); err == nil || slips[7].Read(new(text)) == nil {
		t.Error("changed bytes were read")
	}
}
