package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/transport"
)

const (
	churnClients, churnJobs = 20, 1000
	// churnRest is enough for idle nodes to collect blobs and give memory back.
	churnRest = 4 * time.Second
)

// smallJob submits a grid of its own over a connection of its own, as a command would, and compares
// the result with a local run. Every other one iterates, in cells that are spread over the nodes.
func (n *nodes) smallJob(number int) error {
	path, options := filepath.Join(n.dir, fmt.Sprint(number, ".uai")), lent.DefaultOptions()
	if options.Threads = 1; number%2 == 1 {
		options.Method, options.Grain = factornode.Loopy, 20
	}
	err := os.WriteFile(path, []byte(jobtest.GridUAI(6, 6, uint64(number))), 0o600)
	model, loadErr := lent.Load(path, lent.LoadOptions{Threads: 1})
	if err = errors.Join(err, loadErr, os.Remove(path)); err != nil {
		return err
	}
	want, runErr := lent.Run(n.ctx, model, options)
	plan, planErr := lent.NewPlan(model, options)
	client, err := lent.Dial(cluster.CredentialsFile(n.dir, transport.Client), cluster.Addresses(n.addresses)...)
	if err = errors.Join(runErr, planErr, err); err != nil {
		return err
	}
	defer client.Close()
	job, err := client.Submit(n.ctx, plan, lent.SubmitOptions{})
	if err != nil {
		return err
	}
	_, waitErr := client.Wait(n.ctx, job.Job, nil)
	got, err := client.Result(n.ctx, job.Job)
	if err = errors.Join(waitErr, err); err != nil {
		return err
	}
	for v := range want.Summary.Variables {
		if name := strconv.Itoa(v); !maps.Equal(got.Probabilities(name), want.Probabilities(name)) {
			return fmt.Errorf("%s differs from a local run in the variable %s", job.Job, name)
		}
	}
	return client.Remove(n.ctx, job.Job)
}

func (n *nodes) smallJobs(first, count int) (seconds float64, err error) {
	began := time.Now()
	var group errgroup.Group
	group.SetLimit(churnClients)
	for number := first; number < first+count; number++ {
		group.Go(func() error { return n.smallJob(number) })
	}
	err = group.Wait()
	return time.Since(began).Seconds(), err
}

// stored adds up the nodes' files whose paths have that part.
func (n *nodes) stored(part string) (bytes float64) {
	// A file may be collected at any moment.
	_ = filepath.Walk(n.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && strings.Contains(path, part) {
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}

// holdings describes what all nodes hold together once they have come to rest.
func (n *nodes) holdings() (string, error) {
	time.Sleep(churnRest)
	sum := map[string]float64{}
	for _, address := range n.addresses {
		metrics, err := scrape(address)
		if err != nil {
			return "", err
		}
		for series, value := range metrics {
			sum[series] += value
		}
	}
	size := func(bytes float64) string { return humanize.SIWithDigits(bytes, 1, "B") }
	return fmt.Sprintf("heap %s, resident %s, %.0f goroutines, %.0f subscriptions, %.0f open files, blobs %s, raft logs %s, snapshots %s",
		size(sum["go_memstats_heap_alloc_bytes"]), size(sum["process_resident_memory_bytes"]), sum["go_goroutines"], sum["lent_subscriptions"],
		sum["process_open_fds"], size(n.stored("/blobs/")), size(n.stored("/log.db")), size(n.stored("/snapshots/"))), nil
}

// churn runs the jobs twice over, which tells what is kept for each job from what only fills up to a bound.
func (n *nodes) churn() (m measurement, err error) {
	done := 0
	for _, count := range []int{0, churnClients, churnJobs, churnJobs} {
		if m.value, err = n.smallJobs(done, count); err != nil {
			return m, err
		}
		held, err := n.holdings()
		if done += count; err != nil {
			return m, err
		}
		m.remark += fmt.Sprintf("<br>after %d: %s", done, held)
	}
	return m, nil
}

func churnRows(b *bench) ([]row, error) {
	return []row{{name: fmt.Sprintf("%d small jobs from %d clients", churnJobs, churnClients), unit: seconds, prepare: func() ([]contender, error) {
		return []contender{b.onNodes(3, (*nodes).churn)}, nil
	}}}, nil
}
