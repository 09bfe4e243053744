package kernel

import "math"

// Picked is rows of one width that lie anywhere in Values: row k starts at At[k*Step].
// Rows may repeat. The caller vouches that each lies within Values.
type Picked struct {
	Values      []float64
	At          []int32
	Step, Width int
}

// first returns the offsets up to that of the last of so many numbers' rows.
func (p Picked) first(numbers int) []int32 { return p.At[:(numbers/p.Width-1)*p.Step+1] }

// MulPicked sets the rows of dst to those of a times the picked ones.
func MulPicked(dst, a []float64, p Picked) {
	mulPicked(dst, a[:len(dst)], p.Values, p.first(len(dst)), p.Step, p.Width)
}

// AddToPicked adds the rows of a to the picked ones.
func AddToPicked(p Picked, a []float64) { addToPicked(a, p.Values, p.first(len(a)), p.Step, p.Width) }

// Expect sets dst[k] to the sum of weights times values, without the terms of weight 0.
// The weights of k run from starts[k] to starts[k+1], and its values from at[k] on.
func Expect(dst, weights []float64, starts []int32, values []float64, at []int32) {
	expect(dst, weights[:starts[len(dst)]], starts, values, at[:len(dst)])
}

func mulPickedPortable(dst, a, values []float64, at []int32, step, width int) {
	for k := range len(dst) / width {
		mulPortable(dst[k*width:][:width], a[k*width:][:width], values[at[k*step]:][:width])
	}
}

func addToPickedPortable(a, values []float64, at []int32, step, width int) {
	for k := range len(a) / width {
		row := values[at[k*step]:][:width]
		addPortable(row, row, a[k*width:][:width])
	}
}

func expectPortable(dst, weights []float64, starts []int32, values []float64, at []int32) {
	for k := range dst {
		dst[k] = 0
		for i, weight := range weights[starts[k]:starts[k+1]] {
			if weight > 0 {
				dst[k] += weight * values[int(at[k])+i]
			}
		}
	}
}

// Forward takes the first row of x through a square matrix again and again, once for each of scales:
//
//	weighed[k] = x[k] * weights[k],  x[k+1] = scales[k] * (weighed[k] times the matrix).
//
// It sets scales[k] to the power of two that would bring the largest number of x[k] just below 1.
func Forward(x, weighed, weights, matrix, scales []float64) {
	width := len(weighed) / len(scales)
	forward(x[:len(weighed)+width], weighed, weights[:len(weighed)], matrix[:width*width], scales, width)
}

// Backward is the way back from the last row of x, with the scales that are given:
//
//	x[k+1] *= scales[k],  passed[k] = x[k+1] times the matrix,  x[k] = passed[k] * weights[k].
func Backward(x, passed, weights, matrix, scales []float64) {
	width := len(passed) / len(scales)
	backward(x[:len(passed)+width], passed, weights[:len(passed)], matrix[:width*width], scales, width)
}

func forwardPortable(x, weighed, weights, matrix, scales []float64, width int) {
	for k := range scales {
		row, next, product := x[k*width:][:width], x[(k+1)*width:][:width], weighed[k*width:][:width]
		_, most := boundsPortable(row)
		scales[k] = math.Float64frombits((2045 - math.Float64bits(most)>>52) << 52)
		mulPortable(product, row, weights[k*width:][:width])
		sumRowsPortable(next, matrix, product)
		scalePortable(next, next, scales[k])
	}
}

func backwardPortable(x, passed, weights, matrix, scales []float64, width int) {
	for k := len(scales) - 1; k >= 0; k-- {
		next, product := x[(k+1)*width:][:width], passed[k*width:][:width]
		scalePortable(next, next, scales[k])
		sumRowsPortable(product, matrix, next)
		mulPortable(x[k*width:][:width], product, weights[k*width:][:width])
	}
}
