// Package fg reads the factor graph files of libDAI.
package fg

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/tables"
)

func init() { format.Register(format.Format{Name: "fg", Extensions: []string{".fg"}, Read: read}) }

const (
	// maxLabel is the largest whole number that a float64 holds with all those below it.
	maxLabel = 1 << 53
	// maxZeros is the most entries, over all tables, that a file may leave out.
	maxZeros = 1 << 28
)

func read(in *format.Input, _ format.Options) (*format.Model, error) {
	in.Comment = '#'
	r := reader{numbers: format.NewNumbers(in), states: map[int64]int{}, starts: []int32{0}}
	defer r.numbers.Close()
	count := r.numbers.Int("the number of factors", 0, factornode.MaxItems)
	for len(r.starts) <= count && r.numbers.Err() == nil {
		r.readEntries(r.readScope())
	}
	if err := r.numbers.End(format.Count(count, "factor")); err != nil {
		return nil, err
	}
	g, err := r.graph()
	return &format.Model{Graph: g}, err
}

type reader struct {
	numbers *format.Numbers
	// states has the size of each variable, by its label.
	states map[int64]int
	// labels has the scopes, reversed since the file's first variable changes fastest, and starts their offsets.
	labels []int64
	starts []int32
	// weights has the tables that have not yet gone to the graph.
	weights []float64
	zeros   int
}

// readScope reads the variables of a factor, and returns the entries of its table.
func (r *reader) readScope() int {
	first := len(r.labels)
	for range r.numbers.Int("the number of variables of a factor", 0, tables.MaxArity) {
		label := int64(r.numbers.Int("the label of a variable", 0, maxLabel))
		if slices.Contains(r.labels[first:], label) {
			r.numbers.Reject("a variable that the factor does not have already")
		}
		r.labels = append(r.labels, label)
	}
	entries := 1
	for _, label := range r.labels[first:] {
		states := r.numbers.Int("the number of states of a variable", 1, tables.MaxStates)
		if before, seen := r.states[label]; seen && before != states {
			r.numbers.Reject(fmt.Sprintf("%d, the number of states that variable %d had before", before, label))
		}
		r.states[label] = states
		if entries *= states; entries > maxZeros {
			r.numbers.Reject(fmt.Sprintf("a size that keeps the table within %d entries", maxZeros))
			return 0
		}
	}
	slices.Reverse(r.labels[first:])
	r.starts = append(r.starts, int32(len(r.labels)))
	return entries
}

func (r *reader) readEntries(entries int) {
	listed := r.numbers.Int("the number of entries that are not zero", 0, entries)
	if r.zeros += entries - listed; r.zeros > maxZeros {
		r.numbers.Reject(fmt.Sprintf("tables that leave out at most %d entries in all", maxZeros))
	}
	if r.numbers.Err() != nil {
		return
	}
	first := len(r.weights)
	r.weights = append(r.weights, make([]float64, entries)...)
	weights := r.weights[first:]
	for i := 0; i < listed && r.numbers.Err() == nil; i++ {
		index := r.numbers.Int("the index of an entry", 0, entries-1)
		if weights[index] != 0 {
			r.numbers.Reject("an index that the table does not have already")
		}
		r.numbers.Append(weights[:index], 1, "a finite weight that is not negative")
	}
}

func (r *reader) graph() (*factornode.Graph, error) {
	labels := slices.Sorted(maps.Keys(r.states))
	spaces := make([]factornode.Space, len(labels))
	for v, label := range labels {
		spaces[v] = factornode.Discrete(r.states[label])
	}
	g := &factornode.Graph{}
	if _, err := g.AddVariables(factornode.Family{Names: factornode.Names{Numbers: labels}}, spaces...); err != nil {
		return nil, err
	}
	scopes := factornode.Scopes{Vars: make([]factornode.Var, len(r.labels)), Starts: r.starts}
	for i, label := range r.labels {
		v, _ := slices.BinarySearch(labels, label)
		scopes.Vars[i] = factornode.Var(v)
	}
	return g, tables.Add(g, scopes, r)
}

// Append implements tables.Source.
func (r *reader) Append(dst []float64, _, entries int) ([]float64, error) {
	dst, r.weights = append(dst, r.weights[:entries]...), r.weights[entries:]
	return dst, nil
}

// Room implements tables.Source.
func (*reader) Room(entries int) int { return entries }
