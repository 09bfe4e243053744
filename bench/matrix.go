package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/lent-inference/lent/internal/format/result"
)

const matrixSuite = "matrix"

// feature is a line of the matrix: one thing that lent does, on inputs of any size.
type feature struct {
	name string
	// small and large are sizes, in whatever make counts. The third size is ten times the large one.
	small, large int
	make         func(b *bench, size int) (job, error)
	// effort is the multiplications that no method could spare, for each factor, case and sweep.
	effort float64
	// growth is how many times the work of the large size the tenfold one needs, if that is not 10.
	growth float64
	// ways, if not nil, replaces solvingWays.
	ways []way
}

// way is a way in. Its contender gives a measurement with a split.
type way struct {
	name      string
	contender func(b *bench, j job, effort float64) contender
}

var (
	solvingWays = []way{{"command", throughCommand}, {"api", throughAPI}, {"cluster", throughCluster}}
	afterwards  = []way{{"explain", onResult("explain")}, {"report", onResult("report")}}
	whileLive   = []way{{"observe", liveChange}}
)

// The sizes of a feature, as they end the name of a row.
const (
	smallSize   = "small"
	largeSize   = "large"
	tenfoldSize = "tenfold"
)

// split is the whole of a run, its parts, and what it had to do.
type split struct {
	Whole float64
	Parts result.Seconds
	// Read and Written are bytes.
	Read, Written, Multiplications float64
	Sweeps                         int64
}

// matrixRows are named FEATURE/WAY/SIZE. The first way has the peers, except at the tenfold size.
func matrixRows(b *bench) (rows []row, _ error) {
	for _, f := range features {
		ways := f.ways
		if ways == nil {
			ways = solvingWays
		}
		for i, w := range ways {
			for _, size := range []struct {
				name  string
				count int
			}{{smallSize, f.small}, {largeSize, f.large}, {tenfoldSize, 10 * f.large}} {
				rows = append(rows, row{name: f.name + "/" + w.name + "/" + size.name, unit: seconds, prepare: func() ([]contender, error) {
					j, err := f.make(b, size.count)
					if j.Out = b.resultDir(); i > 0 || size.name == tenfoldSize {
						j.peers = nil
					}
					// Replacing the large result of the last row would count as part of this one.
					return append([]contender{w.contender(b, j, f.effort)}, j.peers...), errors.Join(err, os.RemoveAll(j.Out))
				}})
			}
		}
	}
	return rows, nil
}

// inParts measures planning and solving, which is what peers are timed by, and keeps the rest in the split.
func inParts(j job, effort float64) func(ran) (measurement, error) {
	return func(r ran) (measurement, error) {
		s := &split{
			Whole: r.seconds, Parts: r.Seconds, Read: bytesOf(j.inputs()), Written: bytesOf(resultFiles(j.Out)), Sweeps: r.Sweeps,
			Multiplications: effort * float64(r.Factors) * float64(max(r.Cases, 1)) * float64(max(r.Sweeps, 1)),
		}
		remark := fmt.Sprintf("whole %s (%s), %s", seconds(r.seconds), describeParts(r.Seconds), r.Method)
		if r.Sweeps > 1 {
			remark += fmt.Sprintf(", %d sweeps", r.Sweeps)
		}
		if !r.Converged && j.Steps == 0 {
			remark += ", NOT CONVERGED"
		}
		return measurement{value: r.solving(), remark: remark, run: s}, nil
	}
}

func resultFiles(dir string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	return files
}

// bytesOf adds up the sizes of those files that exist.
func bytesOf(files []string) (bytes float64) {
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			bytes += float64(info.Size())
		}
	}
	return bytes
}

func throughCommand(b *bench, j job, effort float64) contender {
	return contender{"lent", func() (measurement, error) { return b.runLent(b.runs, j.arguments(), inParts(j, effort)) }}
}

func throughAPI(b *bench, j job, effort float64) contender {
	return contender{"lent", func() (measurement, error) {
		return summarised(b.runs, func() (finished, error) { return b.call(j) }, inParts(j, effort))
	}}
}

// throughCluster has two nodes of one thread each, so that it has the cores of the other ways.
func throughCluster(b *bench, j job, effort float64) contender {
	return b.onNodes(2, func(n *nodes) (measurement, error) {
		return summarised(b.runs, func() (finished, error) {
			return n.submit(append(j.arguments(), "--wait", "--json")...)
		}, inParts(j, effort))
	})
}

// onResult is the way of a command that takes the job's result folder.
func onResult(command string) func(*bench, job, float64) contender {
	return func(b *bench, j job, _ float64) contender {
		return contender{"lent", func() (measurement, error) {
			if _, err := throughCommand(b, j, 0).measure(); err != nil {
				return measurement{}, err
			}
			read := resultFiles(j.Out)
			if command == "explain" {
				read = []string{filepath.Join(j.Out, "summary.json")}
			}
			return best(b.runs, func() (measurement, float64, error) {
				f, err := b.execute(nil, b.lent, command, j.Out)
				return measurement{value: f.seconds, bytes: f.bytes, run: &split{Whole: f.seconds, Read: bytesOf(read)}}, f.seconds, err
			})
		}}
	}
}

// liveChange times an observation of a live job, until it has settled.
func liveChange(b *bench, j job, _ float64) contender {
	j.Out = ""
	return b.onNodes(2, func(n *nodes) (measurement, error) {
		m, err := n.observeTime(j.arguments(), 10, j.variables)
		m.run = &split{Whole: m.value}
		return m, err
	})
}

// featureOf returns the feature of a row of the matrix.
func featureOf(row string) (feature, error) {
	for _, f := range features {
		if strings.HasPrefix(row, f.name+"/") {
			return f, nil
		}
	}
	return feature{}, errors.New("no feature has the row " + row)
}
