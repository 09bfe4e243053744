//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/cluster/state"
)

// audit checks what no result shows: that a healed cluster has all its nodes and copies again, and leaks no blob.
func (f *fleet) audit(ctx context.Context, client *lent.Client, unacknowledged []string) error {
	if err := f.persist(func() (float64, error) { return 0, errors.Join(f.startWanted(), f.checkCopies(ctx, client)) }); err != nil {
		return err
	}
	return f.persist(func() (float64, error) {
		for _, name := range unacknowledged {
			// It may not exist.
			_ = client.Remove(ctx, name)
		}
		jobs, err := client.Jobs(ctx)
		for _, job := range jobs {
			if job.State != state.Done {
				_, _ = client.Cancel(ctx, job.Job)
			}
			err = errors.Join(err, client.Remove(ctx, job.Job))
		}
		if left := f.copies(func(*machine) bool { return true }); err == nil && len(left) > 0 {
			err = fmt.Errorf("blobs outlive their jobs: %v", left)
		}
		return 0, err
	})
}

func (f *fleet) checkCopies(ctx context.Context, client *lent.Client) error {
	nodes, err := client.Nodes(ctx)
	if err != nil || slices.ContainsFunc(nodes, func(n cluster.NodeStatus) bool { return !n.Alive || n.Draining }) {
		return errors.Join(err, fmt.Errorf("not every node is back: %+v", nodes))
	}
	jobs, err := client.Jobs(ctx)
	member := func(m *machine) bool {
		return slices.ContainsFunc(nodes, func(n cluster.NodeStatus) bool { return n.Address == m.address })
	}
	for blob, count := range f.copies(member) {
		number, _, _ := strings.Cut(blob, "/")
		if count < (state.Voters(len(nodes))+1)/2 && slices.ContainsFunc(jobs, func(j lent.JobStatus) bool { return j.Job == "job-"+number }) {
			return fmt.Errorf("the blob %s has %d copies on %d nodes", blob, count, len(nodes))
		}
	}
	return err
}

// copies counts each blob on the running machines that match.
func (f *fleet) copies(match func(*machine) bool) map[string]int {
	counts := map[string]int{}
	for _, m := range f.machines {
		for _, path := range m.blobs() {
			if m.running() && match(m) && !strings.HasSuffix(path, ".partial") {
				counts[filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path)]++
			}
		}
	}
	return counts
}

var lastWords = regexp.MustCompile(`(?m)^(panic:|fatal error:|lent-node:|WARNING: DATA RACE).*`)

// crashes returns the errors with which nodes ended, since a restart would hide them. A full disk may keep one from starting.
func (f *fleet) crashes() (err error) {
	for _, m := range f.machines {
		log, _ := os.ReadFile(m.log())
		for _, line := range lastWords.FindAllString(string(log), -1) {
			if !strings.HasPrefix(line, "lent-node:") || !strings.Contains(line, "no space left on device") {
				err = errors.Join(err, fmt.Errorf("machine %d ended with %s", m.index, line))
			}
		}
	}
	return err
}
