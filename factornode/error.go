package factornode

import (
	"errors"
	"fmt"
	"strings"

	"github.com/lent-inference/lent/factornode/codec"
)

// Class says who can mend an error.
type Class uint8

const (
	// Failed means that lent, a kind or the cluster failed.
	Failed Class = iota
	// BadInput means that the model, the evidence or an option is malformed.
	BadInput
	// NoAnswer means that the input is well formed but has no answer as asked.
	NoAnswer
)

// Error is a failure that may be laid on variables and factors. A cell knows
// only their indices, so the message holds the marks {variables} and {factors}
// until Named puts the names in.
type Error struct {
	Class     Class
	Message   string
	Variables []Var
	Factors   []FactorID
}

// Errorf returns an error of the given class.
func Errorf(class Class, format string, args ...any) *Error {
	return &Error{Class: class, Message: fmt.Sprintf(format, args...)}
}

// WithVariables sets the variables at fault, by their index in the graph, and returns e.
func (e *Error) WithVariables(variables ...Var) *Error {
	e.Variables = variables
	return e
}

// WithFactors sets the factors at fault and returns e.
func (e *Error) WithFactors(factors ...FactorID) *Error {
	e.Factors = factors
	return e
}

func (e *Error) Error() string {
	return e.fill(
		func(v Var) string { return fmt.Sprintf("variable %d", v) },
		func(f FactorID) string { return fmt.Sprintf("factor %d", f) })
}

// Named returns e with the graph's own names in its message.
func (e *Error) Named(g *Graph) *Error {
	named := *e
	named.Message = e.fill(g.VariableName, g.FactorName)
	return &named
}

// WithNames returns err with the graph's names in it if it is an *Error, and else as it is.
func WithNames(err error, g *Graph) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault.Named(g)
	}
	return err
}

func (e *Error) fill(variable func(Var) string, factor func(FactorID) string) string {
	return strings.NewReplacer("{variables}", List(e.Variables, variable), "{factors}", List(e.Factors, factor)).Replace(e.Message)
}

// Code implements codec.Coder.
func (e *Error) Code(c *codec.Codec) {
	codec.Number(c, &e.Class)
	c.String(&e.Message)
	codec.Numbers(c, &e.Variables)
	codec.Numbers(c, &e.Factors)
}

// Recover is for defer. It turns a panic into an error in *err.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case *Error:
		*err = cause
	default:
		*err = Errorf(Failed, "internal error: %v", cause)
	}
}

// List writes items as "a, b and c", and counts those past the first dozen.
func List[T any](items []T, name func(T) string) string {
	const most = 12
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, name(item))
	}
	if len(items) > most {
		names = append(names, fmt.Sprintf("%d more", len(items)-most))
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}
