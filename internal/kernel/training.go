package kernel

import "math"

// Tanh sets dst to the hyperbolic tangent of a, to about 1e-16 absolutely.
func Tanh(dst, a []float64) { tanh(dst, a[:len(dst)]) }

// Gate sets dst to a where b is above 0, and to 0 elsewhere.
func Gate(dst, a, b []float64) { gate(dst, a[:len(dst)], b[:len(dst)]) }

// Adam moves mean and square the shares first and second of the way to the gradient
// and to its square, and then takes rate*mean/(sqrt(square) + floor) from x. It adds
// 1e-100 to the gradient, since a mean that decays to a subnormal number is slow.
func Adam(x, mean, square, gradient []float64, rate, first, second, floor float64) {
	adam(x, mean[:len(x)], square[:len(x)], gradient[:len(x)], rate, first, second, floor)
}

func tanhPortable(dst, a []float64) {
	for i, x := range a {
		dst[i] = math.Tanh(x)
	}
}

func gatePortable(dst, a, b []float64) {
	for i, x := range a {
		if !(b[i] > 0) {
			x = 0
		}
		dst[i] = x
	}
}

func adamPortable(x, mean, square, gradient []float64, rate, first, second, floor float64) {
	for i, g := range gradient {
		g += 1e-100
		mean[i] += first * (g - mean[i])
		square[i] += second * (g*g - square[i])
		x[i] -= rate * mean[i] / (math.Sqrt(square[i]) + floor)
	}
}
