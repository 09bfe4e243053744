package main

import (
	"os"
	"path/filepath"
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
	stay   bool
	// sliced makes the budget so tight that an elimination is cut into many rounds.
	sliced bool
}

var (
	exactTables = model{name: "exact tables", file: "grid.uai", text: func() string { return jobtest.GridUAI(16, 40, 1) }, method: factornode.Exact, grain: 50, sliced: true}
	loopyTables = model{name: "loopy tables", file: "grid.uai", text: func() string { return jobtest.GridUAI(30, 30, 1) }, method: factornode.Loopy, grain: 200, sweeps: 300}
	poses       = model{name: "a pose graph", file: "poses.g2o", text: poseGraph, method: factornode.Auto, grain: 400, sweeps: 40}
	loopyPoses  = model{name: "a loopy pose graph", file: "poses.g2o", text: poseGraph, method: factornode.Loopy, grain: 400, sweeps: 300}
	training    = model{name: "training", file: "codes.yaml", text: autoencoder, method: factornode.Auto, grain: 20, sweeps: 100}
	learning    = model{name: "learning", file: "spells.yaml", text: spells, method: factornode.Auto, grain: 50, sweeps: 40}
	ratings     = model{name: "ratings", file: "games.yaml", text: games, method: factornode.Auto, grain: 50, sweeps: 300}
)

// autoencoder has batches, draws, a baseline, Adam's averages, and rows that its grain cuts in two.
func autoencoder() string {
	return `
plates: {i: 40}
parameters: {encoder: "network(1, 4, 2)"}
variables:
  decoder: network(1, 4, 1)
  code[i]: {type: real, inversion: "amortised(encoder(sin(i)))", coupling: score}
factors:
  weights: decoder ~ Normal(0, 1)
  prior: code[i] ~ Normal(0, 1)
  emit: sin(i) ~ Normal(decoder(code[i]), 0.3)
training: {batch: 16, draws: 4}
`
}

// spells is a hidden Markov model, learned by EM.
func spells() string {
	return `
plates: {t: 300, k: 2}
variables:
  spell[t]: categorical(k)
parameters:
  move[k]: simplex(k)
  level[k]: {type: real, start: [-0.1, 0.3]}
factors:
  step: spell[t] ~ Categorical(move[spell[t-1]])
  seen: sin(0.2 * t) + 0.5 * sin(t * t) ~ Normal(level[spell[t]], 0.7)
`
}

// games is solved by expectation propagation.
func games() string {
	return `
plates: {i: 100}
variables:
  skill[i]: real
factors:
  prior: skill[i] ~ Normal(sin(i), 2)
  near: true ~ Probit(skill[i] - skill[i-1])
  far: true ~ Probit(skill[i-3] - skill[i])
`
}

func (m model) plan(t *testing.T) *lent.Plan {
	path := filepath.Join(t.TempDir(), m.file)
	jobtest.Must(t, os.WriteFile(path, []byte(m.text()), 0o600))
	loaded, err := lent.Load(path, lent.LoadOptions{})
	jobtest.Must(t, err)
	options := lent.DefaultOptions()
	options.Method, options.Grain, options.Accounts, options.Stay = m.method, m.grain, true, m.stay
	if m.sweeps > 0 {
		options.Sweeps, options.Tolerance = m.sweeps, 0
	}
	plan, err := lent.NewPlan(loaded, options)
	if err == nil && m.sliced {
		options.Budget.Work = 1.5 * plan.Stages()[0].Operations
		plan, err = lent.NewPlan(loaded, options)
	}
	jobtest.Must(t, err)
	return plan
}

func poseGraph() string {
	text, _ := jobtest.Drive{Poses: 2000, Noise: 0.02, Seed: 1}.G2o()
	return text
}
