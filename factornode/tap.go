package factornode

import (
	"slices"

	"github.com/lent-inference/lent/factornode/codec"
)

// Tappable is a cell that keeps a message on each edge of its factors.
type Tappable interface {
	Cell
	// Tap returns the last message from a factor to a variable, or false if the cell
	// has no such edge. It may be called between any two turns, and changes nothing.
	Tap(f FactorID, v Var) (EdgeMessage, bool)
}

// Tap asks any cell for a message.
func Tap(cell Cell, f FactorID, v Var) (EdgeMessage, bool) {
	if tappable, ok := cell.(Tappable); ok {
		return tappable.Tap(f, v)
	}
	return EdgeMessage{}, false
}

// EdgeMessage is what a factor tells a variable.
type EdgeMessage struct {
	// Weights has one for each state of a discrete variable. They add up to 1.
	Weights []float64
	// Shift and Precision, row by row, are those of a Gaussian, which may be improper.
	Shift, Precision []float64
}

// Code implements codec.Coder.
func (m *EdgeMessage) Code(c *codec.Codec) { codec.Numbers(c, &m.Weights, &m.Shift, &m.Precision) }

// FindEdge returns the slot of one of the graph's factors and the channel of one of its variables, if the composite has both.
func (c *Composite) FindEdge(f FactorID, v Var) (slot Slot, channel int, found bool) {
	for slot := range (&Change{Settings: []Setting{{Factor: f}}}).SettingsIn(c) {
		channel = slices.IndexFunc(c.Groups[slot.Group].Scopes.Of(int(slot.Index)), func(local Var) bool { return c.Variables[local] == v })
		return slot, channel, channel >= 0
	}
	return slot, 0, false
}
