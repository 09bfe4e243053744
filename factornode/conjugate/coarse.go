package conjugate

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/dense"
)

// Sweeps carry nothing far, so alone they need as many iterations as a lattice is
// wide. With P the coarse space, S the matrix of the sweeps, C = P'QP and G = P'SP,
// the whole preconditioner has the inverse inv(S) + P (inv(C) - inv(G)) P'. That is S with
// C in the place of G, so its determinant and its samples follow from those of S.

const (
	// A part of numbers has a coarse space from leastCoarsened of them on, unless that would have over mostGroups.
	leastCoarsened, mostGroups = 400, 2500
	// weakGroup is the share of its entry in G at or below which a pivot of C may be all rounding.
	weakGroup = 1e-11
)

// groupSize returns how many variables of a part make a group, or 0 if it gets no coarse
// space. The dense algebra of the groups then grows no faster than an iteration does.
func groupSize(part factornode.Part) int {
	n := len(part.Variables)
	if n < leastCoarsened || slices.ContainsFunc(part.Variables, func(v factornode.Var) bool { return part.Spaces[v].Size != 1 }) {
		return 0
	}
	return max(int(1.3*math.Sqrt(float64(n))), 2*n/mostGroups)
}

// coarse is the driver's share of the coarse space. It has none if counts is empty.
type coarse struct {
	// counts has the groups of each cell, and sweeps their blocks of G in turn. entries has the row, the column and the value of each share of C.
	counts          []int32
	sweeps, entries []float64

	// These are factored when they are needed.
	matrix cholesky
	blocks []cholesky
}

func (k *coarse) code(c *codec.Codec) {
	codec.Numbers(c, &k.counts)
	codec.Numbers(c, &k.sweeps, &k.entries)
}

func (k *coarse) size() (groups int) {
	for _, count := range k.counts {
		groups += int(count)
	}
	return groups
}

// number takes each cell's key and its count of groups, and returns the values of opCoarsen, or nil for no coarse space.
func (k *coarse) number(reports [][]float64) (values []float64) {
	*k = coarse{}
	total := 0.0
	for _, report := range reports {
		key, count := report[len(report)-2], report[len(report)-1]
		if k.counts = append(k.counts, int32(count)); count > 0 {
			values, total = append(values, key, total), total+count
		}
	}
	if total == 0 || total > mostGroups {
		k.counts, values = nil, nil
	}
	return values
}

// take takes the reports of opCoarsen, and returns what the coarse space adds to the log
// determinant. It gives the space up if that may be singular, so that the probes find out.
func (k *coarse) take(reports [][]float64) (logDeterminant float64) {
	for cell, report := range reports {
		square := k.counts[cell] * k.counts[cell]
		k.sweeps, k.entries = append(k.sweeps, report[:square]...), append(k.entries, report[square:]...)
	}
	logDeterminant, sound := k.factor()
	if !sound {
		*k = coarse{}
		return 0
	}
	return logDeterminant
}

func (k *coarse) factor() (logDeterminant float64, sound bool) {
	var front dense.Front
	var floors []float64
	k.blocks, sound = nil, true
	rest := k.sweeps
	for _, count := range k.counts {
		n := int(count)
		front.Begin(dense.Shape{Pivots: n})
		for i := range n {
			for j, entry := range rest[i*n:][:i+1] {
				front.Add(i, j, entry)
			}
			floors = append(floors, weakGroup*rest[i*n+i])
		}
		block := eliminate(&front, n, nil)
		k.blocks, rest = append(k.blocks, block), rest[n*n:]
		logDeterminant, sound = logDeterminant-block.logDeterminant, sound && block.sound
	}
	front.Begin(dense.Shape{Pivots: len(floors)})
	for entry := range slices.Chunk(k.entries, 3) {
		front.Add(int(entry[0]), int(entry[1]), entry[2])
	}
	k.matrix = eliminate(&front, len(floors), floors)
	logDeterminant += k.matrix.logDeterminant
	return logDeterminant, sound && k.matrix.sound && math.Abs(logDeterminant) < math.MaxFloat64
}

// cholesky is the factor of a dense matrix.
type cholesky struct {
	dense.Shape
	columns        []float64
	logDeterminant float64
	sound          bool
}

func eliminate(front *dense.Front, n int, floors []float64) cholesky {
	c := cholesky{Shape: dense.Shape{Pivots: n}}
	c.columns = make([]float64, c.FactorLen())
	logDeterminant, weak := front.Eliminate(floors, c.columns, nil)
	c.logDeterminant, c.sound = logDeterminant, len(weak) == 0
	return c
}

func (c *cholesky) solve(x []float64) {
	c.Forward(c.columns, x)
	c.Backward(c.columns, x)
}

// solveSweeps turns x into inv(G) x.
func (k *coarse) solveSweeps(x []float64) {
	for i := range k.blocks {
		k.blocks[i].solve(x)
		x = x[k.blocks[i].Pivots:]
	}
}

// eachLane takes reports of a sweep, which end with P'r. It lets change work on that in each lane from first on, and returns the results, with zeros in the other lanes.
func (k *coarse) eachLane(reports [][]float64, first int, change func(lane int, x []float64)) []float64 {
	if k.blocks == nil {
		k.factor()
	}
	values := make([]float64, 0, laneCount*k.size())
	for _, report := range reports {
		values = append(values, report[laneCount:]...)
	}
	x := make([]float64, k.size())
	for lane := range laneCount {
		for i := range x {
			x[i] = values[laneCount*i+lane]
		}
		if lane < first {
			clear(x)
		} else {
			change(lane, x)
		}
		for i, value := range x {
			values[laneCount*i+lane] = value
		}
	}
	return values
}

// correct returns what each group adds to z, and adds its share to r'z.
func (k *coarse) correct(reports [][]float64, norms *lanes) []float64 {
	exact, swept := make([]float64, k.size()), make([]float64, k.size())
	return k.eachLane(reports, 0, func(lane int, x []float64) {
		copy(exact, x)
		copy(swept, x)
		k.matrix.solve(exact)
		k.solveSweeps(swept)
		for i, sum := range x {
			x[i] = exact[i] - swept[i]
			norms[lane] += sum * x[i]
		}
	})
}

// redraw returns the u for which r + SPu has the whole preconditioner as its covariance, if r has S.
func (k *coarse) redraw(reports [][]float64, sides int, seed uint32) []float64 {
	random, sample := rand.New(rand.NewChaCha8(streamKey(uint64(seed), -1))), make([]float64, k.size())
	return k.eachLane(reports, sides, func(_ int, x []float64) {
		for i := range x {
			x[i], sample[i] = -x[i], random.NormFloat64()
		}
		// C times a sample of inv(C) is a sample of C.
		k.matrix.Backward(k.matrix.columns, sample)
		for entry := range slices.Chunk(k.entries, 3) {
			i, j := int(entry[0]), int(entry[1])
			if x[i] += entry[2] * sample[j]; i != j {
				x[j] += entry[2] * sample[i]
			}
		}
		k.solveSweeps(x)
	})
}
