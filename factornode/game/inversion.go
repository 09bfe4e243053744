package game

import (
	"math"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/codec"
)

// Inversion is a way back through a game other than Bayes' law. It need not be
// right: the free energy measures how far it is from that.
type Inversion interface {
	codec.Kinded
	// Invert returns a belief over the unobserved and latent channels of a game, at the prior's temperature.
	Invert(g *Game, prior belief.Distribution, y []float64) (belief.Distribution, error)
}

// Inversions knows how to read each kind of inversion.
var Inversions codec.Registry[Inversion]

func init() {
	Inversions.Register(func() Inversion { return &Trivial{} })
	Inversions.Register(func() Inversion { return &Through{} })
}

// Trivial is the inversion that learns nothing: it returns the prior. That is
// exact for a game that is a prior itself, or whose input is clamped.
type Trivial struct{}

// Kind implements Inversion.
func (*Trivial) Kind() string { return "trivial" }

// Code implements Inversion.
func (*Trivial) Code(*codec.Codec) {}

// Invert implements Inversion.
func (*Trivial) Invert(g *Game, prior belief.Distribution, _ []float64) (belief.Distribution, error) {
	if len(g.Latent) > 0 {
		return nil, factornode.Errorf(factornode.BadInput, "%s has latent channels, of which the trivial inversion says nothing", g.Name())
	}
	grade := prior.Graded()
	grade.Exact = grade.Exact && (prior.Family().Form == belief.PointMass || prior.Family().Width == 0)
	return belief.Rescale(prior, grade, 0), nil
}

// Through inverts by an amortised, solver or proximal kind, as the gradient method does.
// The kind's last channel is its output, and the others are the game's observed channels.
type Through struct {
	Inverting factornode.Inverting
	// Slots has the parameters that the kind reads.
	Slots []float64
}

// Kind implements Inversion.
func (*Through) Kind() string { return "through" }

// Code implements Inversion.
func (t *Through) Code(c *codec.Codec) {
	var batch factornode.Batch = t.Inverting
	if factornode.Kinds.Code(&batch, c); c.Reading() {
		t.Inverting, _ = batch.(factornode.Inverting)
	}
	codec.Numbers(c, &t.Slots)
}

// Invert implements Inversion. It is the explicit conversion of a best point to the prior's temperature, and never exact.
func (t *Through) Invert(g *Game, prior belief.Distribution, y []float64) (belief.Distribution, error) {
	channels, grade := t.Inverting.Signature(), belief.Grade{Temperature: prior.Graded().Temperature}
	space := channels[len(channels)-1]
	if x, a, _ := g.widths(); space.Coordinates() != x+a || channels.Coordinates() != x+a+len(y) {
		return nil, factornode.Errorf(factornode.BadInput, "an inversion with the channels %v does not fit %s", channels, g.Name())
	}
	pass := &factornode.Pass{Runner: factornode.Serial{}, Factors: []int32{0}, Slots: t.Slots}
	outputs := t.Inverting.Tape().Forward(pass, append(slices.Clip(y), make([]float64, space.Coordinates())...))
	summary, n := outputs[len(outputs)-space.Summary():], int(space.Size)
	if space.IsDiscrete() {
		for state, p := range summary {
			summary[state] = math.Log(p)
		}
		return belief.Discrete{Grade: grade, Logs: summary}, nil
	}
	covariance := make([]float64, n*n)
	for i, variance := range summary[n:] {
		covariance[i*n+i] = variance
	}
	if gaussian, proper := belief.Normal(summary[:n], covariance, belief.Sum); proper {
		return belief.Rescale(gaussian, grade, 0), nil
	}
	return belief.Dirac{Grade: grade, Point: summary[:n]}, nil
}

// replaced is a model with an inversion of its own.
type replaced struct {
	Lens
	game  *Game
	prior belief.Distribution
}

func (g *Game) openInverted(prior belief.Distribution, sampling Sampling) (kernel, error) {
	model, err := g.inner[0].At(prior, sampling)
	return &replaced{Lens: model, game: g, prior: prior}, err
}

func (r *replaced) Invert(y []float64) (belief.Distribution, error) {
	return r.game.inversion.Invert(r.game.inner[0], r.prior, y)
}
