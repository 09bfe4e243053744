package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lent-inference/lent/bench/reference"
	"github.com/lent-inference/lent/internal/jobtest"
)

const warehouse = "../../examples/warehouse.g2o"

var python = flag.String("python", "", "a Python with NumPy and SciPy: also check against the generators and the chi2 of the public tools")

// tool runs one of the public tools and returns what it printed.
func tool(t *testing.T, name string, args ...string) string {
	t.Helper()
	if *python == "" {
		t.Skip("-python is not given")
	}
	printed, err := exec.CommandContext(t.Context(), *python, append([]string{shared(t, "tools/"+name)}, args...)...).Output()
	jobtest.Must(t, err)
	return strings.TrimSpace(string(printed))
}

func numberIn(t *testing.T, text string) float64 {
	t.Helper()
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	jobtest.Must(t, err)
	return x
}

// linesAfterHeader returns nil if there is no such file.
func linesAfterHeader(path string) []string {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
}

func TestPublicPoseGraphsReachTheirBestChi2(t *testing.T) {
	cases, err := reference.Cases(shared(t, ""), "posegraph")
	jobtest.Must(t, err)
	for _, c := range cases {
		t.Run(c.Name(), func(t *testing.T) {
			best := c.Number("chi2_best")
			optimum := solve(t, c.Path("file"), "--task", "map")
			near(t, "chi2", optimum.Chi2, best, 1e-6*best)
			if again := solve(t, optimum.path("solution.g2o"), "--task", "map"); again.Sweeps > 2 || again.Factors != int(c.Number("edges")) {
				t.Errorf("the solution has %d edges and takes %d sweeps", again.Factors, again.Sweeps)
			}

			s := solve(t, c.Path("file"))
			near(t, "chi2 with covariances", s.Chi2, best, 1e-8*best)
			if s.Exact || strings.Contains(strings.Join(s.Notes, " "), "--robust") {
				t.Errorf("exact %v, notes %q", s.Exact, s.Notes)
			}
			checkTraces(t, s, filepath.Join(filepath.Dir(c.Path("file")), c.Name()+".covariance.csv"))
			t.Run("scored", func(t *testing.T) {
				near(t, "the tool's chi2", new(numberIn(t, tool(t, "g2o_chi2.py", c.Path("file"), optimum.path("solution.g2o")))), *optimum.Chi2, 1e-8*best)
			})
		})
	}
}

// checkTraces checks the trace of the covariance of some positions.
func checkTraces(t *testing.T, s solved, path string) {
	variances := map[string][]float64{}
	for _, row := range s.rows(t, "moments.csv") {
		variances[row[0]] = append(variances[row[0]], numberIn(t, row[3]))
	}
	for _, line := range linesAfterHeader(path) {
		vertex, want, _ := strings.Cut(line, ",")
		trace := variances[vertex][0] + variances[vertex][1]
		if len(variances[vertex]) == 6 {
			trace += variances[vertex][2]
		}
		near(t, "the trace of vertex "+vertex, &trace, numberIn(t, want), 1e-5*trace)
	}
}

func TestGraduatedLossTurnsDownGeneratedFalseClosures(t *testing.T) {
	for seed := 1; seed <= 5; seed++ {
		for _, noise := range []string{"0.01", "0.05"} {
			model, list := filepath.Join(t.TempDir(), "false.g2o"), filepath.Join(t.TempDir(), "false.tsv")
			tool(t, "make_posegraph.py", "3500", model, "--seed", fmt.Sprint(seed), "--sigma-angle", noise, "--false", "0.1", "--false-list", list)
			s, wrong := solve(t, model, "--robust", "graduated"), linesAfterHeader(list)
			outliers, trueClosures := s.rows(t, "outliers.csv"), s.Factors-3499-len(wrong)
			missed := slices.DeleteFunc(slices.Clone(wrong), func(ends string) bool {
				return slices.ContainsFunc(outliers, func(row []string) bool { return ends == row[1]+"\t"+row[2] })
			})
			if lost := len(outliers) - len(wrong); len(missed) > 0 || 200*lost >= trueClosures {
				t.Errorf("seed %d, noise %s: %q were kept, and %d of %d true closures were not", seed, noise, missed, lost, trueClosures)
			}
		}
	}
}

func TestGeneratedLatticesAgreeWithTheirExactAnswers(t *testing.T) {
	for _, args := range [][]string{{"150x170"}, {"60x50", "--order", "2"}, {"14x15x16"}} {
		prefix := filepath.Join(t.TempDir(), "lattice")
		tool(t, "make_gmrf.py", append(args, prefix, "--exact", "20")...)
		s := solve(t, prefix+".precision.mtx", "--data", "rhs="+prefix+".rhs.mtx")
		text, err := os.ReadFile(prefix + ".logdet.txt")
		jobtest.Must(t, err)
		near(t, "the log determinant", s.LogDeterminant, numberIn(t, string(text)), 1e-8)
		moments := s.rows(t, "moments.csv")
		for site, mean := range linesAfterHeader(prefix + ".mean.mtx")[1:] {
			near(t, "a mean", new(numberIn(t, moments[site][2])), numberIn(t, mean), 1e-8)
		}
		for _, line := range linesAfterHeader(prefix + ".variances.csv") {
			site, want, _ := strings.Cut(line, ",")
			near(t, "a variance", new(numberIn(t, moments[int(numberIn(t, site))-1][3])/numberIn(t, want)), 1, 1e-8)
		}
	}
}

func TestTheExampleHasFalseClosuresThatAHintPointsTo(t *testing.T) {
	ctl(t, "run", warehouse).want(t, exitDone, "far above its", "edge[", "--robust graduated")
	s := solve(t, warehouse, "--robust", "graduated")
	var ends []string
	for _, row := range s.rows(t, "outliers.csv") {
		ends = append(ends, row[1]+" "+row[2])
	}
	if want := []string{"37 52", "49 71"}; !slices.Equal(ends, want) {
		t.Errorf("%q were turned down, want %q", ends, want)
	}
}

func TestFaultyPoseGraphs(t *testing.T) {
	const (
		sound      = "EDGE_SE2 0 1 1 0 0 100 0 0 100 0 400\n"
		indefinite = "EDGE_SE2 1 2 1 0 0 1 5 0 1 0 1\n"
	)
	attempt(t, file(t, "short-edge.g2o", "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 1 0 0\nVERTEX_SE2 2 2 0 0\n"+sound+"EDGE_SE2 1 2 1 0 0\n")).
		want(t, exitBadInput, "short-edge.g2o, line 5", "expected 12 fields", "found 6")

	broken := file(t, "broken.g2o", sound+indefinite+indefinite+"EDGE_SE2 0 2 2 0 0 1 0 0 1 0 1\n")
	attempt(t, broken).want(t, exitBadInput, "line 2", "2 of", "--repair-information")
	solve(t, broken, "--repair-information").want(t, exitDone, "Negative eigenvalues were set to zero")

	apart := solve(t, file(t, "apart.g2o", sound+"EDGE_SE2 8 7 1 0 0 100 0 0 100 0 400\n"))
	apart.want(t, exitDone, "2 unconnected parts", "0 and 7")
	if rows := apart.rows(t, "moments.csv"); rows[6][0] != "7" || rows[6][3] != "0" || rows[9][3] == "0" {
		t.Errorf("the moments of two parts are %v", rows)
	}

	attempt(t, file(t, "loose.g2o", sound+"EDGE_SE2 1 2 1 0 0 100 0 0 100 0 0\n")).want(t, exitNoAnswer, "2 can move")
	attempt(t, file(t, "huge.g2o", "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 0 0 0\nEDGE_SE2 0 1 1 0 0 1 0 0 1 0 1\nEDGE_SE2 0 1 1e300 0 0 1 0 0 1 0 1\n")).
		want(t, exitBadInput, "edge[4]", "NaN or too large")
}

func TestPoseGraphsAgreeAtAnyGrainThreadsAndNodes(t *testing.T) {
	text, _ := jobtest.Drive{Poses: 60, Noise: 0.1, Spatial: true}.G2o()
	model := file(t, "flight.g2o", text)
	whole := solve(t, model)
	for _, grain := range []string{"1", "20"} {
		args := []string{model, "--grain", grain, "--write", "all"}
		cut := solve(t, append(args, "--threads", "1")...)
		near(t, "the log evidence at the grain "+grain, cut.LogEvidence, *whole.LogEvidence, 1e-6)
		near(t, "the total defect at the grain "+grain, cut.TotalDefect, *whole.TotalDefect, 1e-6)
		for _, spread := range [][]string{{"--threads", "3"}, {"--nodes", "3"}} {
			other := solve(t, append(args, spread...)...)
			for _, name := range cut.Files {
				if other.text(t, name) != cut.text(t, name) {
					t.Errorf("at the grain %s, %s changes %s", grain, spread, name)
				}
			}
		}
	}
}

func TestAnEarlierResultIsAWarmStart(t *testing.T) {
	text, _ := jobtest.Drive{Poses: 200, Noise: 0.08, Spatial: true}.G2o()
	model := file(t, "flight.g2o", text)
	cold := solve(t, model)
	if warm := solve(t, model, "--start", cold.dir); warm.Sweeps != 1 || cold.Sweeps < 4 {
		t.Errorf("%d sweeps from cold, and %d from warm", cold.Sweeps, warm.Sweeps)
	}
}

func TestAStoppedSearchWritesWhereItIs(t *testing.T) {
	s := attempt(t, warehouse, "--time", "1ns")
	if s.want(t, exitNotConverged); s.Converged || s.Chi2 == nil || !strings.Contains(s.text(t, "solution.g2o"), "VERTEX_SE2 59 ") {
		t.Errorf("%+v", s.Summary)
	}
}
