package factornode

import "cmp"

// Shelver is a Runner that can put the cells of a large plan away, so that its planner need not hold them all.
type Shelver interface {
	Runner
	// Shelve takes a cell that is complete, and returns it or else a Shelved one. It is called from several goroutines at once.
	Shelve(cell Cell, cost Cost) Cell
}

// Shelved stands for a cell that was put away. It writes the same bytes, but must be fetched before it can run.
type Shelved interface {
	Cell
	Fetch() (Cell, error)
}

// Shelve gives a cell to the runner, if that is a Shelver.
func Shelve(runner Runner, cell Cell, cost Cost) Cell {
	if shelver, ok := runner.(Shelver); ok {
		return shelver.Shelve(cell, cost)
	}
	return cell
}

// Fetch puts the cells themselves in place of any that are Shelved.
func Fetch(cells []Cell, runner Runner) error {
	var places []int
	for i, cell := range cells {
		if _, shelved := cell.(Shelved); shelved {
			places = append(places, i)
		}
	}
	if places == nil {
		return nil
	}
	failures := make([]error, len(places))
	runner.Parallel(len(places), func(i int) {
		defer Recover(&failures[i])
		cells[places[i]], failures[i] = cells[places[i]].(Shelved).Fetch()
	})
	return cmp.Or(failures...)
}
