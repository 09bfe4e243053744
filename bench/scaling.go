package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent"
)

// sweepTime is the time of one sweep of a lattice on some nodes.
type sweepTime struct{ factors, nodes, seconds float64 }

// sweepCost measures the time and the traffic of a sweep, and then what the job has on disk.
func (n *nodes) sweepCost(side int) (measurement, error) {
	const warm, span = 300 * time.Millisecond, 1500 * time.Millisecond
	err := n.launch(sweeping(filepath.Join(n.shared, "models", "lattice.yaml"), 1e9, "--set", fmt.Sprint("side=", side)))
	var at [2]lent.JobStatus
	var spent [2]effort
	for i, pause := range []time.Duration{warm, span} {
		time.Sleep(pause)
		var failures [2]error
		at[i], failures[0] = n.Status(n.ctx, "timed")
		spent[i], failures[1] = n.effort()
		err = errors.Join(err, failures[0], failures[1])
	}
	_, pauseErr := n.Pause(n.ctx, "timed")
	time.Sleep(warm)
	sweep, factors := (at[1].Seconds-at[0].Seconds)/float64(at[1].Sweeps-at[0].Sweeps), 3*float64(side*side)
	return measurement{value: sweep, remark: fmt.Sprintf("%s sent in a sweep; on disk for each factor %.1f bytes of model, %.1f of names and %.1f of state",
		humanize.Bytes(uint64((spent[1].sent-spent[0].sent)*sweep/span.Seconds())), n.stored("/model_")/factors, n.stored("/about_")/factors, n.stored("/state_")/factors),
	}, errors.Join(err, pauseErr)
}

// fitSweeps fits c F / N + L, where L counts only on several nodes, with the least squares of the relative errors.
func fitSweeps(times []sweepTime) (measurement, error) {
	terms, ones := mat.NewDense(max(len(times), 2), 2, nil), mat.NewVecDense(max(len(times), 2), nil)
	for i, t := range times {
		terms.SetRow(i, []float64{t.factors / t.nodes / t.seconds, min(t.nodes-1, 1) / t.seconds})
		ones.SetVec(i, 1)
	}
	var constants, ratios mat.VecDense
	if err := constants.SolveVec(terms, ones); err != nil {
		return measurement{}, err
	}
	ratios.MulVec(terms, &constants)
	return measurement{value: constants.AtVec(0), remark: fmt.Sprintf("L is %s; the fit gives %.2f to %.2f times what was measured",
		seconds(constants.AtVec(1)), mat.Min(&ratios), mat.Max(&ratios))}, nil
}

func scalingRows(b *bench) (rows []row, err error) {
	var times []sweepTime
	add := func(name string, c contender) {
		rows = append(rows, row{name: name, unit: seconds, prepare: func() ([]contender, error) { return []contender{c}, nil }})
	}
	for _, side := range []int{500, 1000, 2000, 3000} {
		for _, count := range []int{1, 2} {
			add(fmt.Sprintf("lattice.yaml, side %d, on %d", side, count), b.onNodes(count, func(n *nodes) (measurement, error) {
				m, err := n.sweepCost(side)
				if err == nil {
					times = append(times, sweepTime{factors: 3 * float64(side*side), nodes: float64(count), seconds: m.value})
				}
				return m, err
			}))
		}
	}
	add("c of the fit c F / N + L", contender{"lent", func() (measurement, error) { return fitSweeps(times) }})
	return rows, nil
}
