package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
)

// cube is a lattice of side³ sites with zeros all round it. Products of sines are
// its eigenvectors, which gives every answer in closed form.
type cube struct{ side int }

func (c cube) site(v int) [3]int { return [3]int{v % c.side, v / c.side % c.side, v / c.side / c.side} }

func (c cube) eigenvalue(mode int) (sum float64) {
	for _, k := range c.site(mode) {
		sum += 2 - 2*math.Cos(math.Pi*float64(k+1)/float64(c.side+1))
	}
	return sum
}

func (c cube) eigenvector(mode, v int) float64 {
	product := 1.0
	for axis, k := range c.site(mode) {
		product *= math.Sqrt(2/float64(c.side+1)) * math.Sin(math.Pi*float64((k+1)*(c.site(v)[axis]+1))/float64(c.side+1))
	}
	return product
}

func (c cube) covariance(u, v int) (sum float64) {
	for mode := range c.side * c.side * c.side {
		sum += c.eigenvector(mode, u) * c.eigenvector(mode, v) / c.eigenvalue(mode)
	}
	return sum
}

// arguments writes the matrix, and a right-hand side that is 1 at the source and 0 elsewhere.
func (c cube) arguments(t *testing.T, source int) []string {
	n := c.side * c.side * c.side
	var lines []string
	for v := range n {
		lines = append(lines, fmt.Sprint(v+1, v+1, 6))
		for axis, stride := range []int{1, c.side, c.side * c.side} {
			if c.site(v)[axis] > 0 {
				lines = append(lines, fmt.Sprint(v+1, v+1-stride, -1))
			}
		}
	}
	const banner = "%%MatrixMarket matrix coordinate real "
	return []string{
		file(t, "cube.mtx", banner+"symmetric\n"+fmt.Sprintln(n, n, len(lines))+strings.Join(lines, "\n")),
		"--data", "rhs=" + file(t, "source.mtx", banner+"general\n"+fmt.Sprintf("%d 1 1\n%d 1 1\n", n, source+1)),
	}
}

func TestALatticeAgreesWithItsEigenvectors(t *testing.T) {
	const source = 1000
	c, logDeterminant := cube{side: 16}, 0.0
	for mode := range 16 * 16 * 16 {
		logDeterminant += math.Log(c.eigenvalue(mode))
	}
	for _, way := range []struct {
		flags                        []string
		method                       string
		mean, variance, determinants float64
	}{
		{nil, "gaussian elimination", 1e-12, 1e-12, 1e-8},
		{[]string{"--grain", "300", "--nodes", "3"}, "gaussian elimination", 1e-12, 1e-12, 1e-8},
		{[]string{"--memory", "2.5MB"}, "conjugate gradients", 1e-6, 0.03, 5},
	} {
		s := solve(t, append(c.arguments(t, source), way.flags...)...)
		if s.Method != way.method {
			t.Fatalf("%v took %s", way.flags, s.Method)
		}
		near(t, "log determinant", s.LogDeterminant, logDeterminant, way.determinants)
		near(t, "log evidence", s.LogEvidence, (4096*math.Log(2*math.Pi)-logDeterminant+c.covariance(source, source))/2, way.determinants)
		rows, means := s.rows(t, "moments.csv"), strings.Fields(s.text(t, "solution.mtx"))[7:]
		for _, v := range []int{0, source, source + 17, 2184, 4095} {
			for _, check := range []struct {
				text            string
				want, tolerance float64
			}{{rows[v][2], c.covariance(source, v), way.mean}, {means[v], c.covariance(source, v), way.mean}, {rows[v][3], c.covariance(v, v), way.variance}} {
				got, err := strconv.ParseFloat(check.text, 64)
				jobtest.Must(t, err)
				near(t, fmt.Sprint(way.flags, " row ", v+1), &got, check.want, check.tolerance)
			}
		}
	}
	attempt(t, append(c.arguments(t, source), "--memory", "2.5MB", "--method", "exact")...).want(t, exitNoAnswer, "too large for an exact answer")
}
