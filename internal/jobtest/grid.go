package jobtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// GridUAI returns the UAI text of a grid of two-state variables, with a seeded table between neighbours.
func GridUAI(width, height int, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 1))
	var scopes, tables strings.Builder
	edges := 0
	link := func(from, to int) {
		edges++
		fmt.Fprintln(&scopes, 2, from, to)
		fmt.Fprintln(&tables, 4, 1+random.Float64(), 1+random.Float64(), 1+random.Float64(), 1+random.Float64())
	}
	for v := range width * height {
		if v%width > 0 {
			link(v-1, v)
		}
		if v >= width {
			link(v-width, v)
		}
	}
	return fmt.Sprintf("MARKOV\n%d\n%s\n%d\n%s%s", width*height, strings.Repeat("2 ", width*height), edges, &scopes, &tables)
}
