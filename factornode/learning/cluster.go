package learning

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// cluster returns, for each row of the columns, the nearest of count centres that
// k-means finds in a sample. The centres ascend in the first column. It returns nil without columns.
func cluster(columns [][]float64, count int, random *rand.Rand) []int32 {
	const sampled, attempts, mostCentres = 2000, 4, 1000
	if len(columns) == 0 || count > mostCentres {
		return nil
	}
	rows, scales := len(columns[0]), make([]float64, len(columns))
	for i, column := range columns {
		scales[i] = 1 / max(stat.PopStdDev(column, nil), 1e-100)
	}
	row := func(dst []float64, r int) []float64 {
		for i, column := range columns {
			dst = append(dst, column[r]*scales[i])
		}
		return dst
	}
	sample := make([][]float64, min(rows, sampled))
	for i := range sample {
		if sample[i] = row(nil, i); rows > sampled {
			sample[i] = row(nil, random.IntN(rows))
		}
	}
	var best [][]float64
	least := math.Inf(1)
	for range attempts {
		centres := seedCentres(sample, count, random)
		if scatter := settle(centres, sample); best == nil || scatter < least {
			best, least = centres, scatter
		}
	}
	slices.SortStableFunc(best, func(a, b []float64) int { return cmp.Compare(a[0], b[0]) })
	clusters, point := make([]int32, rows), make([]float64, 0, len(columns))
	for r := range clusters {
		centre, _ := nearest(best, row(point, r))
		clusters[r] = int32(centre)
	}
	return clusters
}

func nearest(centres [][]float64, point []float64) (index int, squared float64) {
	squared = math.Inf(1)
	for i, centre := range centres {
		var distance float64
		for j, x := range point {
			distance += (x - centre[j]) * (x - centre[j])
		}
		if distance < squared {
			index, squared = i, distance
		}
	}
	return index, squared
}

// seedCentres is greedy k-means++: of a few points drawn by their squared distance, each centre is the one that helps most.
func seedCentres(sample [][]float64, count int, random *rand.Rand) (centres [][]float64) {
	const candidates = 4
	distances, running := slices.Repeat([]float64{1e100}, len(sample)), make([]float64, len(sample))
	for range count {
		floats.CumSum(running, distances)
		var best, bestDistances []float64
		for range candidates {
			drawn, _ := slices.BinarySearch(running, random.Float64()*running[len(sample)-1])
			after := slices.Clone(distances)
			for i, point := range sample {
				_, squared := nearest(sample[drawn:drawn+1], point)
				after[i] = min(after[i], squared)
			}
			if best == nil || floats.Sum(after) < floats.Sum(bestDistances) {
				best, bestDistances = sample[drawn], after
			}
		}
		centres, distances = append(centres, slices.Clone(best)), bestDistances
	}
	return centres
}

// settle takes Lloyd's steps, and returns the scatter that is left.
func settle(centres, sample [][]float64) (scatter float64) {
	const steps = 10
	owners := make([]int, len(sample))
	for range steps {
		scatter = 0
		for i, point := range sample {
			var squared float64
			owners[i], squared = nearest(centres, point)
			scatter += squared
		}
		members := make([]float64, len(centres))
		for i, point := range sample {
			members[owners[i]]++
			for j, x := range point {
				centres[owners[i]][j] += (x - centres[owners[i]][j]) / members[owners[i]]
			}
		}
	}
	return scatter
}
