package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
)

// limits is what the machine takes for the least that any program would have to do, on all of its cores.
type limits struct {
	// start is the seconds of a process that does nothing. The others are seconds for each byte and multiplication.
	start, read, write, multiply float64
}

// measureLimits times the standard library on numbers, and a sum of products that stays in the cache.
func (b *bench) measureLimits() (limits, error) {
	each := func(units int, work func()) float64 {
		const repeats = 100_000
		began := time.Now()
		for range repeats {
			work()
		}
		return time.Since(began).Seconds() / float64(repeats*units*runtime.NumCPU())
	}
	const short, long = "0.731942 ", "12345,1,0.7310585786300049\n"
	text, x := make([]byte, 0, 32), make([]float64, 512)
	idle, err := best(5, func() (measurement, float64, error) {
		f, err := b.execute(nil, b.lent, "version")
		return measurement{value: f.seconds}, f.seconds, err
	})
	return limits{
		start:    idle.value,
		read:     each(len(short), func() { x[0], _ = strconv.ParseFloat(short[:len(short)-1], 64) }),
		write:    each(len(long), func() { text = strconv.AppendFloat(text[:0], 0.7310585786300049, 'g', -1, 64) }),
		multiply: each(len(x), func() { floats.Dot(x, x) }),
	}, err
}

func (l limits) least(s *split) float64 {
	return l.start + l.read*s.Read + l.write*s.Written + l.multiply*s.Multiplications
}

// ranked is a line of a ranking. The greatest distance comes first.
type ranked struct {
	distance float64
	cells    []string
}

func printRanking(out io.Writer, title string, most int, lines []ranked, header ...string) {
	fmt.Fprintf(out, "\n### %s\n\n", title)
	printRow(out, header...)
	printRow(out, slices.Repeat([]string{"---"}, len(header))...)
	slices.SortStableFunc(lines, func(a, b ranked) int { return cmp.Compare(b.distance, a.distance) })
	for _, line := range lines[:min(most, len(lines))] {
		printRow(out, line.cells...)
	}
}

// rank orders all that is kept of the matrix, from this run and from earlier ones.
func (b *bench) rank(out io.Writer) error {
	kept, err := b.records(matrixSuite)
	if err != nil {
		return err
	}
	machine, err := b.measureLimits()
	if err != nil {
		return err
	}
	var byPeer, byLimit, byGrowth []ranked
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		r := kept[name]
		f, err := featureOf(name)
		if err != nil || r.Run == nil {
			continue
		}
		if r.Peer > 0 {
			byPeer = append(byPeer, ranked{r.Value / r.Peer, []string{name, seconds(r.Value), r.Peers, times(r.Peer / r.Value)}})
		}
		least := machine.least(r.Run)
		byLimit = append(byLimit, ranked{r.Run.Whole / least, []string{name, seconds(r.Run.Whole), describeParts(r.Run.Parts), seconds(least), times(r.Run.Whole / least)}})
		if stem, tenfold := strings.CutSuffix(name, tenfoldSize); tenfold && kept[stem+largeSize].Run != nil {
			byGrowth = append(byGrowth, excessiveGrowth(stem, kept[stem+largeSize], r, cmp.Or(f.growth, 10))...)
		}
	}
	const worst = 40
	printRanking(out, "The matrix beside its peers, worst first", math.MaxInt, byPeer, "cell", "plan and solve", "peers", "ratio to the best")
	printRanking(out, "The cells that are furthest from the machine's limit", worst, byLimit, "cell", "whole", "parts", "limit", "distance")
	printRanking(out, "What grows faster than the job needs", math.MaxInt, byGrowth, "cell", "part", "growth", "needed")
	return nil
}

// excessiveGrowth compares the parts of two runs. Solving is compared for each sweep.
func excessiveGrowth(stem string, large, tenfold record, needed float64) (lines []ranked) {
	// Below these, noise and the caches decide.
	const slack, leastSeconds, leastBytes = 1.5, 0.1, 1e8
	from, to := large.Run.Parts, tenfold.Run.Parts
	sweeps := float64(max(tenfold.Run.Sweeps, 1)) / float64(max(large.Run.Sweeps, 1))
	for _, part := range []struct {
		name            string
		from, to, least float64
	}{
		{"load", from.Load, to.Load, leastSeconds}, {"plan", from.Plan, to.Plan, leastSeconds},
		{"solve", from.Solve * sweeps, to.Solve, leastSeconds}, {"write", from.Write, to.Write, leastSeconds},
		{"whole", large.Run.Whole * max(sweeps, 1), tenfold.Run.Whole, leastSeconds}, {"memory", large.Bytes, tenfold.Bytes, leastBytes},
	} {
		if growth := part.to / part.from; part.to > part.least && growth > slack*needed {
			lines = append(lines, ranked{growth / needed, []string{strings.TrimSuffix(stem, "/"), part.name, times(growth), times(needed)}})
		}
	}
	return lines
}
