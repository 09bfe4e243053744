package g2o

import (
	"fmt"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/internal/adjacency"
)

// anchor gives every vertex a value, and returns those to hold fixed: the ones
// that the file names, the origin of priors, and the first pose of each part that neither holds.
func (g *poseGraph) anchor() (anchors []factornode.Var, notes []string) {
	parts := adjacency.NewSets(len(g.ids))
	for _, edges := range g.edges {
		for i := 0; i < len(edges.ends) && edges.role != priorLine; i += 2 {
			parts.Join(int32(edges.ends[i]), int32(edges.ends[i+1]))
		}
	}
	held, count := g.heldByPriors(parts), 0
	var origins []factornode.Var
	for v := len(g.ids) - 1; v >= 0 && g.ids[v] >= planarOrigin; v-- {
		manifold.Origin(g.spaces[v], g.value(factornode.Var(v)))
		held[v], g.placed[v], origins, count = true, true, append(origins, factornode.Var(v)), count-1
	}
	for _, v := range g.fixed {
		held[parts.Find(int32(v))] = true
	}
	// A point anchors only the part that has nothing else.
	for _, poses := range []bool{true, false} {
		for v, space := range g.spaces {
			if part := parts.Find(int32(v)); isPose(space) == poses && !held[part] {
				held[part], anchors = true, append(anchors, factornode.Var(v))
			}
		}
	}
	for _, isPart := range held {
		if isPart {
			count++
		}
	}
	names := factornode.List(anchors, func(v factornode.Var) string {
		names := g.names(int(v), int(v)+1)
		return string(names.Append(nil, 0))
	})
	switch {
	case count == 1 && len(anchors) == 1:
		notes = append(notes, fmt.Sprintf("Vertex %s, the pose with the lowest id, is held fixed.", names))
	case len(anchors) > 0:
		notes = append(notes, fmt.Sprintf("The graph has %d unconnected parts. Each that no FIX line or prior holds is anchored at its lowest pose id: %s.", count, names))
	}
	anchors = slices.Concat(anchors, g.fixed, origins)
	if missing := g.placeMissing(anchors); missing > 0 {
		notes = append(notes, fmt.Sprintf("%d vertices have no line of their own, and start where the edges lead.", missing))
	}
	return anchors, notes
}

// heldByPriors marks the parts that have a prior on a whole pose, or on enough positions to fix their rotation too.
func (g *poseGraph) heldByPriors(parts adjacency.Sets) []bool {
	held, seen, positions := make([]bool, len(g.ids)), map[factornode.Var]bool{}, map[int32]int{}
	for _, edges := range g.edges {
		for i := 0; i < len(edges.lines) && edges.role == priorLine; i++ {
			v, dimensions := edges.ends[2*i+1], min(edges.batch.Signature()[0].Coordinates()-1, 3)
			part := parts.Find(int32(v))
			if !seen[v] && edges.batch.FixesPosition(i) {
				seen[v] = true
				positions[part]++
			}
			held[part] = held[part] || positions[part] >= dimensions || isPose(g.spaces[v]) && edges.batch.Definite(i)
		}
	}
	return held
}

// placeMissing follows edges outwards from the vertices that have values, and
// then from the anchors that still have none. It counts the vertices that it placed.
func (g *poseGraph) placeMissing(anchors []factornode.Var) int {
	if !slices.Contains(g.placed, false) {
		return 0
	}
	var ends []int32
	for _, edges := range g.edges {
		for _, v := range edges.ends {
			ends = append(ends, int32(v))
		}
	}
	endsAt := adjacency.Group(ends, len(g.ids))
	var queue []factornode.Var
	next := 0
	spread := func() {
		for ; next < len(queue); next++ {
			for _, end := range endsAt.Of(int32(queue[next])) {
				if other := factornode.Var(ends[end^1]); !g.placed[other] {
					g.follow(int(end))
					g.placed[other], queue = true, append(queue, other)
				}
			}
		}
	}
	for v, placed := range g.placed {
		if placed {
			queue = append(queue, factornode.Var(v))
		}
	}
	given := len(queue)
	spread()
	for _, v := range anchors {
		if !g.placed[v] {
			manifold.Origin(g.spaces[v], g.value(v))
			g.placed[v], queue = true, append(queue, v)
			spread()
		}
	}
	return len(queue) - given
}

// follow places the other end of an edge, given one end by its index among those of all edges.
func (g *poseGraph) follow(end int) {
	lists := g.edges
	for ; end >= len(lists[0].ends); lists = lists[1:] {
		end -= len(lists[0].ends)
	}
	edges, backwards := lists[0], end%2 == 1
	known, other, offset := g.value(edges.ends[end]), g.value(edges.ends[end^1]), edges.batch.Offset(end/2).Value
	if !backwards {
		manifold.Follow(other, known, offset)
		return
	}
	// A point counts as a pose that is not turned.
	from, step := [7]float64{6: 1}, [7]float64{6: 1}
	copy(from[:], known)
	if copy(step[:], offset); len(other) == 3 {
		manifold.Pose2At(from[:]).Compose(manifold.Pose2At(step[:]).Inverse()).Store(other)
	} else {
		manifold.Pose3At(from[:]).Compose(manifold.Pose3At(step[:]).Inverse()).Store(other)
	}
}
