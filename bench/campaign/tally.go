//go:build linux

package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
)

// tally is what one or more runs did.
type tally struct {
	Jobs, Calls, Results, Changes int
	// Strikes counts, for each fault, the moments that were under way when it struck.
	Strikes map[string]map[string]int
}

// missed stands for the moment of a fault that came too late for its own.
const missed = "other"

func (t *tally) strike(fault, moment string, times int) {
	if t.Strikes == nil {
		t.Strikes = map[string]map[string]int{}
	}
	if t.Strikes[fault] == nil {
		t.Strikes[fault] = map[string]int{}
	}
	t.Strikes[fault][moment] += times
}

func (t *tally) add(other tally) {
	t.Jobs, t.Calls, t.Results, t.Changes = t.Jobs+other.Jobs, t.Calls+other.Calls, t.Results+other.Results, t.Changes+other.Changes
	for fault, counts := range other.Strikes {
		for moment, times := range counts {
			t.strike(fault, moment, times)
		}
	}
}

func (t *tally) String() string {
	return fmt.Sprintf("%d jobs, %d calls, %d results compared, %d live changes", t.Jobs, t.Calls, t.Results, t.Changes)
}

func (t *tally) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	var columns []string
	fmt.Fprint(table, "\nfault")
	for _, m := range append(slices.Clip(moments), moment{name: missed}) {
		columns = append(columns, m.name)
		fmt.Fprint(table, "\t", m.name)
	}
	for _, fault := range slices.Sorted(maps.Keys(t.Strikes)) {
		fmt.Fprint(table, "\n", fault)
		for _, column := range columns {
			fmt.Fprint(table, "\t", t.Strikes[fault][column])
		}
	}
	fmt.Fprint(table, "\n\n", t, "\n")
	return table.Flush()
}
