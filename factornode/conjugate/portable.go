package conjugate

//go:generate go run ./gen

// The kernels take the pattern and entries of a matrix below its diagonal, and
// work on as many rows as diagonal has. For the sweeps, that holds the reciprocals.

// multiplyRowsPortable is matrix.multiply.
func multiplyRowsPortable(starts, columns []int32, below, diagonal []float64, p, q []lanes, keep, curvature *lanes) {
	for i, d := range diagonal {
		var sum lanes
		addTimes(&q[i], keep, &p[i])
		p[i] = q[i]
		for at := starts[i]; at < starts[i+1]; at++ {
			addScaled(&sum, below[at], &p[columns[at]])
			addScaled(&q[columns[at]], below[at], &p[i])
		}
		for lane, s := range sum {
			q[i][lane] = s + d*p[i][lane]
			curvature[lane] += p[i][lane] * (q[i][lane] + s)
		}
	}
}

// sweepForwardPortable takes length*q from r, solves (D + L) q = r and adds up q'Dq.
func sweepForwardPortable(starts, columns []int32, below, diagonal []float64, r, q []lanes, length, norm *lanes) {
	back := lanes{-length[0], -length[1], -length[2], -length[3]}
	for i, reciprocal := range diagonal {
		addTimes(&r[i], &back, &q[i])
		sum := r[i]
		for at := starts[i]; at < starts[i+1]; at++ {
			addScaled(&sum, -below[at], &q[columns[at]])
		}
		q[i] = lanes{}
		addScaled(&q[i], reciprocal, &sum)
		addTimes(norm, &sum, &q[i])
	}
}

// sweepBackwardPortable turns q into inv(D + L') D q.
func sweepBackwardPortable(starts, columns []int32, below, diagonal []float64, q []lanes) {
	for i := len(diagonal) - 1; i >= 0; i-- {
		for at := starts[i]; at < starts[i+1]; at++ {
			addScaled(&q[columns[at]], -below[at]*diagonal[columns[at]], &q[i])
		}
	}
}

func addWeightedPortable(x, p []lanes, weight *lanes) {
	for i := range x {
		addTimes(&x[i], weight, &p[i])
	}
}

func addScaled(sum *lanes, a float64, b *lanes) {
	sum[0] += a * b[0]
	sum[1] += a * b[1]
	sum[2] += a * b[2]
	sum[3] += a * b[3]
}

func addTimes(sum, a, b *lanes) {
	sum[0] += a[0] * b[0]
	sum[1] += a[1] * b[1]
	sum[2] += a[2] * b[2]
	sum[3] += a[3] * b[3]
}
