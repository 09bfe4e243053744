// Command gen writes the assembly of package table. kernels.go there says what each kernel does.
package main

import (
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"github.com/lent-inference/lent/internal/kernel/simd"
)

func main() {
	err := simd.Generate("table",
		pooling("mix", "out0, out1, in0, in1, a, b, c, d []float64", mix),
		pooling("weighEach", "out, totals, in, before, weights []float64", func(r ring) {
			weights := simd.Base("weights")
			weigh(r, func(s simd.Step) simd.V { return s.Get(weights) })
		}),
		pooling("weighAll", "out, totals, in, before []float64, weight float64", func(r ring) {
			weight := r.Float("weight")
			weigh(r, func(simd.Step) simd.V { return weight })
		}),
		pooling("potts", "out, later, in, same, differ []float64", potts),
	)
	if err != nil {
		log.Fatal(err)
	}
}

// ring is a machine that pools by the sum or by the maximum.
type ring struct {
	simd.Machine
	largest bool
}

func (r ring) pool(a, b simd.V) simd.V {
	if r.largest {
		return r.Max(a, b)
	}
	return r.Add(a, b)
}

// poolProduct pools a*b with c, which it may overwrite.
func (r ring) poolProduct(a, b, c simd.V) simd.V {
	if r.largest {
		return r.Max(r.Mul(a, b), c)
	}
	r.Accumulate(c, a, b)
	return c
}

// pooling returns a kernel whose first parameter chooses between two copies of body.
func pooling(name, params string, body func(ring)) simd.Kernel {
	return simd.Kernel{Name: name, Params: "largest bool, " + params, Body: func(m simd.Machine) {
		maximum, done := simd.NewLabel("largest"), simd.NewLabel("pooled")
		flag := build.Load(build.Param("largest"), build.GP8())
		build.TESTB(flag, flag)
		build.JNZ(operand.LabelRef(maximum))
		body(ring{Machine: m})
		build.JMP(operand.LabelRef(done))
		build.Label(maximum)
		body(ring{Machine: m, largest: true})
		build.Label(done)
	}}
}

func mix(r ring) {
	out0, out1, in0, in1 := simd.Base("out0"), simd.Base("out1"), simd.Base("in0"), simd.Base("in1")
	a, b, c, d := simd.Base("a"), simd.Base("b"), simd.Base("c"), simd.Base("d")
	r.Loop(simd.Len("out0"), 2, func(s simd.Step) {
		s.Prefetch(a, b)
		x, y := s.Get(in0), s.Get(in1)
		s.Put(out0, r.poolProduct(s.Get(a), x, r.Mul(s.Get(b), y)))
		s.Put(out1, r.poolProduct(s.Get(c), x, r.Mul(s.Get(d), y)))
	})
}

func weigh(r ring, weight func(simd.Step) simd.V) {
	out, totals, in, before := simd.Base("out"), simd.Base("totals"), simd.Base("in"), simd.Base("before")
	r.Loop(simd.Len("out"), 2, func(s simd.Step) {
		w := weight(s)
		s.Put(out, r.poolProduct(s.Get(before), w, s.Get(out)))
		s.Put(totals, r.poolProduct(s.Get(in), w, s.Get(totals)))
	})
}

func potts(r ring) {
	out, later, in, same, differ := simd.Base("out"), simd.Base("later"), simd.Base("in"), simd.Base("same"), simd.Base("differ")
	r.Loop(simd.Len("out"), 2, func(s simd.Step) {
		x, after := s.Get(in), s.Get(later)
		s.Put(out, r.poolProduct(s.Get(same), x, r.Mul(s.Get(differ), r.pool(s.Get(out), after))))
		s.Put(later, r.pool(after, x))
	})
}
