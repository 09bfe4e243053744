package yaml

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/yaml/syntax"
	"github.com/lent-inference/lent/internal/tabular"
)

// freeze turns the parameters that the file of --parameters has into constants. The others are still learned.
func (c *compiler) freeze() {
	path := c.options.Parameters
	if path == "" {
		return
	}
	in, err := format.Open(path, c.options.Threads)
	raise(err)
	defer in.Close()
	reader, err := tabular.NewReader(in.Text(), path, tabular.Want{All: []string{"parameter", "component", "value"}})
	raise(err)
	finders := map[*symbol]func(string) (int, bool){}
	rows := 0
	for ; reader.Next(); rows++ {
		at, name := syntax.Place{File: path, Line: reader.Line()}, reader.Text(0)
		family, _, _ := strings.Cut(name, "[")
		component, err := reader.Number(1)
		raise(err)
		value, err := reader.Number(2)
		raise(err)
		if c.keepsSaved(family) {
			c.training.saved[family] = append(c.training.saved[family], savedValue{name, component, value, at.Line})
			continue
		}
		s := c.symbols[family]
		if s == nil || !s.point {
			at.Unknown("a parameter of the model", family, slices.DeleteFunc(keysOf(c.symbols), func(name string) bool { return !c.symbols[name].point }))
		}
		if s.frozen == nil {
			names := s.names()
			finders[s], s.frozen = names.Finder(s.Count), map[aspect][]float64{plainValue: slices.Repeat([]float64{math.NaN()}, s.Count*s.Components())}
		}
		if component != math.Trunc(component) || component < 0 || component >= float64(s.Components()) {
			at.Expect("a component from 0 to "+keyOf(float64(s.Components()-1)), format.Quote(reader.Text(1)), "")
		}
		// The tables of this run may have fewer keys than those that were learned from.
		if item, found := finders[s](name); found {
			s.frozen[plainValue][item*s.Components()+int(component)] = value
		}
	}
	if raise(reader.Err()); rows == 0 {
		syntax.Place{File: path}.Expect("a row for each component of a parameter", "none", "")
	}
	for _, s := range c.symbolOrder {
		if s.frozen != nil {
			s.completeFrozen(syntax.Place{File: path})
		} else if s.point && c.training == nil {
			c.note("%s has no value for %s, which is still learned.", path, s.name)
		}
	}
}

func (s *symbol) completeFrozen(at syntax.Place) {
	values, names := s.frozen[plainValue], s.names()
	if absent := slices.IndexFunc(values, math.IsNaN); absent >= 0 {
		at.Fail("it has no value for component %d of %s", absent%s.Components(), names.Append(nil, absent/s.Components()))
	}
	if s.checkValues(at, values, true); s.Constraint != factornode.Definite {
		return
	}
	for item := range slices.Chunk(values, s.Components()) {
		var root mat.Cholesky
		var inverted mat.SymDense
		root.Factorize(mat.NewSymDense(s.Size, item))
		// An error only warns of a large condition number.
		_ = root.InverseTo(&inverted)
		s.frozen[inverse] = append(s.frozen[inverse], mat.DenseCopyOf(&inverted).RawMatrix().Data...)
		s.frozen[logDeterminant] = append(s.frozen[logDeterminant], root.LogDet())
	}
}
