package dense

// Solve finishes the solution for one of the right-hand sides that were
// eliminated with the front. Given x[Pivots:], the solution on the rest, it fills x[:Pivots].
func (s Shape) Solve(factor []float64, rightSide int, x []float64) {
	row := s.Rest + rightSide
	y := s.restBand(factor, row>>2)
	for j := range x[:s.Pivots] {
		x[j] = y[side*j+row&3]
	}
	s.Backward(factor, x)
}

// restBand returns a band of the factor's rows below the pivots.
func (s Shape) restBand(factor []float64, band int) []float64 {
	pivotBands := bands(s.Pivots)
	return factor[bandStart(pivotBands)+band*pivotBands*tileLen:][:side*s.Pivots]
}

// Backward takes the front's step in solving L'x = y. It is given y in
// x[:Pivots] and the solution on the rest in x[Pivots:].
func (s Shape) Backward(factor, x []float64) {
	pivots, rest := x[:s.Pivots], x[s.Pivots:s.Pivots+s.Rest]
	for band := range bands(s.Rest) {
		subtractRows(pivots, s.restBand(factor, band), quartet(rest[side*band:]))
	}
	for band := bands(s.Pivots) - 1; band >= 0; band-- {
		l, v := (*tile)(factor[bandStart(band)+band*tileLen:]), quartet(pivots[side*band:])
		v[3] *= l[15]
		v[2] = (v[2] - l[11]*v[3]) * l[10]
		v[1] = (v[1] - l[7]*v[3] - l[6]*v[2]) * l[5]
		v[0] = (v[0] - l[3]*v[3] - l[2]*v[2] - l[1]*v[1]) * l[0]
		store(pivots[side*band:], &v)
		subtractRows(pivots[:side*band], factor[bandStart(band):], v)
	}
}

// Forward takes the front's step in solving Ly = b. It turns x[:Pivots] from b
// into y, and takes the pivots' share from x[Pivots:].
func (s Shape) Forward(factor, x []float64) {
	pivots, rest := x[:s.Pivots], x[s.Pivots:s.Pivots+s.Rest]
	for band := range bands(s.Pivots) {
		l, v := (*tile)(factor[bandStart(band)+band*tileLen:]), quartet(pivots[side*band:])
		subtractColumns(&v, factor[bandStart(band):], pivots[:side*band])
		v[0] *= l[0]
		v[1] = (v[1] - l[1]*v[0]) * l[5]
		v[2] = (v[2] - l[2]*v[0] - l[6]*v[1]) * l[10]
		v[3] = (v[3] - l[3]*v[0] - l[7]*v[1] - l[11]*v[2]) * l[15]
		store(pivots[side*band:], &v)
	}
	for band := range bands(s.Rest) {
		v := quartet(rest[side*band:])
		subtractColumns(&v, s.restBand(factor, band), pivots)
		store(rest[side*band:], &v)
	}
}

// quartet returns the first four values, with zeros for any that are lacking.
func quartet(values []float64) (v [side]float64) {
	if len(values) >= side {
		return [side]float64(values)
	}
	for i, value := range values {
		v[i] = value
	}
	return v
}

func store(values []float64, v *[side]float64) {
	for i := range min(len(values), side) {
		values[i] = v[i]
	}
}

// subtractRows takes from x the rows of a band, with the given weights.
func subtractRows(x, band []float64, weights [side]float64) {
	w0, w1, w2, w3 := weights[0], weights[1], weights[2], weights[3]
	for j := range x {
		column := band[side*j : side*j+side : side*j+side]
		x[j] -= (column[0]*w0 + column[1]*w1) + (column[2]*w2 + column[3]*w3)
	}
}

// subtractColumns takes from v the columns of a band, with the given weights.
func subtractColumns(v *[side]float64, band, weights []float64) {
	v0, v1, v2, v3 := v[0], v[1], v[2], v[3]
	for j, w := range weights {
		column := band[side*j : side*j+side : side*j+side]
		v0, v1, v2, v3 = v0-column[0]*w, v1-column[1]*w, v2-column[2]*w, v3-column[3]*w
	}
	v[0], v[1], v[2], v[3] = v0, v1, v2, v3
}
