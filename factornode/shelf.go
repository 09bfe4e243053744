package factornode

// Shelver is a Runner that can put the cells of a large plan away, so that its planner need not hold them all.
type Shelver interface {
	Runner
	// Shelve takes a cell that is complete, and returns it or else a stand-in that can only be coded.
	// It is called from several goroutines at once.
	Shelve(cell Cell, cost Cost) Cell
}

// Shelve gives a cell to the runner, if that is a Shelver.
func Shelve(runner Runner, cell Cell, cost Cost) Cell {
	if shelver, ok := runner.(Shelver); ok {
		return shelver.Shelve(cell, cost)
	}
	return cell
}
