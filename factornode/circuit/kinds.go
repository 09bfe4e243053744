package circuit

import (
	"errors"
	"fmt"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/factornode/energy"
)

func init() {
	factornode.Kinds.Register(func() factornode.Batch { return &Loss{} })
	factornode.Kinds.Register(func() factornode.Batch { return &Prediction{} })
}

// Loss is factors whose vector energy is the outputs of a circuit.
type Loss struct {
	Circuit
	Scalariser energy.Smooth
	// Normaliser is added to the energy of each factor.
	Normaliser float64
	// Annealing weighs the factors.
	Annealing energy.Annealing
	// Output is the channel on the left of "~", or -1.
	Output int
	// Information, if it has steps, is the circuit of factornode.Loss.Fisher.
	Information Circuit
}

// Kind implements factornode.Batch.
func (*Loss) Kind() string { return "circuit" }

// Channels implements factornode.Channelled. The channels keep their variables' names.
func (l *Loss) Channels() (names []string, output int) { return nil, l.Output }

// Scalarisation implements factornode.Loss.
func (l *Loss) Scalarisation() energy.Scalarisation { return l.Scalariser }

// LogNormaliser implements factornode.Loss.
func (l *Loss) LogNormaliser(int) float64 { return l.Normaliser }

// Weight implements factornode.Loss.
func (l *Loss) Weight() energy.Annealing { return l.Annealing }

// Fisher implements factornode.Loss.
func (l *Loss) Fisher() factornode.Tape {
	if len(l.Information.Steps) == 0 {
		return nil
	}
	return l.Information.Tape()
}

// Check implements factornode.Batch.
func (l *Loss) Check(factor int, channels []factornode.Space) error {
	if l.Scalariser == nil || l.Output >= len(channels) {
		return errors.New("expected a scalarisation, and an output among its channels or -1")
	}
	if len(l.Information.Steps) > 0 {
		if err := l.Information.Check(factor, channels); err != nil {
			return err
		}
	}
	return l.Circuit.Check(factor, channels)
}

// Select implements factornode.Batch.
func (l *Loss) Select(factors []int32) factornode.Batch {
	selected := *l
	selected.Circuit, selected.Information = l.Pick(factors), l.Information.Pick(factors)
	return &selected
}

// Code implements factornode.Batch.
func (l *Loss) Code(c *codec.Codec) {
	l.Circuit.Code(c)
	l.Information.Code(c)
	energy.Code(&l.Scalariser, c)
	l.Annealing.Code(c)
	codec.Number(c, &l.Normaliser)
	codec.Number(c, &l.Output)
}

// Prediction is factors that each give a Predicted variable the summary that a circuit computes.
type Prediction struct {
	Circuit
	Space   factornode.Space
	Targets []factornode.Var
}

// Kind implements factornode.Batch.
func (*Prediction) Kind() string { return "circuit-prediction" }

// Weight is 0: a prediction takes no part in the free energy.
func (*Prediction) Weight() energy.Annealing { return energy.Constant(0) }

// Target implements factornode.Predicting.
func (p *Prediction) Target(factor int) (factornode.Var, factornode.Space) {
	return p.Targets[factor], p.Space
}

// Check implements factornode.Batch.
func (p *Prediction) Check(factor int, channels []factornode.Space) error {
	if err := p.Circuit.Check(factor, channels); err != nil {
		return err
	}
	if p.Outputs() != p.Space.Summary() || len(p.Targets) != p.Count {
		return fmt.Errorf("expected a target for each factor, and %d outputs for %v", p.Space.Summary(), p.Space)
	}
	return nil
}

// Select implements factornode.Batch.
func (p *Prediction) Select(factors []int32) factornode.Batch {
	return &Prediction{Circuit: p.Pick(factors), Space: p.Space, Targets: factornode.Pick(p.Targets, 1, factors)}
}

// Code implements factornode.Batch.
func (p *Prediction) Code(c *codec.Codec) {
	p.Circuit.Code(c)
	p.Space.Code(c)
	codec.Numbers(c, &p.Targets)
}
