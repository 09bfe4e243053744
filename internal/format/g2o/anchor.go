package g2o

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/factornode/pose"
	"github.com/lent-inference/lent/internal/adjacency"
)

// anchor gives every vertex a value, and returns those to hold fixed: the ones
// that the file names, and the first pose of each part that has none of them.
func (g *poseGraph) anchor() (anchors []factornode.Var, notes []string) {
	parts := adjacency.NewSets(len(g.ids))
	for _, edges := range g.edges {
		for i := 0; i < len(edges.ends); i += 2 {
			parts.Join(int32(edges.ends[i]), int32(edges.ends[i+1]))
		}
	}
	held, count := make([]bool, len(g.ids)), 0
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
	names := factornode.List(anchors, func(v factornode.Var) string { return strconv.FormatInt(g.ids[v], 10) })
	switch {
	case count == 1 && len(anchors) == 1:
		notes = append(notes, fmt.Sprintf("Vertex %s, the pose with the lowest id, is held fixed.", names))
	case len(anchors) > 0:
		notes = append(notes, fmt.Sprintf("The graph has %d unconnected parts. Each that has no FIX line is anchored at its lowest pose id: %s.", count, names))
	}
	anchors = append(anchors, g.fixed...)
	if missing := g.placeMissing(anchors); missing > 0 {
		notes = append(notes, fmt.Sprintf("%d vertices have no line of their own, and start where the edges lead.", missing))
	}
	return anchors, notes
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
	if edges.batch.Geometry == pose.Spatial {
		step := manifold.Pose3At(offset)
		if backwards {
			step = step.Inverse()
		}
		manifold.Pose3At(known).Compose(step).Store(other)
		return
	}
	// A point counts as a pose with the heading 0.
	var from, step, to [3]float64
	copy(from[:], known)
	copy(step[:], offset)
	if backwards {
		manifold.Pose2At(step[:]).Inverse().Store(step[:])
	}
	manifold.Pose2At(from[:]).Compose(manifold.Pose2At(step[:])).Store(to[:])
	copy(other, to[:])
}
