package main

import "github.com/lent-inference/lent/internal/kernel/simd"

func tanh(m simd.Machine, x simd.V) simd.V {
	one := m.Const(1)
	return m.Sub(one, m.Div(m.Const(2), m.Add(m.Exp(m.Add(x, x)), one)))
}

func gate(m simd.Machine, a, b simd.V, _ func() simd.V) simd.V {
	zero := m.Zero()
	return m.Choose(b, simd.Greater, zero, a, zero)
}

var adam = simd.Kernel{Name: "adam", Params: "x, mean, square, gradient []float64, rate, first, second, floor float64", Body: func(m simd.Machine) {
	x, mean, square, gradient := simd.Base("x"), simd.Base("mean"), simd.Base("square"), simd.Base("gradient")
	rate, first, second, floor := m.Float("rate"), m.Float("first"), m.Float("second"), m.Float("floor")
	m.Loop(simd.Len("x"), 2, func(s simd.Step) {
		g, average, power := m.Add(s.Get(gradient), m.Const(1e-100)), s.Get(mean), s.Get(square)
		m.Accumulate(average, first, m.Sub(g, average))
		m.Accumulate(power, second, m.Sub(m.Mul(g, g), power))
		s.Put(mean, average)
		s.Put(square, power)
		s.Put(x, m.Sub(s.Get(x), m.Div(m.Mul(rate, average), m.Add(m.Sqrt(power), floor))))
	})
}}
