package table

// Each kernel pools by the sum or, if largest, by the maximum, here written +.
// Its first slice sets the length.

// mixPair sets out0 to a*in0 + b*in1, and out1 to c*in0 + d*in1.
func mixPair(largest bool, out0, out1, in0, in1, a, b, c, d []float64) {
	n := len(out0)
	mix(largest, out0, out1[:n], in0[:n], in1[:n], a[:n], b[:n], c[:n], d[:n])
}

// weigh pools before*weights into out, and in*weights into totals.
func weigh(largest bool, out, totals, in, before, weights []float64) {
	n := len(out)
	weighEach(largest, out, totals[:n], in[:n], before[:n], weights[:n])
}

// weighAlike is weigh with one weight for all.
func weighAlike(largest bool, out, totals, in, before []float64, weight float64) {
	n := len(out)
	weighAll(largest, out, totals[:n], in[:n], before[:n], weight)
}

// closePotts sets out to differ*(out + later) + same*in, and then pools in into later.
func closePotts(largest bool, out, later, in, same, differ []float64) {
	n := len(out)
	potts(largest, out, later[:n], in[:n], same[:n], differ[:n])
}

func pool(largest bool, a, b float64) float64 {
	if largest {
		return max(a, b)
	}
	return a + b
}

func mixPortable(largest bool, out0, out1, in0, in1, a, b, c, d []float64) {
	for i := range out0 {
		out0[i], out1[i] = pool(largest, a[i]*in0[i], b[i]*in1[i]), pool(largest, c[i]*in0[i], d[i]*in1[i])
	}
}

func weighEachPortable(largest bool, out, totals, in, before, weights []float64) {
	for i := range out {
		out[i], totals[i] = pool(largest, out[i], before[i]*weights[i]), pool(largest, totals[i], in[i]*weights[i])
	}
}

func weighAllPortable(largest bool, out, totals, in, before []float64, weight float64) {
	for i := range out {
		out[i], totals[i] = pool(largest, out[i], before[i]*weight), pool(largest, totals[i], in[i]*weight)
	}
}

func pottsPortable(largest bool, out, later, in, same, differ []float64) {
	for i := range out {
		out[i] = pool(largest, differ[i]*pool(largest, out[i], later[i]), same[i]*in[i])
		later[i] = pool(largest, later[i], in[i])
	}
}
