package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/tabular"
)

// The model files start where the peers' drivers do, so that both take the same steps.
const (
	mixtureModel = `data: {points: %q}
plates: {i: rows(points), k: %d}
variables:
  kind[i]: categorical(k)
parameters:
  weight: {type: simplex(k), start: %s}
  centre[k]: {type: vector(%d), start: %s}
  spread[k]: {type: covariance(%[4]d), start: %[6]s}
factors:
  pick: kind[i] ~ Categorical(weight)
  emit: vec(points.%s[i]) ~ MvNormal(centre[kind[i]], spread[kind[i]])
`
	markovModel = `data: {series: %q}
plates: {t: rows(series), k: %d}
variables:
  state[t]: categorical(k)
parameters:
  initial: {type: simplex(k), start: %s}
  move[k]: {type: simplex(k), start: %s}
  mean[k]: {type: real, start: %s}
  sd[k]: {type: positive, start: %v}
factors:
  start: state[0] ~ Categorical(initial)
  step: state[t] ~ Categorical(move[state[t-1]])
  seen: series.y[t] ~ Normal(mean[state[t]], sd[state[t]])
`
	smootherModel = `data: {series: %q}
plates: {t: rows(series)}
variables:
  level[t]: real
factors:
  start: level[0] ~ Normal(1000, 1000)
  drift: level[t] ~ Normal(level[t-1], sqrt(1469.1))
  gauge: series.y[t] ~ Normal(level[t], sqrt(15099))
`
	seasonsModel = `data:
  games: {file: %q, where: draw == 0, columns: {year: year_of(date)}}
plates:
  m: rows(games)
  team: distinct(games.winner, games.loser)
  year[team]: distinct(by(games.year, games.winner), by(games.year, games.loser))
variables:
  skill[team][year]: real
factors:
  start: skill[team][first(year)] ~ Normal(0, 2)
  drift: skill[team][year] ~ Normal(skill[team][prev(year)], 0.2 * sqrt(year - prev(year)))
  won: true ~ Probit((skill[games.winner[m]][games.year[m]] - skill[games.loser[m]][games.year[m]]) / sqrt(2))
`
)

func learningRows(b *bench) ([]row, error) {
	learned := func(name string, published float64, ready func() (job, error)) row {
		return row{name: name, unit: seconds, published: published, prepare: func() ([]contender, error) {
			j, err := ready()
			return append([]contender{b.timed(reachedLikelihood, j.arguments()...)}, j.peers...), err
		}}
	}
	return []row{
		learned("mixture, a million points, 8 dimensions, 16 components, 20 steps", 45, func() (job, error) { return b.mixture(1e6, 8, 16, 20) }),
		learned("hidden Markov model, a million steps, 8 states, 10 steps", 2.9, func() (job, error) { return b.markov(1e6, 8, 10) }),
		learned("smoother, a million steps", 1.44, func() (job, error) { return b.smoother(1e6) }),
	}, nil
}

func logLikelihood(x float64) string { return fmt.Sprintf("log likelihood %.9g", x) }

func reachedLikelihood(r ran) (string, error) {
	if r.LogEvidence == nil {
		return "", errors.New("no log evidence")
	}
	return logLikelihood(*r.LogEvidence), nil
}

func (b *bench) learner(name, module, driver string, args ...string) contender {
	return b.pythonPeer(name, b.python, module, func(r report) measurement {
		return measurement{value: r.Solve, remark: logLikelihood(r.LogLikelihood)}
	}, driver, args...)
}

// modelFile writes a model file in the work folder, and returns its path.
func (b *bench) modelFile(name, text string) (string, error) {
	path := filepath.Join(b.work, name+".yaml")
	return path, os.WriteFile(path, []byte(text), 0o666)
}

// list writes numbers, or lists of them, as YAML takes them.
func list[T float64 | []float64](items []T) []byte {
	text, _ := json.Marshal(items)
	return text
}

func uniform(k int) []float64 { return slices.Repeat([]float64{1 / float64(k)}, k) }

// series returns the path of a table of the shared generator.
func (b *bench) series(kind string, sizes ...int) (string, error) {
	name, args := kind, []string{kind, output}
	for _, size := range sizes {
		name, args = fmt.Sprint(name, "-", size), append(args, fmt.Sprint(size))
	}
	return b.generated(name+".csv", "make_series.py", args...)
}

func (b *bench) mixture(rows, dimensions, k, steps int) (job, error) {
	points, err := b.series("mixture", rows, dimensions, k)
	if err != nil {
		return job{}, err
	}
	var columns []string
	for d := range dimensions {
		columns = append(columns, fmt.Sprint("x", d))
	}
	data, err := describeTable(points, columns, k)
	if err != nil {
		return job{}, err
	}
	model, err := b.modelFile("mixture", fmt.Sprintf(mixtureModel,
		filepath.Base(points), k, list(uniform(k)), dimensions, list(data.first), list(data.covariance), strings.Join(columns, "[i], points.")))
	peer := b.learner("scikit-learn", "sklearn", "sklearn_gmm.py", points, fmt.Sprint(k), fmt.Sprint(steps))
	return job{Model: model, Steps: steps, tables: []string{points}, peers: []contender{peer}}, err
}

func (b *bench) markov(rows, k, steps int) (job, error) {
	series, err := b.series("hmm", rows, k)
	if err != nil {
		return job{}, err
	}
	data, err := describeTable(series, []string{"y"}, 0)
	if err != nil {
		return job{}, err
	}
	sd := math.Sqrt(data.covariance[0][0])
	moves, means := make([][]float64, k), make([]float64, k)
	for state := range k {
		moves[state] = uniform(2 * k)[:k]
		moves[state][state] += 0.5
		means[state] = data.mean[0] + sd*math.Sqrt(3)*(float64(2*state+1)/float64(k)-1)
	}
	model, err := b.modelFile("hmm", fmt.Sprintf(markovModel, filepath.Base(series), k, list(uniform(k)), list(moves), list(means), sd/float64(k)))
	peer := b.learner("hmmlearn", "hmmlearn", "hmmlearn_fit.py", series, fmt.Sprint(k), fmt.Sprint(steps))
	return job{Model: model, Steps: steps, tables: []string{series}, peers: []contender{peer}}, err
}

func (b *bench) smoother(rows int) (job, error) {
	series, err := b.series("level", rows)
	if err != nil {
		return job{}, err
	}
	model, err := b.modelFile("level", fmt.Sprintf(smootherModel, filepath.Base(series)))
	peer := b.learner("statsmodels", "statsmodels", "statsmodels_smoother.py", series)
	return job{Model: model, tables: []string{series}, peers: []contender{peer}}, err
}

// tableMoments has the first rows of a table, and the mean and covariance of all.
type tableMoments struct {
	first, covariance [][]float64
	mean              []float64
}

func describeTable(path string, columns []string, firstRows int) (tableMoments, error) {
	m := tableMoments{mean: make([]float64, len(columns))}
	for range columns {
		m.covariance = append(m.covariance, make([]float64, len(columns)))
	}
	in, err := format.Open(path, 1)
	if err != nil {
		return m, err
	}
	defer in.Close()
	rows, err := tabular.NewReader(in.Text(), path, tabular.Want{All: columns})
	if err != nil {
		return m, err
	}
	count, x := 0.0, make([]float64, len(columns))
	for ; rows.Next(); count++ {
		for i := range x {
			if x[i], err = rows.Number(i); err != nil {
				return m, err
			}
		}
		if len(m.first) < firstRows {
			m.first = append(m.first, slices.Clone(x))
		}
		floats.Add(m.mean, x)
		for i, row := range m.covariance {
			floats.AddScaled(row, x[i], x)
		}
	}
	floats.Scale(1/count, m.mean)
	for i, row := range m.covariance {
		floats.Scale(1/count, row)
		floats.AddScaled(row, -m.mean[i], m.mean)
	}
	return m, rows.Err()
}

func ratingRows(b *bench) ([]row, error) {
	whole := func(args ...string) []contender {
		return []contender{{"lent", func() (measurement, error) {
			return b.runLent(b.runs, b.written(args...), func(r ran) (measurement, error) {
				_, err := converged(r)
				return measurement{value: r.seconds, remark: fmt.Sprintf("%d sweeps, %.0f bytes a factor", r.Sweeps, r.bytes/float64(r.Factors))}, err
			})
		}}}
	}
	return []row{
		{name: "football through time, 37,941 matches", unit: seconds, published: 40, prepare: func() ([]contender, error) {
			model, err := b.modelFile("seasons", fmt.Sprintf(seasonsModel, filepath.Join(b.shared, "data/learning/ratings/matches.csv.gz")))
			return whole(model), err
		}},
		{name: "ten million matches among 500,000 players", unit: seconds, prepare: func() ([]contender, error) {
			games, err := b.series("matches", 500_000, 10_000_000)
			return whole(filepath.Join(b.shared, "models/ratings.yaml"), "--data", "games="+games), err
		}},
	}, nil
}

// twinRows times one lattice as a model file and, in the place of a peer, as a UAI file.
func twinRows(b *bench) ([]row, error) {
	const side, sweeps = 1000, 500
	return []row{{name: fmt.Sprintf("%dx%[1]d lattice, %d sweeps", side, sweeps), unit: seconds, prepare: func() ([]contender, error) {
		twin, err := b.streamed("lattice.uai", func(out *bufio.Writer, _ *rand.Rand) error {
			writeLattice(out, side)
			return nil
		})
		model := sweeping(filepath.Join(b.shared, "models/lattice.yaml"), sweeps, "--set", fmt.Sprint("side=", side))
		return []contender{
			{"lent", func() (measurement, error) { return b.runLent(b.runs, model, perMessage) }},
			{"lent on UAI", func() (measurement, error) { return b.runLent(b.runs, sweeping(twin, sweeps), perMessage) }},
		}, err
	}}}, nil
}

// writeLattice writes the shared lattice.yaml in UAI form.
func writeLattice(out io.Writer, side int) {
	spins, edges := side*side, 2*side*(side-1)
	fmt.Fprintf(out, "MARKOV\n%d\n%s\n%d\n", spins, strings.Repeat("2 ", spins), spins+edges)
	for v := range spins {
		fmt.Fprintln(out, 1, v)
	}
	for v := range spins - side {
		fmt.Fprintln(out, 2, v, v+side)
	}
	for v := range spins {
		if (v+1)%side != 0 {
			fmt.Fprintln(out, 2, v, v+1)
		}
	}
	for v := range spins {
		x, y := float64(v/side), float64(v%side)
		fmt.Fprintln(out, 2, 1, math.Exp(-0.8*math.Sin(0.37*x+0.011*y*y)))
	}
	for range edges {
		fmt.Fprintln(out, 4, 1, math.Exp(-0.6), math.Exp(-0.6), 1)
	}
}
