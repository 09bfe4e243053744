package jobtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Thorough tells that LENT_TEST_ALL is set: the slow tests run, and one that lacks a program fails.
func Thorough() bool { return os.Getenv("LENT_TEST_ALL") != "" }

// Program returns the path of a program that is not part of lent. Without it the test is skipped, unless it is Thorough.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && !Thorough() {
		t.Skip(name + " is not installed")
	}
	Must(t, err)
	return path
}

// Output runs a command that must succeed, and returns what it printed.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, printed, &complaints)
	}
	return strings.TrimSpace(string(printed))
}

// Daemon runs a command until the test ends. If the test fails, it shows the end of what the command printed.
func Daemon(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	var printed bytes.Buffer
	cmd.Stdout, cmd.Stderr = &printed, &printed
	Must(t, cmd.Start())
	t.Cleanup(func() {
		// It may have ended by itself.
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s printed:\n%s", filepath.Base(cmd.Path), printed.Bytes()[max(printed.Len()-1500, 0):])
		}
	})
}
