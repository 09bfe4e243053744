// Command gen writes the assembly of package propagation, where each kernel's portable form says what it does.
package main

import (
	"log"
	"math"

	"github.com/mmcloughlin/avo/build"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

func main() {
	err := simd.Generate("propagation",
		simd.Kernel{Name: "dampOdds", Params: "messages, zeros, ones []float64, damping float64", Body: dampOdds},
		simd.Kernel{Name: "dampLogs", Params: "messages, logs, base []float64, damping float64", Body: dampLogs},
		simd.Kernel{Name: "replaceOdds", Params: "before, after []float64", Results: "change float64", Body: replaceOdds},
		simd.Kernel{Name: "oddsChange", Params: "before, after []float64, vanished, noise float64", Results: "change float64", Body: oddsChange},
		simd.Kernel{Name: "boundedExp", Params: "logs []float64, bound float64", Body: boundedExp},
		simd.Kernel{Name: "extremes", Params: "weights []float64", Results: "least, total float64", Body: extremes},
	)
	if err != nil {
		log.Fatal(err)
	}
}

func dampOdds(m simd.Machine) {
	messages, zeros, ones := simd.Base("messages"), simd.Base("zeros"), simd.Base("ones")
	damping := m.Float("damping")
	rest := m.Sub(m.Const(1), damping)
	m.Loop(simd.Len("messages"), 2, func(s simd.Step) {
		old, zero, one := s.Get(messages), s.Get(zeros), s.Get(ones)
		kept, taken := m.Mul(damping, m.Add(zero, one)), m.MulAdd(rest, old, rest)
		s.Put(messages, m.Div(m.MulAdd(taken, one, m.Mul(kept, old)), m.MulAdd(taken, zero, kept)))
	})
}

func dampLogs(m simd.Machine) {
	messages, logs, base := simd.Base("messages"), simd.Base("logs"), simd.Base("base")
	damping := m.Float("damping")
	rest := m.Sub(m.Const(1), damping)
	m.Loop(simd.Len("messages"), 2, func(s simd.Step) {
		s.Put(messages, m.MulAdd(damping, s.Get(messages), m.Mul(rest, m.Sub(s.Get(logs), s.Get(base)))))
	})
}

func replaceOdds(m simd.Machine) {
	before, after, change := simd.Base("before"), simd.Base("after"), m.Zero()
	m.Loop(simd.Len("before"), 2, func(s simd.Step) {
		old, odds := s.Get(before), s.Get(after)
		s.Put(before, odds)
		// The empty lanes of the tail give NaN, which Max passes over.
		m.Set(change, m.Max(m.Div(m.Abs(m.Sub(odds, old)), m.Min(odds, old)), change))
	})
	simd.Return("change", m.Fold(build.VMAXPD, change))
}

func oddsChange(m simd.Machine) {
	before, after, change := simd.Base("before"), simd.Base("after"), m.Zero()
	zero, gone, noise := m.Zero(), m.Float("vanished"), m.Float("noise")
	m.Loop(simd.Len("before"), 2, func(s simd.Step) {
		old, now := s.Get(before), s.Get(after)
		step := m.Sub(now, old)
		size := m.Sub(m.Abs(step), m.Mul(noise, m.Abs(now)))
		inwards := m.Choose(m.Mul(step, old), simd.Less, zero, size, zero)
		m.Set(change, m.Max(m.Choose(m.Abs(old), simd.Greater, gone, inwards, size), change))
	})
	simd.Return("change", m.Fold(build.VMAXPD, change))
}

func boundedExp(m simd.Machine) {
	logs, bound := simd.Base("logs"), m.Float("bound")
	lowest := m.Sub(m.Zero(), bound)
	m.Loop(simd.Len("logs"), 1, func(s simd.Step) { s.Put(logs, m.Exp(m.Max(lowest, m.Min(bound, s.Get(logs))))) })
}

func extremes(m simd.Machine) {
	const unroll = 4
	weights := simd.Base("weights")
	var leasts, totals [unroll]simd.V
	for i := range unroll {
		leasts[i], totals[i] = m.Const(math.Inf(1)), m.Zero()
	}
	m.Loop(simd.Len("weights"), unroll, func(s simd.Step) {
		build.VADDPD(s.Get(weights), totals[s.Copy], totals[s.Copy])
		build.VMINPD(s.Repeat(weights), leasts[s.Copy], leasts[s.Copy])
	})
	simd.Return("least", m.Fold(build.VMINPD, m.Min(m.Min(leasts[0], leasts[1]), m.Min(leasts[2], leasts[3]))))
	simd.Return("total", m.Fold(build.VADDPD, m.Add(m.Add(totals[0], totals[1]), m.Add(totals[2], totals[3]))))
}
