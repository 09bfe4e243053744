package simd

import (
	"math"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"gonum.org/v1/gonum/floats"
)

// ln 2 in two parts, so that the first times an exponent is exact.
const (
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

// rounder, added to a small number, rounds it to an integer that stands in the low bits of the sum.
const rounder = 0x1.8p52

// Polynomial returns the sum of coefficients[i] * x^i. It evaluates two chains in x², as one
// would leave the processor waiting, and the constant last, so that it rounds least.
func (m Machine) Polynomial(x V, coefficients []float64) V {
	square := m.Mul(x, x)
	var chains [2]V
	for i := len(coefficients) - 1; i > 0; i-- {
		if chain := &chains[i%2]; *chain == nil {
			*chain = m.Const(coefficients[i])
		} else {
			m.giveWay()
			build.VFMADD213PD(Number(coefficients[i]), square, *chain)
		}
	}
	m.Accumulate(chains[1], chains[0], x)
	m.giveWay()
	build.VFMADD213PD(Number(coefficients[0]), x, chains[1])
	return chains[1]
}

// Economise returns the polynomial of a lower degree that is nearest to a power series within ±radius.
// It takes away a multiple of a Chebyshev polynomial for each term that it drops.
func Economise(series []float64, radius float64, degree int) []float64 {
	chebyshev := chebyshevPolynomials(len(series)-1, radius)
	kept := slices.Clone(series)
	for n := len(series) - 1; n > degree; n-- {
		floats.AddScaled(kept[:n+1], -kept[n]/chebyshev[n][n], chebyshev[n])
	}
	return kept[:degree+1]
}

// Interpolate returns the polynomial that meets f at the Chebyshev points between -1 and 1.
func Interpolate(f func(float64) float64, degree int) []float64 {
	coefficients, points := make([]float64, degree+1), float64(degree+1)
	for n, chebyshev := range chebyshevPolynomials(degree, 1) {
		share := 0.0
		for k := range degree + 1 {
			angle := math.Pi * (float64(k) + 0.5) / points
			share += f(math.Cos(angle)) * math.Cos(float64(n)*angle) * float64(min(n+1, 2)) / points
		}
		floats.AddScaled(coefficients[:n+1], share, chebyshev)
	}
	return coefficients
}

func chebyshevPolynomials(degree int, radius float64) [][]float64 {
	all := [][]float64{{1}, {0, 1 / radius}}
	for n := 2; n <= degree; n++ {
		next := append([]float64{0}, all[n-1]...)
		floats.Scale(2/radius, next)
		floats.Sub(next[:n-1], all[n-2])
		all = append(all, next)
	}
	return all
}

// Exp returns e^x, to two units in the last place.
func (m Machine) Exp(x V) V {
	k, fraction := m.splitExp(m.Max(m.Const(-746), m.Min(m.Const(710), x)))
	// 2^k may not be a normal number, but its two halves are.
	half := m.roundedProduct(k, 0.5)
	return m.Mul(m.Mul(fraction, m.powerOfTwo(half)), m.powerOfTwo(m.Sub(k, half)))
}

// NormalExp is Exp for an x within ±708.
func (m Machine) NormalExp(x V) V {
	k, fraction := m.splitExp(x)
	return m.Mul(fraction, m.powerOfTwo(k))
}

// splitExp returns e^x as 2^k times a fraction.
func (m Machine) splitExp(x V) (k, fraction V) {
	k = m.roundedProduct(x, math.Log2E)
	taylor := []float64{1}
	for n := 1; n <= 16; n++ {
		taylor = append(taylor, taylor[n-1]/float64(n))
	}
	rest := m.MulAdd(k, Number(-ln2High), x)
	m.Accumulate(rest, k, Number(-ln2Low))
	return k, m.Polynomial(rest, Economise(taylor, math.Ln2/2, 11))
}

func (m Machine) roundedProduct(x V, by float64) V {
	return m.Sub(m.MulAdd(x, Number(by), m.Const(rounder)), Number(rounder))
}

func (m Machine) powerOfTwo(k V) V {
	return m.binary(build.VPSLLQ, m.Add(k, Number(rounder+1023)), operand.U8(52))
}

// Log returns the natural logarithm of an x that is not negative, to two units in the last place.
func (m Machine) Log(x V) V {
	const smallestNormal, lift = 0x1p-1022, 54
	normal := m.Choose(x, Less, Number(smallestNormal), m.Mul(x, Number(1<<lift)), x)
	// An infinite exponent carries through to the result.
	lowered := m.Choose(x, Less, Number(smallestNormal), Number(-lift), m.Choose(x, Less, Number(math.Inf(1)), Number(0), x))
	lowered = m.Choose(x, Equal, Number(0), Number(math.Inf(-1)), lowered)
	k, fraction := m.splitLog(normal)
	return m.joinLog(m.Add(k, lowered), fraction)
}

// NormalLog is Log for a finite x of at least 2^-1022.
func (m Machine) NormalLog(x V) V { return m.joinLog(m.splitLog(x)) }

// splitLog returns x as 2^k times a fraction between the square roots of 1/2 and of 2.
func (m Machine) splitLog(x V) (k, fraction V) {
	lowest := math.Float64bits(math.Sqrt2 / 2)
	bits := m.binary(build.VPADDQ, x, Pattern(math.Float64bits(1)-lowest))
	k = m.Sub(m.binary(build.VORPD, m.binary(build.VPSRLQ, bits, operand.U8(52)), Number(0x1p52)), Number(0x1p52+1023))
	return k, m.binary(build.VPADDQ, m.binary(build.VANDPD, bits, Pattern(1<<52-1)), Pattern(lowest))
}

// With f = fraction - 1 and s = f/(2+f), the log of the fraction is 2 atanh(s) = f - s*(f - 2s²/3 - 2s⁴/5 - ...).
func (m Machine) joinLog(k, fraction V) V {
	series := make([]float64, 25)
	for n := 2; n < len(series); n += 2 {
		series[n] = 2 / float64(n+1)
	}
	var even []float64
	for n, coefficient := range Economise(series, 3-2*math.Sqrt2, 14) {
		if n > 0 && n%2 == 0 {
			even = append(even, coefficient)
		}
	}
	f := m.Sub(fraction, Number(1))
	s := m.Div(f, m.Add(fraction, Number(1)))
	square := m.Mul(s, s)
	tail := m.Polynomial(square, even)
	build.VFMSUB213PD(f, square, tail)
	m.Accumulate(f, k, Number(ln2Low))
	m.Accumulate(f, s, tail)
	m.Accumulate(f, k, Number(ln2High))
	return f
}
