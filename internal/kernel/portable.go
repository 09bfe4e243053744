package kernel

import "math"

func mulPortable(dst, a, b []float64) {
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

func mulAddPortable(dst, a, b []float64) {
	for i := range dst {
		dst[i] += a[i] * b[i]
	}
}

func addPortable(dst, a, b []float64) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func subPortable(dst, a, b []float64) {
	for i := range dst {
		dst[i] = a[i] - b[i]
	}
}

func largerPortable(dst, a, b []float64) {
	for i := range dst {
		dst[i] = max(a[i], b[i])
	}
}

func ratioPortable(dst, a, b []float64) {
	for i := range dst {
		if b[i] == 0 {
			dst[i] = 0
		} else {
			dst[i] = a[i] / b[i]
		}
	}
}

func scalePortable(dst, a []float64, s float64) {
	for i := range dst {
		dst[i] = s * a[i]
	}
}

func scaleAddPortable(dst, a []float64, s float64) {
	for i := range dst {
		dst[i] += s * a[i]
	}
}

func shiftPortable(dst, a []float64, s float64) {
	for i := range dst {
		dst[i] = a[i] + s
	}
}

func logPortable(dst, a []float64) {
	for i, x := range a {
		// On amd64, math.Log is wrong for subnormal numbers.
		if x < 0x1p-1022 {
			dst[i] = math.Log(x*0x1p54) - 54*math.Ln2
		} else {
			dst[i] = math.Log(x)
		}
	}
}

func expPortable(dst, a []float64) {
	for i, x := range a {
		dst[i] = math.Exp(x)
	}
}

func sumPortable(a []float64) (total float64) {
	for _, x := range a {
		total += x
	}
	return total
}

func dotPortable(a, b []float64) (total float64) {
	for i, x := range a {
		total += x * b[i]
	}
	return total
}

func spanPortable(a []float64) (least, most float64) {
	least = math.Inf(1)
	for _, x := range a {
		if x > 0 && x < least {
			least = x
		}
		if x > most {
			most = x
		}
	}
	return least, most
}

func boundsPortable(a []float64) (least, most float64) {
	least, most = math.Inf(1), math.Inf(-1)
	for _, x := range a {
		least, most = min(least, x), max(most, x)
	}
	return least, most
}
