package jobtest

import (
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of a program that is not part of lent. Without it the
// test is skipped, unless LENT_ALL_PROGRAMS says that all of them were installed.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("LENT_ALL_PROGRAMS") == "" {
		t.Skip(name + " is not installed")
	}
	Must(t, err)
	return path
}
