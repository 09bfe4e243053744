package newton

// A kind is given attendedAtOnce posteriors in one call, or as many as have numbersAtOnce numbers and so stay in cache.
const attendedAtOnce, numbersAtOnce = 256, 4096

// attend queues the posterior of a factor for its kind, if that is attentive. At T = 0 the covariance is nil.
func (a *Accountant) attend(g int, factor int32, covariance []float64, n int) {
	p, b := a.problem, &a.books[g]
	if b.attentive == nil {
		return
	}
	t := &p.Terms[g]
	scope := t.Scope(factor)
	if b.waiting == nil {
		count := min(t.count, attendedAtOnce)
		b.waiting, b.posteriors = make([]int32, 0, count), make([]float64, 0, count*(t.signature.Coordinates()+t.Columns*t.Columns))
	}
	for _, v := range scope {
		if at, end := p.coordinates[v], p.coordinates[v+1]; end == at+1 {
			b.posteriors = append(b.posteriors, p.points[at])
		} else {
			b.posteriors = append(b.posteriors, p.points[at:end]...)
		}
	}
	if n == t.Columns {
		b.posteriors = append(b.posteriors, covariance...)
	} else {
		b.posteriors = t.widen(b.posteriors, factor, covariance)
	}
	if b.waiting = append(b.waiting, factor); len(b.waiting) == attendedAtOnce || len(b.posteriors) >= numbersAtOnce {
		a.flush(b)
	}
}

// widen appends the covariance of all channels of a factor, given that of the free ones, or nil.
func (t *Term) widen(dst []float64, factor int32, covariance []float64) []float64 {
	composite, scope := t.problem.composite, t.Scope(factor)
	for channel, u := range scope {
		for range t.Widths[channel] {
			for other, v := range scope {
				if width := t.Widths[other]; len(covariance) == 0 || composite.Narrowed(u) || composite.Narrowed(v) {
					dst = append(dst, make([]float64, width)...)
				} else {
					dst, covariance = append(dst, covariance[:width]...), covariance[width:]
				}
			}
		}
	}
	return dst
}

func (a *Accountant) flush(b *book) {
	if len(b.waiting) > 0 {
		b.attentive.Attend(b.waiting, b.posteriors, a.tally)
		b.waiting, b.posteriors = b.waiting[:0], b.posteriors[:0]
	}
}

// Close ends the accounts, once every factor has been given.
func (a *Accountant) Close() {
	a.closeColumns()
	for g := range a.books {
		a.flush(&a.books[g])
	}
	a.Output.Entry.Total.Entropy += a.ofFactors.total()
	a.Output.Entry.VariableEntropy = a.ofVariables.total()
}
