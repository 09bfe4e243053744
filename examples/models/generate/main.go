// Command generate writes the tables of the example models. All of them are made up, from a seed.
//
//	go run ./examples/models/generate -out DIR -scale 1000 [TABLE...]
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// sheet is a table in the making.
type sheet struct {
	*rand.Rand
	text  bytes.Buffer
	scale int
}

func (s *sheet) row(format string, cells ...any) { fmt.Fprintf(&s.text, format+"\n", cells...) }

func (s *sheet) normals(count int, sd float64) []float64 {
	numbers := make([]float64, count)
	for i := range numbers {
		numbers[i] = sd * s.NormFloat64()
	}
	return numbers
}

func (s *sheet) chance(p float64) int {
	if s.Float64() < p {
		return 1
	}
	return 0
}

func (s *sheet) poisson(rate float64) int {
	return int(distuv.Poisson{Lambda: rate, Src: s.Rand}.Rand())
}

var tables = map[string]func(*sheet){
	"answers": answers, "cases": cases, "doses": doses, "games": games, "labels": labels,
	"orders": orders, "ring": ring, "shapes": shapes, "sales": sales, "tickets": tickets, "yields": yields,
}

func main() {
	out := flag.String("out", ".", "the folder to write to")
	scale := flag.Int("scale", 1, "how many times the usual rows")
	seed := flag.Uint64("seed", 7, "the seed, by default that of the examples' own tables")
	flag.Parse()
	for name, fill := range tables {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), name) {
			continue
		}
		s := &sheet{Rand: rand.New(rand.NewPCG(*seed, 11)), scale: max(*scale, 1)}
		fill(s)
		if err := os.WriteFile(filepath.Join(*out, name+".csv"), s.text.Bytes(), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func games(s *sheet) {
	skills := s.normals(8*s.scale, 1.5)
	s.row("winner,loser")
	for range 60 * s.scale {
		a := s.IntN(len(skills))
		b := (a + 1 + s.IntN(len(skills)-1)) % len(skills)
		if skills[a]-skills[b] < s.NormFloat64() {
			a, b = b, a
		}
		s.row("p%d,p%d", a, b)
	}
}

func orders(s *sheet) {
	s.row("items,value")
	for range 150 * s.scale {
		centre, z := [][2]float64{{3, 20}, {10, 35}, {6, 80}}[s.IntN(3)], s.normals(2, 1)
		s.row("%.2f,%.2f", centre[0]+z[0], centre[1]+3*z[0]+4*z[1])
	}
}

func tickets(s *sheet) {
	s.row("day,count")
	busy := 0
	for day := range 150 * s.scale {
		busy ^= s.chance(0.08)
		s.row("%d,%d", day, s.poisson(float64(6+9*busy)))
	}
}

func sales(s *sheet) {
	s.row("week,sales")
	level, slope, weeks := 100.0, 1.0, 120*s.scale
	for week := range weeks {
		if week%29 == 28 || week >= weeks-4 {
			s.row("%d,", week)
		} else {
			s.row("%d,%.2f", week, level+3*s.NormFloat64())
		}
		level, slope = level+slope+2*s.NormFloat64(), slope+0.4*s.NormFloat64()
	}
}

func doses(s *sheet) {
	s.row("dose,response")
	for range 24 * s.scale {
		dose := math.Round(200*s.Float64()) / 10
		s.row("%g,%.2f", dose, 50*dose/(4+dose)+1.5*s.NormFloat64())
	}
}

// ring is points near the unit circle.
func ring(s *sheet) {
	s.row("x,y")
	for range 60 * s.scale {
		y, x := math.Sincos(2 * math.Pi * s.Float64())
		s.row("%.3f,%.3f", x+0.01*s.NormFloat64(), y+0.01*s.NormFloat64())
	}
}

// shapes is six readings of a bump or a dip at a random place. Some rows lack their label.
func shapes(s *sheet) {
	s.row("x1,x2,x3,x4,x5,x6,shape")
	for row := range 150 * s.scale {
		place, dips := 5*s.Float64(), s.chance(0.5)
		for x, noise := range s.normals(6, 0.05) {
			fmt.Fprintf(&s.text, "%.2f,", float64(1-2*dips)*math.Exp(-math.Pow(float64(x)-place, 2)/2)+noise)
		}
		s.row("%s", []string{"bump", "dip", ""}[max(dips, 2*(row%50/49))])
	}
}

func yields(s *sheet) {
	s.row("farm,rain,fertiliser,yield")
	for farm, effect := range s.normals(15*s.scale, 1.2) {
		for range 3 + s.IntN(8) {
			rain, fertiliser := math.Round(600+100*s.NormFloat64()), float64(s.IntN(4))
			s.row("farm%d,%g,%g,%.2f", farm, rain, fertiliser, 2+0.006*rain+0.5*fertiliser+effect+0.6*s.NormFloat64())
		}
	}
}

func labels(s *sheet) {
	animals, care := []string{"bird", "cat", "dog"}, s.normals(5+s.scale/10, 0.7)
	s.row("photo,worker,label")
	for photo := range 80 * s.scale {
		truth, first := s.IntN(3), s.IntN(len(care))
		for i := range 4 {
			worker := (first + i) % len(care)
			s.row("photo%d,w%d,%s", photo, worker, animals[(truth+s.chance(1/(1+math.Exp(1.2+care[worker])))*(1+s.IntN(2)))%3])
		}
	}
}

func answers(s *sheet) {
	difficulties, sharpness := s.normals(8+s.scale/50, 0.8), s.normals(8+s.scale/50, 0.2)
	s.row("pupil,question,correct")
	for pupil, ability := range s.normals(100*s.scale, 1) {
		for _, q := range s.Perm(len(difficulties))[:8] {
			s.row("%d,q%d,%d", pupil, q, s.chance(1/(1+math.Exp(-1.3*math.Exp(sharpness[q])*(ability-difficulties[q])))))
		}
	}
}

func cases(s *sheet) {
	s.row("x,y,people,cases")
	side := int(8 * math.Sqrt(float64(s.scale)))
	for x := range side {
		for y := range side {
			people := 500 + s.IntN(3000)
			risk := 0.5*math.Sin(float64(x)/2)*math.Cos(float64(y)/3) + 0.1*s.NormFloat64()
			s.row("%d,%d,%d,%d", x, y, people, s.poisson(0.005*float64(people)*math.Exp(risk)))
		}
	}
}
