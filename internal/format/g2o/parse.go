package g2o

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/factornode/pose"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/memory"
)

// sort is a sort of vertex, with the edge that ends at one.
type sort struct {
	pose.Geometry
	vertexTag, edgeTag string
	// fields names the coordinates of a vertex, which are also those of a measurement.
	fields string
}

var sorts = [...]sort{
	pose.Planar:   {pose.Planar, "VERTEX_SE2", "EDGE_SE2", "x, y, an angle"},
	pose.Sighting: {pose.Sighting, "VERTEX_XY", "EDGE_SE2_XY", "x, y"},
	pose.Spatial:  {pose.Spatial, "VERTEX_SE3:QUAT", "EDGE_SE3:QUAT", "x, y, z, a quaternion"},
}

func (s *sort) space() factornode.Space { return s.Signature()[1] }

func sortOf(space factornode.Space) *sort {
	return &sorts[slices.IndexFunc(sorts[:], func(s sort) bool { return s.space() == space })]
}

type role uint8

const (
	vertexLine role = iota
	edgeLine
	// toroEdgeLine orders its information as xx xy yy tt xt yt.
	toroEdgeLine
	fixLine
	ignoredLine
)

type tag struct {
	role role
	sort *sort
}

var tags = func() map[string]tag {
	planar := &sorts[pose.Planar]
	known := map[string]tag{
		"VERTEX2": {vertexLine, planar}, "EDGE2": {toroEdgeLine, planar},
		"VERTEX": {vertexLine, planar}, "EDGE": {toroEdgeLine, planar},
		"FIX": {role: fixLine}, "EQUIV": {role: ignoredLine},
	}
	for i := range sorts {
		known[sorts[i].vertexTag], known[sorts[i].edgeTag] = tag{vertexLine, &sorts[i]}, tag{edgeLine, &sorts[i]}
	}
	return known
}()

// mention is an id on a line.
type mention struct {
	id   int64
	line int
}

// listedEdges is edges whose ends are still ids.
type listedEdges struct {
	batch       pose.Edges
	ends, lines []int64
}

// contents is what a file, or a run of its lines, says. Its arrays are by geometry.
type contents struct {
	vertices [len(sorts)][]mention
	values   [len(sorts)][]float64
	edges    [len(sorts)]listedEdges
	fixed    []mention
	// kept has the lines that the solution repeats, and packed the same as a block of Model.Extra.
	kept, packed                         []byte
	ignored, indefinite, firstIndefinite int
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
		whole.ignored += chunk.ignored
		whole.indefinite += chunk.indefinite
		whole.firstIndefinite = cmp.Or(chunk.firstIndefinite, whole.firstIndefinite)
	}
	whole.fixed = join(chunks, func(c *contents) []mention { return c.fixed })
	whole.packed = join(chunks, func(c *contents) []byte { return c.packed })
	for s := range sorts {
		whole.vertices[s] = join(chunks, func(c *contents) []mention { return c.vertices[s] })
		whole.values[s] = join(chunks, func(c *contents) []float64 { return c.values[s] })
		batches := []*pose.Edges{{Geometry: sorts[s].Geometry}}
		for i := range chunks {
			batches = append(batches, &chunks[i].edges[s].batch)
		}
		whole.edges[s] = listedEdges{
			batch: *pose.Join(batches...),
			ends:  join(chunks, func(c *contents) []int64 { return c.edges[s].ends }),
			lines: join(chunks, func(c *contents) []int64 { return c.edges[s].lines }),
		}
	}
	return whole, nil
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
	copied.fixed, copied.kept, copied.packed = slices.Clone(c.fixed), nil, slices.Clone(c.packed)
	for s, edges := range c.edges {
		copied.vertices[s], copied.values[s] = slices.Clone(c.vertices[s]), slices.Clone(c.values[s])
		copied.edges[s] = listedEdges{*pose.Join(&edges.batch), slices.Clone(edges.ends), slices.Clone(edges.lines)}
	}
	return copied
}

func (c *contents) reset() {
	*c = contents{vertices: c.vertices, values: c.values, edges: c.edges, fixed: c.fixed[:0], kept: c.kept[:0], packed: c.packed[:0]}
	for s := range sorts {
		edges := &c.edges[s]
		c.vertices[s], c.values[s], edges.ends, edges.lines = c.vertices[s][:0], c.values[s][:0], edges.ends[:0], edges.lines[:0]
		edges.batch.Reset(sorts[s].Geometry)
	}
}

func parseLines(lines *format.Scanner, into *contents) {
	into.reset()
	for into.fault == nil && lines.NextLine() {
		name := lines.Field()
		t, known := tags[string(name)]
		if !known {
			if t, known = tags[strings.ToUpper(string(name))]; !known {
				fault := lines.Unexpected("one of the tags "+strings.Join(slices.Sorted(maps.Keys(tags)), ", "), format.Quote(name))
				fault.Hint = format.Suggest(string(name), slices.Values(slices.Sorted(maps.Keys(tags))))
				into.fault = fault
				return
			}
		}
		switch t.role {
		case vertexLine:
			into.readVertex(lines, t.sort)
		case edgeLine, toroEdgeLine:
			into.readEdge(lines, t, name)
		case fixLine:
			into.keep("FIX", lines, name)
			for more := true; more && lines.Err() == nil; more = lines.More() {
				into.fixed = append(into.fixed, mention{lines.Int("the id of a vertex"), lines.Line})
			}
		default:
			into.ignored++
		}
	}
	into.packed = pack(into.packed, into.kept)
}

// readFields reads the rest of a line, which must have exactly these fields.
func readFields(lines *format.Scanner, ids []int64, numbers []float64, describe func() string) bool {
	miscounted := func() bool {
		lines.Fail(fmt.Sprintf("%d fields (%s)", 1+len(ids)+len(numbers), describe()), fmt.Sprint(lines.Fields()))
		return false
	}
	for i := range ids {
		if !lines.More() {
			return miscounted()
		}
		ids[i] = lines.Int("the id of a vertex")
	}
	for i := range numbers {
		if !lines.More() {
			return miscounted()
		}
		numbers[i] = lines.Float("a finite number")
	}
	if lines.More() {
		return miscounted()
	}
	return lines.Err() == nil
}

func (c *contents) readVertex(lines *format.Scanner, s *sort) {
	var id [1]int64
	var room [7]float64
	value := room[:s.Coordinates()]
	if !readFields(lines, id[:], value, func() string { return s.vertexTag + ", an id, " + s.fields }) {
		return
	}
	if err := manifold.Check(s.space(), value); err != nil {
		c.fault = &format.Error{File: lines.Path, Line: lines.Line, Hint: err.Error()}
		return
	}
	manifold.Normalise(s.space(), value)
	c.vertices[s.Geometry] = append(c.vertices[s.Geometry], mention{id[0], lines.Line})
	c.values[s.Geometry] = append(c.values[s.Geometry], value...)
}

func (c *contents) readEdge(lines *format.Scanner, t tag, name []byte) {
	var ends [2]int64
	var room [7 + 21]float64
	s := t.sort
	coordinates, triangle := s.Coordinates(), s.Rows()*(s.Rows()+1)/2
	numbers := room[:coordinates+triangle]
	describe := func() string {
		return fmt.Sprintf("%s, two ids, %s and %d entries of the information matrix", string(name), s.fields, triangle)
	}
	if !readFields(lines, ends[:], numbers, describe) {
		return
	}
	if ends[0] == ends[1] {
		lines.Fail("an edge between two vertices", fmt.Sprintf("%d at both ends", ends[0]))
		return
	}
	if t.role == toroEdgeLine {
		numbers[5], numbers[6], numbers[7], numbers[8] = numbers[7], numbers[5], numbers[8], numbers[6]
		c.kept = append(appendNumbers(fmt.Appendf(c.kept, "%s %d %d", s.edgeTag, ends[0], ends[1]), numbers), '\n')
	} else {
		c.keep(s.edgeTag, lines, name)
	}
	edges := &c.edges[s.Geometry]
	edges.ends, edges.lines = append(edges.ends, ends[:]...), append(edges.lines, int64(lines.Line))
	switch err := edges.batch.Add(numbers[:coordinates], numbers[coordinates:]); {
	case err == nil:
	case errors.Is(err, pose.ErrIndefinite):
		c.indefinite, c.firstIndefinite = c.indefinite+1, cmp.Or(c.firstIndefinite, lines.Line)
	default:
		c.fault = &format.Error{File: lines.Path, Line: lines.Line, Hint: err.Error()}
	}
}

// keep copies the current line, with its tag as g2o spells it and without its comment.
func (c *contents) keep(tag string, lines *format.Scanner, name []byte) {
	_, fields, _ := bytes.Cut(lines.LineText(), name)
	fields, _, _ = bytes.Cut(fields, []byte{lines.Comment})
	c.kept = append(append(append(c.kept, tag...), fields...), '\n')
}
