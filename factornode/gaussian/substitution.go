package gaussian

// substitution is the algebra that solves with a factor. Its messages are vectors
// on separators. Inside a cell it needs none, since all nodes share the cell's vectors.
type substitution struct{ *walk }

// MessageLen implements elimination.Sized. Only a system with one side goes up.
func (s substitution) MessageLen(node int32) int { return s.problem.Sides * s.restLen(node) }

// Collect substitutes the gradient forward, in place.
func (s substitution) Collect(node int32) error {
	w, gradient := s.walk, s.problem.Gradient
	if w.Stubs > 0 {
		for _, child := range w.Children.Of(node) {
			if child < w.Stubs {
				w.addFrom(child, w.Messages[child], gradient)
			}
		}
	}
	shape, first := w.enter(node)
	x := w.scratch(shape.Pivots + shape.Rest)
	pivots, rest := x[:shape.Pivots], x[shape.Pivots:]
	copy(pivots, gradient[first:])
	for i, unknown := range w.rest {
		rest[i] = gradient[unknown]
	}
	shape.Forward(w.columnsUp(shape), x)
	decrement := 0.0
	for j, y := range pivots {
		gradient[first+j], decrement = y, decrement+y*y
	}
	w.problem.Result.Decrement += decrement
	for i, unknown := range w.rest {
		gradient[unknown] = rest[i]
	}
	if w.passRoot(node) {
		w.handOver(gradient, w.Messages[node])
	}
	return nil
}

// Distribute substitutes back. A message has the solution for each side in turn.
func (s substitution) Distribute(node int32) error {
	w, p := s.walk, &s.problem
	shape, first := w.enter(node)
	columns, n := w.columnsDown(shape), p.Unknowns()
	if w.meetRoot(node) {
		for i, value := range w.Messages[node] {
			p.Solution[i/shape.Rest*n+int(w.rest[i%shape.Rest])] = value
		}
	}
	x := w.scratch(shape.Pivots + shape.Rest)
	pivots, rest := x[:shape.Pivots], x[shape.Pivots:]
	for side := range p.Sides {
		solution := p.Solution[side*n:]
		for i, unknown := range w.rest {
			rest[i] = solution[unknown]
		}
		if p.Task.Reuse {
			copy(pivots, p.Gradient[first:])
			shape.Backward(columns, x)
		} else {
			shape.Solve(columns, side, x)
		}
		copy(solution[first:], pivots)
	}
	if w.Stubs > 0 {
		s.answerStubs(node)
	}
	return nil
}

func (s substitution) answerStubs(node int32) {
	w, p := s.walk, &s.problem
	for _, child := range w.Children.Of(node) {
		if child >= w.Stubs {
			continue
		}
		separator, message := w.Cliques.Of(child), w.Messages[child][:0]
		for side := range p.Sides {
			solution := p.Solution[side*p.Unknowns():]
			for _, v := range separator {
				message = append(message, solution[w.offsets[v]:w.offsets[v+1]]...)
			}
		}
	}
}
