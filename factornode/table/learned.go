package table

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
)

func init() { factornode.Kinds.Register(func() factornode.Batch { return &learned{} }) }

// Learnable returns a Bayesian network like g in which each row of each table is
// a parameter that starts where it is. A table gives the probabilities of its last
// channel. Its zeros stay, and each other entry gets the pseudocount.
func Learnable(g *factornode.Graph, pseudocount float64) (learnable *factornode.Graph, err error) {
	defer factornode.Recover(&err)
	if len(g.Parameters()) > 0 {
		return nil, factornode.Errorf(factornode.BadInput, "--learn fits the tables of a network: a model with parameters learns them without it")
	}
	learnable = g.Clone()
	groups := g.Groups()
	for i := range groups {
		if _, clamps := groups[i].Batch.(factornode.Clamping); clamps {
			continue
		}
		batch := &learned{}
		for factor := range groups[i].Batch.Len() {
			p, err := addRows(learnable, &groups[i], factor, pseudocount)
			if err != nil {
				return nil, err
			}
			batch.offsets, batch.rows, batch.states = append(batch.offsets, p.Offset), append(batch.rows, p.Count), append(batch.states, p.Size)
		}
		learnable.Replace(i, batch)
	}
	return learnable, nil
}

// addRows adds the parameter whose items are the rows of one table, named by the states of the parents.
func addRows(g *factornode.Graph, group *factornode.Group, factor int, pseudocount float64) (factornode.Parameter, error) {
	scope, name := group.Scopes.Of(factor), g.FactorName(group.ID(factor))
	if _, tabular := group.Batch.(factornode.Tabular); !tabular || len(scope) == 0 {
		return factornode.Parameter{}, factornode.Errorf(factornode.BadInput, "--learn fits conditional tables, and %s is not one", name)
	}
	domains := factornode.Domains{Spaces: g.Spaces()}
	table := group.Table(factor, make([]float64, domains.Entries(scope)))
	family := factornode.Family{Names: factornode.Indexed(name), Start: slices.Clone(table.Values)}
	parents, states := scope[:len(scope)-1], domains.Size(scope[len(scope)-1])
	for row := range slices.Chunk(family.Start, states) {
		for i := range row {
			if table.Logs {
				row[i] = math.Exp(row[i])
			}
		}
		// Published networks round their rows to a few digits.
		const slack = 0.01
		sum := floats.Sum(row)
		if math.Abs(sum-1) > slack {
			return factornode.Parameter{}, factornode.Errorf(factornode.BadInput,
				"--learn fits conditional tables, but a row of %s adds up to %v rather than 1", name, sum)
		}
		floats.Scale(1/sum, row)
		family.Names.Texts = append(family.Names.Texts, strings.Join(g.StateNames(parents, len(family.Names.Texts)), "]["))
	}
	if len(parents) == 0 {
		family.Names = factornode.Named(name + "[]")
	}
	return g.AddParameter(family, factornode.Parameter{
		Constraint: factornode.Simplex, Size: states, Count: len(family.Start) / states, Conjugate: true, Pseudocount: pseudocount,
	})
}

// Fitted returns the table that was learned for a factor of a Learnable graph, or nil for a clamp.
func Fitted(answer *factornode.Answer, f factornode.FactorID) (table []float64) {
	// There is a parameter for each factor but the clamps.
	index := int(f)
	for _, group := range answer.Graph.Groups() {
		if _, clamps := group.Batch.(factornode.Clamping); clamps && group.ID(0) <= f {
			if f < group.ID(group.Batch.Len()) {
				return nil
			}
			index -= group.Batch.Len()
		}
	}
	p := answer.Graph.Parameters()[index]
	for row := range factornode.Var(p.Count) {
		table = append(table, answer.Variable(factornode.Estimates, p.First+row)...)
	}
	return table
}

// learned is tables whose rows are the items of a simplex parameter each.
type learned struct {
	// offsets has the first slot of each table. A row has its probabilities and then their logs.
	offsets, rows, states []int
	slots                 []float64
}

func (*learned) Kind() string { return "learned-table" }

func (l *learned) Len() int { return len(l.offsets) }

func (l *learned) Check(factor int, channels []factornode.Space) error {
	return checkShape(l.rows[factor]*l.states[factor], channels)
}

func (l *learned) Select(factors []int32) factornode.Batch {
	return &learned{
		offsets: factornode.Pick(l.offsets, 1, factors), rows: factornode.Pick(l.rows, 1, factors),
		states: factornode.Pick(l.states, 1, factors), slots: l.slots,
	}
}

func (l *learned) Code(c *codec.Codec) { codec.Numbers(c, &l.offsets, &l.rows, &l.states) }

func (l *learned) Tune(slots []float64) { l.slots = slots }

func (l *learned) Table(factor int, scratch []float64) factornode.Table {
	states := l.states[factor]
	for row := range l.rows[factor] {
		copy(scratch[row*states:][:states], l.slots[l.offsets[factor]+2*row*states:])
	}
	return factornode.Table{Values: scratch}
}

// Attend counts: the gradient by the log of an entry is its posterior.
func (l *learned) Attend(factors []int32, posteriors []float64, tally *factornode.Tally) {
	for _, factor := range factors {
		states := l.states[factor]
		for row := range l.rows[factor] {
			floats.Add(tally.Gradient[l.offsets[factor]+(2*row+1)*states:][:states], posteriors[:states])
			posteriors = posteriors[states:]
		}
	}
}
