package main

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/lent-inference/lent/internal/jobtest"
)

const exampleModels = "../../examples/models/"

func exampleRows(t *testing.T, name string) [][]string {
	in, err := os.Open(exampleModels + name)
	jobtest.Must(t, err)
	rows, err := csv.NewReader(in).ReadAll()
	jobtest.Must(t, err)
	jobtest.Must(t, in.Close())
	return rows[1:]
}

func cellNumber(t *testing.T, cell string) float64 {
	x, err := strconv.ParseFloat(cell, 64)
	jobtest.Must(t, err)
	return x
}

func logNormal(t *testing.T, deviations []float64, covariance func(i, j int) float64) float64 {
	n := len(deviations)
	matrix := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			matrix.SetSym(i, j, covariance(i, j))
		}
	}
	normal, proper := distmv.NewNormal(make([]float64, n), matrix, nil)
	if !proper {
		t.Fatal("the covariance is not positive definite")
	}
	return normal.LogProb(deviations)
}

func equal[T comparable](a, b T) float64 {
	if a == b {
		return 1
	}
	return 0
}

func TestExampleModelsConverge(t *testing.T) {
	paths, err := filepath.Glob(exampleModels + "*.yaml")
	if jobtest.Must(t, err); len(paths) < 10 {
		t.Fatalf("found only %q", paths)
	}
	for _, path := range paths {
		if s := solve(t, path); s.LogEvidence == nil {
			t.Errorf("%s has no log evidence", path)
		}
	}
	kept := 0
	for _, share := range solve(t, exampleModels+"clusters-bayes.yaml").byName(t, "moments.csv", 2)["share"] {
		kept += int(equal(share > 0.01, true))
	}
	if kept != 3 {
		t.Errorf("%d kinds of order are kept, want the 3 that made the data", kept)
	}
}

func TestExampleModelOfATrend(t *testing.T) {
	s := solve(t, exampleModels+"trend.yaml")
	var weeks, deviations []float64
	for _, row := range exampleRows(t, "sales.csv") {
		if row[1] != "" {
			weeks, deviations = append(weeks, cellNumber(t, row[0])), append(deviations, cellNumber(t, row[1])-100)
		}
	}
	isPeak(t, s, 1e-7, func(p []float64) float64 {
		return logNormal(t, deviations, func(i, j int) float64 {
			late, early, turns := weeks[i], weeks[j], 0.0
			for k := 1.0; k < early; k++ {
				turns += (late - k) * (early - k)
			}
			return 2500 + 100*late*early + p[0]*p[0]*equal(i, j) + p[1]*p[1]*early + p[2]*p[2]*turns
		})
	}, s.learned(t)["noise"][0], s.learned(t)["jump"][0], s.learned(t)["bend"][0])
}

func TestExampleModelOfMixedEffects(t *testing.T) {
	s, rows := solve(t, exampleModels+"mixed-effects.yaml"), exampleRows(t, "yields.csv")
	isPeak(t, s, 1e-7, func(p []float64) float64 {
		var deviations []float64
		for _, row := range rows {
			deviations = append(deviations, cellNumber(t, row[3])-p[0]-p[1]*cellNumber(t, row[1])-p[2]*cellNumber(t, row[2]))
		}
		return logNormal(t, deviations, func(i, j int) float64 { return p[3]*p[3]*equal(rows[i][0], rows[j][0]) + p[4]*p[4]*equal(i, j) })
	}, append(s.learned(t)["gain"], s.learned(t)["between"][0], s.learned(t)["within"][0])...)
}

func TestExampleModelOfACrowd(t *testing.T) {
	s, animals := solve(t, exampleModels+"crowd.yaml"), []string{"bird", "cat", "dog"}
	learned, rows, joint := s.learned(t), exampleRows(t, "labels.csv"), map[string][]float64{}
	for _, row := range rows {
		if joint[row[0]] == nil {
			joint[row[0]] = slices.Clone(learned["share"])
		}
		for truth, animal := range animals {
			joint[row[0]][truth] *= learned["confusion["+row[1]+"]["+animal+"]"][slices.Index(animals, row[2])]
		}
	}
	var logLikelihood float64
	for _, weights := range joint {
		logLikelihood += math.Log(floats.Sum(weights))
		floats.Scale(1/floats.Sum(weights), weights)
	}
	near(t, "log evidence", s.LogEvidence, logLikelihood, 1e-9)
	// At a maximum each row of a confusion matrix is the shares of its expected votes. The states keep their meaning.
	for truth, animal := range animals {
		votes := make([]float64, len(animals))
		for _, row := range rows {
			votes[slices.Index(animals, row[2])] += equal(row[1], "w0") * joint[row[0]][truth]
		}
		floats.Scale(1/floats.Sum(votes), votes)
		if allNear(t, animal, learned["confusion[w0]["+animal+"]"], 1e-5, votes...); floats.MaxIdx(votes) != truth {
			t.Errorf("the state %s is mostly labelled %s", animal, animals[floats.MaxIdx(votes)])
		}
	}
}

func TestExampleModelOfItemResponse(t *testing.T) {
	s, rows := solve(t, exampleModels+"item-response.yaml"), exampleRows(t, "answers.csv")
	var p []float64
	for q := range 8 {
		p = append(p, s.learned(t)[fmt.Sprintf("sharpness[q%d]", q)][0], s.learned(t)[fmt.Sprintf("difficulty[q%d]", q)][0])
	}
	logLikelihood := func() (total float64) {
		for answers := range slices.Chunk(rows, 8) {
			var mass float64
			for ability := -6.0; ability < 6; ability += 0.25 {
				weight := distuv.UnitNormal.Prob(ability) * 0.25
				for _, row := range answers {
					q := int(row[1][1] - '0')
					weight /= 1 + math.Exp((1-2*equal(row[2], "1"))*p[2*q]*(ability-p[2*q+1]))
				}
				mass += weight
			}
			total += math.Log(mass)
		}
		return total
	}
	// Expectation propagation is approximate, so the peak of the true likelihood is only near.
	peak := logLikelihood()
	near(t, "log evidence", s.LogEvidence, peak, 0.3)
	for i, at := range p {
		for _, move := range []float64{-0.1, 0.1} {
			if p[i] = at + move; logLikelihood() > peak {
				t.Errorf("moving coordinate %d by %v raises the likelihood", i, move)
			}
		}
		p[i] = at
	}
}

func TestExampleModelOfADiseaseMap(t *testing.T) {
	const side = 8
	s, rows := solve(t, exampleModels+"disease-map.yaml"), exampleRows(t, "cases.csv")
	// Newton's method finds the mode, which is near the mean at these counts.
	risk, covariance := mat.NewVecDense(side*side, nil), mat.Dense{}
	for range 10 {
		precision, slope := mat.NewDense(side*side, side*side, nil), mat.NewVecDense(side*side, nil)
		for i, row := range rows {
			rate := 0.005 * cellNumber(t, row[2]) * math.Exp(risk.AtVec(i))
			precision.Set(i, i, rate+0.25)
			slope.SetVec(i, cellNumber(t, row[3])-rate-0.25*risk.AtVec(i))
			for j := range rows {
				if math.Hypot(float64(i/side-j/side), float64(i%side-j%side)) == 1 {
					precision.Set(i, j, -1/0.09)
					precision.Set(i, i, precision.At(i, i)+1/0.09)
					slope.SetVec(i, slope.AtVec(i)+(risk.AtVec(j)-risk.AtVec(i))/0.09)
				}
			}
		}
		jobtest.Must(t, covariance.Inverse(precision))
		var step mat.VecDense
		step.MulVec(&covariance, slope)
		risk.AddVec(risk, &step)
	}
	means, variances := s.byName(t, "moments.csv", 2), s.byName(t, "moments.csv", 3)
	for i, row := range rows {
		name := "risk[" + row[0] + "][" + row[1] + "]"
		near(t, name, &means[name][0], risk.AtVec(i), 0.03)
		near(t, "the sd of "+name, new(math.Sqrt(variances[name][0]/covariance.At(i, i))), 1, 0.01)
	}
}
