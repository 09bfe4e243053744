package adjacency

import (
	"iter"
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/lent-inference/lent/internal/memory"
)

// As returns a column of indices as another type of index, in the same memory.
func As[To, From ~int32](column []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(column))), cap(column))[:len(column)]
}

// Wiring is the scopes of some factors, read where their graph holds them and in its numbering.
// It copies nothing for each factor, so it serves graphs of any size.
type Wiring struct {
	// Batches cover all factors of the graph, in order.
	Batches []Batch
	// Factors lists those that take part, ascending.
	Factors []int32
	// Sizes has the states or the degrees of freedom of each variable that takes part, and 0 for any other.
	Sizes []int32

	degrees []uint16
	edges   int
}

// Batch has the scopes of the factors from First up to End.
type Batch struct {
	First, End int32
	Items      []int32
	// Arity counts the variables of each scope, unless Starts has the offset of each in Items, and then len(Items).
	Arity  int
	Starts []int32
}

// Of returns the variables of a factor, whether or not they take part.
func (b *Batch) Of(factor int32) []int32 {
	row := int(factor - b.First)
	if b.Starts != nil {
		return b.Items[b.Starts[row]:b.Starts[row+1]]
	}
	return b.Items[row*b.Arity:][:b.Arity]
}

// BatchOf returns the batch of a factor.
func (w *Wiring) BatchOf(factor int32) *Batch {
	return &w.Batches[sort.Search(len(w.Batches), func(i int) bool { return w.Batches[i].End > factor })]
}

// ByBatch yields each batch that has any of the factors, with those. They must come batch after batch.
func (w *Wiring) ByBatch(factors []int32) iter.Seq2[*Batch, []int32] {
	return func(yield func(*Batch, []int32) bool) {
		for len(factors) > 0 {
			batch := w.BatchOf(factors[0])
			count, _ := slices.BinarySearch(factors, batch.End)
			if !yield(batch, factors[:count]) {
				return
			}
			factors = factors[count:]
		}
	}
}

// Sample yields up to count of the factors, spread in step with no pattern of the graph.
func (w *Wiring) Sample(count int) iter.Seq[int32] {
	// Stepping by a large prime visits distinct ones.
	const prime = 2654435761
	return func(yield func(int32) bool) {
		for i := 0; i < min(count, len(w.Factors)) && yield(w.Factors[i*prime%len(w.Factors)]); {
			i++
		}
	}
}

// MostDegree is the degree of any variable with that many factors or more.
const MostDegree = math.MaxUint16

// Degrees counts the factors on each variable that takes part, and all their edges.
// The first call works them out, so it must not run beside another.
func (w *Wiring) Degrees() (degrees []uint16, edges int) {
	if w.degrees == nil {
		w.degrees, w.edges = w.countDegrees()
	}
	return w.degrees, w.edges
}

func (w *Wiring) countDegrees() (degrees []uint16, edges int) {
	degrees = memory.Make[uint16](len(w.Sizes))
	count := func(variables []int32) {
		for _, v := range variables {
			if degrees[v] < MostDegree {
				degrees[v]++
			} else if w.Sizes[v] > 0 {
				edges++
			}
		}
	}
	for batch, factors := range w.ByBatch(w.Factors) {
		if len(factors) == int(batch.End-batch.First) {
			count(batch.Items)
			continue
		}
		for _, f := range factors {
			count(batch.Of(f))
		}
	}
	for v, size := range w.Sizes {
		if size == 0 {
			degrees[v] = 0
		}
		edges += int(degrees[v])
	}
	return degrees, edges
}

// Components returns the connected component of each variable, or -1 for one that takes no part, and their
// count. They are numbered in the order of their lowest variables. It also lists the factors that are in none.
func (w *Wiring) Components() (component []int32, count int, constants []int32) {
	sets, sizes := NewSets(len(w.Sizes)), w.Sizes
	all := !slices.Contains(sizes, 0)
	for batch, factors := range w.ByBatch(w.Factors) {
		if all && batch.Starts == nil && batch.Arity == 1 {
			continue
		}
		for _, f := range factors {
			first := int32(-1)
			for _, v := range batch.Of(f) {
				switch {
				case !all && sizes[v] == 0:
				case first < 0:
					first = v
				case sets[v] != sets[first]:
					sets.Join(first, v)
				}
			}
			if first < 0 {
				constants = append(constants, f)
			}
		}
	}
	component, count = sets.number(func(v int) bool { return sizes[v] > 0 })
	return component, count, constants
}

// Holders returns the factors on each variable.
func (w *Wiring) Holders() Lists {
	holders := newBuckets(len(w.Sizes))
	for batch, factors := range w.ByBatch(w.Factors) {
		for _, f := range factors {
			for _, v := range batch.Of(f) {
				holders.reserve(v)
			}
		}
	}
	holders.open()
	for batch, factors := range w.ByBatch(w.Factors) {
		for _, f := range factors {
			for _, v := range batch.Of(f) {
				holders.put(v, f)
			}
		}
	}
	return holders.lists()
}
