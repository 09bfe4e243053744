package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/transport"
)

// No test may reach a cluster that the user has set up.
func TestMain(m *testing.M) {
	for _, name := range []string{"HOME", "LENT_SERVER", "LENT_CREDENTIALS"} {
		if err := os.Unsetenv(name); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// serve starts a cluster of one, and points the commands at it.
func serve(t *testing.T) (keys string) {
	keys = filepath.Join(t.TempDir(), "keys")
	ctl(t, "init", keys).want(t, exitDone, "node.pem", "client.pem")
	address, claim, err := transport.ReserveLoopback()
	jobtest.Must(t, err)
	config, stopped := lent.NodeConfig{Data: t.TempDir(), Listen: address, Threads: 1}, make(chan error)
	go func() { stopped <- lent.Serve(t.Context(), filepath.Join(keys, "node.pem"), config) }()
	t.Cleanup(func() {
		jobtest.Must(t, <-stopped)
		jobtest.Must(t, claim.Close())
	})
	t.Setenv("LENT_SERVER", string(address))
	t.Setenv("LENT_CREDENTIALS", filepath.Join(keys, "client.pem"))
	jobtest.Eventually(t, "the node", func() bool { return ctl(t, "nodes").code == exitDone })
	return keys
}

func decoded[T any](t *testing.T, o outcome) (value T) {
	t.Helper()
	jobtest.Must(t, json.Unmarshal([]byte(o.stdout), &value))
	return value
}

func TestASubmittedModelGivesTheFilesOfRun(t *testing.T) {
	serve(t)
	drive, _ := jobtest.Drive{Poses: 200, Noise: 0.02, Seed: 1}.G2o()
	for name, args := range map[string][]string{
		"bicycle": {bicycle, "--observe", "ride=wobbly", "--only", "tyre"},
		"drive":   {file(t, "drive.g2o", drive), "--write", "all", "--grain", "50"},
	} {
		local := solve(t, args...)
		submit := append([]string{"submit", "--json", "--name", name}, args...)
		job := decoded[map[string]string](t, ctl(t, submit...).want(t, exitDone))["job"]
		ctl(t, "wait", job).want(t, exitDone, job+" is done")
		fetched, waited := solved{dir: t.TempDir()}, solved{dir: t.TempDir()}
		ctl(t, "results", name, "--out", fetched.dir).want(t, exitDone)
		again := decoded[lent.Summary](t, ctl(t, append(submit, "--wait", "--out", waited.dir)...).want(t, exitDone))
		if again.Job != job || len(again.Files) != len(local.Files) {
			t.Errorf("%s: the second submit gave %+v", name, again)
		}
		for _, path := range local.Files {
			if want := local.text(t, path); fetched.text(t, path) != want || waited.text(t, path) != want {
				t.Errorf("%s: %s differs", name, path)
			}
		}
		if ctl(t, "explain", name).want(t, exitDone).stdout != ctl(t, "explain", local.dir).stdout {
			t.Errorf("%s: the job and the folder are explained differently", name)
		}
		ledger := decoded[defects](t, ctl(t, "defects", job, "--json").want(t, exitDone))
		if near(t, "the total defect", ledger.TotalDefect, *local.TotalDefect, 0); !ledger.Final || len(ledger.Defects) != len(local.Defects) {
			t.Errorf("%s: %+v", name, ledger)
		}
	}
	ctl(t, "results", "bicycle", "--write", "all").want(t, exitBadInput, "submit the model again")
	ctl(t, "submit", bicycle, "--name", "bicycle").want(t, exitBadInput, "another model or other options")
	ctl(t, "submit", bicycle, "--out", t.TempDir()).want(t, exitBadInput, "--out needs --wait")
}

func TestAJobIsControlledFromTheCommandLine(t *testing.T) {
	serve(t)
	if out := ctl(t, "jobs", "--json").want(t, exitDone).stdout; strings.TrimSpace(out) != "[]" {
		t.Errorf("no jobs are listed as %q", out)
	}
	ctl(t, "submit", grid(t, 9), "--method", "loopy", "--tolerance", "0", "--sweeps", "1000000000000", "--name", "long").want(t, exitDone, "job-1")
	jobtest.Eventually(t, "a sweep", func() bool { return decoded[lent.JobStatus](t, ctl(t, "status", "long", "--json")).Sweeps > 0 })
	if nodes := decoded[[]cluster.NodeStatus](t, ctl(t, "nodes", "--json")); !nodes[0].Leader || !nodes[0].Alive || nodes[0].Cells == 0 {
		t.Errorf("%+v", nodes)
	}
	ctl(t, "wait", "long", "--timeout", "10ms").want(t, exitFailed, "keeps running")
	ctx, interrupt := context.WithCancel(t.Context())
	var stderr strings.Builder
	if code := execute(ctx, []string{"watch", "long"}, onWrite(interrupt), &stderr); code != exitCancelled || !strings.Contains(stderr.String(), "long keeps running") {
		t.Errorf("an interrupted watch: exit %d, %s", code, &stderr)
	}
	ctl(t, "defects", "long").want(t, exitDone, "provisional")
	ctl(t, "checkpoint", "long").want(t, exitDone, "is running, with a checkpoint at sweep")
	ctl(t, "results", "long").want(t, exitBadInput, "no results yet")
	ctl(t, "pause", "long").want(t, exitDone, "is paused")
	ctl(t, "jobs").want(t, exitDone, "job-1", "long", "paused")
	ctl(t, "resume", "job-1").want(t, exitDone)
	ctl(t, "rm", "long").want(t, exitBadInput, "cancel it first")
	ctl(t, "cancel", "long").want(t, exitDone, "is cancelled")
	ctl(t, "wait", "long").want(t, exitCancelled)
	ctl(t, "rm", "long").want(t, exitDone)
	ctl(t, "status", "long").want(t, exitBadInput, `there is no job "long"`)
}

// onWrite calls a function whenever it is written to.
type onWrite func()

func (f onWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

func TestAJobEndsWithTheExitCodeAndTheNamesOfRun(t *testing.T) {
	serve(t)
	// Each table can be met alone, but no assignment meets all three.
	triangle := file(t, "triangle.uai", "MARKOV 3 2 2 2 3 2 0 1 2 1 2 2 0 2"+strings.Repeat(" 4 0 1 1 0", 3))
	message := ctl(t, "run", triangle).want(t, exitNoAnswer).stderr
	ctl(t, "submit", triangle, "--wait").want(t, exitNoAnswer, message)
	ctl(t, "wait", "job-1").want(t, exitNoAnswer, message)
	ctl(t, "submit", grid(t, 9), "--method", "loopy", "--tolerance", "0", "--sweeps", "1000000000000", "--time", "30ms", "--wait").want(t, exitNotConverged)
	ctl(t, "watch", "job-2", "--json").want(t, exitNotConverged, `"state":"done"`)
}

func TestCredentialsAreRenewedButNeverReplaced(t *testing.T) {
	keys := serve(t)
	before, err := os.ReadFile(filepath.Join(keys, "client.pem"))
	jobtest.Must(t, err)
	ctl(t, "init", keys).want(t, exitBadInput, "exists already")
	ctl(t, "init", keys, "--renew").want(t, exitDone)
	if after, _ := os.ReadFile(filepath.Join(keys, "client.pem")); string(after) == string(before) {
		t.Error("nothing was renewed")
	}
	ctl(t, "nodes").want(t, exitDone, "leader")
	ctl(t, "nodes", "--credentials", filepath.Join(keys, "node.pem")).want(t, exitBadInput, "expected client credentials")
	ctl(t, "nodes", "--credentials", "").want(t, exitFailed, "no cluster is set up")
	ctl(t, "nodes", "--server", "nowhere").want(t, exitBadInput, "expected HOST:PORT")
}
