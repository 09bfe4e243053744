package report

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

// The most of each mark that a view has.
const (
	mostPoses, mostEllipses     = 50_000, 100
	mostLandmarks, mostRejected = 1500, 2000
)

// place is a pose or a landmark.
type place struct {
	position, turn manifold.Vector3
}

// trajectory shows poses from above, and those in space from the side too.
type trajectory struct {
	folder folder
	// components counts those of a pose. A variable with fewer is a landmark.
	components       int
	poses, landmarks []place
	// named finds a pose by its place, and a landmark by the complement of its place.
	named    map[string]int32
	ellipses []*ellipse
	rejected [][2]place
	// outliers counts the rejected edges, drawn or not.
	outliers int
}

func (t *trajectory) take(v *variable) {
	// The priors of a pose graph hang on a pose that the robot need never have been near.
	if name := string(v.name); name == "origin2" || name == "origin3" {
		return
	}
	var c [6]float64
	copy(c[:], v.means)
	p := place{manifold.Vector3At(c[:]), manifold.Vector3At(c[3:])}
	if t.named == nil {
		t.named = map[string]int32{}
	}
	if len(v.means) != t.components {
		t.named[string(v.name)], t.landmarks = ^int32(len(t.landmarks)), append(t.landmarks, p)
		return
	}
	if !t.spatial() {
		p.position.Z, p.turn.Z = 0, c[2]
	}
	t.named[string(v.name)], t.poses = int32(len(t.poses)), append(t.poses, p)
}

func (t *trajectory) spatial() bool { return t.components == 6 }

func (t *trajectory) find(name []byte) (place, bool) {
	switch at, found := t.named[string(name)]; {
	case !found:
		return place{}, false
	case at < 0:
		return t.landmarks[^at], true
	default:
		return t.poses[at], true
	}
}

func (t *trajectory) readRejected() error {
	return t.folder.eachRow(result.OutliersFile, []string{"from", "to"}, func(r row) {
		from, hasFrom := t.find(r.Bytes(0))
		to, hasTo := t.find(r.Bytes(1))
		if t.outliers++; hasFrom && hasTo && len(t.rejected) < mostRejected {
			t.rejected = append(t.rejected, [2]place{from, to})
		}
	})
}

// readEllipses takes those of evenly spaced poses, the last among them.
func (t *trajectory) readEllipses() error {
	chosen, apart := map[string]*ellipse{}, cover(len(t.poses), mostEllipses)
	for name, at := range t.named {
		if at >= 0 && (len(t.poses)-1-int(at))%apart == 0 {
			chosen[name] = &ellipse{place: t.poses[at]}
		}
	}
	axes := int64(2)
	if t.spatial() {
		axes = 3
	}
	return t.folder.eachRow(result.CovariancesFile, []string{"variable", "row", "column", "value"}, func(r row) {
		e := chosen[string(r.Bytes(0))]
		if e == nil {
			return
		}
		i, j := int64(r.required(1)), int64(r.required(2))
		if i == 0 && j == 0 {
			t.ellipses = append(t.ellipses, e)
		}
		if min(i, j) >= 0 && max(i, j) < axes {
			e.covariance[i][j] = r.required(3)
		}
	})
}

// view is the directions that a drawing has to its right and upward.
type view struct {
	right, up manifold.Vector3
	upward    string
}

func (w view) of(p place) (x, y float64) { return p.position.Dot(w.right), p.position.Dot(w.up) }

func (t *trajectory) draw() (section, error) {
	if len(t.poses) == 0 {
		return section{}, nil
	}
	if err := cmp.Or(t.readRejected(), t.readEllipses()); err != nil {
		return section{}, err
	}
	s := section{Title: "Trajectory", Text: format.Count(len(t.poses), "pose") + " in the order of their ids"}
	if t.landmarks != nil {
		s.Text += ", and " + format.Count(len(t.landmarks), "landmark")
	}
	if s.Text += "."; t.outliers > 0 {
		s.Text += " The robust loss turned down " + format.Count(t.outliers, "edge") + ", which outliers.csv lists."
	}
	above := view{manifold.Vector3{X: 1}, manifold.Vector3{Y: 1}, "y"}
	if !t.spatial() {
		s.Charts = []chart{t.chart("", above)}
	} else {
		s.Charts = []chart{t.chart("From above", above), t.chart("From the side", view{above.right, manifold.Vector3{Z: 1}, "z"})}
	}
	return s, nil
}

func (t *trajectory) chart(title string, w view) chart {
	var x, y extent
	for _, places := range [][]place{t.poses, t.landmarks} {
		for _, p := range places {
			right, up := w.of(p)
			x.cover(right)
			y.cover(up)
		}
	}
	across := max(x.padded(0).length(), y.padded(0).length())
	magnified := t.magnification(w, across)
	ellipses := t.apart(w, magnified)
	// The frame makes room for all but the odd huge ellipse.
	for _, e := range ellipses {
		right, up := w.of(e.place)
		room := min(magnified*w.reach(e), across/8)
		x.cover(right-room, right+room)
		y.cover(up-room, up+room)
	}
	x, y = x.padded(0.03), y.padded(0.03)
	height := min(max(fullWidth*vg.Length(y.length()/x.length()), 200), 500)
	p := axes("x", w.upward, x, y)
	p.Add(painter(func(s surface) {
		for _, e := range ellipses {
			paintEllipse(s, w, e, magnified)
		}
		t.paint(s, w)
	}))
	drawn := chart{Title: title, Legend: []legendEntry{{"path", blue}, {"start", ink}}}
	drawn.SVG = render(fullWidth, height, func(c draw.Canvas) {
		// Both axes get one scale, twice since their labels change with it.
		for range 2 {
			room := p.DataCanvas(inset(c)).Size()
			unit := max(x.length()/float64(room.X), y.length()/float64(room.Y))
			wide, tall := x.padded((unit*float64(room.X)/x.length()-1)/2), y.padded((unit*float64(room.Y)/y.length()-1)/2)
			p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = wide.low, wide.high, tall.low, tall.high
		}
		p.Draw(inset(c))
	})
	if t.ellipses != nil {
		drawn.Legend = append(drawn.Legend, legendEntry{"95% ellipse", amber})
		size := "their true size"
		if magnified != 1 {
			size = digits(magnified, 1) + " times their size"
		}
		drawn.Caption = fmt.Sprintf("The ellipses are those of %s, at %s. ", some(len(ellipses), len(t.poses), "pose"), size)
	}
	if t.landmarks != nil {
		drawn.Legend = append(drawn.Legend, legendEntry{some(min(len(t.landmarks), mostLandmarks), len(t.landmarks), "landmark"), hue(2)})
	}
	if t.rejected != nil {
		drawn.Legend = append(drawn.Legend, legendEntry{some(len(t.rejected), t.outliers, "rejected edge"), red})
	}
	if apart := cover(len(t.poses), mostPoses); apart > 1 {
		drawn.Caption += fmt.Sprintf("The path goes through one pose in %d.", apart)
	}
	return drawn
}

func (t *trajectory) paint(s surface, w view) {
	// The more edges there are, the fainter each is.
	weight := min(0.2+3/math.Sqrt(float64(len(t.rejected))), 1)
	for _, ends := range t.rejected {
		s.StrokeLines(stroke(faded(red, weight), vg.Length(0.3+weight)), []vg.Point{s.at(w.of(ends[0])), s.at(w.of(ends[1]))})
	}
	// A browser draws many short paths much faster than one that crosses itself.
	const piece = 200
	var path []vg.Point
	width := min(max(vg.Length(70/math.Sqrt(float64(len(t.poses)))), 0.35), 1.4)
	for i, apart := 0, cover(len(t.poses), mostPoses); i < len(t.poses); i += apart {
		if path = append(path, s.at(w.of(t.poses[i]))); len(path) == piece || i+apart >= len(t.poses) {
			s.StrokeLines(stroke(blue, width), path)
			path = append(path[:0], path[len(path)-1])
		}
	}
	for i, shown := 0, min(len(t.landmarks), mostLandmarks); i < shown; i++ {
		s.dot(hue(2), 1.8, s.at(w.of(t.landmarks[i*len(t.landmarks)/shown])))
	}
	s.dot(ink, 3.5, s.at(w.of(t.poses[0])))
}
