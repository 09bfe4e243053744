// Package formattest has the checks that the tests of every reader share.
package formattest

import (
	"errors"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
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

// Fuzz checks that a reader gives a model or bad input, whatever the text. Each seed is also cut short at every byte.
func Fuzz(f *testing.F, name string, seeds ...string) {
	check := func(t testing.TB, text string) {
		if _, err := format.Read(name, strings.NewReader(text), format.Options{Threads: 1}); err != nil {
			WantBadInput(t, err, "")
		}
	}
	for _, seed := range seeds {
		f.Add(seed)
		for end := range len(seed) {
			check(f, seed[:end])
		}
	}
	f.Fuzz(func(t *testing.T, text string) { check(t, text) })
}
