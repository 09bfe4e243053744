package kernel

import "math"

// ShiftRows cuts a into a row for each of peaks, and sets dst to each row less its
// largest number, which goes to peaks. A row that is all -Inf has the peak 0. It
// returns the least finite number of dst, or 0.
func ShiftRows(dst, a, peaks []float64) (least float64) {
	return shiftRows(dst, a[:len(dst)], peaks, len(dst)/len(peaks))
}

// SumRows sets dst to the sum of the rows of a matrix, each times its weight.
func SumRows(dst, matrix, weights []float64) { sumRows(dst, matrix[:len(dst)*len(weights)], weights) }

// MaxRows is SumRows for logs, with the largest term in the place of the sum.
func MaxRows(dst, matrix, logs []float64) { maxRows(dst, matrix[:len(dst)*len(logs)], logs) }

// TotalRows cuts a into a row for each of totals, and sets that to the row's sum.
func TotalRows(totals, a []float64) { totalRows(totals, a, len(a)/len(totals)) }

// ScaleRows cuts a into a row for each of scales, and sets dst to each row times its scale.
func ScaleRows(dst, a, scales []float64) { scaleRows(dst, a[:len(dst)], scales, len(dst)/len(scales)) }

// WeighRows multiplies each entry of a matrix by the weights of its row and of
// its column, and by s. It adds that to joint, and sets totals to the sum of each row.
func WeighRows(totals, joint, matrix, rows, columns []float64, s float64) {
	entries := len(totals) * len(columns)
	weighRows(totals, joint[:entries], matrix[:entries], rows[:len(totals)], columns, s)
}

func shiftRowsPortable(dst, a, peaks []float64, width int) (least float64) {
	for row := range peaks {
		_, peak := boundsPortable(a[row*width:][:width])
		if math.IsInf(peak, -1) {
			peak = 0
		}
		for i := row * width; i < (row+1)*width; i++ {
			if dst[i] = a[i] - peak; dst[i] < least && !math.IsInf(dst[i], -1) {
				least = dst[i]
			}
		}
		peaks[row] = peak
	}
	return least
}

func sumRowsPortable(dst, matrix, weights []float64) {
	clear(dst)
	for row, weight := range weights {
		scaleAddPortable(dst, matrix[row*len(dst):][:len(dst)], weight)
	}
}

func maxRowsPortable(dst, matrix, logs []float64) {
	for column := range dst {
		dst[column] = math.Inf(-1)
		for row, log := range logs {
			dst[column] = max(dst[column], log+matrix[row*len(dst)+column])
		}
	}
}

func totalRowsPortable(totals, a []float64, width int) {
	for row := range totals {
		totals[row] = sumPortable(a[row*width:][:width])
	}
}

func scaleRowsPortable(dst, a, scales []float64, width int) {
	for row, by := range scales {
		scalePortable(dst[row*width:][:width], a[row*width:][:width], by)
	}
}

func weighRowsPortable(totals, joint, matrix, rows, columns []float64, s float64) {
	for row := range totals {
		weight, sum := rows[row]*s, 0.0
		for column, by := range columns {
			x := matrix[row*len(columns)+column] * by * weight
			joint[row*len(columns)+column] += x
			sum += x
		}
		totals[row] = sum
	}
}
