package result

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/precision"
	"github.com/lent-inference/lent/internal/jobtest"
)

// stencil returns the pairs of sites of a box that each of the moves joins.
func stencil(sides [3]int, moves ...[3]int) (pairs []factornode.Var) {
	for site := range sides[0] * sides[1] * sides[2] {
		for _, move := range moves {
			x, y, z := site/sides[2]/sides[1]+move[0], site/sides[2]%sides[1]+move[1], site%sides[2]+move[2]
			if x < sides[0] && y < sides[1] && z >= 0 && z < sides[2] {
				pairs = append(pairs, factornode.Var(site), factornode.Var((x*sides[1]+y)*sides[2]+z))
			}
		}
	}
	return pairs
}

func TestTheShapeIsFoundFromTheWiring(t *testing.T) {
	across, down, deep := [3]int{0, 0, 1}, [3]int{0, 1, 0}, [3]int{1, 0, 0}
	random := rand.New(rand.NewPCG(1, 1))
	var scattered []factornode.Var
	for range 3000 {
		u := random.IntN(600)
		scattered = append(scattered, factornode.Var(u), factornode.Var((u+1+random.IntN(599))%600))
	}
	for name, c := range map[string]struct {
		pairs []factornode.Var
		shape Shape
		sides []int
	}{
		"chain":          {stencil([3]int{1, 1, 600}, across), Series, nil},
		"second order":   {stencil([3]int{1, 1, 600}, across, [3]int{0, 0, 2}), Series, nil},
		"oblong":         {stencil([3]int{1, 20, 30}, across, down), Lattice, []int{20, 30}},
		"with diagonals": {stencil([3]int{1, 24, 25}, across, down, [3]int{0, 1, 1}, [3]int{0, 1, -1}), Lattice, []int{24, 25}},
		"box":            {stencil([3]int{5, 10, 12}, across, down, deep), Lattice, []int{5, 10, 12}},
		"scattered":      {scattered, List, nil},
	} {
		g := &factornode.Graph{}
		_, err := g.AddVariables(factornode.Family{}, slices.Repeat([]factornode.Space{factornode.Real(1)}, 600)...)
		jobtest.Must(t, err)
		_, err = g.AddFactors(factornode.Indexed("f"), precision.Couplings(make([]float64, len(c.pairs)/2)), factornode.Wired(2, c.pairs...))
		jobtest.Must(t, err)
		want := Layout{Families: []Family{{Shape: c.shape, Components: 1, Sides: c.sides}}}
		if got := layoutOf(g.Outline()); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
