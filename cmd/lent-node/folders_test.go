package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
)

var writeFolder = flag.String("write-folder", "", "have TestKeptFoldersOpenWhole first write testdata/folders/`NAME`.zip with this build")

// Each archive has a node's data folder, and beside it the models of its jobs.
const keptFolders = "testdata/folders"

// keptJob is a job of those folders. It has the name of its model's file.
type keptJob struct {
	file   string
	method factornode.Method
	// sweeps, if not 0, is how many run.
	sweeps int64
}

var (
	finishedJob = keptJob{file: "finished.g2o", method: factornode.Auto}
	pausedJob   = keptJob{file: "paused.uai", method: factornode.Loopy, sweeps: 40_000}
	liveJob     = keptJob{file: "live.uai", method: factornode.Exact}
)

// The live job has the first in a checkpoint, and the second in the log alone.
const restedChange, loggedChange = "0=1", "7=0"

// plan reads the model from the working folder, so that no other path is kept with it.
func (j keptJob) plan(t *testing.T, stay bool, observations ...string) *lent.Plan {
	model, err := lent.Load(j.file, lent.LoadOptions{})
	jobtest.Must(t, err)
	jobtest.Must(t, model.Observe(observations...))
	options := lent.DefaultOptions()
	options.Threads, options.Budget.Bytes = 1, 1<<28
	if options.Method, options.Grain, options.Stay = j.method, 20, stay; j.sweeps > 0 {
		options.Sweeps, options.Tolerance = j.sweeps, 0
	}
	plan, err := lent.NewPlan(model, options)
	jobtest.Must(t, err)
	return plan
}

// check compares a job's result with a fresh run. Another processor or release may round otherwise.
func (j keptJob) check(t *testing.T, client *lent.Client, observations ...string) (got lent.JobResult, want *lent.Result) {
	want, err := j.plan(t, false, observations...).Run(t.Context())
	jobtest.Must(t, err)
	_, waitErr := client.Wait(t.Context(), j.file, nil)
	got, err = client.Result(t.Context(), j.file)
	jobtest.Must(t, errors.Join(waitErr, err))
	for v := range want.Summary.Variables {
		name := strconv.Itoa(v)
		jobtest.Near(t, j.file+": the variable "+name, 1e-6, numbersOf(got.Result, name), numbersOf(want, name)...)
	}
	jobtest.Near(t, j.file+": the free energy", 1e-6, []float64{*got.Summary.FreeEnergy}, *want.Summary.FreeEnergy)
	return got, want
}

func numbersOf(solved *lent.Result, variable string) []float64 {
	if probabilities := solved.Probabilities(variable); probabilities != nil {
		return []float64{probabilities["0"], probabilities["1"]}
	}
	return solved.Mean(variable)
}

// startIn starts a node with new credentials and a new address, on the data folder within the working folder.
func startIn(t *testing.T) *process {
	p := newProcess(t)
	p.args = []string{"--data", "data", "--threads", "1", "--memory", "1GB"}
	p.start()
	p.awaitLog("msg=ready")
	return p
}

func TestKeptFoldersOpenWhole(t *testing.T) {
	folders, err := filepath.Abs(keptFolders)
	jobtest.Must(t, err)
	if *writeFolder != "" {
		t.Run("write", func(t *testing.T) { writeKeptFolder(t, filepath.Join(folders, *writeFolder+".zip")) })
	}
	paths, err := filepath.Glob(filepath.Join(folders, "*.zip"))
	if err != nil || len(paths) == 0 {
		t.Fatal("no folder is kept", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { openKeptFolder(t, path) })
	}
}

func openKeptFolder(t *testing.T, path string) {
	archive, err := zip.OpenReader(path)
	jobtest.Must(t, err)
	t.Chdir(t.TempDir())
	jobtest.Must(t, errors.Join(os.CopyFS(".", archive), archive.Close()))
	client, ctx := startIn(t).dial(), t.Context()

	finishedJob.check(t, client)

	paused, err := client.Status(ctx, pausedJob.file)
	if err != nil || paused.State != state.Paused {
		t.Fatalf("%+v, %v", paused, err)
	}
	_, err = client.Resume(ctx, pausedJob.file)
	jobtest.Must(t, err)
	got, _ := pausedJob.check(t, client)
	if resumed := got.Summary.Epochs[paused.Epoch]; resumed.FromSweep == 0 || got.Summary.Sweeps != pausedJob.sweeps {
		t.Errorf("the paused job went on as %+v, and made %d sweeps", resumed, got.Summary.Sweeps)
	}

	liveJob.check(t, client, restedChange, loggedChange)
	_, err = client.Observe(ctx, liveJob.file, "3=1", "0=")
	jobtest.Must(t, err)
	beliefs, err := client.Query(ctx, liveJob.file, "4")
	jobtest.Must(t, err)
	_, want := liveJob.check(t, client, loggedChange, "3=1")
	jobtest.Near(t, "the answer to a query", 1e-6, []float64{beliefs[0].Probabilities["1"]}, want.Probabilities("4")["1"])
}

// writeKeptFolder stops a node once and kills it once, so that the folder has a snapshot and entries after it.
func writeKeptFolder(t *testing.T, path string) {
	dir, ctx := t.TempDir(), t.Context()
	t.Chdir(dir)
	poses, _ := jobtest.Drive{Poses: 30, Noise: 0.02, Seed: 1}.G2o()
	for file, text := range map[string]string{finishedJob.file: poses, pausedJob.file: jobtest.GridUAI(5, 5, 1), liveJob.file: jobtest.GridUAI(4, 6, 2)} {
		jobtest.Must(t, os.WriteFile(file, []byte(text), 0o600))
	}
	node := startIn(t)
	client := node.dial()
	must := func(_ lent.JobStatus, err error) { t.Helper(); jobtest.Must(t, err) }
	submit := func(j keptJob) {
		must(client.Submit(ctx, j.plan(t, j == liveJob), lent.SubmitOptions{Name: j.file, Model: j.file}))
	}
	submit(finishedJob)
	must(client.Wait(ctx, finishedJob.file, nil))
	submit(liveJob)
	must(client.Observe(ctx, liveJob.file, restedChange))
	if node.signal(syscall.SIGTERM); node.wait() != 0 {
		t.Fatal("the node did not shut down cleanly")
	}
	node.args = append(node.args, "--checkpoint-every", "1h")
	node.start()
	submit(pausedJob)
	for at := (lent.JobStatus{}); at.CheckpointSweep == 0; {
		must(client.Resume(ctx, pausedJob.file))
		must(client.Checkpoint(ctx, pausedJob.file))
		var err error
		at, err = client.Pause(ctx, pausedJob.file)
		jobtest.Must(t, err)
	}
	must(client.Observe(ctx, liveJob.file, loggedChange))
	node.kill()

	for file, text := range contents(t, dir) {
		if strings.Contains(text, os.TempDir()+"/") || strings.Contains(text, "-----BEGIN") {
			t.Fatalf("%s has a path or a key", file)
		}
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	jobtest.Must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, packed.Bytes(), 0o666)))
}
