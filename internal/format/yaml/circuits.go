package yaml

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/circuit"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/factornode/expression"
	"github.com/lent-inference/lent/factornode/formula"
)

// wiring turns formulas over the rows of a piece into a circuit: a step for each call of a network, and steps of formulas between.
type wiring struct {
	*statement
	piece *piece
	circuit.Circuit
	wires map[node]circuit.Wire
}

// circuit returns the circuit that computes outputs from the channels of a piece, and from any further ones.
func (s *statement) circuit(p *piece, outputs []node, further ...*channel) circuit.Circuit {
	w := wiring{statement: s, piece: p, Circuit: circuit.Circuit{Count: p.places.count}, wires: map[node]circuit.Wire{}}
	for _, ch := range slices.Concat(p.channels, further) {
		w.Channels = append(w.Channels, ch.symbol.space())
		for _, input := range ch.inputs {
			w.wires[input] = circuit.Wire(len(w.wires))
		}
	}
	if last := s.training.sources[outputs[0]]; last != nil && slices.Equal(last.outputs, outputs) {
		w.addCall(last)
	} else {
		w.addFormulas(outputs)
	}
	return w.Circuit
}

// wire returns the wire of a channel's coordinate or of a network's output, and false for any other node.
func (w *wiring) wire(n node) (circuit.Wire, bool) {
	if same, repeats := w.piece.same[n]; repeats {
		n = same
	}
	if _, wired := w.wires[n]; !wired && w.training.sources[n] != nil {
		w.addCall(w.training.sources[n])
	}
	wire, wired := w.wires[n]
	return wire, wired
}

func (w *wiring) addCall(c *call) {
	reads := make([]circuit.Wire, len(c.inputs))
	var columns, computed []node
	var places []int
	for i, input := range c.inputs {
		var wired bool
		if reads[i], wired = w.wire(input); !wired && w.Class(input)&^data == 0 {
			reads[i], columns = circuit.Column(len(columns)), append(columns, input)
		} else if !wired {
			computed, places = append(computed, input), append(places, i)
		}
	}
	if computed != nil {
		for i, wire := range w.addFormulas(computed) {
			reads[places[i]] = wire
		}
	}
	for i, wire := range w.Circuit.Add(&c.network.Network, reads, w.interleaved(w.piece.places, false, columns...)) {
		w.wires[c.outputs[i]] = wire
	}
}

func (w *wiring) addFormulas(outputs []node) []circuit.Wire {
	var moving, columns, parts []node
	outputs = each(each(outputs, w.atValues()), w.hoister(&columns, &parts))
	var reads []circuit.Wire
	w.Walk(nil, func(n node) {
		if wire, wired := w.wire(n); wired {
			moving, reads = append(moving, n), append(reads, wire)
		}
	}, outputs...)
	reads = append(reads, circuit.Wires(circuit.Column(0), len(columns))...)
	return w.Circuit.Add(circuit.NewFormula(w.Builder, moving, columns, outputs...), reads, w.interleaved(w.piece.places, false, parts...))
}

// trainedLaw binds the distributions that have another form under the gradient method.
func (b *binder) trainedLaw(e *expr) (l law, has bool) {
	switch {
	case b.training == nil:
		return l, false
	case e.Is("Normal") && len(e.Args) == 2:
		mean, sd := b.value(e.Args[0]), b.value(e.Args[1])
		b.check(e.Args[0], mean, anyNumber)
		b.check(e.Args[1], sd, positive)
		both := b.elementwise(e, func(x []node) node { return x[0] }, mean, sd)
		if both.columns > 0 {
			e.Expect("numbers or vectors", both.shape(), "")
		}
		return b.independent(mean, sd, both.rows), true
	case e.Is("Categorical") && len(e.Args) == 1 && e.Args[0].Is("softmax") && len(e.Args[0].Args) == 1:
		logits, logs := b.value(e.Args[0].Args[0]), b.vectorArgument(e.Args[0].Args[0])
		most := logs[0]
		for _, log := range logs[1:] {
			most = b.Select(less(b.Builder, most, log), log, most)
		}
		total := b.Add(most, b.Log(b.Sum(each(logs, func(log node) node { return b.Unary(formula.Exp, b.Sub(log, most)) })...)))
		return law{name: e.Name, states: logits.plate(), log: func(x value) node { return b.Sub(logits.at(x.at(formula.Zero)), total) }}, true
	}
	return l, false
}

// independent returns the law of so many normal numbers. A mean or a standard deviation that is one number serves them all.
func (b *binder) independent(mean, sd value, rows int) law {
	for _, v := range []*value{&mean, &sd} {
		if v.isScalar() {
			*v = scalarOf(v.at(formula.Zero))
		}
		v.rows = rows
	}
	return law{
		name: "Normal", rows: rows, mean: mean, sd: b.all(sd),
		log: func(x value) node {
			parts, means, sds := b.all(x), b.all(mean), b.all(sd)
			return b.dot(len(parts), func(k int) node { return b.logNormalDensity(b.Sub(parts[k], means[k]), sds[k]) }, func(int) node { return formula.One })
		},
		moments: func() []node {
			moments := append(b.all(mean), make([]node, mean.size()*mean.size())...)
			for k, x := range b.all(sd) {
				moments[mean.size()+k*(mean.size()+1)] = b.Power(x, 2)
			}
			return moments
		},
	}
}

// bindIndependent is bindLeft for normal numbers: there are as many as the left side has, and each may be empty alone.
func (s *statement) bindIndependent() {
	if s.tolerant = true; s.law.rows == 0 {
		*s.law = s.independent(s.law.mean, scalarOf(s.law.sd[0]), s.value(s.left).rows)
	}
	s.bindLeft()
	s.empties = []node{formula.One}
	for _, present := range s.presence() {
		s.empties[0] = s.Mul(s.empties[0], s.Not(present))
	}
}

// presence tells, for each part of the left side, whether a row has it.
func (s *statement) presence() []node {
	if !slices.ContainsFunc(s.cells, func(c cell) bool { return slices.ContainsFunc(c.table.columns[c.column].numbers, math.IsNaN) }) {
		return slices.Repeat([]node{formula.One}, s.outcome.size())
	}
	return each(s.all(s.outcome), func(part node) node { return s.Not(s.empty(part)) })
}

// vectorEnergy is a whitened residual and the rest of an energy, with what gives its Fisher information.
type vectorEnergy struct {
	residual            []node
	rest                node
	statistics, weights []node
}

func (s *statement) vectorEnergy(d density) (v vectorEnergy) {
	informs := func(statistic, weight node) {
		if s.Class(statistic)&^data != 0 {
			v.statistics, v.weights = append(v.statistics, statistic), append(v.weights, s.Mul(s.power, weight))
		}
	}
	switch l := s.law; {
	case l != nil && l.sd != nil:
		means, present := s.all(l.mean), s.presence()
		for k, part := range s.all(s.outcome) {
			deviation, weight := s.Sub(s.Select(present[k], part, formula.Zero), means[k]), s.Mul(s.power, present[k])
			v.residual = append(v.residual, s.Mul(s.Mul(s.Power(weight, 0.5), s.Power(l.sd[k], -1)), deviation))
			v.rest = s.Add(v.rest, s.Mul(weight, s.Shift(belief.LogTwoPi/2, s.Log(l.sd[k]))))
			informs(deviation, s.Mul(present[k], s.Power(l.sd[k], -2)))
			informs(s.Log(l.sd[k]), s.Scale(2, present[k]))
		}
		return v
	case d.deviation != nil:
		v.residual, v.rest = s.whiten(d.deviation, func(i, j int) node { return d.precision[i][j] }), d.normaliser
		return v
	case l != nil && l.states != nil:
		for _, log := range s.logProbabilities() {
			informs(log, s.Unary(formula.Exp, log))
		}
	case l != nil && l.moments != nil && l.rows == 0:
		informs(l.moments()[0], s.Power(l.moments()[1], -1))
	}
	v.rest = s.Scale(-1, d.log)
	return v
}

func (s *statement) logProbabilities() (logs []node) {
	for state := range s.law.states.count {
		logs = append(logs, s.law.log(scalarOf(s.Number(float64(state)))))
	}
	return logs
}

func (s *statement) lossKind(p *piece) factornode.Batch {
	v := s.vectorEnergy(p.density)
	loss := &circuit.Loss{Scalariser: energy.SquaredNorm{}, Annealing: s.annealing(s.anneal), Output: -1}
	if s.output >= 0 {
		loss.Output = slices.Index(p.channels, s.channels[s.output])
	}
	switch constant, is := s.Constant(v.rest); {
	case v.residual == nil:
		loss.Circuit, loss.Scalariser = s.circuit(p, []node{v.rest}), energy.Identity{}
	case is:
		loss.Circuit, loss.Normaliser = s.circuit(p, v.residual), constant
	default:
		loss.Circuit = s.circuit(p, append(v.residual, v.rest))
		loss.Scalariser = energy.Graded{{Name: "residual", Width: len(v.residual), Smooth: energy.SquaredNorm{}}, {Name: "normaliser", Width: 1, Smooth: energy.Identity{}}}
	}
	if v.statistics != nil && s.model.Graph.Training().Optimiser != factornode.Adam {
		loss.Information = s.circuit(p, slices.Concat(v.statistics, v.weights))
	}
	return loss
}

// predictionKind keeps the variances alone of what is predicted.
func (s *statement) predictionKind(p *piece, prediction expression.Prediction) factornode.Batch {
	kind, summary := &circuit.Prediction{Space: prediction.Space}, prediction.Given
	if n := int(prediction.Space.Size); !prediction.Space.IsDiscrete() {
		summary = slices.Clone(summary[:n])
		for k := range n {
			summary = append(summary, prediction.Given[n+k*(n+1)])
		}
	}
	for _, v := range prediction.Variables {
		kind.Targets = append(kind.Targets, factornode.Var(v))
	}
	kind.Circuit = s.circuit(p, summary)
	return kind
}
