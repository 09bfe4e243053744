package factornode

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/lent-inference/lent/factornode/codec"
)

// Channel is a named port of a factor.
type Channel struct {
	Name  string
	Space Space
}

// Channels returns the channels of f.
func (g *Graph) Channels(f FactorID) []Channel {
	var channels []Channel
	for channel, v := range g.Scope(f) {
		channels = append(channels, Channel{Name: g.ChannelName(f, channel), Space: g.spaces[v]})
	}
	return channels
}

// Stance is the part that a channel plays in one use of a factor.
type Stance uint8

const (
	// Unobserved channels are solved for.
	Unobserved Stance = iota
	// Internal channels are the latent space: neither given nor asked for.
	Internal
	// Observed channels are given.
	Observed
)

func (s Stance) String() string { return [...]string{"unobserved", "latent", "observed"}[s] }

// Port is the stance of one channel.
type Port struct {
	Stance Stance
	// Precision is how firmly an observed channel is held: +Inf is a clamp, and less is a soft clamp.
	Precision float64
}

// Soft tells whether the channel is observed with a finite precision.
func (p Port) Soft() bool { return p.Stance == Observed && !math.IsInf(p.Precision, 1) }

// Polarity has a port for each channel of a factor. A factor has no direction until it is given one.
type Polarity []Port

// Polarise returns the polarity with these stances, in which observed channels are clamped.
func Polarise(stances ...Stance) Polarity {
	polarity := make(Polarity, len(stances))
	for channel, stance := range stances {
		if polarity[channel] = (Port{Stance: stance, Precision: 1}); stance == Observed {
			polarity[channel].Precision = math.Inf(1)
		}
	}
	return polarity
}

// Toward returns the polarity that observes all channels but the given ones. It ignores a channel of -1.
func Toward(channels int, unobserved ...int) Polarity {
	stances := slices.Repeat([]Stance{Observed}, channels)
	for _, channel := range unobserved {
		if channel >= 0 {
			stances[channel] = Unobserved
		}
	}
	return Polarise(stances...)
}

// Select lists the channels that have a stance.
func (p Polarity) Select(stance Stance) []int {
	var channels []int
	for channel, port := range p {
		if port.Stance == stance {
			channels = append(channels, channel)
		}
	}
	return channels
}

// Reverse exchanges the observed and the unobserved channels.
func (p Polarity) Reverse() Polarity {
	stances := make([]Stance, len(p))
	for channel, port := range p {
		stances[channel] = Observed - port.Stance
	}
	return Polarise(stances...)
}

// Matches tells whether two polarities have the same stances.
func (p Polarity) Matches(other Polarity) bool {
	return slices.EqualFunc(p, other, func(a, b Port) bool { return a.Stance == b.Stance })
}

// Describe writes the polarity of channels, as in "(x observed, y unobserved)".
func (p Polarity) Describe(channels []Channel) string {
	ports := make([]string, len(p))
	for i, port := range p {
		ports[i] = fmt.Sprint(channels[i].Name, " ", port.Stance)
	}
	return "(" + strings.Join(ports, ", ") + ")"
}

// Code implements codec.Coder.
func (p *Polarity) Code(c *codec.Codec) {
	codec.Slice(c, (*[]Port)(p), func(port *Port, c *codec.Codec) {
		codec.Number(c, &port.Stance)
		codec.Number(c, &port.Precision)
	})
}

// Polarised is a kind that lists the polarities it answers, its usual one first.
type Polarised interface {
	Batch
	Polarities() []Polarity
}

// Generative is a kind that can be simulated: it draws its output channel given
// the others. Unless it is Scoring too, that is all it can do.
type Generative interface {
	Channelled
	// Sample sets the coordinates of the output in point, which has those of each channel in turn.
	Sample(factor int, random *rand.Rand, point []float64)
}

// Scoring is a kind that can weigh a value on every channel.
type Scoring interface {
	Batch
	// LogDensity takes the coordinates of each channel in turn.
	LogDensity(factor int, point []float64) float64
	// Normalised is false if the density lacks an unknown constant. The graph then has no log evidence.
	Normalised() bool
}

// Dependent is a Generative kind whose output has a space that depends on the other
// channels, as the coefficients of a model do on the choice of model. The variable
// has the largest such space, and the coordinates that a smaller one lacks are NaN.
type Dependent interface {
	Generative
	// OutputSpace returns the space at a point whose output is not set yet.
	OutputSpace(factor int, point []float64) Space
}

// Acausal tells whether a kind is a relation, which answers every polarity.
func Acausal(batch Batch) bool {
	switch batch.(type) {
	case Polarised:
		return false
	case Tabular, Messaging, SingleMessaging, Residual, Quadratic:
		return true
	}
	return false
}

// OutputOf returns the output channel of a kind, or -1.
func OutputOf(batch Batch) int {
	if kind, named := batch.(Channelled); named {
		_, output := kind.Channels()
		return output
	}
	return -1
}

// Polarities lists what a kind with that many channels answers, its usual polarity
// first. For an Acausal kind it lists those with at most one unobserved channel,
// which are its messages. A kind with one polarity is one-way.
func Polarities(batch Batch, channels int) []Polarity {
	if kind, listed := batch.(Polarised); listed {
		return kind.Polarities()
	}
	var polarities []Polarity
	add := func(can bool, unobserved int) {
		if polarity := Toward(channels, unobserved); can && !slices.ContainsFunc(polarities, polarity.Matches) {
			polarities = append(polarities, polarity)
		}
	}
	_, clamping := batch.(Clamping)
	_, generative := batch.(Generative)
	_, scoring := batch.(Scoring)
	_, inverting := batch.(Inverting)
	_, differentiable := batch.(Differentiable)
	acausal := Acausal(batch)
	add(clamping, channels-1)
	add(generative || inverting || acausal && OutputOf(batch) >= 0, OutputOf(batch))
	for channel := channels - 1; channel >= 0; channel-- {
		add(acausal, channel)
	}
	add(scoring || acausal || differentiable && !inverting, -1)
	return polarities
}

// Supports tells whether a kind answers a polarity.
func Supports(batch Batch, polarity Polarity) bool {
	return Acausal(batch) || slices.ContainsFunc(Polarities(batch, len(polarity)), polarity.Matches)
}
