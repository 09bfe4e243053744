package lent

import (
	"context"
	"iter"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/internal/format/result"
)

// Summary is the content of summary.json: Converged, Exact, Method, LogEvidence
// and the rest that docs/results.md lists. A number that has no meaning is nil.
type Summary = result.Summary

// WriteOptions says which Files are written, and whether Only some variables are.
type WriteOptions = result.Options

// The choices of WriteOptions.Files.
const (
	// WritePosteriors is the answer for each variable, and the solution file of the model's format.
	WritePosteriors = result.Posteriors
	// WriteAll adds factors.csv and defects.csv. It needs a run with Options.Accounts.
	WriteAll = result.All
	// WriteSummary is summary.json alone.
	WriteSummary = result.SummaryOnly
	// WriteTables adds a file for each plated variable, with its keys as columns.
	WriteTables = result.Tables
)

// Result is a solved model. Its methods are for one goroutine.
type Result struct {
	Summary *Summary
	// Posteriors is empty for a model with cases: each of Cases has its own.
	Posteriors
	// Answer has every row of the result by index, and the graph's names.
	Answer *factornode.Answer

	result     *result.Result
	findFactor func(string) (factornode.FactorID, bool)
}

func newResult(solved *result.Result, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	g := solved.Answer.Graph
	posteriors := Posteriors{graph: g, find: g.VariableFinder(), rowOf: solved.Answer.Variable}
	return &Result{Summary: &solved.Summary, Posteriors: posteriors, Answer: solved.Answer, result: solved, findFactor: g.FactorFinder()}, nil
}

// Posteriors gives the answer for each variable, by its name.
type Posteriors struct {
	graph *factornode.Graph
	find  func(string) (factornode.Var, bool)
	rowOf func(factornode.Topic, factornode.Var) []float64
}

// belief is empty for a name that the model lacks.
func (p Posteriors) belief(name string) Belief {
	v, found := p.find(name)
	if !found {
		return Belief{}
	}
	return result.BeliefOf(p.graph, v, p.rowOf)
}

// Probabilities returns the posterior of a discrete variable by the names of its states, or nil if there is none.
func (p Posteriors) Probabilities(variable string) map[string]float64 {
	return p.belief(variable).Probabilities
}

// State returns the state of a discrete variable in the best assignment, or "" if there is none.
func (p Posteriors) State(variable string) string { return p.belief(variable).State }

// Mean returns the components of a continuous variable's mean, or of its best value, or nil if there is none.
func (p Posteriors) Mean(variable string) []float64 { return p.belief(variable).Mean }

// Covariance returns the covariance of a continuous variable row by row, or nil if there is none.
func (p Posteriors) Covariance(variable string) []float64 { return p.belief(variable).Covariance }

// Parameter returns the value that was learned for a parameter, a matrix row by row, or nil if there is none.
func (r *Result) Parameter(name string) []float64 { return r.belief(name).Estimate }

// Case is the answer to one row of evidence.
type Case struct {
	Name string
	// Solved is false for evidence that is impossible, and for a case that a stopped job did not reach. Status says which, as cases.csv does.
	Solved bool
	Status string
	// LogValue is the log evidence, or under MAP the log value of the best assignment.
	LogValue float64
	Posteriors
}

// Cases yields the answers to the rows that Model.ReadCases read, in their order.
func (r *Result) Cases() iter.Seq[Case] {
	return func(yield func(Case) bool) {
		cases := r.graph.Cases()
		for c := 0; cases != nil && c < cases.Count; c++ {
			one := Case{Name: string(cases.Names.Append(nil, c)), Posteriors: r.Posteriors}
			one.Status, one.LogValue = result.CaseStatus(r.Answer, c)
			one.Solved = one.Status == result.CaseSolved
			one.rowOf = func(topic factornode.Topic, v factornode.Var) []float64 { return r.Answer.Case(topic, c, v) }
			if !yield(one) {
				return
			}
		}
	}
}

// Account is what one factor paid: its row of factors.csv, and its rows of defects.csv by channel.
type Account struct {
	energy.Account
	Defects map[string]float64
}

// Account returns that of a factor. There is none unless the model was solved with Options.Accounts.
func (r *Result) Account(factor string) (account Account, found bool) {
	f, found := r.findFactor(factor)
	if !found || r.Answer.Factor(factornode.Accounts, f) == nil {
		return account, false
	}
	row, defects := r.Answer.Factor(factornode.Accounts, f), r.Answer.Factor(factornode.Defects, f)
	account = Account{energy.Account{Loss: row[0], Gap: row[1], Energy: row[2], Entropy: row[3]}, map[string]float64{}}
	if defects == nil {
		defects = make([]float64, len(r.graph.Scope(f)))
	}
	for channel, defect := range defects {
		account.Defects[r.graph.ChannelName(f, channel)] = defect
	}
	return account, true
}

// Write puts the result files in dir, in place of those of any earlier result there.
func (r *Result) Write(ctx context.Context, dir string, options WriteOptions) error {
	return r.result.Write(ctx, dir, options)
}
