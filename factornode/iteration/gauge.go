package iteration

// Gauge estimates the remaining error of a method that has a driver of its own.
type Gauge struct{ monitor }

// Add takes the step of a sweep. It returns the estimate, and false if there is none yet.
func (g *Gauge) Add(step float64) (remaining float64, known bool) {
	g.add(step)
	return g.remaining(false)
}
