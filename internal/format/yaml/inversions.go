package yaml

import (
	"fmt"
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/circuit"
	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/factornode/inversion"
	"github.com/lent-inference/lent/internal/format/yaml/syntax"
)

// levelName is what the expression of a denoiser calls the standard deviation of the noise.
const levelName = "level"

// inverter is what a variable says under inversion and coupling. A statement of its own binds it.
type inverter struct {
	symbol   *symbol
	fields   map[string]*syntax.Item
	coupling *syntax.Item
	denoiser *expr

	// outputs has the numbers of the belief, or the residual. noise has what the denoiser predicts at level.
	outputs, noise []node
	level          *channel
}

func (c *compiler) declareInversion(s *symbol, fields map[string]*syntax.Item) {
	if item := fields["activation"]; item != nil {
		item.Fail("only a network has an activation")
	}
	if fields["inversion"] == nil || fields["inversion"].Text == "exact" {
		if item := fields["coupling"]; item != nil && item.Text != "exact" {
			item.Fail("a coupling belongs to an inversion: give %s one", s.name)
		}
		return
	}
	if s.point {
		fields["inversion"].Fail("a parameter has no inversion: move %s to variables", s.name)
	}
	own := fields["inversion"].Fields("is", "weight", "steps", "denoiser", "levels", "together", "strength")
	s.inversion = &inverter{symbol: s, fields: own, coupling: fields["coupling"], denoiser: own["denoiser"].Expr()}
	c.gradients()
	c.statements = append(c.statements, &statement{
		Place: fields["inversion"].Place, sort: inverting, name: s.name + ".inversion", head: s.head,
		right: own["is"].Expr(), anneal: own["weight"].Expr(), inverter: s.inversion,
	})
}

// own returns the variable at its own plates, as in z[i].
func (v *inverter) own() *expr {
	e := &expr{Place: v.symbol.Place, Form: syntax.Name, Name: v.symbol.name}
	for _, p := range v.symbol.head {
		e = &expr{Place: e.Place, Form: syntax.Index, Args: []*expr{e, p}}
	}
	return e
}

func (s *statement) bindInversion() {
	v, e, declared := s.inverter, s.right, len(s.plates)
	s.value(v.own())
	switch space := v.symbol.space(); {
	case e.Form == syntax.Name && e.Name == "trivial":
		v.outputs = s.prior()
	case e.Is("amortised") && len(e.Args) > 0:
		if v.outputs = s.all(s.concatenation(e)); len(v.outputs) != space.Summary() {
			what := map[bool]string{true: "the log weight of each state", false: "each mean and then the log of each standard deviation"}[space.IsDiscrete()]
			e.Expect(fmt.Sprintf("%d numbers for %s: %s", space.Summary(), v.symbol.name, what), fmt.Sprint(len(v.outputs)), "")
		}
	case e.Is("solver", "proximal") && len(e.Args) > 0 && !space.IsDiscrete():
		v.outputs = nil
		for _, name := range e.Args {
			v.outputs = append(v.outputs, s.residualOf(name)...)
		}
	default:
		e.Expect("exact, trivial, amortised(numbers), or for a real variable solver(factors) or proximal(factors)", e.Quoted(), "")
	}
	if e.Is("proximal") != (v.denoiser != nil) {
		e.Fail("a proximal inversion needs a denoiser, and no other takes one")
	} else if v.denoiser != nil {
		s.bindDenoiser()
	}
	if len(s.plates) > declared {
		e.Fail("this repeats over the plate %s, which %s does not have", s.plates[declared].name, v.symbol.name)
	}
	// The output is the last channel.
	s.channels = append(s.channels[1:], s.channels[0])
}

// borrow binds a factor again, with this statement's channels.
func (s *statement) borrow(factor *statement) *statement {
	t := *factor
	t.bound = bound{binder: s.binder, power: formula.One, output: -1}
	if t.bindFactor(); t.where != nil {
		t.power = s.Select(s.scalar(t.where), t.power, formula.Zero)
	}
	return &t
}

// prior returns the numbers of the belief that the variable's own factor gives it.
func (s *statement) prior() []node {
	own := s.inverter.own()
	at := slices.IndexFunc(s.statements, func(t *statement) bool {
		return t.sort == factorStatement && t.left != nil && t.left.String() == own.String()
	})
	if at >= 0 {
		if t := s.borrow(s.statements[at]); t.law.states != nil {
			return t.logProbabilities()
		} else if t.law.sd != nil {
			return append(s.all(t.law.mean), each(t.law.sd, s.Log)...)
		}
	}
	s.right.Fail("the trivial inversion draws from the prior, so it needs a factor %s ~ Normal(...), or one with a discrete distribution", own)
	return nil
}

func (s *statement) residualOf(name *expr) []node {
	var names []string
	for _, factor := range s.statements {
		if factor.sort != factorStatement {
			continue
		}
		if names = append(names, factor.name); name.Form == syntax.Name && factor.name == name.Name {
			t := s.borrow(factor)
			if residual := t.vectorEnergy(t.density(nil)).residual; residual != nil {
				return residual
			}
			name.Fail("%s has no residual: it must be normal, or an Energy under the squared norm", name.Name)
		}
	}
	name.Unknown("the name of a factor", name.String(), names)
	return nil
}

// bindDenoiser reads the noise level as one more channel, which the factor does not have.
func (s *statement) bindDenoiser() {
	v := s.inverter
	if first, taken := s.names[levelName]; taken {
		first.Fail("in a model with a denoiser, the name %s is that of the noise level", levelName)
	}
	level := &symbol{name: levelName, scalar: true, Parameter: factornode.Parameter{Size: 1}, tables: map[aspect]int32{}}
	v.level = &channel{symbol: level, inputs: []node{s.Input(continuous)}}
	s.symbols[levelName], s.channels = level, append(s.channels, v.level)
	if v.noise = s.all(s.value(v.denoiser)); len(v.noise) != v.symbol.Size {
		v.denoiser.Expect(fmt.Sprintf("the noise that it predicts in each of the %d components of %s", v.symbol.Size, v.symbol.name), fmt.Sprint(len(v.noise), " numbers"), "")
	}
	delete(s.symbols, levelName)
	s.channels = slices.DeleteFunc(s.channels, func(ch *channel) bool { return ch == v.level })
}

func (s *statement) inversionKind(p *piece) factornode.Batch {
	v := s.inverter
	edge := inversion.Edge{Circuit: s.circuit(p, v.outputs), Annealing: s.annealing(s.anneal)}
	switch {
	case v.coupling != nil:
		edge.Coupled = factornode.Coupling(choose(v.coupling, "a coupling", factornode.Couplings[:]))
	case v.denoiser != nil:
		edge.Coupled = factornode.Diagonal
	case v.symbol.discrete:
		edge.Coupled = factornode.Summed
	}
	if !s.right.Is("solver", "proximal") {
		return &inversion.Amortised{Edge: edge}
	}
	search := inversion.Search{Edge: edge, Start: s.startCircuit(p, edge.Signature()), Iterations: s.countOr(v.fields["steps"], 100)}
	if v.denoiser == nil {
		return &inversion.Solver{Search: search}
	}
	kind := &inversion.Proximal{
		Search: search, Denoiser: s.circuit(p, v.noise, v.level), Levels: s.levels(v.fields["levels"].Expr()), Strength: 1,
		Together: choose(v.fields["together"], "true or false", []string{"false", "true"}) == 1,
	}
	if e := v.fields["strength"].Expr(); e != nil {
		kind.Strength = s.number(e)
	}
	return kind
}

// startCircuit returns the circuit that gives each row its variable's start, or none if it has none.
func (s *statement) startCircuit(p *piece, channels factornode.Signature) (start circuit.Circuit) {
	var values []float64
	for last := len(channels) - 1; last < len(p.scopes); last += len(channels) {
		values = append(values, s.model.Graph.Start(p.scopes[last])...)
	}
	if values == nil {
		return start
	}
	inputs := make([]node, s.inverter.symbol.Size)
	for i := range inputs {
		inputs[i] = s.Input(data)
	}
	start.Count, start.Channels = p.places.count, channels
	start.Add(circuit.NewFormula(s.Builder, nil, inputs, inputs...), circuit.Wires(circuit.Column(0), len(inputs)), values)
	return start
}

// levels reads a list of noise levels, or falling(first, last, count) for levels in equal ratios.
func (s *statement) levels(e *expr) (levels []float64) {
	switch {
	case e != nil && e.Form == syntax.List:
		for _, level := range e.Args {
			levels = append(levels, s.number(level))
		}
	case e != nil && e.Is("falling") && len(e.Args) == 3:
		first, last, count := s.number(e.Args[0]), s.number(e.Args[1]), s.count(e.Args[2], 2, 1e4)
		for i := range count {
			levels = append(levels, first*math.Pow(last/first, float64(i)/float64(count-1)))
		}
	default:
		s.Fail("a proximal inversion needs levels: a list of noise levels, or falling(first, last, count)")
	}
	return levels
}
