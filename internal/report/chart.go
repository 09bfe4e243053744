package report

import (
	"html/template"
	"image/color"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A chart takes the page's width, or half of it.
const (
	fullWidth vg.Length = 780
	halfWidth vg.Length = 380
)

var (
	ink   = color.NRGBA{0x1f, 0x29, 0x37, 0xff}
	muted = color.NRGBA{0x5b, 0x66, 0x76, 0xff}
	rule  = color.NRGBA{0xe5, 0xe9, 0xef, 0xff}
	blue  = color.NRGBA{0x25, 0x63, 0xb8, 0xff}
	amber = color.NRGBA{0xe0, 0x8a, 0x1e, 0xff}
	red   = color.NRGBA{0xd0, 0x34, 0x34, 0xff}
	// hues tell states and series apart. The last stands for all that are left.
	hues = []color.NRGBA{
		blue, amber, {0x1b, 0x9e, 0x77, 0xff}, {0xc2, 0x45, 0x7e, 0xff}, {0x7a, 0x5c, 0xc0, 0xff},
		{0x56, 0xb4, 0xe9, 0xff}, {0x8c, 0x5a, 0x2b, 0xff}, {0xa6, 0xb8, 0x2e, 0xff}, {0x9a, 0xa3, 0xb0, 0xff},
	}
)

func hue(i int) color.NRGBA { return hues[min(i, len(hues)-1)] }

func faded(c color.NRGBA, opacity float64) color.NRGBA {
	c.A = uint8(255 * opacity)
	return c
}

// chart is one drawing with what it shows.
type chart struct {
	Title, Caption string
	Half           bool
	Legend         []legendEntry
	SVG            template.HTML
}

type legendEntry struct {
	Name   string
	Colour color.NRGBA
}

// render returns what paint draws. The SVG canvas escapes all text.
func render(width, height vg.Length, paint func(draw.Canvas)) template.HTML {
	canvas := vgsvg.New(width, height)
	paint(draw.New(canvas))
	var document strings.Builder
	// A strings.Builder takes all that it is given.
	_, _ = canvas.WriteTo(&document)
	_, element, _ := strings.Cut(document.String(), "<svg")
	// The canvas leaves an image its own proportions, and calls its PNG a JPEG.
	element = strings.NewReplacer("<image ", `<image preserveAspectRatio="none" `, `"data:image/jpg;`, `"data:image/png;`).Replace(element)
	return template.HTML("<svg" + element)
}

func newChart(title, caption string, width, height vg.Length, p *plot.Plot) chart {
	return chart{Title: title, Caption: caption, Half: width <= halfWidth, SVG: render(width, height, func(c draw.Canvas) { p.Draw(inset(c)) })}
}

func inset(c draw.Canvas) draw.Canvas { return draw.Crop(c, 1, -6, 1, -4) }

func lettering(size vg.Length, colour color.Color) text.Style {
	return text.Style{Color: colour, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

func stroke(colour color.Color, width vg.Length) draw.LineStyle {
	return draw.LineStyle{Color: colour, Width: width}
}

// extent is the least and the greatest of some numbers. The zero extent has none.
type extent struct {
	low, high float64
	filled    bool
}

func (e *extent) cover(values ...float64) {
	// Beyond this, a length may not fit a float64.
	const limit = 1e150
	for _, x := range values {
		if x = max(min(x, limit), -limit); math.IsNaN(x) {
			continue
		}
		if !e.filled {
			*e = extent{x, x, true}
		}
		e.low, e.high = min(e.low, x), max(e.high, x)
	}
}

func (e extent) length() float64 { return e.high - e.low }

// padded adds a share of the length on each side, and gives a length to what has none.
func (e extent) padded(share float64) extent {
	margin, size := share*e.length(), max(-e.low, e.high)
	if e.length() <= max(size*1e-11, 1e-150) {
		if margin = size / 20; margin < 1e-150 {
			margin = 1
		}
	}
	return extent{e.low - margin, e.high + margin, true}
}

// axes returns an empty plot with a grid.
func axes(xLabel, yLabel string, x, y extent) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	p.X.Label.Text, p.Y.Label.Text = shorten(xLabel, 60), shorten(yLabel, 40)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = x.low, x.high, y.low, y.high
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		for _, style := range []*text.Style{&axis.Label.TextStyle, &axis.Tick.Label} {
			style.Color, style.Font = muted, lettering(9, muted).Font
		}
		axis.Label.Padding, axis.Padding, axis.Width = 4, 0, 0
		axis.Tick.Length, axis.Tick.Color, axis.Tick.Marker = 4, rule, roundTicks{}
	}
	p.Add(&plotter.Grid{Vertical: stroke(rule, 0.6), Horizontal: stroke(rule, 0.6)})
	return p
}

// roundTicks are 1, 2 or 5 times a power of ten apart, and no nearer than least.
type roundTicks struct {
	least float64
	// label, if not nil, replaces the number.
	label func(float64) string
}

var (
	wholeTicks   = roundTicks{least: 1}
	percentTicks = roundTicks{label: percent}
	// powerTicks are for an axis of decimal logarithms.
	powerTicks = roundTicks{least: 1, label: func(x float64) string { return strconv.FormatFloat(math.Pow10(int(x)), 'g', 6, 64) }}
)

// Ticks implements plot.Ticker.
func (r roundTicks) Ticks(low, high float64) (ticks []plot.Tick) {
	step := max(roundUp((high-low)/7), r.least)
	for first, i := math.Ceil(low/step), 0.0; i < 10 && (first+i)*step <= high+step*1e-9; i++ {
		tick := plot.Tick{Value: min((first+i)*step+0, high)}
		if tick.Label = strconv.FormatFloat(tick.Value, 'g', 13, 64); r.label != nil {
			tick.Label = r.label(tick.Value)
		} else if step >= 1 && high >= 1e4 {
			tick.Label = digits(tick.Value, 1)
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

// roundUp returns the next number that is 1, 2 or 5 times a power of ten.
func roundUp(x float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(x))))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= x {
			return multiple * power
		}
	}
	return 10 * power
}

// rowTicks names rows from the top down. Row i is at -i.
func rowTicks(p *plot.Plot, names []string) {
	var ticks plot.ConstantTicks
	for i, name := range names {
		ticks = append(ticks, plot.Tick{Value: float64(-i), Label: shorten(name, 26) + " "})
	}
	p.Y.Tick.Marker, p.Y.Tick.Label.Color, p.Y.Min, p.Y.Max = ticks, ink, 0.4-float64(len(names)), 0.6
}

// rowsHeight is that of a chart with that many named rows.
func rowsHeight(rows int) vg.Length { return vg.Length(36 + 14*rows) }

// surface is the inside of a plot's axes.
type surface struct {
	draw.Canvas
	x, y func(float64) vg.Length
}

// painter is a plot.Plotter.
type painter func(surface)

// Plot implements plot.Plotter.
func (paint painter) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	paint(surface{c, x, y})
}

func (s surface) at(x, y float64) vg.Point { return vg.Point{X: s.x(x), Y: s.y(y)} }

func (s surface) box(colour color.Color, left, right, bottom, top float64) {
	s.FillPolygon(colour, []vg.Point{s.at(left, bottom), s.at(right, bottom), s.at(right, top), s.at(left, top)})
}

func (s surface) dot(colour color.Color, radius vg.Length, at vg.Point) {
	s.DrawGlyph(draw.GlyphStyle{Color: colour, Radius: radius, Shape: draw.CircleGlyph{}}, at)
}

// histogram counts the values within an extent.
func histogram(title, xLabel, noun string, values []float64, within extent, height vg.Length) chart {
	var counts [40]float64
	var tallest extent
	tallest.cover(0, 1)
	for _, x := range values {
		bin := int(max(min((x-within.low)/within.length(), 1), 0) * (float64(len(counts)) - 1e-9))
		counts[bin]++
		tallest.cover(1.04 * counts[bin])
	}
	p := axes(xLabel, noun+"s", within, tallest)
	p.Y.Tick.Marker = wholeTicks
	p.Add(painter(func(s surface) {
		width := within.length() / float64(len(counts))
		for bin, count := range counts {
			if left := within.low + float64(bin)*width; count > 0 {
				s.box(faded(blue, 0.85), left+0.06*width, left+0.94*width, 0, max(count, tallest.high/200))
			}
		}
	}))
	return newChart(title, "", halfWidth, height, p)
}

func extentOf(values []float64) (e extent) {
	e.cover(values...)
	return e
}
