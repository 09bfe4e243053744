package dense

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/internal/kernel"
	"github.com/lent-inference/lent/internal/memory"
)

// stack is the rows of a matrix A. It stands for A'A without forming that, which
// would square the condition number.
type stack struct {
	width  int
	values []float64
	rows   []stacked
	spare  []stacked
	sums   []float64
	counts []int32
}

// stacked is where a row is stored, and the column before which it is zero. What is stored there is never read.
type stacked struct{ at, lead int32 }

func (s *stack) begin(width int) { s.width, s.values, s.rows = width, s.values[:0], s.rows[:0] }

func (s *stack) row(r stacked) []float64 { return s.values[int(r.at)*s.width:][:s.width] }

// add returns a new row of zeros, to be filled from the column lead on.
func (s *stack) add(lead int) []float64 {
	if len(s.rows) > 2*s.width+64 {
		s.compact()
	}
	r := stacked{int32(len(s.rows)), int32(lead)}
	s.rows, s.values = append(s.rows, r), slices.Grow(s.values, s.width)[:len(s.values)+s.width]
	clear(s.row(r))
	return s.row(r)
}

// compact triangulates, and moves the rows that are left to the start of values.
func (s *stack) compact() {
	s.triangulate()
	slices.SortFunc(s.rows, func(a, b stacked) int { return int(a.at - b.at) })
	for i, r := range s.rows {
		s.rows[i].at = int32(i)
		copy(s.row(s.rows[i]), s.row(r))
	}
	s.values = s.values[:len(s.rows)*s.width]
}

// triangulate leaves, by Householder reflections, rows with the same A'A whose
// leads strictly ascend and hold positive entries. No row may be added afterwards.
func (s *stack) triangulate() {
	s.sortByLead()
	s.sums = memory.Resize(s.sums, s.width)
	done, end := 0, 0
	for column := range s.width {
		for end < len(s.rows) && int(s.rows[end].lead) <= column {
			end++
		}
		if done < end && s.reflect(s.rows[done:end], column) {
			s.rows[done].lead = int32(column)
			done++
		}
	}
	s.rows = s.rows[:done]
}

func (s *stack) sortByLead() {
	s.counts, s.spare = memory.Resize(s.counts, s.width+1), memory.Resize(s.spare, len(s.rows))
	clear(s.counts)
	for _, r := range s.rows {
		s.counts[r.lead+1]++
	}
	for column := range s.width {
		s.counts[column+1] += s.counts[column]
	}
	for _, r := range s.rows {
		s.spare[s.counts[r.lead]] = r
		s.counts[r.lead]++
	}
	s.rows, s.spare = s.spare, s.rows
}

// reflect gathers a column of some rows in the first of them, and tells whether it has any length.
func (s *stack) reflect(rows []stacked, column int) bool {
	squares, largest, at := 0.0, 0.0, 0
	for i, r := range rows {
		x := s.row(r)[column]
		if squares += x * x; x*x > largest {
			largest, at = x*x, i
		}
	}
	if squares == 0 {
		return false
	}
	// With the largest entry on top, a stiff row does not wipe out the digits of the slack ones.
	rows[0], rows[at] = rows[at], rows[0]
	head := s.row(rows[0])[column:]
	length := math.Copysign(math.Sqrt(squares), head[0])
	sums := s.sums[:len(head)-1]
	clear(sums)
	for _, r := range rows {
		if row := s.row(r)[column:]; row[0] != 0 {
			addScaled(sums, row[1:], row[0]/length)
		}
	}
	// The sums are the new head, but for its sign. Adding the old one gives what each other row loses a share of.
	sign, share := math.Copysign(1, length), -1/(head[0]+length)
	for j, sum := range sums {
		sums[j], head[j+1] = sum+head[j+1], sign*sum
	}
	head[0] = math.Abs(length)
	for _, r := range rows[1:] {
		if row := s.row(r)[column:]; row[0] != 0 {
			addScaled(row[1:], sums, row[0]*share)
		}
	}
	return true
}

// addScaled adds s*a to dst. Short rows are not worth the call of a kernel.
func addScaled(dst, a []float64, s float64) {
	if len(dst) >= 12 {
		kernel.ScaleAdd(dst, a, s)
		return
	}
	for i, x := range a[:len(dst)] {
		dst[i] += s * x
	}
}
