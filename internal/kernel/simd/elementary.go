package simd

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// ln 2 in two parts, so that the first times an exponent is exact.
const (
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

// rounder, added to a small number, rounds it to an integer that stands in the low bits of the sum.
const rounder = 0x1.8p52

// Polynomial returns the sum of coefficients[i] * x^i.
func (m Machine) Polynomial(x V, coefficients []float64) V {
	sum := m.Const(coefficients[len(coefficients)-1])
	for i := len(coefficients) - 2; i >= 0; i-- {
		build.VFMADD213PD(m.Const(coefficients[i]), x, sum)
	}
	return sum
}

// Exp returns e^x, to two units in the last place.
func (m Machine) Exp(x V) V {
	x = m.Max(m.Const(-746), m.Min(m.Const(710), x))
	k := m.roundedProduct(x, math.Log2E)
	r := m.MulAdd(k, m.Const(-ln2Low), m.MulAdd(k, m.Const(-ln2High), x))
	taylor := []float64{1}
	for n := 1; n <= 13; n++ {
		taylor = append(taylor, taylor[n-1]/float64(n))
	}
	// 2^k may not be a normal number, but its two halves are.
	half := m.roundedProduct(k, 0.5)
	return m.Mul(m.Mul(m.Polynomial(r, taylor), m.powerOfTwo(half)), m.powerOfTwo(m.Sub(k, half)))
}

func (m Machine) roundedProduct(x V, by float64) V {
	return m.Sub(m.MulAdd(x, m.Const(by), m.Const(rounder)), m.Const(rounder))
}

func (m Machine) powerOfTwo(k V) V {
	return m.binary(build.VPSLLQ, m.Add(k, m.Const(rounder+1023)), operand.U8(52))
}

// Log returns the natural logarithm of an x that is not negative, to two units in the last place.
func (m Machine) Log(x V) V {
	const smallestNormal, lift = 0x1p-1022, 54
	normal := m.Mul(x, m.Choose(x, Less, m.Const(smallestNormal), m.Const(1<<lift), m.Const(1)))
	bias := m.Choose(x, Less, m.Const(smallestNormal), m.Const(0x1p52+1023+lift), m.Const(0x1p52+1023))

	// Split into 2^k times a fraction between the square roots of 1/2 and of 2.
	lowest := math.Float64bits(math.Sqrt2 / 2)
	bits := m.binary(build.VPADDQ, normal, m.Bits(math.Float64bits(1)-lowest))
	k := m.Sub(m.binary(build.VORPD, m.binary(build.VPSRLQ, bits, operand.U8(52)), m.Const(0x1p52)), bias)
	fraction := m.binary(build.VPADDQ, m.binary(build.VANDPD, bits, m.Bits(1<<52-1)), m.Bits(lowest))

	// With f = fraction - 1 and s = f/(2+f), the log is 2 atanh(s) = f - s*(f - 2s²/3 - 2s⁴/5 - ...).
	f := m.Sub(fraction, m.Const(1))
	s := m.Div(f, m.Add(fraction, m.Const(1)))
	square := m.Mul(s, s)
	var series []float64
	for n := 3; n <= 21; n += 2 {
		series = append(series, 2/float64(n))
	}
	small := m.MulAdd(s, m.Sub(m.Mul(square, m.Polynomial(square, series)), f), m.Mul(k, m.Const(ln2Low)))
	log := m.MulAdd(k, m.Const(ln2High), m.Add(f, small))
	log = m.Choose(x, Equal, m.Zero(), m.Const(math.Inf(-1)), log)
	return m.Choose(x, Less, m.Const(math.Inf(1)), log, x)
}
