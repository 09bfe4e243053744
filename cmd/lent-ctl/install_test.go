package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/internal/release"
)

func TestEveryExampleIsWrittenOutAndNoChangeIsLost(t *testing.T) {
	dir := t.TempDir()
	written := decoded[writtenExamples](t, ctl(t, "examples", dir, "--json").want(t, exitDone)).Written
	jobtest.Must(t, fs.WalkDir(os.DirFS("../../examples"), ".", func(name string, entry fs.DirEntry, err error) error {
		// That is a Go module, and no model.
		if name == "kind" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() && filepath.Ext(name) != ".go" && !slices.Contains(written, filepath.Join(dir, name)) {
			t.Errorf("%s is not embedded", name)
		}
		return err
	}))
	solve(t, filepath.Join(dir, "models", "trend.yaml"))

	changed := solved{dir: dir}
	jobtest.Must(t, os.WriteFile(changed.path("bicycle.bif"), []byte("mine"), 0o600))
	if ctl(t, "examples", dir).want(t, exitDone, "kept", "bicycle.bif, which differs"); changed.text(t, "bicycle.bif") != "mine" {
		t.Error("a changed example was overwritten")
	}
	ctl(t, "examples", changed.path("bicycle.bif")).want(t, exitBadInput, "cannot write the examples")
}

func TestAClientAndANodeCompareTheirVersions(t *testing.T) {
	t.Cleanup(func() { release.Stamp = "" })
	release.Stamp = "v1.4.2"
	serve(t)
	ctl(t, "version").want(t, exitDone, "lent-ctl v1.4.2 (go")

	release.Stamp = "v1.4.0"
	if warning := ctl(t, "jobs").want(t, exitDone).stderr; warning != "" {
		t.Errorf("another patch number gave %s", warning)
	}
	release.Stamp = "v1.4.3-0.20260102030405-0123456789ab"
	ctl(t, "jobs").want(t, exitDone, "warning", "v1.4.2", release.Stamp)
	for _, release.Stamp = range []string{"v1.3.2", "v1.5.0", "v2.4.2"} {
		ctl(t, "submit", bicycle).want(t, exitFailed, "incompatible", "v1.4.2", release.Stamp, os.Getenv("LENT_SERVER"))
	}
}
