package g2o

import (
	"cmp"
	"errors"
	"slices"

	"github.com/lent-inference/lent/factornode/pose"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/memory"
)

// mention is an id on a line.
type mention struct {
	id   int64
	line int
}

// listedEdges is edges whose ends are still ids.
type listedEdges struct {
	batch       pose.Edges
	ends, lines []int64
	// role is that of their lines.
	role role
}

// record is a line that means nothing until other lines have been read.
type record struct {
	*tag
	line int
	// ids has those of the vertices, or of the mount that the line gives.
	ids, mounts [2]int64
	numbers     numbers
}

// contents is what a file, or a run of its lines, says.
type contents struct {
	vertices [len(sorts)][]mention
	values   [len(sorts)][]float64
	// edges starts with the plain ones of each geometry.
	edges []listedEdges
	later []record
	fixed []mention
	// kept has the lines that the solution repeats, and packed the same as a block of Model.Extra.
	kept, packed                         []byte
	ignored, indefinite, firstIndefinite int
	// ownIDs is tag.ownIDs of any line.
	ownIDs bool
	// fault is an error that the scanner has no words for.
	fault error
}

func parse(in *format.Input) (*contents, error) {
	in.Comment = '#'
	var chunks []contents
	for chunk, err := range format.Parse(in, parseLines) {
		if err = cmp.Or(err, chunk.fault); err != nil {
			return nil, err
		}
		chunks = append(chunks, chunk.clone())
	}
	whole := &contents{}
	for _, chunk := range slices.Backward(chunks) {
		whole.ignored, whole.ownIDs = whole.ignored+chunk.ignored, whole.ownIDs || chunk.ownIDs
		whole.indefinite += chunk.indefinite
		whole.firstIndefinite = cmp.Or(chunk.firstIndefinite, whole.firstIndefinite)
	}
	whole.fixed = join(chunks, func(c *contents) []mention { return c.fixed })
	whole.later = join(chunks, func(c *contents) []record { return c.later })
	whole.packed = join(chunks, func(c *contents) []byte { return c.packed })
	for s := range sorts {
		whole.vertices[s] = join(chunks, func(c *contents) []mention { return c.vertices[s] })
		whole.values[s] = join(chunks, func(c *contents) []float64 { return c.values[s] })
	}
	for g := range pose.Geometries {
		batches := []*pose.Edges{{Geometry: g}}
		for i := range chunks {
			batches = append(batches, &chunks[i].edges[g].batch)
		}
		whole.edges = append(whole.edges, listedEdges{
			batch: *pose.Join(batches...), role: edgeLine,
			ends:  join(chunks, func(c *contents) []int64 { return c.edges[g].ends }),
			lines: join(chunks, func(c *contents) []int64 { return c.edges[g].lines }),
		})
	}
	whole.addLater(in.Path)
	return whole, whole.fault
}

func join[T any](chunks []contents, column func(*contents) []T) []T {
	columns := make([][]T, len(chunks))
	for i := range chunks {
		columns[i] = column(&chunks[i])
	}
	return memory.Concat(columns...)
}

// clone copies a chunk out of the memory in which the next is parsed.
func (c *contents) clone() contents {
	copied := *c
	copied.fixed, copied.later, copied.kept, copied.packed = slices.Clone(c.fixed), slices.Clone(c.later), nil, slices.Clone(c.packed)
	for s := range sorts {
		copied.vertices[s], copied.values[s] = slices.Clone(c.vertices[s]), slices.Clone(c.values[s])
	}
	copied.edges = make([]listedEdges, pose.Geometries)
	for g, edges := range c.edges {
		copied.edges[g] = listedEdges{batch: *pose.Join(&edges.batch), ends: slices.Clone(edges.ends), lines: slices.Clone(edges.lines)}
	}
	return copied
}

func (c *contents) reset() {
	*c = contents{
		vertices: c.vertices, values: c.values, edges: memory.Resize(c.edges, int(pose.Geometries)),
		later: c.later[:0], fixed: c.fixed[:0], kept: c.kept[:0], packed: c.packed[:0],
	}
	for s := range sorts {
		c.vertices[s], c.values[s] = c.vertices[s][:0], c.values[s][:0]
	}
	for g := range pose.Geometries {
		edges := &c.edges[g]
		edges.ends, edges.lines = edges.ends[:0], edges.lines[:0]
		edges.batch.Reset(g)
	}
}

func (c *contents) fail(path string, line int, err error) {
	c.fault = cmp.Or[error](c.fault, &format.Error{File: path, Line: line, Hint: err.Error()})
}

// addEdge adds a record to a list, whose geometry its numbers have.
func (c *contents) addEdge(path string, edges *listedEdges, r *record) {
	coordinates, rows := edges.batch.Coordinates(), edges.batch.Rows()
	edges.ends, edges.lines = append(edges.ends, r.ids[:]...), append(edges.lines, int64(r.line))
	switch err := edges.batch.Add(r.numbers[:coordinates], r.numbers[coordinates:][:rows*(rows+1)/2]); {
	case err == nil:
	case errors.Is(err, pose.ErrIndefinite):
		c.indefinite, c.firstIndefinite = c.indefinite+1, min(cmp.Or(c.firstIndefinite, r.line), r.line)
	default:
		c.fail(path, r.line, err)
	}
}
