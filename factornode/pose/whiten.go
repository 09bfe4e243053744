package pose

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/factornode/manifold"
)

// whiten fills root with a matrix S for which S'S is the information, and
// returns the log normaliser of the density on the directions that it constrains.
func whiten(root, triangle []float64, n int) (logNormaliser float64, err error) {
	product, rest := 1.0, triangle
	for i := range n {
		row := root[i*n:][:n]
		copy(row[i:], rest)
		for k := range i {
			for j, above := range root[k*n:][i:n] {
				row[i+j] -= root[k*n+i] * above
			}
		}
		if !(row[i] > 1e-14*rest[0]) || row[i] < 1e-90 || row[i] > 1e90 {
			return whitenSingular(root, triangle, n)
		}
		pivot := math.Sqrt(row[i])
		for j := range row[i:] {
			row[i+j] /= pivot
		}
		product, rest = product*pivot, rest[n-i:]
	}
	return float64(n)*belief.LogTwoPi/2 - math.Log(product), nil
}

// whitenSingular takes the matrices that Cholesky's method cannot.
func whitenSingular(root, triangle []float64, n int) (logNormaliser float64, err error) {
	// A singular matrix that was printed to six digits may be negative by this share.
	const printed = 1e-6
	information, negativeDiagonal := mat.NewSymDense(n, nil), false
	for i := range n {
		for j := i; j < n; j++ {
			information.SetSym(i, j, triangle[j-i])
		}
		negativeDiagonal, triangle = negativeDiagonal || triangle[0] < 0, triangle[n-i:]
	}
	clear(root)
	var eigen mat.EigenSym
	if !eigen.Factorize(information, true) {
		return 0, ErrIndefinite
	}
	values, vectors := eigen.RawValues(), eigen.RawQ()
	for i, value := range values {
		if value > 0 && value > 1e-14*values[n-1] {
			for j := range n {
				root[i*n+j] = math.Sqrt(value) * vectors.At(j, i)
			}
			logNormaliser += (belief.LogTwoPi - math.Log(value)) / 2
		}
	}
	if negativeDiagonal || values[0] < -printed*values[n-1] {
		return logNormaliser, ErrIndefinite
	}
	return logNormaliser, nil
}

// turnRows lets the root take a position in the frame of the first end, not in that of a pose given there.
func (g Geometry) turnRows(root, pose []float64) {
	if g.Signature()[0].Type == factornode.SE2Space {
		sin, cos := math.Sincos(pose[2])
		for row := root; len(row) > 0; row = row[g.Rows():] {
			row[0], row[1] = cos*row[0]-sin*row[1], sin*row[0]+cos*row[1]
		}
		return
	}
	rotation := manifold.RotationAt(pose[3:])
	for row := root; len(row) > 0; row = row[g.Rows():] {
		rotation.Apply(manifold.Vector3At(row)).Store(row)
	}
}
