package mtx

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/formattest"
)

const (
	symmetric = "%%MatrixMarket matrix coordinate real symmetric\n"
	general   = "%%MatrixMarket matrix coordinate real general\n"
	array     = "%%MatrixMarket matrix array real general\n"
	lower     = symmetric + "3 3 5\n1 1 4\n2 1 -1\n2 2 5\n3 2 2\n3 3 6\n"
)

// load returns the rows of Q and then b.
func load(t *testing.T, text, rhs string) ([]float64, error) {
	var options format.Options
	if rhs != "" {
		options.Data = map[string]string{"rhs": filepath.Join(t.TempDir(), "b.mtx")}
		if err := os.WriteFile(options.Data["rhs"], []byte(rhs), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	model, err := format.Read("q.mtx", strings.NewReader(text), options)
	if err != nil {
		return nil, err
	}
	n := factornode.Var(len(model.Graph.Spaces()))
	system := make([]float64, n*n+n)
	for _, group := range model.Graph.Groups() {
		batch := group.Batch.(factornode.Quadratic)
		for f, q := range batch.Entries() {
			scope := group.Scopes.Of(f)
			u, v := scope[0], scope[len(scope)-1]
			system[u*n+v] += q
			system[v*n+u] = system[u*n+v]
		}
		copy(system[n*n:], batch.Linear())
	}
	return system, nil
}

func TestEveryWayOfSavingGivesTheSameSystem(t *testing.T) {
	want := []float64{4, -1, 0, -1, 5, 2, 0, 2, 6, 1, 0, -2.5}
	const column = array + "3 1\n1\n0\n-2.5\n"
	for name, files := range map[string][2]string{
		"lower triangle":    {lower, column},
		"upper triangle":    {symmetric + "3 3 5\n1 1 4\n1 2 -1\n2 2 5\n2 3 2\n3 3 6", column},
		"mixed triangles":   {symmetric + "3 3 5\n1 1 4\n1 2 -1\n2 2 5\n3 2 2\n3 3 6\n", column},
		"repeats add up":    {symmetric + "3 3 8\n1 1 1\n2 1 -3\n2 2 5\n3 2 2\n3 3 6\n1 1 3\n2 1 2\n3 1 0\n", column},
		"both triangles":    {general + "3 3 7\n1 1 4\n2 1 -1\n1 2 -1\n2 2 5\n3 2 2\n2 3 2\n3 3 6\n", column},
		"rounded mirror":    {general + "3 3 7\n1 1 4\n2 1 -1.0000001\n1 2 -0.9999999\n2 2 5\n3 2 2\n2 3 2\n3 3 6\n", column},
		"dense":             {array + "3 3\n4\n-1\n0\n-1\n5\n2\n0\n2\n6\n", column},
		"dense triangle":    {"%%MatrixMarket matrix array integer symmetric\n3 3\n4 -1 0\n5 2\n6\n", column},
		"comments, case":    {"\ufeff% by hand\r\n%MATRIXMARKET Matrix Coordinate Double Symmetric\r\n%\r\n\r\n 3\t3 5 \r\n1 1 4 % first\r\n2 1 -1\r\n\r\n2 2 5\r\n% c\r\n3 2 +2\r\n3 3 6.\r\n\r\n", column},
		"Fortran and numpy": {symmetric + "3 3 5\n1.0e+00 1.0e+00 4.0e+00\n2 1 -0.1D+01\n2 2 .5E1\n3 2 0.2d1\n3 3 6\n", column},
		"row vector":        {lower, array + "1 3\n1 0 -2.5\n"},
		"sparse vector":     {lower, general + "3 1 2\n3 1 -2.5\n1 1 1\n"},
		"bare list":         {lower, "# b\n1\n0\n-2.5e0\n"},
	} {
		if got, err := load(t, files[0], files[1]); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestFaultsNameTheLineAndTheCause(t *testing.T) {
	for _, fault := range []struct{ text, rhs, want string }{
		{"", "", "expected a banner"},
		{"3 3 1\n1 1 1\n", "", `line 1: expected a banner such as "%%MatrixMarket matrix coordinate real symmetric", found "3 3 1"`},
		{"%%MatrixMarket matrix coordinate pattern symmetric\n", "", "found one that is pattern"},
		{"%%MatrixMarket matrix coordinate real symetric\n", "", `found "symetric"`},
		{symmetric, "", "expected the number of rows, found the end of the file"},
		{symmetric + "2 3 1\n", "", "line 2: expected as many rows as columns"},
		{array + "2 1\n1\n2\n", "", "--data rhs=FILE"},
		{symmetric + "2000000000 2000000000 1\n1 1 1\n", "", "line 2: expected a diagonal entry for each of 2000000000 rows"},
		{array + "2000000000 2000000000\n1\n", "", "the end of the file after 1"},
		{symmetric + "2 2 2\n0 0 1\n1 1 1\n", "", `line 3: expected a row from 1 to 2, found "0"`},
		{symmetric + "2 2 2\n1 1 1\n2 2\n", "", "line 4: expected a finite number, found the end of the line"},
		{symmetric + "2 2 2\n1 1 NaN\n2 2 1\n", "", `line 3: expected a finite number, found "NaN"`},
		{symmetric + "2 2 2\n1 1 1 0\n2 2 1\n", "", `line 3: expected the end of the line, found "0"`},
		{symmetric + "2 2 3\n1 1 1\n2 2 1\n", "", "expected the 3 entries that line 2 promises, found the end of the file after 2"},
		{symmetric + "2 2 1\n1 1 1\n2 2 1\n", "", "line 4: expected the 1 entries"},
		{symmetric + "2 2 4\n1 1 3\n2 1 1\n1 2 1\n2 2 3\n", "", "line 5: expected one triangle of a symmetric matrix, found the mirror image of the entry on line 4"},
		{general + "2 2 3\n1 1 3\n2 1 1\n2 2 3\n", "", "line 4: expected the entry 1 to be in row 1, column 2 too, found 0 there; if the file has one triangle"},
		{general + "2 2 4\n1 1 3\n2 1 1\n1 2 1.1\n2 2 3\n", "", "found 1.1 there; a precision matrix is symmetric"},
		{lower, array + "2 1\n1\n2\n", "b.mtx, line 2: expected 3 numbers, one for each row of the precision matrix, found a matrix of 2 by 1"},
		{lower, "1\n2\n", "found the end of the file after 2"},
		{lower, "1\n2\n3\n4\n", "line 4: expected 3 numbers"},
	} {
		if _, err := load(t, fault.text, fault.rhs); err == nil || !strings.Contains(err.Error(), fault.want) {
			t.Errorf("%q: got %v, expected %q", fault.text, err, fault.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	formattest.Fuzz(f, "m.mtx", lower, array+"2 2\n2\n1\n1\n2\n")
}
