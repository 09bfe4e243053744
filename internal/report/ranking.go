package report

import (
	"fmt"
	"math"

	"gonum.org/v1/plot/vg"

	"github.com/lent-inference/lent/internal/format/result"
)

// mostRanked bounds the rows of a ranking.
const mostRanked = 30

// interval is a named estimate. Its deviation may be NaN.
type interval struct {
	name            string
	mean, deviation float64
}

// ranking shows the highest means of a family, and how all are spread.
type ranking struct {
	family  result.Family
	highest top[interval]
	means   []float64
}

func (r *ranking) take(v *variable) {
	for i, mean := range v.means {
		r.means = append(r.means, mean)
		r.highest.offer(mostRanked, mean, func() interval {
			if len(v.means) > 1 {
				return interval{fmt.Sprintf("%s (%d)", label(v.keys()), i), mean, v.deviations[i]}
			}
			return interval{label(v.keys()), mean, v.deviations[i]}
		})
	}
}

func (r *ranking) draw() (section, error) {
	if r.means == nil {
		return section{}, nil
	}
	s, rows := section{Title: titleOf(r.family)}, r.highest.items
	caption := "Each dot is a mean. Its thick bar is the 50% interval, and its thin bar the 95% interval."
	if math.IsNaN(rows[0].deviation) {
		caption = "The result has no variances, so there are no intervals."
	}
	if len(rows) == len(r.means) {
		s.Charts = []chart{intervals("From the highest to the lowest", caption, r.family.Name, fullWidth, rows)}
		return s, nil
	}
	s.Charts = []chart{
		intervals("The highest "+some(len(rows), len(r.means), "value"), caption, r.family.Name, halfWidth, rows),
		histogram("All means", r.family.Name, "value", r.means, extentOf(r.means).padded(0.02), rowsHeight(len(rows))),
	}
	return s, nil
}

func intervals(title, caption, xLabel string, width vg.Length, rows []interval) chart {
	const z50 = 0.674490
	var within extent
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
		within.cover(row.mean, row.mean-z95*row.deviation, row.mean+z95*row.deviation)
	}
	p := axes(xLabel, "", within.padded(0.04), extent{})
	rowTicks(p, names)
	p.Add(painter(func(s surface) {
		for i, row := range rows {
			y := float64(-i)
			bar := func(z float64) []vg.Point {
				return []vg.Point{s.at(row.mean-z*row.deviation, y), s.at(row.mean+z*row.deviation, y)}
			}
			if isFinite(row.deviation) {
				s.StrokeLines(stroke(faded(blue, 0.7), 1), bar(z95))
				s.StrokeLines(stroke(faded(blue, 0.7), 3), bar(z50))
			}
			s.dot(ink, 2.4, s.at(row.mean, y))
		}
	}))
	return newChart(title, caption, width, rowsHeight(len(rows)), p)
}
