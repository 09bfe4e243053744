package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// The published times of the best of Ceres, g2o and GTSAM.
var (
	bestOptimumSeconds    = map[string]float64{"intel": 0.007, "M3500": 0.035, "city10000": 0.25, "parking-garage": 0.061, "sphere2500": 0.26}
	bestCovarianceSeconds = map[string]float64{"intel": 0.054, "M3500": 0.22, "city10000": 1.2, "parking-garage": 0.15, "sphere2500": 3.1}
)

func optimumRows(b *bench) ([]row, error) { return b.poseRows(bestOptimumSeconds, false) }

func covarianceRows(b *bench) ([]row, error) { return b.poseRows(bestCovarianceSeconds, true) }

func (b *bench) poseRows(published map[string]float64, covariances bool) ([]row, error) {
	cases, err := b.publishedCases("posegraph", published)
	var rows []row
	for _, c := range cases {
		rows = append(rows, row{name: c.Name(), unit: seconds, published: published[c.Name()], prepare: func() ([]contender, error) {
			path, err := b.unzipped(c.Path("file"))
			return []contender{b.lentOnPoses(path, covariances), b.ceres(path, covariances), b.runG2o(path, covariances)}, err
		}})
	}
	return rows, err
}

func millionRows(b *bench) ([]row, error) {
	poses := func(guess string) (string, error) {
		return b.generated("million-"+guess+".g2o", "make_posegraph.py", "1000000", output, "--guess", guess)
	}
	return []row{
		{name: "from near the truth", unit: seconds, published: 35, prepare: func() ([]contender, error) {
			path, err := poses("truth")
			return []contender{b.lentOnPoses(path, false), b.ceres(path, false)}, err
		}},
		{name: "from chained odometry", unit: seconds, prepare: func() ([]contender, error) {
			path, err := poses("odometry")
			return []contender{b.lentOnPoses(path, false)}, err
		}},
	}, nil
}

// longRows has drives with few closures, which are mostly chains.
func longRows(b *bench) ([]row, error) {
	var rows []row
	for _, poses := range []string{"5000", "50000"} {
		rows = append(rows, row{name: poses + " poses", unit: seconds, prepare: func() ([]contender, error) {
			path, err := b.generated("long-"+poses+".g2o", "make_posegraph.py", poses, output, "--closures", "0.02")
			return []contender{b.lentOnPoses(path, false), b.ceres(path, false)}, err
		}})
	}
	return rows, nil
}

func chi2(x float64) string { return fmt.Sprintf("chi2 %.6g", x) }

func (b *bench) lentOnPoses(path string, covariances bool) contender {
	task := "map"
	if covariances {
		task = "marginals"
	}
	return b.timed(func(r ran) (string, error) {
		if _, err := converged(r); err != nil || r.Chi2 == nil {
			return "", errors.Join(err, errors.New("no chi2 at an optimum"))
		}
		return chi2(*r.Chi2), nil
	}, path, "--task", task)
}

// atEachThreadCount returns the settings of a driver on OpenBLAS: with one thread, and with all.
func (b *bench) atEachThreadCount(read func(report) measurement, command ...string) []func() (measurement, error) {
	var settings []func() (measurement, error)
	for _, threads := range slices.Compact([]int{1, runtime.NumCPU()}) {
		settings = append(settings, func() (measurement, error) {
			return b.runDriver([]string{"OMP_THREAD_LIMIT=1", fmt.Sprint("OPENBLAS_NUM_THREADS=", threads)}, command, read)
		})
	}
	return settings
}

func (b *bench) ceres(path string, covariances bool) contender {
	return contender{"Ceres", func() (measurement, error) {
		driver, err := b.compiled("ceres_posegraph", "-O3", "-march=native", "-DNDEBUG", "-I/usr/include/eigen3", "-lceres", "-lglog", "-pthread")
		if err != nil {
			return measurement{}, err
		}
		command := []string{driver, path, "--threads", fmt.Sprint(runtime.NumCPU())}
		if covariances {
			command = append(command, "--covariances")
		}
		return bestOf(b.atEachThreadCount(func(r report) measurement {
			return measurement{value: solveTime(r).value, remark: chi2(r.Chi2)}
		}, command...)...)
	}}
}

var g2oIteration = regexp.MustCompile(`chi2= (\S+)\s+time= \S+\s+cumTime= (\S+)`)

// runG2o takes the time that g2o reports for its iterations. It reports none for covariances, so then its whole process counts.
func (b *bench) runG2o(path string, covariances bool) contender {
	return contender{"g2o", func() (measurement, error) {
		text, err := os.ReadFile(path)
		if _, missing := exec.LookPath(b.g2o); missing != nil || err != nil {
			return measurement{}, errAbsent
		}
		solvers := []string{"gn_fix3_2", "gn_var_eigen"}
		if strings.Contains(string(text), "SE3") {
			solvers[0] = "gn_fix6_3"
		}
		var settings []func() (measurement, error)
		for _, solver := range solvers {
			command := []string{b.g2o, "-v", "-i", "-100", "-gaugeList", "0", "-solver", solver}
			if covariances {
				command = append(command, "-computeMarginals")
			}
			settings = append(settings, func() (measurement, error) { return b.timeG2o(append(command, path), covariances) })
		}
		if covariances {
			return settings[0]()
		}
		return bestOf(settings...)
	}}
}

func (b *bench) timeG2o(command []string, whole bool) (measurement, error) {
	return best(b.runs, func() (measurement, float64, error) {
		f, err := b.execute(nil, command...)
		iterations := g2oIteration.FindAllSubmatch(f.stderr, -1)
		if err != nil || iterations == nil {
			return measurement{}, 0, errors.Join(err, errors.New("no iteration"))
		}
		last := iterations[len(iterations)-1]
		reached, badChi2 := strconv.ParseFloat(string(last[1]), 64)
		taken, badTime := strconv.ParseFloat(string(last[2]), 64)
		if whole {
			taken = f.seconds
		}
		return measurement{value: taken, bytes: f.bytes, remark: chi2(reached)}, f.seconds, errors.Join(badChi2, badTime)
	})
}

// lattice returns the files of a precision matrix of that shape, and of its right-hand side.
func (b *bench) lattice(shape string) (precision, rhs string, err error) {
	prefix, err := b.generated(shape, "make_gmrf.py", shape, output)
	return prefix + ".precision.mtx", prefix + ".rhs.mtx", err
}

func latticeRows(b *bench) ([]row, error) {
	var rows []row
	for _, lattice := range []struct {
		shape     string
		published float64
	}{{"1000x1000", 2.0}, {"50x50x50", 1.7}} {
		prepare := func(task string) func() ([]contender, error) {
			return func() ([]contender, error) {
				precision, rhs, err := b.lattice(lattice.shape)
				contenders := []contender{b.timed(converged, precision, "--data", "rhs="+rhs, "--task", task)}
				if task == "map" {
					contenders = append(contenders, b.cholmod(precision, rhs))
				}
				return contenders, err
			}
		}
		rows = append(rows,
			row{name: lattice.shape + ", mean and log determinant", unit: seconds, published: lattice.published, prepare: prepare("map")},
			row{name: lattice.shape + ", every variance too", unit: seconds, prepare: prepare("marginals")})
	}
	return rows, nil
}

// cholmod is timed at its best ordering and thread count.
func (b *bench) cholmod(precision, rhs string) contender {
	return contender{"CHOLMOD", func() (measurement, error) {
		driver, err := b.compiled("cholmod_gmrf", "-O2", "-I/usr/include/suitesparse", "-lcholmod")
		if err != nil {
			return measurement{}, err
		}
		var settings []func() (measurement, error)
		for _, ordering := range []string{"amd", "metis"} {
			settings = append(settings, b.atEachThreadCount(solveTime, driver, precision, rhs, "--ordering", ordering)...)
		}
		return bestOf(settings...)
	}}
}
