package dense

// FlopsInWork is the floating-point operations that the kernels do in a unit of
// work, which is about a nanosecond of one core.
const FlopsInWork = 40

// Flops counts the floating-point operations that eliminate the front.
func (s Shape) Flops() float64 {
	pivots, rest := float64(s.Pivots), float64(s.Rest+s.Sides)
	return pivots * (pivots*(pivots/3+rest) + rest*rest)
}

// Work estimates the cost of a front in one factorisation and solve: setting it
// up, its kernels, storing and reading its factor, and passing on its update.
func (s Shape) Work() float64 {
	const perFront, perFactorEntry, perUpdateEntry = 250, 2.5, 0.8
	padded := Shape{Pivots: side * bands(s.Pivots), Rest: side * bands(s.Rest+s.Sides)}
	return perFront + padded.Flops()/FlopsInWork + perFactorEntry*float64(s.FactorLen()) + perUpdateEntry*float64(s.UpdateLen())
}
