package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lent-inference/lent/internal/format"
)

// finished is a process that has run.
type finished struct {
	stdout, stderr []byte
	seconds, bytes float64
}

// execute runs a command with some more environment variables. What it printed is returned after an error too.
func (b *bench) execute(environment []string, command ...string) (finished, error) {
	ctx, release := context.WithTimeout(context.Background(), b.timeout)
	defer release()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	// These two hold OpenBLAS to an older processor's kernels, which would be unfair to the peers.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "OPENBLAS_CORETYPE=") || strings.HasPrefix(entry, "OPENBLAS_L2_SIZE=")
	})
	cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(inherited, []string{"PYTHONDONTWRITEBYTECODE=1"}, environment), &stdout, &stderr
	began := time.Now()
	err := cmd.Run()
	f := finished{stdout: stdout.Bytes(), stderr: stderr.Bytes(), seconds: time.Since(began).Seconds(), bytes: peakBytes(cmd.ProcessState)}
	if ctx.Err() != nil {
		return f, fmt.Errorf("over %v", b.timeout)
	}
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return f, fmt.Errorf("%w: %s", err, lines[len(lines)-1])
	}
	return f, nil
}

func peakBytes(state *os.ProcessState) float64 {
	if state == nil {
		return 0
	}
	usage, known := state.SysUsage().(*syscall.Rusage)
	switch {
	case !known:
		return 0
	case runtime.GOOS == "darwin":
		return float64(usage.Maxrss)
	default:
		return float64(usage.Maxrss) * 1024
	}
}

// made returns the path of a file in the work folder. Unless an earlier run has finished doing so, create makes it.
func (b *bench) made(name string, create func(path string) error) (string, error) {
	path := filepath.Join(b.work, name)
	stamp := path + ".made"
	if _, err := os.Stat(stamp); err == nil {
		return path, nil
	}
	log.Println("making", name)
	if err := create(path); err != nil {
		return "", fmt.Errorf("making %s: %w", name, err)
	}
	return path, os.WriteFile(stamp, nil, 0o666)
}

// streamed returns the path of a file that write makes from the run's seed, gzipped if its name says so.
// Text goes straight to the file, since the peak memory of this process would count as that of its children.
func (b *bench) streamed(name string, write func(out *bufio.Writer, random *rand.Rand) error) (string, error) {
	return b.made(fmt.Sprintf("seed%d-%s", b.seed, name), func(path string) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		out, finish := bufio.NewWriter(file), func() error { return nil }
		if filepath.Ext(name) == ".gz" {
			zipped, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
			out, finish = bufio.NewWriter(zipped), zipped.Close
		}
		return errors.Join(write(out, rand.New(rand.NewPCG(uint64(b.seed), 0))), out.Flush(), finish(), file.Close())
	})
}

// output stands for the generated file among the arguments of a generator.
const output = "OUTPUT"

// generated returns the path of what a generator of the shared folder makes with the run's seed.
func (b *bench) generated(name, tool string, args ...string) (string, error) {
	return b.made(fmt.Sprintf("seed%d-%s", b.seed, name), func(path string) error {
		command := slices.Concat([]string{b.python, filepath.Join(b.shared, "tools", tool)}, args, []string{"--seed", fmt.Sprint(b.seed)})
		command[slices.Index(command, output)] = path
		_, err := b.execute(nil, command...)
		return err
	})
}

// unzipped returns the path of a gzipped file's text, for peers that read nothing else.
func (b *bench) unzipped(path string) (string, error) {
	return b.made(strings.TrimSuffix(filepath.Base(path), ".gz"), func(plain string) error {
		in, err := format.Open(path, 1)
		if err != nil {
			return err
		}
		defer in.Close()
		out, err := os.Create(plain)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, in.Text())
		return errors.Join(err, out.Close())
	})
}
