// Package expectation is expectation propagation with one Gaussian for each
// variable, as a family of package iteration. It takes Projected kinds, and linear
// residuals, each row of which is a Gaussian weight on a projection.
//
// A factor sees each of its variables only along one direction, so whatever the
// variable's size, a message is two numbers: the precision and the shift of a
// Gaussian over that channel's term of the argument.
package expectation

//go:generate go run ./gen

import (
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/factornode/iteration"
	"github.com/lent-inference/lent/internal/adjacency"
)

// mostEdgesInHistory is the most for which acceleration keeps copies of all messages. Tests lower it.
var mostEdgesInHistory = 2 << 20

// Needs tells whether a kind can be solved by expectation propagation and by nothing exact.
func Needs(kind factornode.Batch) bool {
	_, projected := kind.(factornode.Projected)
	return projected
}

func takes(kind factornode.Batch) bool {
	residual, ok := kind.(factornode.Residual)
	if scalarised, has := kind.(factornode.Scalarised); has && scalarised.Scalarisation() != (energy.SquaredNorm{}) {
		ok = false
	}
	return Needs(kind) || ok && residual.Linear()
}

// Plan returns expectation propagation on a part, or an error that names a factor that it cannot take.
func Plan(part factornode.Part, options factornode.Options, runner factornode.Runner) (factornode.Stage, error) {
	arity, err := WidestFactor(part)
	if err != nil {
		return factornode.Stage{}, err
	}
	if err := checkAnchored(part); err != nil {
		return factornode.Stage{}, err
	}
	_, edges := part.Wiring().Degrees()
	onMeans := edges > mostEdgesInHistory
	method := iteration.Method{
		Name:    "expectation propagation",
		Figures: []factornode.Figure{factornode.LogEvidence, factornode.FreeEnergy},
		// All the variables of a factor answer the same misfit at once, so together they overshoot by up to their number.
		Damping: max(0, 1-1.8/float64(arity)),
		Width:   func(size int32) int { return width(int(size)) },
		Work:    work,
		Build: func(share iteration.Share, composer *factornode.Composer) (iteration.Region, float64) {
			r := &region{at: options.Temperature, copies: share.Copies, border: share.Border, free: len(share.Variables), onMeans: onMeans}
			r.Composite, _ = composer.Compose(share.Variables, share.Factors)
			r.sortIntoStripes()
			return r, r.bytes()
		},
		Acceleration: iteration.OnMessages,
	}
	if onMeans {
		// The messages that the means do not show must have time to follow them.
		method.Acceleration = iteration.Acceleration{Stride: 10, Depth: 6}
	}
	if options.Temperature == belief.Max {
		method.Figures[0] = factornode.MapLogValue
	} else if arity > 1 {
		method.Notes = []factornode.Note{{Message: "Expectation propagation keeps one Gaussian for each variable, and ignores the correlations between variables."}}
	}
	return iteration.Plan(part, options, runner, method)
}

// WidestFactor returns the most channels that a factor has, or the error of a factor that does not fit the method.
func WidestFactor(part factornode.Part) (arity int, err error) {
	arity = 1
	for group, ids := range part.Groups() {
		if !takes(group.Batch) {
			return 0, factornode.Errorf(factornode.NoAnswer,
				"no method can take {factors}, of the kind %q, together with Probit, Logit and their like: beside those, "+
					"every factor must be a Normal whose mean is linear in real variables", group.KindName()).WithFactors(ids...)
		}
		arity = max(arity, len(group.Batch.(factornode.Continuous).Signature()))
	}
	return arity, nil
}

// width counts the natural parameters of a belief: its shift, and then its precision row by row.
func width(size int) int { return size + size*size }

// work estimates the nanoseconds that a factor takes in a sweep.
func work(scope, sizes []int32) float64 {
	total := 10.0
	for _, v := range scope {
		total += 6 + 2*float64(sizes[v])*float64(sizes[v])
	}
	return total
}

// sortIntoStripes orders the factors of a large cell by stripes of its variables. They are in the order of one
// of their variables already, so both ends of a factor then stay in cache, even in a graph without neighbourhoods.
func (r *region) sortIntoStripes() {
	const stripeBits = 13
	stripes := len(r.Variables)>>stripeBits + 1
	for g := 0; stripes > 2 && g < len(r.Groups); g++ {
		group := &r.Groups[g]
		if group.Scopes.Arity < 2 {
			continue
		}
		keys := make([]int32, group.Batch.Len())
		for row := range keys {
			keys[row] = int32(slices.Min(group.Scopes.Of(row))) >> stripeBits
		}
		rows := adjacency.Group(keys, stripes).Items
		ids := make([]factornode.FactorID, len(rows))
		for i, row := range rows {
			ids[i] = group.ID(int(row))
		}
		scopes := factornode.Wired(group.Scopes.Arity, factornode.Pick(group.Scopes.Vars, group.Scopes.Arity, rows)...)
		*group = factornode.NewGroup(group.Batch.Select(rows), scopes, ids)
	}
}
