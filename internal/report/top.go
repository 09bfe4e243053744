package report

import (
	"cmp"
	"slices"
)

// top keeps the items with the highest scores, highest first and the earlier first among equals.
type top[T any] struct {
	scores []float64
	items  []T
}

// offer calls item only if the score is among the most highest so far.
func (t *top[T]) offer(most int, score float64, item func() T) {
	if len(t.scores) == most && !(score > t.scores[most-1]) {
		return
	}
	at, _ := slices.BinarySearchFunc(t.scores, score, func(held, score float64) int { return cmp.Or(cmp.Compare(score, held), -1) })
	keep := min(len(t.scores), most-1)
	t.scores, t.items = slices.Insert(t.scores[:keep], at, score), slices.Insert(t.items[:keep], at, item())
}

// largest returns, ascending, the places of at most that many of the largest values.
func largest(values []float64, most int) []int {
	var places top[int]
	for i, value := range values {
		places.offer(most, value, func() int { return i })
	}
	slices.Sort(places.items)
	return places.items
}
