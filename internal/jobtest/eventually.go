package jobtest

import (
	"testing"
	"time"
)

// Patience bounds any wait for other goroutines or processes. It is generous, for a machine whose every core is busy.
const Patience = 90 * time.Second

// Eventually returns once a condition holds, and stops the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > Patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
