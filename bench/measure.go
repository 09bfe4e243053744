package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/lent-inference/lent"
)

// measurement is one figure, of which less is better, with the peak memory of its process.
type measurement struct {
	value, bytes float64
	// remark says what answer was reached.
	remark string
	// run is the whole of a run of the matrix.
	run *split
}

// contender is a program that does a row's work.
type contender struct {
	name    string
	measure func() (measurement, error)
}

// errAbsent reports a peer that is not installed.
var errAbsent = errors.New("not at hand")

// longRun is the time above which noise matters too little to run a program again.
const longRun = 5.0

// best returns the least value of several runs. A run gives its measurement and the seconds that it took in all.
func best(runs int, run func() (measurement, float64, error)) (measurement, error) {
	least := measurement{value: math.Inf(1)}
	for range max(runs, 1) {
		m, seconds, err := run()
		if err != nil {
			return m, err
		}
		if m.value < least.value {
			least = m
		}
		if seconds > longRun {
			break
		}
	}
	return least, nil
}

// bestOf returns the least value of a peer's settings that work.
func bestOf(settings ...func() (measurement, error)) (measurement, error) {
	least := measurement{value: math.Inf(1)}
	var failure error
	for _, setting := range settings {
		if m, err := setting(); err != nil {
			failure = err
		} else if m.value < least.value {
			least = m
		}
	}
	if math.IsInf(least.value, 1) {
		return least, failure
	}
	return least, nil
}

// ran is a run of lent-ctl.
type ran struct {
	finished
	lent.Summary
}

// solving is the time that counts, unless a table is of whole processes.
func (r ran) solving() float64 { return r.Seconds.Plan + r.Seconds.Solve }

// resultDir is where runs that write their result put it.
func (b *bench) resultDir() string { return filepath.Join(b.work, "result") }

// runLent takes the best of several runs. A run that stops at its limit of sweeps counts.
func (b *bench) runLent(runs int, args []string, read func(ran) (measurement, error)) (measurement, error) {
	return summarised(runs, func() (finished, error) {
		return b.execute(nil, slices.Concat([]string{b.lent, "run", "--json"}, args)...)
	}, read)
}

// summarised takes the best of several runs of a process that prints a summary.
func summarised(runs int, run func() (finished, error), read func(ran) (measurement, error)) (measurement, error) {
	return best(runs, func() (measurement, float64, error) {
		f, err := run()
		r := ran{finished: f}
		if unread := json.Unmarshal(f.stdout, &r.Summary); unread != nil {
			return measurement{}, 0, errors.Join(err, unread)
		}
		m, err := read(r)
		m.bytes = f.bytes
		return m, f.seconds, err
	})
}

// report is the line that a peer's driver prints.
type report struct {
	Load          float64 `json:"load_s"`
	Build         float64 `json:"build_s"`
	Compile       float64 `json:"compile_s"`
	Solve         float64 `json:"solve_s"`
	Covariances   float64 `json:"covariance_s"`
	PerMessage    float64 `json:"ns_per_message"`
	Chi2          float64 `json:"chi2_final"`
	LogLikelihood float64 `json:"log_likelihood"`
	// seconds is the time of the whole process.
	seconds float64
}

func solveTime(r report) measurement { return measurement{value: r.Solve + r.Covariances} }

// runDriver takes the best of several runs of a peer's driver.
func (b *bench) runDriver(environment, command []string, read func(report) measurement) (measurement, error) {
	return best(b.runs, func() (measurement, float64, error) {
		f, err := b.execute(environment, command...)
		r := report{seconds: f.seconds}
		if err == nil {
			err = json.Unmarshal(f.stdout, &r)
		}
		m := read(r)
		m.bytes = f.bytes
		return m, f.seconds, err
	})
}

// ownDriver returns the path of one of this package's Python drivers.
func (b *bench) ownDriver(name string, text []byte) (string, error) {
	path := filepath.Join(b.work, name)
	return path, os.WriteFile(path, text, 0o666)
}

// pythonPeer runs a driver if python has the module. A driver without a folder is one of the shared ones.
func (b *bench) pythonPeer(name, python, module string, read func(report) measurement, driver string, args ...string) contender {
	if filepath.Base(driver) == driver {
		driver = filepath.Join(b.shared, "peers", driver)
	}
	return contender{name, func() (measurement, error) {
		if _, err := b.execute(nil, python, "-c", fmt.Sprintf("import importlib.util as u; assert u.find_spec(%q)", module)); err != nil {
			return measurement{}, errAbsent
		}
		// An exact peer with a bad order asks for more memory than any machine has.
		const limited = `ulimit -d 12000000 2>/dev/null; exec "$@"`
		return b.runDriver(nil, slices.Concat([]string{"sh", "-c", limited, "sh", python, driver}, args), read)
	}}
}

// compiled returns the path of one of the shared C++ drivers, built with the flags that it states.
func (b *bench) compiled(name string, flags ...string) (string, error) {
	path, err := b.made(name, func(path string) error {
		_, err := b.execute(nil, slices.Concat([]string{"g++", "-std=c++17", filepath.Join(b.shared, "peers", name+".cc"), "-o", path}, flags)...)
		return err
	})
	if err != nil {
		log.Println(err)
		return "", errAbsent
	}
	return path, nil
}
