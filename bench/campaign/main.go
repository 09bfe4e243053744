//go:build linux

// Command campaign runs jobs on clusters of real lent-node processes under seeded faults.
//
//	go run ./bench/campaign -seed 1 -runs 200
//
// A run passes if every result has the bytes of an undisturbed run, no job that
// was acknowledged fails, hangs or is lost, and the history of job-control calls
// is linearizable. The seed fixes the models, the faults and the clients' choices;
// how they interleave is left to the machine.
//
// As root, each run has network and mount namespaces of its own, which adds
// partitions, lost and late packets, and full disks. It touches neither the
// machine's network nor its mounts.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// settings is what one run is told.
type settings struct {
	seed uint64
	// node is the lent-node program, and dir an empty folder.
	node, dir string
	faults    int
	// isolated tells that the process has network and mount namespaces of its own.
	isolated bool
	// keep spares the folders of runs that pass.
	keep bool
}

func main() {
	log.SetFlags(0)
	var s settings
	flag.Uint64Var(&s.seed, "seed", 1, "the seed of the first run")
	runs := flag.Uint64("runs", 1, "how many runs, with consecutive seeds")
	parallel := flag.Int("parallel", 1, "how many runs at a time")
	flag.IntVar(&s.faults, "faults", 8, "the faults in a run")
	flag.StringVar(&s.node, "node", "", "the lent-node `program` (by default built from this checkout)")
	flag.BoolVar(&s.isolated, "namespaces", os.Geteuid() == 0, "add faults of the network and of disks; needs root, /dev/net/tun and ip")
	flag.BoolVar(&s.keep, "keep", false, "keep the logs of the runs that pass too")
	flag.StringVar(&s.dir, "inside", "", "(set by the campaign itself) be the one run that has this `folder`")
	flag.Parse()
	var err error
	if s.dir != "" {
		err = s.runOne()
	} else {
		err = s.runAll(*runs, *parallel)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// buildNode returns the path of a new lent-node in dir.
func buildNode(dir string) (string, error) {
	path := filepath.Join(dir, "lent-node")
	return path, command("go", "build", "-o", path, "github.com/lent-inference/lent/cmd/lent-node")
}

func command(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %q: %w: %s", name, args, err, output)
	}
	return nil
}

// runOne logs to standard error, and writes its tally to standard output.
func (s settings) runOne() error {
	t, err := run(s, log.Printf)
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(t))
}

// runAll keeps the folders of the runs that fail.
func (s settings) runAll(runs uint64, parallel int) error {
	root, err := os.MkdirTemp("", "lent-campaign-")
	if err == nil && s.node == "" {
		s.node, err = buildNode(root)
	}
	if err != nil {
		return err
	}
	var group errgroup.Group
	var mu sync.Mutex
	var total tally
	var failed []uint64
	group.SetLimit(max(parallel, 1))
	for seed := s.seed; seed < s.seed+runs; seed++ {
		group.Go(func() error {
			dir := filepath.Join(root, fmt.Sprint(seed))
			t, err := s.spawn(seed, dir)
			mu.Lock()
			defer mu.Unlock()
			if total.add(t); err != nil {
				failed = append(failed, seed)
				fmt.Printf("seed %d FAILED; its logs are in %s\n%v\n", seed, dir, err)
				return nil
			}
			fmt.Printf("seed %d passed: %v\n", seed, &t)
			return s.discard(dir)
		})
	}
	if err := errors.Join(group.Wait(), total.print(os.Stdout)); err != nil {
		return err
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d runs failed: the seeds %v", len(failed), runs, failed)
	}
	return s.discard(root)
}

func (s settings) discard(dir string) error {
	if s.keep {
		fmt.Println("kept", dir)
		return nil
	}
	return os.RemoveAll(dir)
}

func (s settings) spawn(seed uint64, dir string) (t tally, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return t, err
	}
	cmd := exec.Command("/proc/self/exe", fmt.Sprint("-seed=", seed), fmt.Sprint("-faults=", s.faults), "-node="+s.node,
		fmt.Sprint("-namespaces=", s.isolated), "-inside="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if s.isolated {
		// Go makes the mounts of a new mount namespace private.
		cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS
	}
	var told strings.Builder
	cmd.Stderr, cmd.Env = &told, append(os.Environ(), "GOMAXPROCS=1")
	output, err := cmd.Output()
	if err = errors.Join(err, json.Unmarshal(output, &t), os.WriteFile(filepath.Join(dir, "faults"), []byte(told.String()), 0o600)); err != nil {
		return t, fmt.Errorf("%s%w", &told, err)
	}
	return t, nil
}
