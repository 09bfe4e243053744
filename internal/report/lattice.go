package report

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

// mostPixels bounds each side of a heat map.
const mostPixels = 500

// lattice shows two heat maps: what the sites are believed to be, and how uncertain that is.
// Of three dimensions it shows the middle slice of the first.
type lattice struct {
	family result.Family
	// rows and columns count sites. A pixel covers tall by wide of them.
	rows, columns, tall, wide int
	// values and doubts are sums over the sites of each pixel, but for the hue of a state.
	values, doubts, counts []float64
	states                 palette
	// second names the state whose probability is shown, if the sites have two.
	second            string
	filled, uncertain bool
}

// newLattice returns nil for sides that no lattice has.
func newLattice(family result.Family) *lattice {
	sides := family.Sides
	if len(sides) < 2 || len(sides) > 3 || slices.Min(sides) < 1 || slices.Max(sides) > math.MaxInt32 || len(family.Plates) > len(sides) {
		return nil
	}
	l := &lattice{family: family, rows: sides[len(sides)-2], columns: sides[len(sides)-1]}
	l.tall, l.wide = cover(l.rows, mostPixels), cover(l.columns, mostPixels)
	pixels := cover(l.rows, l.tall) * cover(l.columns, l.wide)
	l.values, l.doubts, l.counts = make([]float64, pixels), make([]float64, pixels), make([]float64, pixels)
	return l
}

// cover returns how many parts of a size it takes to cover count items.
func cover(count, size int) int { return (count + size - 1) / size }

// pixelOf returns false for a site that is not shown.
func (l *lattice) pixelOf(v *variable) (int, bool) {
	site, keys := 0, v.keys()
	if l.family.Name == "" {
		number, _ := format.ParseInt(keys)
		site = int(number - l.family.First)
	}
	for _, side := range l.family.Sides[:len(l.family.Plates)] {
		var key []byte
		key, keys, _ = bytes.Cut(keys, betweenKeys)
		index, _ := format.ParseInt(key)
		site = site*side + int(index)
	}
	if len(l.family.Sides) == 3 {
		site -= l.family.Sides[0] / 2 * l.rows * l.columns
	}
	return site/l.columns/l.tall*cover(l.columns, l.wide) + site%l.columns/l.wide, site >= 0 && site < l.rows*l.columns
}

func (l *lattice) take(v *variable) {
	pixel, shown := l.pixelOf(v)
	if !shown {
		return
	}
	l.filled = true
	l.counts[pixel]++
	if len(v.means) > 0 {
		l.values[pixel] += v.means[0]
		l.doubts[pixel] += v.deviations[0]
		l.uncertain = l.uncertain || v.deviations[0] > 0
		return
	}
	likeliest := v.likeliest()
	l.doubts[pixel] += 1 - v.probabilities[likeliest]
	l.uncertain = l.uncertain || len(v.states) > 1
	if l.family.States == 2 && len(v.states) == 2 {
		l.values[pixel] += v.probabilities[1]
		l.second = v.states[1]
	} else if l.counts[pixel] == 1 {
		l.values[pixel] = l.shadeOf(v.states[likeliest])
	}
}

// ordinal tells that there are too many states for hues, so that they are shaded by their numbers.
func (l *lattice) ordinal() bool { return l.family.States >= len(hues) }

func (l *lattice) shadeOf(state string) float64 {
	if number, numeric := format.ParseInt([]byte(state)); numeric && l.ordinal() {
		return float64(number)
	}
	return float64(l.states.place(state))
}

func (l *lattice) draw() (section, error) {
	if !l.filled {
		return section{}, nil
	}
	s := section{Title: titleOf(l.family), Text: fmt.Sprintf("A lattice of %s by %s sites.", whole(l.rows), whole(l.columns))}
	if depth := l.family.Sides[0]; len(l.family.Sides) == 3 {
		s.Text = fmt.Sprintf("The middle slice, %s by %s sites, of the lattice's %s.", whole(l.rows), whole(l.columns), whole(depth))
	}
	if l.tall*l.wide > 1 {
		s.Text += fmt.Sprintf(" Each pixel stands for %d by %d of them.", l.tall, l.wide)
	}
	averaged := l.family.States == 0 || l.second != ""
	for pixel, count := range l.counts {
		if l.doubts[pixel] /= count; averaged || count == 0 {
			l.values[pixel] /= count
		}
	}
	doubt := "Probability that the likeliest state is wrong"
	switch {
	case l.family.States == 0:
		doubt, s.Charts = "Standard deviation", []chart{l.heatMap("Mean", l.values, extentOf(l.values).padded(0), ramp(diverging))}
	case l.second != "":
		s.Charts = []chart{l.heatMap("Probability of "+l.second, l.values, extent{0, 1, true}, ramp(diverging))}
	case l.ordinal() && len(l.states.names) == 0:
		s.Charts = []chart{l.heatMap("Likeliest state", l.values, extent{0, float64(l.family.States - 1), true}, ramp(diverging))}
	default:
		s.Charts = []chart{l.heatMap("Likeliest state", l.values, extent{}, nil)}
		s.Charts[0].Legend = l.states.legend()
	}
	if l.uncertain {
		s.Charts = append(s.Charts, l.heatMap(doubt, l.doubts, extentOf(l.doubts).padded(0), ramp(sequential)))
	}
	return s, nil
}

var (
	diverging  = []color.NRGBA{{0x14, 0x3d, 0x7a, 0xff}, {0x5b, 0x9b, 0xd5, 0xff}, {0xf6, 0xf4, 0xee, 0xff}, {0xf0, 0xa0, 0x40, 0xff}, {0x96, 0x3c, 0x08, 0xff}}
	sequential = []color.NRGBA{{0xf8, 0xf7, 0xfc, 0xff}, {0xa9, 0x9b, 0xd8, 0xff}, {0x3b, 0x1a, 0x78, 0xff}}
)

// ramp returns shades that pass through the stops.
func ramp(stops []color.NRGBA) (shades color.Palette) {
	const count = 128
	for i := range count {
		at := float64(i*(len(stops)-1)) / count
		from, to, share := stops[int(at)], stops[int(at)+1], at-math.Floor(at)
		mix := func(a, b uint8) uint8 { return uint8(float64(a) + share*(float64(b)-float64(a))) }
		shades = append(shades, color.NRGBA{mix(from.R, to.R), mix(from.G, to.G), mix(from.B, to.B), 0xff})
	}
	return shades
}

// heatMap spreads the shades over an extent. Without shades, the values are hues.
func (l *lattice) heatMap(title string, values []float64, within extent, shades color.Palette) chart {
	colours, shade := slices.Clone(shades), func(x float64) float64 { return (x - within.low) / within.length() * float64(len(shades)) }
	if shades == nil {
		for _, hue := range hues {
			colours = append(colours, hue)
		}
		shade = func(x float64) float64 { return x }
	}
	picture := image.NewPaletted(image.Rect(0, 0, cover(l.columns, l.wide), cover(l.rows, l.tall)), append(colours, color.Transparent))
	for pixel, x := range values {
		if picture.Pix[pixel] = uint8(len(colours)); !math.IsNaN(x) {
			picture.Pix[pixel] = uint8(max(min(shade(x), float64(len(colours)-1)), 0))
		}
	}
	labels := append([]string{"row", "column"}, l.family.Plates...)
	p := axes(labels[len(labels)-1], labels[len(labels)-2], extent{-0.5, float64(l.columns) - 0.5, true}, extent{-0.5, float64(l.rows) - 0.5, true})
	p.X.Tick.Marker, p.Y.Tick.Marker, p.Y.Scale = wholeTicks, wholeTicks, plot.InvertedScale{Normalizer: plot.LinearScale{}}
	p.Add(painter(func(s surface) { s.DrawImage(s.Rectangle, picture) }))
	const keyHeight = 32
	height := 34 + 340*vg.Length(min(max(float64(l.rows)/float64(l.columns), 0.3), 1.5))
	return chart{Title: title, Half: true, SVG: render(halfWidth, height+keyHeight, func(c draw.Canvas) {
		above := draw.Crop(inset(c), 0, 0, keyHeight, 0)
		if p.Draw(above); shades != nil {
			c.Min.X, c.Max.Y = p.DataCanvas(above).Min.X, keyHeight-4
			colourKey(within, shades).Draw(inset(c))
		}
	})}
}

func colourKey(within extent, shades color.Palette) *plot.Plot {
	strip := image.NewPaletted(image.Rect(0, 0, len(shades), 1), shades)
	for i := range strip.Pix {
		strip.Pix[i] = uint8(i)
	}
	p := axes("", "", within, extent{0, 1, true})
	p.HideY()
	p.Add(painter(func(s surface) { s.DrawImage(s.Rectangle, strip) }))
	return p
}
