// Package formattest has the checks that the tests of every reader share.
package formattest

import (
	"errors"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/jobtest"
)

// Read reads text as a file of that name, and fails the test on an error.
func Read(t testing.TB, name, text string) *format.Model {
	t.Helper()
	model, err := format.Read(name, strings.NewReader(text), format.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// WantBadInput fails the test unless err is bad input and its message holds want.
func WantBadInput(t testing.TB, err error, want string) {
	t.Helper()
	fault, blamed := errors.AsType[*factornode.Error](err)
	if !blamed || fault.Class != factornode.BadInput || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want bad input with %q", err, want)
	}
}

// Refuses checks that each text, as a file of that name, gives its message.
func Refuses(t *testing.T, name string, messages map[string]string) {
	t.Helper()
	for text, want := range messages {
		_, err := format.Read(name, strings.NewReader(text), format.Options{})
		WantBadInput(t, err, want)
	}
}

// Frugal fails the test if read allocates more than a text justifies: a fixed allowance, and some bytes for each of its own.
func Frugal(t testing.TB, text string, read func()) {
	t.Helper()
	// That is a few copies of the largest table that a short file may imply.
	const allowance, forEachByte = 512 << 20, 8 << 10
	if used := jobtest.Allocated(read); used > allowance+forEachByte*len(text) {
		t.Errorf("%d bytes of text took %d bytes of memory", len(text), used)
	}
}

// FuzzText checks that read frugally gives no error or bad input, whatever the text. Each seed is also cut short at every byte.
func FuzzText(f *testing.F, read func(t testing.TB, text string) error, seeds ...string) {
	check := func(t testing.TB, text string) {
		Frugal(t, text, func() {
			if err := read(t, text); err != nil {
				WantBadInput(t, err, "")
			}
		})
	}
	for _, seed := range seeds {
		f.Add(seed)
		for end := range len(seed) {
			check(f, seed[:end])
		}
	}
	f.Fuzz(func(t *testing.T, text string) { check(t, text) })
}

// Fuzz is FuzzText for the format of a file name.
func Fuzz(f *testing.F, name string, seeds ...string) {
	FuzzText(f, func(_ testing.TB, text string) error {
		_, err := format.Read(name, strings.NewReader(text), format.Options{Threads: 1})
		return err
	}, seeds...)
}
