package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/internal/release"
)

// The test binary is lent-node when nodeVariable is set. The other variables inject faults.
const (
	nodeVariable = "TEST_NODE"
	// gatesVariable names a folder with a file for each job that is held back, which says how many frames of reports may pass.
	gatesVariable = "TEST_GATES"
	// lossyVariable has a third of the ledger's reports dropped and a third repeated.
	lossyVariable = "TEST_LOSSY"
	// shadowVariable names a folder that records what was synced.
	shadowVariable = "TEST_SHADOW"
	// versionVariable has the release that the node is to be.
	versionVariable = "TEST_VERSION"
)

func TestMain(m *testing.M) {
	if os.Getenv(nodeVariable) == "" {
		os.Exit(m.Run())
	}
	// A node ends with the test that started it, however that ends.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	release.Stamp = os.Getenv(versionVariable)
	faults := &faults{passed: map[string]int{}, gates: os.Getenv(gatesVariable), lossy: os.Getenv(lossyVariable) != ""}
	config := lent.NodeConfig{Intercept: faults.intercept}
	if dir := os.Getenv(shadowVariable); dir != "" {
		config.Disk = (&shadow{dir: dir}).sync
	}
	os.Exit(execute(os.Args[1:], config))
}

type faults struct {
	gates string
	lossy bool

	mu       sync.Mutex
	passed   map[string]int
	postings int
}

func (f *faults) intercept(subject string, deliver func()) {
	for range f.deliveries(subject) {
		deliver()
	}
}

func (f *faults) deliveries(subject string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.lossy && strings.HasSuffix(subject, ".postings"):
		f.postings++
		return f.postings % 3
	case f.gates != "" && strings.HasSuffix(subject, ".reports"):
		// The subject is lent.job.JOB.EPOCH.SHARE.reports.
		tokens := strings.Split(subject, ".")
		epoch := tokens[2] + "." + tokens[3]
		if text, err := os.ReadFile(filepath.Join(f.gates, "job-"+tokens[2])); err == nil {
			if limit, _ := strconv.Atoi(string(text)); f.passed[epoch] >= limit {
				return 0
			}
		}
		f.passed[epoch]++
	}
	return 1
}

// shadow is a file system that forgets: it has the content of each file, and the
// entries of each folder, as they were when last synced.
type shadow struct {
	dir string
	mu  sync.Mutex
}

type shadowEntry struct {
	Inode  uint64
	Folder bool
}

func entryOf(info os.FileInfo) shadowEntry {
	return shadowEntry{Inode: info.Sys().(*syscall.Stat_t).Ino, Folder: info.IsDir()}
}

func (s *shadow) record(entry shadowEntry) string {
	return filepath.Join(s.dir, fmt.Sprint(entry.Inode, entry.Folder))
}

func (s *shadow) sync(file *os.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var content []byte
	if info.IsDir() {
		entries := map[string]shadowEntry{}
		infos, _ := file.Readdir(0)
		for _, child := range infos {
			entries[child.Name()] = entryOf(child)
		}
		content, err = json.Marshal(entries)
	} else {
		content, err = io.ReadAll(io.NewSectionReader(file, 0, info.Size()))
	}
	draft := filepath.Join(s.dir, "draft")
	return cmp.Or(err, os.WriteFile(draft, content, 0o600), os.Rename(draft, s.record(entryOf(info))))
}

// forget replaces what is in a folder by what a power cut would leave of it.
// The raft log's own content is taken as it is, since bbolt syncs each transaction by itself.
func (s *shadow) forget(root string) error {
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	old := root + ".old"
	return cmp.Or(os.Rename(root, old), s.restore(entryOf(info), old, root), os.RemoveAll(old))
}

func (s *shadow) restore(entry shadowEntry, old, path string) error {
	if filepath.Base(path) == "log.db" {
		return os.Rename(old, path)
	}
	// What was never synced is empty.
	content, _ := os.ReadFile(s.record(entry))
	if !entry.Folder {
		return os.WriteFile(path, content, 0o600)
	}
	var entries map[string]shadowEntry
	err := os.Mkdir(path, 0o700)
	if content != nil {
		err = errors.Join(err, json.Unmarshal(content, &entries))
	}
	for name, child := range entries {
		err = errors.Join(err, s.restore(child, filepath.Join(old, name), filepath.Join(path, name)))
	}
	return err
}
