package report

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// palette gives each name a hue, in the order in which they come. The last hue is for all that come too late.
type palette struct {
	names []string
	full  bool
}

func (p *palette) place(name string) int {
	at := slices.Index(p.names, name)
	if at >= 0 {
		return at
	}
	if at = len(p.names); at < len(hues)-1 {
		p.names = append(p.names, name)
	} else {
		p.full = true
	}
	return at
}

func (p *palette) legend() (entries []legendEntry) {
	for i, name := range p.names {
		entries = append(entries, legendEntry{name, hue(i)})
	}
	if p.full {
		entries = append(entries, legendEntry{"others", hue(len(p.names))})
	}
	return entries
}

// stack is a named bar of parts whose shares add up to at most 1.
type stack struct {
	name  string
	parts []part
}

type part struct {
	name  string
	share float64
	hue   int
}

func stacks(title, caption, xLabel string, width vg.Length, rows []stack) chart {
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
	}
	p := axes(xLabel, "", extent{0, 1, true}, extent{})
	p.X.Tick.Marker = percentTicks
	rowTicks(p, names)
	style := lettering(7.5, color.White)
	style.XAlign, style.YAlign = draw.XCenter, draw.YCenter
	p.Add(painter(func(s surface) {
		for i, row := range rows {
			left, y := 0.0, float64(-i)
			for _, part := range row.parts {
				right, name := left+part.share, shorten(part.name, 60)
				s.box(hue(part.hue), left, max(right-0.002, left), y-0.4, y+0.4)
				if style.Width(name)+4 < s.x(right)-s.x(left) {
					s.FillText(style, s.at((left+right)/2, y), name)
				}
				left = right
			}
		}
	}))
	return newChart(title, caption, width, rowsHeight(len(rows)), p)
}
