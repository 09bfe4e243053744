package report

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/factornode/manifold"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/jobtest"
)

// pageOf returns the report of a folder with that layout, whose moments.csv has the rows that write gives.
func pageOf(t *testing.T, families []result.Family, write func(*bufio.Writer)) (string, error) {
	dir := t.TempDir()
	summary, err := result.JSON(result.Summary{Task: result.Marginals, Layout: result.Layout{Families: families}, Files: []string{result.MomentsFile}})
	jobtest.Must(t, err)
	jobtest.Must(t, os.WriteFile(filepath.Join(dir, "summary.json"), summary, 0o600))
	file, err := os.Create(filepath.Join(dir, result.MomentsFile))
	jobtest.Must(t, err)
	rows := bufio.NewWriter(file)
	fmt.Fprintln(rows, "variable,component,mean,variance")
	write(rows)
	jobtest.Must(t, rows.Flush())
	jobtest.Must(t, file.Close())
	var page strings.Builder
	err = Write(&page, dir, "test")
	return page.String(), err
}

func latticeOf(name string, sides ...int) result.Family {
	return result.Family{Name: name, Shape: result.Lattice, Components: 1, Sides: sides, Plates: []string{"x", "y", "z"}[:len(sides)]}
}

func TestAPageOfNoiseStaysUnderFiveMegabytes(t *testing.T) {
	const side = 450
	var families []result.Family
	for _, name := range strings.Fields("a b c d e f g h") {
		families = append(families, latticeOf(name, side, side))
	}
	random := rand.New(rand.NewPCG(1, 1))
	page, err := pageOf(t, families, func(rows *bufio.Writer) {
		for i := range len(families) * side * side {
			sd := random.IntN(128)
			fmt.Fprintf(rows, "%s[%d][%d],0,%d,%d\n", families[i/side/side].Name, i/side%side, i%side, random.IntN(128), sd*sd)
		}
	})
	jobtest.Must(t, err)
	if len(page) > 5e6 || !strings.Contains(page, "<h2>a[x][y]</h2>") || !regexp.MustCompile(`no room to draw .*h\[x\]\[y\]`).MatchString(page) {
		t.Errorf("the page has %d bytes, and should draw the first lattice and name the last", len(page))
	}
}

func TestAHeatMapPutsEachSiteOfTheMiddleSliceInItsPlace(t *testing.T) {
	page, err := pageOf(t, []result.Family{latticeOf("u", 3, 4, 5)}, func(rows *bufio.Writer) {
		for i := range 60 {
			hot := map[int]int{7: 9, 20 + 1*5 + 3: 1, 44: 9}
			fmt.Fprintf(rows, "u[%d][%d][%d],0,%d,1\n", i/20, i/5%4, i%5, hot[i])
		}
	})
	jobtest.Must(t, err)
	encoded := regexp.MustCompile(`image/png;base64,([^"]*)`).FindStringSubmatch(page)[1]
	picture, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	jobtest.Must(t, err)
	if picture.Bounds() != image.Rect(0, 0, 5, 4) {
		t.Fatalf("the image is %v", picture.Bounds())
	}
	for i := range 20 {
		if red, _, blue, _ := picture.At(i%5, i/5).RGBA(); (red > blue) != (i == 1*5+3) {
			t.Errorf("row %d, column %d has the colour %v", i/5, i%5, picture.At(i%5, i/5))
		}
	}
}

func TestExtremeNumbersAreDrawn(t *testing.T) {
	for _, shape := range []result.Shape{result.List, result.Series, result.Lattice, result.Trajectory} {
		for _, numbers := range [][3]string{
			{"0", "0", "0"}, {"1e17", "1e17", ""}, {"-1.7e308", "1.7e308", "1e308"}, {"5e-324", "1e-320", "5e-324"}, {"1", "1.0000000000000002", "0"},
		} {
			family := latticeOf("u", 6, 6)
			family.Shape = shape
			page, err := pageOf(t, []result.Family{family}, func(rows *bufio.Writer) {
				for i := range 36 {
					fmt.Fprintf(rows, "u[%d][%d],0,%s,%s\n", i/6, i%6, numbers[i%2], numbers[2])
				}
			})
			page = regexp.MustCompile(`base64,[^"]*`).ReplaceAllString(page, "")
			if err != nil || !strings.Contains(page, "<svg") || strings.Contains(page, "NaN") || strings.Contains(page, "Inf") {
				t.Errorf("a %s of %v: error %v, or no chart, or a chart of what is no number", shape, numbers, err)
			}
		}
	}
}

func TestABrokenRowIsNamed(t *testing.T) {
	_, err := pageOf(t, nil, func(rows *bufio.Writer) { fmt.Fprint(rows, "a,0,1,1\nb,0,,1\n") })
	if err == nil || !strings.Contains(err.Error(), "moments.csv, line 3: expected a number") {
		t.Errorf("the error is %v", err)
	}
}

func TestAnEllipseHoldsThePositionWithAProbabilityOf95Percent(t *testing.T) {
	// A quarter turn about z and then none: the pose's own x is the world's y.
	own := [3][3]float64{{4, 1, 0.5}, {1, 2, -0.3}, {0.5, -0.3, 1}}
	e := &ellipse{place: place{turn: manifold.Vector3{Z: math.Pi / 2}}, covariance: own}
	x := manifold.Vector3{X: 1}
	for w, world := range map[view][]float64{
		{x, manifold.Vector3{Y: 1}, "y"}: {2, -1, -1, 4},
		{x, manifold.Vector3{Z: 1}, "z"}: {2, 0.3, 0.3, 1},
	} {
		var precision mat.Dense
		jobtest.Must(t, precision.Inverse(mat.NewDense(2, 2, world)))
		xs, ys := w.outline(e)
		for i := range xs {
			point := mat.NewVecDense(2, []float64{xs[i], ys[i]})
			if inside := 1 - math.Exp(-mat.Inner(point, &precision, point)/2); math.Abs(inside-0.95) > 1e-6 {
				t.Fatalf("with %s upward, corner %d is on the contour of %g", w.upward, i, inside)
			}
		}
	}
}

func TestCardsNeverOverlapAndArrowsKeepTheirEnds(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 50 {
		vertices := make([]result.Vertex, 2+random.IntN(20))
		var arrows [][2]int
		for v := range vertices {
			for u := range v {
				switch random.IntN(16) {
				case 0:
					vertices[v].Neighbours = append(vertices[v].Neighbours, u)
				case 1:
					vertices[v].Parents, arrows = append(vertices[v].Parents, u), append(arrows, [2]int{u, v})
				case 2:
					vertices[u].Parents, arrows = append(vertices[u].Parents, v), append(arrows, [2]int{v, u})
				}
			}
		}
		g := layOut(vertices, 100, 10)
		for _, layer := range g.layers {
			for i := 1; i < len(layer); i++ {
				if layer[i].x-layer[i-1].x < (layer[i].width+layer[i-1].width)/2-1e-6 {
					t.Fatalf("two nodes overlap in %+v", vertices)
				}
			}
		}
		for _, arrow := range arrows {
			from, to := g.vertices[arrow[0]], g.vertices[arrow[1]]
			if !slices.ContainsFunc(g.links, func(l link) bool {
				top, bottom := l.nodes[0], l.nodes[len(l.nodes)-1]
				return l.arrow == 1 && top == from && bottom == to || l.arrow == -1 && top == to && bottom == from
			}) {
				t.Fatalf("no arrow leads from %d to %d in %+v", arrow[0], arrow[1], vertices)
			}
		}
	}
}

func TestNumbersAreRoundedHonestly(t *testing.T) {
	for want, got := range map[string]string{
		">99.9%": percent(0.99999), "<0.1%": percent(1e-9), "100%": percent(1), "34.7%": percent(0.34686),
		"1,111 ± 63": estimate(1111.23, 63.4), "0.1235 ± 0.0012": estimate(0.123456, 0.00123), "-2,513.91": digits(-2513.907, 6),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
