package report

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/lent-inference/lent/internal/format/result"
)

// The measures of a variable's card, and the room between cards.
const (
	cardWidth, cardHead, cardRow = 116, 17, 12
	cardMargin, cardRows         = 5, 5
	cardGap, layerGap            = 14, 34
)

// network shows each variable of a small graph as a card with its posterior.
type network struct {
	vertices []result.Vertex
	answers  map[string]*variable
	filled   bool
}

func newNetwork(vertices []result.Vertex) *network {
	n := &network{vertices: vertices, answers: map[string]*variable{}}
	for v, vertex := range vertices {
		n.answers[vertex.Variable] = nil
		if slices.ContainsFunc(slices.Concat(vertex.Parents, vertex.Neighbours), func(u int) bool { return u < 0 || u >= len(vertices) || u == v }) {
			return &network{}
		}
	}
	return n
}

func (n *network) take(v *variable) {
	if _, wanted := n.answers[string(v.name)]; wanted {
		n.answers[string(v.name)], n.filled = v.clone(), true
	}
}

// card is a variable's name over some rows.
type card struct {
	name     string
	observed bool
	rows     []cardLine
}

// cardLine is text on the left and on the right, over a bar of a length from 0 to 1.
type cardLine struct {
	left, right string
	bar         float64
}

func (n *network) card(vertex result.Vertex) card {
	c, v := card{name: vertex.Variable, observed: vertex.Observed}, n.answers[vertex.Variable]
	if v == nil {
		return c
	}
	for _, state := range largest(v.probabilities, cardRows) {
		if p := v.probabilities[state]; len(v.states) == 1 || c.observed && p == 1 {
			c.rows = append(c.rows, cardLine{left: v.states[state], bar: 1})
		} else if !c.observed {
			c.rows = append(c.rows, cardLine{v.states[state], percent(p), p})
		}
	}
	for i, mean := range v.means[:min(len(v.means), cardRows)] {
		c.rows = append(c.rows, cardLine{left: estimate(mean, v.deviations[i])})
	}
	return c
}

func (c card) height() vg.Length { return vg.Length(cardHead + cardRow*len(c.rows) + cardMargin - 1) }

// fit shortens a text to a width.
func fit(style text.Style, line string, width vg.Length) string {
	most := 60
	for most > 2 && style.Width(shorten(line, most)) > width {
		most--
	}
	return shorten(line, most)
}

// paint draws the card below the middle of its top edge.
func (c card) paint(on draw.Canvas, top vg.Point) {
	accent, left, right := blue, top.X-cardWidth/2, top.X+cardWidth/2
	if c.observed {
		accent = amber
	}
	box := func(left, right, high, low vg.Length) []vg.Point {
		return []vg.Point{{X: left, Y: high}, {X: right, Y: high}, {X: right, Y: low}, {X: left, Y: low}, {X: left, Y: high}}
	}
	frame := box(left, right, top.Y, top.Y-c.height())
	on.FillPolygon(color.White, frame)
	on.StrokeLines(stroke(faded(accent, 0.55), 0.7), frame)
	on.FillPolygon(accent, box(left, right, top.Y+0.4, top.Y-1.6))
	left, right = left+cardMargin, right-cardMargin
	name, plain := lettering(9, ink), lettering(8, ink)
	name.YAlign, plain.YAlign = draw.YCenter, draw.YCenter
	ragged := plain
	ragged.XAlign = draw.XRight
	on.FillText(name, vg.Point{X: left, Y: top.Y - cardHead/2 - 1}, fit(name, c.name, right-left))
	for i, row := range c.rows {
		high := top.Y - cardHead - vg.Length(i*cardRow)
		on.FillPolygon(faded(rule, 0.5), box(left, right, high-0.7, high-cardRow+0.7))
		on.FillPolygon(faded(accent, 0.33), box(left, left+(right-left)*vg.Length(row.bar), high-0.7, high-cardRow+0.7))
		on.FillText(plain, vg.Point{X: left + 2, Y: high - cardRow/2}, fit(plain, row.left, right-left-plain.Width(row.right)-6))
		on.FillText(ragged, vg.Point{X: right - 2, Y: high - cardRow/2}, row.right)
	}
}

func (n *network) draw() (section, error) {
	if !n.filled {
		return section{}, nil
	}
	g := layOut(n.vertices, cardWidth, cardGap)
	cards, tallest := map[*node]card{}, make([]vg.Length, len(g.layers))
	for i, vertex := range g.vertices {
		cards[vertex] = n.card(n.vertices[i])
		tallest[vertex.layer] = max(tallest[vertex.layer], cards[vertex].height())
	}
	// tops has the distance of each layer from the top of the drawing.
	tops := []vg.Length{2}
	for layer, height := range tallest {
		tops = append(tops, tops[layer]+height+layerGap)
	}
	width, height := max(vg.Length(g.width), fullWidth), tops[len(tallest)]-layerGap+2
	drawn := chart{Legend: []legendEntry{{"inferred", blue}}}
	drawn.SVG = render(width, height, func(on draw.Canvas) {
		at := func(n *node, down vg.Length) vg.Point {
			return vg.Point{X: vg.Length(n.x) + (width-vg.Length(g.width))/2, Y: height - tops[n.layer] - down}
		}
		for _, l := range g.links {
			// A link runs straight down through a layer, and bends between two.
			corners := []vg.Point{at(l.nodes[0], cards[l.nodes[0]].height())}
			for i, next := range l.nodes[1:] {
				corners = append(corners, at(l.nodes[i], tallest[l.nodes[i].layer]), at(next, 0))
			}
			corners[len(corners)-1].X += port(l.nodes[len(l.nodes)-1], l.nodes[len(l.nodes)-2])
			paintLink(on, corners, l.arrow)
		}
		for _, vertex := range g.vertices {
			cards[vertex].paint(on, at(vertex, 0))
		}
	})
	if slices.ContainsFunc(n.vertices, func(v result.Vertex) bool { return v.Observed }) {
		drawn.Legend = append(drawn.Legend, legendEntry{"observed", amber})
	}
	if slices.ContainsFunc(n.vertices, func(v result.Vertex) bool {
		return n.answers[v.Variable] != nil && len(n.answers[v.Variable].states) > cardRows
	}) {
		drawn.Caption = "A card has room for the " + whole(cardRows) + " likeliest states."
	}
	return section{Title: "Network", Charts: []chart{drawn}}, nil
}

// port returns how far from the middle of a card the link from above arrives, so that arrows keep apart.
func port(card, from *node) vg.Length {
	before := 0
	for _, other := range card.above {
		if other.x < from.x {
			before++
		}
	}
	count := vg.Length(len(card.above))
	return (vg.Length(before) - (count-1)/2) * min(14, cardWidth/count)
}

func paintLink(on draw.Canvas, corners []vg.Point, arrow int) {
	const head = 5
	colour := faded(muted, 0.75)
	var path vg.Path
	path.Move(corners[0])
	for i := 1; i < len(corners); i += 2 {
		from, to := corners[i], corners[i+1]
		end := vg.Point{X: to.X, Y: to.Y + head}
		path.Line(from)
		path.CubeTo(vg.Point{X: from.X, Y: (from.Y + end.Y) / 2}, vg.Point{X: to.X, Y: (from.Y + end.Y) / 2}, end)
		path.Line(to)
	}
	on.SetLineStyle(stroke(colour, 0.8))
	on.Stroke(path)
	tip := corners[len(corners)-1]
	if arrow < 0 {
		tip = corners[0]
	}
	if back := tip.Y + vg.Length(arrow*(head+1)); arrow != 0 {
		on.FillPolygon(muted, []vg.Point{tip, {X: tip.X - head/2.0, Y: back}, {X: tip.X + head/2.0, Y: back}})
	}
}
