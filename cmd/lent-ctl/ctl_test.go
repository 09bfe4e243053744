package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/bench/reference"
	"github.com/lent-inference/lent/internal/jobtest"
)

const bicycle = "../../examples/bicycle.bif"

// outcome is what a command line gave.
type outcome struct {
	args           []string
	code           int
	stdout, stderr string
}

func ctl(t *testing.T, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := execute(t.Context(), args, &stdout, &stderr)
	return outcome{args, code, stdout.String(), stderr.String()}
}

// want stops the test unless the command exited with that code and printed each of the phrases.
func (o outcome) want(t *testing.T, code int, phrases ...string) outcome {
	t.Helper()
	if o.code != code {
		t.Fatalf("%q: exit %d, want %d\n%s%s", o.args, o.code, code, o.stdout, o.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(o.stdout+o.stderr, phrase) {
			t.Fatalf("%q did not print %q:\n%s%s", o.args, phrase, o.stdout, o.stderr)
		}
	}
	return o
}

// solved is a result folder and its summary.
type solved struct {
	outcome
	lent.Summary
	dir string
}

// attempt runs a model into a new folder, whatever comes of it.
func attempt(t *testing.T, args ...string) solved {
	t.Helper()
	s := solved{dir: filepath.Join(t.TempDir(), "result")}
	if s.outcome = ctl(t, append([]string{"run", "--json", "--out", s.dir}, args...)...); s.stdout != "" {
		jobtest.Must(t, json.Unmarshal([]byte(s.stdout), &s.Summary))
	}
	return s
}

// solve runs a model that must converge.
func solve(t *testing.T, args ...string) solved {
	t.Helper()
	s := attempt(t, args...)
	s.want(t, exitDone)
	return s
}

func (s solved) path(name string) string { return filepath.Join(s.dir, name) }

func (s solved) text(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(s.path(name))
	jobtest.Must(t, err)
	return string(text)
}

// rows returns the rows of a CSV file, without its header.
func (s solved) rows(t *testing.T, name string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(s.text(t, name))).ReadAll()
	jobtest.Must(t, err)
	return rows[1:]
}

func (s solved) marginals(t *testing.T) reference.Marginals {
	t.Helper()
	marginals, err := reference.ReadMarginals(s.path("probabilities.csv"))
	jobtest.Must(t, err)
	return marginals
}

// near checks a figure of a summary, which may be missing.
func near(t *testing.T, what string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is missing", what)
	} else if !(math.Abs(*got-want) <= tolerance) {
		t.Errorf("%s is %.12g, want %.12g within %g", what, *got, want, tolerance)
	}
}

// file writes a temporary file and returns its path.
func file(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	jobtest.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// shared returns a path in the folder of public models, and skips the test without that folder.
func shared(t *testing.T, path string) string {
	dir := os.Getenv(reference.Variable)
	if dir == "" {
		t.Skip(reference.Variable + " is not set")
	}
	return filepath.Join(dir, path)
}
