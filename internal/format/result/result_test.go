package result

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/formattest"
	"github.com/lent-inference/lent/internal/jobtest"
)

// sample returns a result with rows in every topic, made from a header that has been through its bytes.
func sample(t testing.TB, at belief.Temperature) *Result {
	g := &factornode.Graph{}
	_, err := g.AddDiscrete(`=cmd("a,b")`, "-1.5", "-x")
	jobtest.Must(t, err)
	_, err = g.AddDiscrete("kind[0]", "'q", " pad")
	jobtest.Must(t, err)
	_, err = g.AddVariables(factornode.Family{Names: factornode.Indexed("level")}, factornode.Real(1), factornode.Real(2))
	jobtest.Must(t, err)
	jobtest.Must(t, table.Add(g, "@pair", []factornode.Var{0, 1}, 1, 2, 3, 4))

	var out factornode.Output
	out.Section(factornode.Values).Add(2, 1e-300)
	out.Section(factornode.Values).Add(3, 1, 2)
	if at == belief.Max {
		out.Section(factornode.Values).Add(0, 1)
	} else {
		out.Section(factornode.Probabilities).Add(1, 1, 0)
		out.Section(factornode.Probabilities).Add(0, 1.0/3, 2.0/3)
		out.Section(factornode.Covariances).Add(2, 9)
		out.Section(factornode.Covariances).Add(3, 4, 0.5, 0.5, 3)
		out.Section(factornode.VarianceErrors).Add(2, 0.25)
		out.Section(factornode.Outliers).Add(0, 50, 0)
		out.Section(factornode.Defects).Add(0, 0, 0.125)
	}
	out.Charge(0, energy.Account{Loss: 1, Gap: 2, Energy: 3.5, Entropy: 1}, true)
	out.Entry.ChargeEdge(0, 1, 0.125, true)
	out.Entry.VariableEntropy = 0.25

	var header Header
	sent := &Header{Model: (&format.Model{Graph: g, Notes: []string{"read"}}).Outline(), Temperature: at, Factors: 1, Stages: []Stage{{Cells: 2}}}
	jobtest.Must(t, codec.Unmarshal(codec.Marshal(sent), &header))
	result, err := New(&header, factornode.Status{
		Figures: map[factornode.Figure]float64{factornode.FreeEnergy: 3, factornode.LogEvidence: math.Inf(1), "bound": 7},
		Notes:   []factornode.Note{*factornode.Errorf(0, "doubt {variables}").WithVariables(2)},
	}, []factornode.Output{out})
	jobtest.Must(t, err)
	return result
}

func listing(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	jobtest.Must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func wantFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
			t.Errorf("%s: got\n%s(%v), want\n%s", name, got, err, want)
		}
	}
}

func TestEveryFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "result")
	jobtest.Must(t, Check(dir))
	jobtest.Must(t, sample(t, belief.Sum).Write(t.Context(), dir, Options{Files: All}))
	const odd = `"'=cmd(""a,b"")"`
	wantFiles(t, dir, map[string]string{
		"probabilities.csv": "variable,state,probability\n" + odd + ",-1.5,0.3333333333333333\n" + odd + ",'-x,0.6666666666666666\n" +
			"kind[0],''q,1\nkind[0],\" pad\",0\n",
		"moments.csv":         "variable,component,mean,variance\nlevel[0],0,1e-300,9\nlevel[1],0,1,4\nlevel[1],1,2,3\n",
		"covariances.csv":     "variable,row,column,value\nlevel[1],0,0,4\nlevel[1],0,1,0.5\nlevel[1],1,0,0.5\nlevel[1],1,1,3\n",
		"variance_errors.csv": "variable,component,standard_error\nlevel[0],0,0.25\n",
		"outliers.csv":        "factor,from,to,chi2,weight\n'@pair," + odd + ",kind[0],50,0\n",
		"factors.csv":         "factor,kind,loss,gap,energy,entropy\n'@pair,table,1,2,3.5,1\n",
		"defects.csv":         "factor,channel,variable,defect\n'@pair," + odd + "," + odd + ",0\n'@pair,kind[0],kind[0],0.125\n",
	})

	text, err := os.ReadFile(filepath.Join(dir, summaryFile))
	jobtest.Must(t, err)
	var fields map[string]json.RawMessage
	jobtest.Must(t, json.Unmarshal(text, &fields))
	for name, want := range map[string]string{
		"log_evidence": "null", "bound": "7", "loop_correction": "0.25", "total_defect": "0.125", "cells": "2",
		"notes": `["read","doubtlevel[0]"]`, "largest_defects": `[{"factor":"@pair","channel":"kind[0]","variable":"kind[0]","defect":0.125}]`,
	} {
		if got := strings.Join(strings.Fields(string(fields[name])), ""); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}

	jobtest.Must(t, sample(t, belief.Max).Write(t.Context(), dir, Options{Only: []string{"level[1]", `=cmd("a,b")`}}))
	wantFiles(t, dir, map[string]string{"assignment.csv": "variable,component,value\n" + odd + ",0,'-x\nlevel[1],0,1\nlevel[1],1,2\n"})
}

func TestANewResultReplacesTheOldAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"factors.csv", "notes.txt"} {
		jobtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600))
	}
	jobtest.Must(t, sample(t, belief.Sum).Write(t.Context(), dir, Options{}))
	before := listing(t, dir)

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	if err := sample(t, belief.Max).Write(interrupted, dir, Options{}); !errors.Is(err, context.Canceled) || listing(t, dir) != before {
		t.Errorf("an interrupted write gave %v and left %s", err, listing(t, dir))
	}

	jobtest.Must(t, sample(t, belief.Max).Write(t.Context(), dir, Options{Inputs: []string{filepath.Join(dir, "moments.csv")}}))
	if got, want := listing(t, dir), "assignment.csv factors.csv moments.csv notes.txt summary.json"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASwapThatWasCutShortLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	jobtest.Must(t, sample(t, belief.Sum).Write(t.Context(), dir, Options{}))
	stage := filepath.Join(dir, staging)
	jobtest.Must(t, sample(t, belief.Max).Write(t.Context(), stage, Options{}))
	jobtest.Must(t, os.Rename(filepath.Join(dir, summaryFile), filepath.Join(stage, replacedSummary)))
	jobtest.Must(t, os.Rename(filepath.Join(stage, "assignment.csv"), filepath.Join(dir, "assignment.csv")))

	jobtest.Must(t, sample(t, belief.Sum).Write(t.Context(), dir, Options{Files: SummaryOnly}))
	if got := listing(t, dir); got != summaryFile {
		t.Errorf("got %s", got)
	}
}

func TestSelectTakesFamiliesAndSuggests(t *testing.T) {
	g := sample(t, belief.Sum).Model.Graph
	if got, err := Select(g, []string{"level", "kind[0]", "level[0]"}); err != nil || len(got) != 3 || got[0] != 1 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Select(g, []string{"level[2]"}); err == nil || !strings.Contains(err.Error(), `did you mean "level[0]"`) {
		t.Errorf("got %v", err)
	}
}

func TestTablesJoinByKeyAndSpareTheUsersFiles(t *testing.T) {
	g := &factornode.Graph{}
	grid := factornode.Grid{Axes: []factornode.Axis{
		{Count: 2, Keys: []factornode.Key{{Plate: "team", Texts: []string{"007", "Korea, South"}}}},
		{Count: 1, Keys: []factornode.Key{{Plate: "state"}}},
	}}
	var out factornode.Output
	for _, family := range []struct {
		name  string
		space factornode.Space
	}{{"skill", factornode.Real(1)}, {"moments", factornode.Discrete(1)}, {"../centre", factornode.Real(2)}} {
		_, err := g.AddVariables(factornode.Family{Names: factornode.Names{Prefix: family.name, Grid: grid}}, family.space, family.space)
		jobtest.Must(t, err)
	}
	for v := range int32(2) {
		out.Section(factornode.Values).Add(v, float64(v))
		out.Section(factornode.Covariances).Add(v, 4)
		out.Section(factornode.Probabilities).Add(2+v, 1)
		out.Section(factornode.Estimates).Add(4+v, 5, 6)
	}
	result, err := New(&Header{Model: &format.Model{Graph: g}}, factornode.Status{}, []factornode.Output{out})
	jobtest.Must(t, err)
	dir := t.TempDir()
	jobtest.Must(t, os.WriteFile(filepath.Join(dir, "skill.csv"), []byte("mine"), 0o600))
	for range 2 {
		jobtest.Must(t, result.Write(t.Context(), dir, Options{Files: Tables, Only: []string{"skill", "moments[007]", "../centre[007]"}}))
		wantFiles(t, dir, map[string]string{
			"skill.csv":          "mine",
			"skill.result.csv":   "team,state,mean,sd\n007,0,0,2\n\"Korea, South\",0,1,2\n",
			"moments.result.csv": "team,state_,state,probability\n007,0,0,1\n",
			"..%2Fcentre.csv":    "team,state,component,value\n007,0,0,5\n007,0,1,6\n",
			"parameters.csv":     "parameter,component,value\n../centre[007][0],0,5\n../centre[007][0],1,6\n",
		})
	}
}

func TestStartGoesByName(t *testing.T) {
	for _, at := range []belief.Temperature{belief.Sum, belief.Max} {
		dir := t.TempDir()
		jobtest.Must(t, sample(t, at).Write(t.Context(), dir, Options{}))
		g, own := &factornode.Graph{}, []float64{7, 7, 8, 8}
		_, err := g.AddVariables(factornode.Family{Names: factornode.Named("new", "level[1]"), Start: own}, factornode.Real(2), factornode.Real(2))
		jobtest.Must(t, err)
		jobtest.Must(t, Start(&format.Model{Graph: g}, dir))
		if family, _ := g.Family(0); !slices.Equal(family.Start, []float64{7, 7, 1, 2}) || own[2] != 8 {
			t.Errorf("got %v, and the model's own start is now %v", family.Start, own)
		}
	}
}

func TestNaNIsNeverWritten(t *testing.T) {
	var out factornode.Output
	out.Section(factornode.Values).Add(2, math.NaN())
	if _, err := New(&Header{Model: sample(t, belief.Sum).Model}, factornode.Status{}, []factornode.Output{out}); err == nil {
		t.Error("a NaN was taken")
	}
}

func TestNoFileOfTheUsersIsReplaced(t *testing.T) {
	for _, name := range []string{MomentsFile, CovariancesFile, summaryFile} {
		dir, result := t.TempDir(), sample(t, belief.Sum)
		jobtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600))
		formattest.WantBadInput(t, result.Write(t.Context(), dir, Options{}), name+", and no earlier result there lists it")
		if wantFiles(t, dir, map[string]string{name: "mine"}); listing(t, dir) != name {
			t.Errorf("the folder has %s", listing(t, dir))
		}
		if name != CovariancesFile {
			formattest.WantBadInput(t, CheckFree(dir, result.Model.Graph, belief.Sum, Options{}), name)
		}
	}
}

func TestAnEarlierResultThatTheRunReadsIsNotReplaced(t *testing.T) {
	dir, result := t.TempDir(), sample(t, belief.Sum)
	jobtest.Must(t, result.Write(t.Context(), dir, Options{}))
	jobtest.Must(t, CheckFree(dir, result.Model.Graph, belief.Sum, Options{}))
	result.Model.Inputs = []string{filepath.Join(dir, MomentsFile)}
	formattest.WantBadInput(t, result.Write(t.Context(), dir, Options{}), "this run reads it")
}

func TestAReportReplacesOnlyAReport(t *testing.T) {
	dir := t.TempDir()
	page := []byte(`<meta name="generator" content="` + ReportMark + `">`)
	for range 2 {
		_, err := WriteReport(dir, page)
		jobtest.Must(t, err)
	}
	jobtest.Must(t, os.WriteFile(filepath.Join(dir, ReportFile), []byte("mine"), 0o600))
	_, err := WriteReport(dir, page)
	formattest.WantBadInput(t, err, "would be lost")
	if wantFiles(t, dir, map[string]string{ReportFile: "mine"}); listing(t, dir) != ReportFile {
		t.Errorf("the folder has %s", listing(t, dir))
	}
}

func FuzzStart(f *testing.F) {
	dir := f.TempDir()
	jobtest.Must(f, sample(f, belief.Sum).Write(f.Context(), dir, Options{}))
	formattest.FuzzText(f, func(t testing.TB, text string) error {
		jobtest.Must(t, os.WriteFile(filepath.Join(dir, MomentsFile), []byte(text), 0o600))
		return Start(sample(t, belief.Sum).Model, dir)
	}, "variable,component,mean\nlevel[0],0,1\nlevel[1],1,2\nlevel[1],0,3\n")
}

func TestASummaryCannotHaveFilesOutsideItsFolderRemoved(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "result")
	jobtest.Must(t, os.Mkdir(dir, 0o700))
	jobtest.Must(t, os.WriteFile(filepath.Join(parent, "mine"), []byte("mine"), 0o600))
	jobtest.Must(t, os.WriteFile(filepath.Join(dir, summaryFile), []byte(`{"task": "map", "files": ["../mine"]}`), 0o600))
	jobtest.Must(t, sample(t, belief.Sum).Write(t.Context(), dir, Options{}))
	wantFiles(t, parent, map[string]string{"mine": "mine"})
}
