package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// stay submits a live job called "timed", and returns the seconds until it was live.
func (n *nodes) stay(model string) (float64, error) {
	submitted, err := n.submit(model, "--stay", "--name", "timed")
	began := time.Now()
	if err == nil {
		_, err = n.Wait(n.ctx, "timed", nil)
	}
	return submitted.seconds + time.Since(began).Seconds(), err
}

func (n *nodes) queryTime(model string) (measurement, error) {
	_, err := n.stay(model)
	times := make([]float64, 2000)
	for i := 0; i < len(times) && err == nil; i++ {
		began := time.Now()
		_, err = n.Query(n.ctx, "timed", strconv.Itoa(i))
		times[i] = time.Since(began).Seconds()
	}
	first := times[0]
	slices.Sort(times)
	return measurement{value: times[len(times)*99/100], remark: "the first takes " + seconds(first)}, err
}

func (n *nodes) observeTime(model string) (measurement, error) {
	first, err := n.stay(model)
	began := time.Now()
	if err == nil {
		_, err = n.Observe(n.ctx, "timed", "0=1")
	}
	return measurement{value: time.Since(began).Seconds(), remark: fmt.Sprintf("the submit took %s", seconds(first))}, err
}

func liveRows(b *bench) ([]row, error) {
	onGrid := func(name string, measure func(*nodes, string) (measurement, error)) row {
		return row{name: name, unit: seconds, prepare: func() ([]contender, error) {
			grid, err := b.field(millionGrid)
			return []contender{b.onNodes(3, func(n *nodes) (measurement, error) { return measure(n, grid) })}, err
		}}
	}
	return []row{
		onGrid("query of a 1000x1000 grid, 99th percentile", (*nodes).queryTime),
		onGrid("observe of one of its variables, until settled", (*nodes).observeTime),
	}, nil
}
