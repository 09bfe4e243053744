// Package kernel has loops over slices of float64, in AVX-512 or AVX2 where the
// processor has them.
//
// The first slice sets the length, and any other must be at least as long. A
// destination may be the same slice as a source, but may not overlap it otherwise.
// Rounding differs between kinds of processor, and never between two calls.
package kernel

//go:generate go run ./gen

// Mul sets dst to a*b.
func Mul(dst, a, b []float64) { mul(dst, a[:len(dst)], b[:len(dst)]) }

// MulAdd adds a*b to dst.
func MulAdd(dst, a, b []float64) { mulAdd(dst, a[:len(dst)], b[:len(dst)]) }

// Add sets dst to a+b.
func Add(dst, a, b []float64) { add(dst, a[:len(dst)], b[:len(dst)]) }

// Sub sets dst to a-b.
func Sub(dst, a, b []float64) { sub(dst, a[:len(dst)], b[:len(dst)]) }

// Max sets dst to the larger of a and b, which hold no NaN.
func Max(dst, a, b []float64) { larger(dst, a[:len(dst)], b[:len(dst)]) }

// Ratio sets dst to a/b, and to 0 where b is 0.
func Ratio(dst, a, b []float64) { ratio(dst, a[:len(dst)], b[:len(dst)]) }

// Scale sets dst to s*a.
func Scale(dst, a []float64, s float64) { scale(dst, a[:len(dst)], s) }

// ScaleAdd adds s*a to dst.
func ScaleAdd(dst, a []float64, s float64) { scaleAdd(dst, a[:len(dst)], s) }

// Shift sets dst to a+s.
func Shift(dst, a []float64, s float64) { shift(dst, a[:len(dst)], s) }

// Log sets dst to the logarithm of a, which holds no negative number. That of 0 is -Inf.
func Log(dst, a []float64) { log(dst, a[:len(dst)]) }

// Exp sets dst to e^a.
func Exp(dst, a []float64) { exp(dst, a[:len(dst)]) }

// Sum returns the total of a.
func Sum(a []float64) float64 { return sum(a) }

// Dot returns the total of a*b.
func Dot(a, b []float64) float64 { return dot(a, b[:len(a)]) }

// Span returns the smallest positive and the largest of numbers that are not
// negative: +Inf and 0 if none is positive.
func Span(a []float64) (least, most float64) { return span(a) }

// Range returns the smallest and the largest of numbers that hold no NaN: +Inf and -Inf if there are none.
func Range(a []float64) (least, most float64) { return bounds(a) }
