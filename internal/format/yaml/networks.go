package yaml

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/circuit"
	"github.com/lent-inference/lent/factornode/formula"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/yaml/syntax"
)

// maxLayers and maxWeights limit one network.
const maxLayers, maxWeights = 64, 1 << 26

// network is a name of the type network(inputs, hidden..., outputs), under parameters or under variables.
type network struct {
	circuit.Network
	name  *expr
	typed *expr
	point bool
	// over is the plate of its outputs, if it was given one.
	over *plate
	// priors has the statements with its weights or biases on the left.
	priors []*statement
}

// call is a network applied to some formulas. Its outputs are inputs of the formulas that read them.
type call struct {
	network         *network
	inputs, outputs []node
}

func (c *compiler) declareNetwork(name *expr, plates []*expr, fields map[string]*syntax.Item, point bool) {
	n := &network{name: name, typed: fields["type"].Expr(), point: point}
	if len(plates) > 0 || len(n.typed.Args) < 2 || len(n.typed.Args) > maxLayers || fields["start"] != nil || fields["inversion"] != nil {
		n.typed.Expect("network(inputs, hidden units..., outputs), without plates, a start or an inversion", n.typed.Quoted(), "")
	}
	n.Activation = circuit.Activation(choose(fields["activation"], "an activation", circuit.Activations[:]))
	c.gradients().networks = append(c.gradients().networks, n)
}

// choose returns the place of an item's text among names, or 0 if there is no item.
func choose(item *syntax.Item, what string, names []string) int {
	if item == nil {
		return 0
	}
	at := slices.Index(names, item.Plain(what))
	if at < 0 {
		item.Unknown(what, item.Text, slices.Clone(names))
	}
	return at
}

func (c *compiler) network(name string) *network {
	if c.training != nil {
		if at := slices.IndexFunc(c.training.networks, func(n *network) bool { return n.name.Name == name }); at >= 0 {
			return c.training.networks[at]
		}
	}
	return nil
}

// shapeNetwork works out the sizes of a network, and takes its priors from among the statements.
func (c *compiler) shapeNetwork(n *network) {
	for _, size := range n.typed.Args {
		if n.over = nil; c.plates[size.Name] != nil && size.Form == syntax.Name {
			n.over = c.plate(size)
			size = &expr{Place: size.Place, Form: syntax.Number, Value: float64(n.over.count)}
		}
		n.Sizes = append(n.Sizes, c.count(size, 1, maxComponents))
	}
	weights, biases := n.Counts()
	if weights > maxWeights {
		n.typed.Fail("%s would have %d weights, and a network may have %d", n.name.Name, weights, maxWeights)
	}
	c.claim(n.name.Place, float64(weights+biases))
	c.statements = slices.DeleteFunc(c.statements, func(s *statement) bool {
		if s.sort != factorStatement || s.left == nil {
			return false
		}
		base, _ := s.left.Unroll()
		if base.Form == syntax.Name && base.Name == n.name.Name {
			n.priors = append(n.priors, s)
		}
		return slices.Contains(n.priors, s)
	})
}

// applyNetwork binds a call of a network. Its arguments are joined into one vector.
func (b *binder) applyNetwork(e *expr, n *network) value {
	inputs, outputs := n.Size()
	given := b.all(b.concatenation(e))
	if len(given) != inputs || len(e.Args) == 0 {
		e.Expect(fmt.Sprintf("%d numbers for the network %s", inputs, e.Name), strconv.Itoa(len(given)), "")
	}
	key := e.Name + fmt.Sprint(given)
	if b.training.calls[key] == nil {
		made := &call{network: n, inputs: given}
		for range outputs {
			made.outputs = append(made.outputs, b.Input(continuous|slot))
			b.training.sources[made.outputs[len(made.outputs)-1]] = made
		}
		b.training.calls[key] = made
	}
	if outputs == 1 {
		return scalarOf(b.training.calls[key].outputs[0])
	}
	v := b.vector(b.training.calls[key].outputs)
	v.over = n.over
	return v
}

// addNetwork adds the weights of a network to the graph, and the factors of their priors.
func (c *compiler) addNetwork(n *network) {
	g, name := c.model.Graph, n.name.Name
	frozen := c.training.saved[name+".weights1"] != nil
	must(n.name.Place, n.AddTo(g, name, factornode.Parameter{Posterior: !n.point, Frozen: frozen}, c.savedValues(frozen)))
	weights, biases := n.Counts()
	covered := 0
	for _, s := range n.priors {
		part, known := map[string][2]int{name: {0, weights + biases}, name + ".weights": {0, weights}, name + ".biases": {weights, biases}}[s.left.String()]
		if !known {
			s.left.Expect(fmt.Sprintf("%s, %[1]s.weights or %[1]s.biases", name), s.left.Quoted(), "")
		}
		loss := circuit.Shrink(n.Weights+part[0], part[1], c.Builder, c.atValues()(s.power))
		loss.Annealing, covered = c.annealing(s.anneal), covered+part[1]
		_, err := g.AddFactors(factornode.Named(s.name), loss, factornode.Wired(0))
		must(s.Place, err)
	}
	if !n.point && covered < weights+biases {
		n.name.Fail("%s is a variable, so its weights and biases need a prior, such as %[1]s ~ Normal(0, 1)", name)
	}
}

// bindPrior sets the statement's power to the standard deviation of a prior over weights.
func (c *compiler) bindPrior(s *statement) {
	b := c.binder(s.Place)
	if s.right.Is("Normal") && len(s.right.Args) == 2 && b.scalar(s.right.Args[0]) == formula.Zero {
		s.power = b.argument(s.right.Args[1], positive)
		if b.eachRow(nil, func(int, *formula.Machine, int) {}); len(b.plates)+len(b.channels) == 0 && s.where == nil && s.weight == nil {
			return
		}
	}
	s.right.Expect("Normal(0, sd), where sd is a constant or a parameter, without where or a fixed weight", s.right.Quoted(), "")
}

var numbered = regexp.MustCompile(`^(.*?)(\d{1,9})$`)

// expandColumns writes columns(table.p0[i], table.p63[i]) out as the vector of those cells and all between.
func (c *compiler) expandColumns(e, _ *expr) {
	if !e.Is("columns") {
		return
	}
	var ends [][]string
	for _, cell := range e.Args {
		if cell.Form == syntax.Index {
			if t, name := c.columnOf(cell.Args[0]); t != nil && t.name == e.Args[0].Args[0].Args[0].Name && numbered.MatchString(name.Name) {
				ends = append(ends, numbered.FindStringSubmatch(name.Name))
				continue
			}
		}
		break
	}
	if len(ends) != 2 || len(e.Args) != 2 || ends[0][1] != ends[1][1] || e.Args[0].Args[1].String() != e.Args[1].Args[1].String() {
		e.Expect("two cells of one row whose columns differ in their number, as columns(t.x1[i], t.x9[i])", e.Quoted(), "")
	}
	first, _ := strconv.Atoi(ends[0][2])
	last, _ := strconv.Atoi(ends[1][2])
	if last < first || last-first >= maxComponents {
		e.Fail("columns runs from a lower number to a higher one, over at most %d", maxComponents)
	}
	column, row := e.Args[0].Args[0], e.Args[0].Args[1]
	e.Name, e.Args = "vec", nil
	for number := first; number <= last; number++ {
		c.Spend()
		name := &expr{Place: column.Args[1].Place, Form: syntax.Text, Name: fmt.Sprintf("%s%0*d", ends[0][1], len(ends[0][2]), number)}
		whole := &expr{Place: column.Place, Form: syntax.Index, Args: []*expr{column.Args[0], name}}
		e.Args = append(e.Args, &expr{Place: column.Place, Form: syntax.Index, Args: []*expr{whole, row}})
	}
}

// savedValue is a row of the file of --parameters.
type savedValue struct {
	name             string
	component, value float64
	line             int
}

// keepsSaved tells whether rows of this family belong to a network or a belief, which stay in the graph when they are frozen.
func (c *compiler) keepsSaved(family string) bool {
	owner, _, _ := strings.Cut(family, ".")
	return c.network(owner) != nil || c.training != nil && c.symbols[owner] != nil && !c.symbols[owner].point
}

// savedValues returns what takes the rows of each family out of those that were kept, or nil if they are not wanted.
func (c *compiler) savedValues(wanted bool) circuit.Saved {
	if !wanted {
		return nil
	}
	return func(names factornode.Names, items, width int) []float64 {
		family, _, _ := strings.Cut(string(names.Append(nil, 0)), "[")
		values, find := slices.Repeat([]float64{math.NaN()}, items*width), names.Finder(items)
		for _, row := range c.training.saved[family] {
			item, found := find(row.name)
			at := syntax.Place{File: c.options.Parameters, Line: row.line}
			if !found || row.component != math.Trunc(row.component) || row.component < 0 || row.component >= float64(width) {
				at.Fail("the model has no component %v of %s: it was learned with other sizes or keys", row.component, format.Quote(row.name))
			}
			if values[item*width+int(row.component)] = row.value; math.IsInf(row.value, 0) || strings.HasSuffix(family, ".sd") && !(row.value > 0) {
				at.Fail("%v cannot be the value of %s", row.value, row.name)
			}
		}
		if absent := slices.IndexFunc(values, math.IsNaN); absent >= 0 {
			syntax.Place{File: c.options.Parameters}.Fail("it has no value for component %d of %s", absent%width, names.Append(nil, absent/width))
		}
		delete(c.training.saved, family)
		return values
	}
}
