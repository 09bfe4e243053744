package main

import (
	"bufio"
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
)

//go:embed agrum_cases.py
var agrumCases []byte

// casesRows gives the time for each case. pyAgrum takes the same for each, so it gets only the first few thousand.
func casesRows(b *bench) ([]row, error) {
	const cases, peerCases = 100_000, 2000
	network := filepath.Join(b.shared, "data/discrete/bif/alarm.bif")
	return []row{{name: "alarm, 100,000 cases, half of the cells missing", unit: seconds, prepare: func() ([]contender, error) {
		table, err := b.sampledCases(network, cases)
		driver, unwritten := b.ownDriver("agrum_cases.py", agrumCases)
		perPeerCase := func(r report) measurement { return measurement{value: r.Solve / peerCases} }
		return []contender{
			{"lent", func() (measurement, error) { return b.runLent(b.runs, b.written(network, "--cases", table), perCase) }},
			b.pythonPeer("pyAgrum", b.python, "pyagrum", perPeerCase, driver, network, table, fmt.Sprint(peerCases)),
		}, errors.Join(err, unwritten)
	}}}, nil
}

func perCase(r ran) (measurement, error) {
	_, err := converged(r)
	return measurement{value: r.solving() / float64(r.Cases), remark: "whole process " + seconds(r.seconds)}, err
}

// sampledCases returns the path of samples of a Bayesian network, with each cell left empty half of the time.
func (b *bench) sampledCases(network string, cases int) (string, error) {
	return b.streamed(fmt.Sprintf("%s-%d.csv", filepath.Base(network), cases), func(out *bufio.Writer, random *rand.Rand) error {
		return sampleCases(out, random, network, cases)
	})
}

func sampleCases(out io.Writer, random *rand.Rand, network string, cases int) error {
	model, err := lent.Load(network, lent.LoadOptions{})
	if err != nil {
		return err
	}
	g := model.Graph()
	tables, row := make([]factornode.FactorID, len(g.Spaces())), make([]string, len(g.Spaces()))
	for f := range factornode.FactorID(g.Factors()) {
		child := g.Scope(f)[len(g.Scope(f))-1]
		tables[child], row[child] = f, g.VariableName(child)
	}
	var states map[factornode.Var]int
	var sample func(factornode.Var) int
	sample = func(v factornode.Var) int {
		if _, drawn := states[v]; !drawn {
			group, i := g.Locate(tables[v])
			scope, entry, size := group.Scopes.Of(i), 0, int(g.Spaces()[v].Size)
			for _, parent := range scope[:len(scope)-1] {
				entry = entry*int(g.Spaces()[parent].Size) + sample(parent)
			}
			weights := group.Table(i, make([]float64, (&factornode.Domains{Spaces: g.Spaces()}).Entries(scope))).Values
			states[v] = int(distuv.NewCategorical(weights[entry*size:][:size], random).Rand())
		}
		return states[v]
	}
	rows := csv.NewWriter(out)
	for range cases + 1 {
		if err := rows.Write(row); err != nil {
			break
		}
		states, row = map[factornode.Var]int{}, make([]string, len(row))
		for v := range factornode.Var(len(row)) {
			if state := sample(v); random.IntN(2) == 0 {
				row[v] = g.StateName(v, state)
			}
		}
	}
	rows.Flush()
	return rows.Error()
}
