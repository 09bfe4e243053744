package yaml

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/circuit"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/yaml/syntax"
)

// training is the state of a model that has a network, an inversion or a section training.
// Every statement of such a model becomes a circuit, for the gradient method.
type training struct {
	settings map[string]*syntax.Item
	networks []*network
	// calls has each distinct call of a network, and sources the call of each output.
	calls   map[string]*call
	sources map[node]*call
	// saved has the rows of --parameters for networks and beliefs, by family.
	saved map[string][]savedValue
}

// gradients makes the model one for the gradient method.
func (c *compiler) gradients() *training {
	if c.training == nil {
		c.training = &training{settings: map[string]*syntax.Item{}, calls: map[string]*call{}, sources: map[node]*call{}, saved: map[string][]savedValue{}}
	}
	return c.training
}

func (c *compiler) declareSetting(key, value *syntax.Item) {
	choose(key, "a setting of training", []string{"optimiser", "epochs", "batch", "rate", "draws", "precision"})
	c.gradients().settings[key.Text] = value
}

// prepareTraining follows the shaping of symbols. A variable without an inversion gets a belief as a parameter does.
func (c *compiler) prepareTraining() {
	if c.training == nil {
		return
	}
	for _, n := range c.training.networks {
		c.shapeNetwork(n)
	}
	for _, s := range c.symbolOrder {
		switch {
		case s.inversion == nil && s.discrete:
			s.Fail("in a model that is solved by gradients, the discrete variable %s needs an inversion, such as inversion: amortised(...)", s.name)
		case s.inversion != nil && s.Constraint != factornode.Unbounded:
			s.typed.Expect("real, vector(n), categorical(n) or boolean for a variable with an inversion", s.typed.Quoted(), "")
		}
		s.learned = s.inversion == nil
	}
	t, settings := c.model.Graph.Training(), c.training.settings
	t.Optimiser = factornode.Optimiser(choose(settings["optimiser"], "an optimiser", factornode.Optimisers[:]))
	t.Epochs, t.Batch, t.Draws = c.countOr(settings["epochs"], 0), c.countOr(settings["batch"], 0), c.countOr(settings["draws"], 0)
	t.Precise = choose(settings["precision"], "a precision", []string{"mixed", "double"}) == 1
	t.Rate = c.annealing(settings["rate"].Expr())
}

func (c *compiler) countOr(item *syntax.Item, otherwise int) int {
	if item == nil {
		return otherwise
	}
	return c.count(item.Expr(), 1, 1e8)
}

// number returns the value of a constant expression that is not negative.
func (c *compiler) number(e *expr) float64 {
	x, fixed := c.Constant(c.binder(e.Place).scalar(e))
	if !fixed || !(x >= 0) || math.IsInf(x, 0) {
		e.Expect("a constant from 0 up", e.Quoted(), "")
	}
	return x
}

// annealing reads a constant, anneal(from, to) or anneal(from, to, share of the training). It is zero for nil.
func (c *compiler) annealing(e *expr) energy.Annealing {
	switch {
	case e == nil:
		return energy.Annealing{}
	case !e.Is("anneal"):
		return energy.Constant(c.number(e))
	case len(e.Args) == 2:
		return energy.Annealing{From: c.number(e.Args[0]), To: c.number(e.Args[1]), Over: 1}
	case len(e.Args) != 3 || c.number(e.Args[2]) == 0 || c.number(e.Args[2]) > 1:
		e.Expect("anneal(from, to), or anneal(from, to, share) with a share above 0 and at most 1", e.Quoted(), "")
	}
	return energy.Annealing{From: c.number(e.Args[0]), To: c.number(e.Args[1]), Over: c.number(e.Args[2])}
}

// addTrained stands in for the search for closed forms, and adds everything that is learned.
func (c *compiler) addTrained() {
	for _, n := range c.training.networks {
		for _, s := range n.priors {
			c.bindPrior(s)
		}
	}
	for _, s := range c.symbolOrder {
		if s.usage.read = len(s.tables) > 0; s.learned && s.inversion != nil {
			s.Fail("%s has an inversion, so a discrete variable cannot choose among its items", s.name)
		}
	}
	c.addParameters()
	for _, n := range c.training.networks {
		c.addNetwork(n)
	}
	for _, family := range keysOf(c.training.saved) {
		syntax.Place{File: c.options.Parameters, Line: c.training.saved[family][0].line}.Fail("the model has no parameter %s", format.Quote(family))
	}
}

// addParameter adds a learned symbol. Under the gradient method a belief is saved among
// the parameters, unless its items are rows of a table, which another table does not share.
func (c *compiler) addParameter(s *symbol) (factornode.Parameter, error) {
	if c.training == nil || s.point || slices.ContainsFunc(s.plates, func(p *plate) bool { return p.table != nil }) {
		return c.model.Graph.AddParameter(c.family(s), s.Parameter)
	}
	s.Frozen = c.training.saved[s.name] != nil
	return circuit.AddParameter(c.model.Graph, c.family(s), s.Parameter, c.savedValues(s.Frozen))
}
