package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
)

// model is a seeded model file, and the options that cut it into several cells and rounds.
type model struct {
	name, file string
	text       func() string
	method     factornode.Method
	grain      int
	// sweeps, if not 0, is how many run.
	sweeps int64
}

var (
	exactTables = model{name: "exact tables", file: "grid.uai", text: func() string { return grid(16, 40) }, method: factornode.Exact, grain: 50}
	loopyTables = model{name: "loopy tables", file: "grid.uai", text: func() string { return grid(30, 30) }, method: factornode.Loopy, grain: 200, sweeps: 300}
	poses       = model{name: "a pose graph", file: "poses.g2o", text: poseGraph, method: factornode.Auto, grain: 400, sweeps: 40}
	loopyPoses  = model{name: "a loopy pose graph", file: "poses.g2o", text: poseGraph, method: factornode.Loopy, grain: 400, sweeps: 300}
)

func (m model) plan(t *testing.T) *lent.Plan {
	path := filepath.Join(t.TempDir(), m.file)
	jobtest.Must(t, os.WriteFile(path, []byte(m.text()), 0o600))
	loaded, err := lent.Load(path, lent.LoadOptions{})
	jobtest.Must(t, err)
	options := lent.DefaultOptions()
	options.Method, options.Grain, options.Accounts = m.method, m.grain, true
	if m.sweeps > 0 {
		options.Sweeps, options.Tolerance = m.sweeps, 0
	}
	plan, err := lent.NewPlan(loaded, options)
	jobtest.Must(t, err)
	return plan
}

// gridEdges lists the pairs of neighbours.
func gridEdges(width, height int) (edges [][2]int) {
	for v := range width * height {
		if v%width > 0 {
			edges = append(edges, [2]int{v - 1, v})
		}
		if v >= width {
			edges = append(edges, [2]int{v - width, v})
		}
	}
	return edges
}

func grid(width, height int) string {
	random, edges := rand.New(rand.NewPCG(1, 1)), gridEdges(width, height)
	var text strings.Builder
	fmt.Fprintf(&text, "MARKOV\n%d\n%s\n%d\n", width*height, strings.Repeat("2 ", width*height), len(edges))
	for _, edge := range edges {
		fmt.Fprintln(&text, 2, edge[0], edge[1])
	}
	for range edges {
		fmt.Fprintln(&text, 4, 1+random.Float64(), 1+random.Float64(), 1+random.Float64(), 1+random.Float64())
	}
	return text.String()
}

func poseGraph() string {
	text, _ := jobtest.Drive{Poses: 2000, Noise: 0.02, Seed: 1}.G2o()
	return text
}
