package report

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

const (
	// mostSteps bounds the points along a line, and mostLines the lines of a family.
	mostSteps, mostLines = 800, 6
	seriesHeight         = 240
)

// stretches divides count steps into at most mostSteps runs of like length.
func stretches(count int) iter.Seq2[int, int] {
	return func(yield func(first, end int) bool) {
		for i, runs := 0, min(count, mostSteps); i < runs && yield(i*count/runs, (i+1)*count/runs); {
			i++
		}
	}
}

func average(values []float64) (mean float64) {
	for _, x := range values {
		mean += x / float64(len(values))
	}
	return mean
}

// timeOf returns a key as a number, or else the place that it has among the keys.
func timeOf(key []byte, place int) float64 {
	if t, numeric := format.ParseFloat(key); numeric && isFinite(t) {
		return t
	}
	return float64(place)
}

func timeLabel(family result.Family) string {
	if len(family.Plates) == 0 {
		return "variable"
	}
	return family.Plates[len(family.Plates)-1]
}

// line is the steps that share all keys but the last.
type line struct {
	keys  string
	times []float64
	// means and deviations have the steps of each component.
	means, deviations [][]float64
}

// series shows the lines of a continuous family that end highest, each with its band.
type series struct {
	family  result.Family
	current *line
	highest top[*line]
	count   int
}

func (s *series) take(v *variable) {
	if len(v.means) == 0 {
		return
	}
	keys, last := v.lastKey()
	if s.current == nil || s.current.keys != string(keys) {
		s.finish()
		components := min(len(v.means), mostLines)
		s.current = &line{keys: string(keys), means: make([][]float64, components), deviations: make([][]float64, components)}
	}
	l := s.current
	l.times = append(l.times, timeOf(last, len(l.times)))
	for i := range l.means {
		at := min(i, len(v.means)-1)
		l.means[i], l.deviations[i] = append(l.means[i], v.means[at]), append(l.deviations[i], v.deviations[at])
	}
}

func (s *series) finish() {
	if l := s.current; l != nil {
		s.count++
		s.highest.offer(mostLines, l.means[0][len(l.times)-1], func() *line { return l })
	}
}

func (s *series) draw() (section, error) {
	if s.finish(); s.count == 0 {
		return section{}, nil
	}
	drawn, lines := section{Title: titleOf(s.family)}, s.highest.items
	if s.count > len(lines) {
		drawn.Text = fmt.Sprintf("Of %s lines, these %d end highest.", whole(s.count), len(lines))
	}
	for component := range lines[0].means {
		title := ""
		if s.family.Components > 1 {
			title = fmt.Sprint("Component ", component)
		}
		drawn.Charts = append(drawn.Charts, s.chart(title, lines, component))
	}
	return drawn, nil
}

// stretch is some steps of a line: their mean, and the band that holds all of their 95% intervals.
type stretch struct {
	time, mean float64
	band       extent
}

func (l *line) stretches(component int) (merged []stretch) {
	component = min(component, len(l.means)-1)
	for first, end := range stretches(len(l.times)) {
		means := l.means[component][first:end]
		s := stretch{time: average(l.times[first:end]), mean: average(means), band: extentOf(means)}
		for i, deviation := range l.deviations[component][first:end] {
			s.band.cover(means[i]-z95*deviation, means[i]+z95*deviation)
		}
		merged = append(merged, s)
	}
	return merged
}

func (s *series) chart(title string, lines []*line, component int) chart {
	var x, y extent
	var merged [][]stretch
	var legend []legendEntry
	for i, l := range lines {
		merged, legend = append(merged, l.stretches(component)), append(legend, legendEntry{label([]byte(l.keys)), hue(i)})
		for _, step := range merged[i] {
			x.cover(step.time)
			y.cover(step.band.low, step.band.high)
		}
	}
	p := axes(timeLabel(s.family), s.family.Name, x.padded(0.01), y.padded(0.05))
	if x.length() >= 3 {
		p.X.Tick.Marker = wholeTicks
	}
	p.Add(painter(func(on surface) {
		for i, steps := range slices.Backward(merged) {
			var middle, upper, lower []vg.Point
			for _, step := range steps {
				middle = append(middle, on.at(step.time, step.mean))
				upper, lower = append(upper, on.at(step.time, step.band.high)), append(lower, on.at(step.time, step.band.low))
			}
			slices.Reverse(lower)
			on.FillPolygon(faded(hue(i), 0.22/math.Sqrt(float64(len(merged)))), append(upper, lower...))
			if on.StrokeLines(stroke(hue(i), 1.4), middle); len(middle) == 1 {
				on.dot(hue(i), 2.4, middle[0])
			}
		}
	}))
	caption := "The line is the mean, and the band its 95% interval."
	if math.IsNaN(lines[0].deviations[0][0]) {
		caption = "The result has no variances, so the line has no interval."
	}
	if steps := len(lines[0].times); steps > mostSteps {
		caption += fmt.Sprintf(" Each point is the average of about %s, and the band holds all of them.", format.Count((steps+mostSteps/2)/mostSteps, "step"))
	}
	drawn := newChart(title, caption, fullWidth, seriesHeight, p)
	if s.count > 1 {
		drawn.Legend = legend
	}
	return drawn
}

// regimes shows the probabilities of the states of a discrete series, stacked.
type regimes struct {
	family result.Family
	times  []float64
	states palette
	// shares has the steps of each hue.
	shares [][]float64
	// joined tells that there are several chains, which are drawn one after another.
	joined bool
}

func (r *regimes) take(v *variable) {
	keys, last := v.lastKey()
	step := len(r.times)
	if r.joined = keys != nil; r.joined {
		last = nil
	}
	r.times = append(r.times, timeOf(last, step))
	for i := range r.shares {
		r.shares[i] = append(r.shares[i], 0)
	}
	for i, state := range v.states {
		at := r.states.place(state)
		if at == len(r.shares) {
			r.shares = append(r.shares, make([]float64, step+1))
		}
		r.shares[at][step] += v.probabilities[i]
	}
}

func (r *regimes) draw() (section, error) {
	count := len(r.times)
	if len(r.shares) == 0 {
		return section{}, nil
	}
	// edge is where a step begins. The last is as long as the mean of the others.
	edge := func(step int) float64 {
		if step < count {
			return r.times[step]
		}
		return r.times[count-1] + (r.times[count-1]-r.times[0])/float64(max(count-1, 1))
	}
	xLabel, caption := timeLabel(r.family), ""
	if r.joined {
		xLabel = "steps of all chains, one after another"
	}
	if count > mostSteps {
		caption = fmt.Sprintf("Each column is the average of about %s.", format.Count((count+mostSteps/2)/mostSteps, "step"))
	}
	x := extentOf(r.times)
	x.cover(edge(count))
	p := axes(xLabel, "probability", x.padded(0), extent{0, 1, true})
	p.Y.Tick.Marker = percentTicks
	p.Add(painter(func(on surface) {
		floor := []vg.Point{on.at(edge(count), 0), on.at(edge(0), 0)}
		var heights [mostSteps]float64
		for i, shares := range r.shares {
			var roof []vg.Point
			for first, end := range stretches(count) {
				height := &heights[len(roof)/2]
				*height += average(shares[first:end])
				roof = append(roof, on.at(edge(first), *height), on.at(edge(end), *height))
			}
			on.FillPolygon(faded(hue(i), 0.85), slices.Concat(roof, floor))
			slices.Reverse(roof)
			floor = roof
		}
	}))
	drawn := newChart("Probability of each state", caption, fullWidth, seriesHeight, p)
	drawn.Legend = r.states.legend()
	return section{Title: titleOf(r.family), Charts: []chart{drawn}}, nil
}
