package report

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/lent-inference/lent/internal/format/formattest"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/jobtest"
)

// One table stands for all files of the folder, so it has the columns of each.
func FuzzFolder(f *testing.F) {
	const header = "variable,state,probability,component,mean,variance,row,column,value,parameter,case,log_evidence,status,from,to,factor,chi2,weight\n"
	row := func(name, state string) string {
		return name + "," + state + ",0.5," + state + ",1,2,0," + state + ",3,p," + name + ",-1,ok,0,1,e,9,0\n"
	}
	plated := header + row("x[0][0]", "0") + row("x[0][0]", "1") + row("x[0][1]", "0") + row("x[1][1]", "0")
	numbered := header + row("0", "0") + row("0", "1") + row("0", "2") + row("1", "0") + row("1", "1") + row("1", "2")
	const continuous, discrete = `"files":["moments.csv","covariances.csv","outliers.csv","parameters.csv"]`, `"files":["probabilities.csv","cases.csv"]`
	for _, shape := range []string{"list", "series", "lattice"} {
		family := `"layout":{"families":[{"name":"x","shape":"` + shape + `","plates":["a","b"],"sides":[2,2],`
		f.Add(`{"task":"marginals",`+family+`"components":2}]},`+continuous+`}`, plated)
		f.Add(`{"task":"marginals",`+family+`"states":2}]},`+discrete+`}`, plated)
	}
	f.Add(`{"task":"map","layout":{"families":[{"shape":"trajectory","components":3}]},`+continuous+`}`, numbered)
	f.Add(`{"task":"marginals","layout":{"network":[{"variable":"0"},{"variable":"1","parents":[0]}]},`+discrete+`}`, numbered)
	f.Add(`{"task":"marginals","cases":2,"history":{"sweeps":[1,2],"residuals":[1,0.1],"figure":"chi2","values":[3,2]},`+discrete+`}`, numbered)

	dir := f.TempDir()
	for _, name := range []string{result.ProbabilitiesFile, result.MomentsFile, result.CovariancesFile, result.OutliersFile, result.ParametersFile, result.CasesFile, result.AssignmentFile} {
		jobtest.Must(f, os.Symlink("table", filepath.Join(dir, name)))
	}
	f.Fuzz(func(t *testing.T, summary, table string) {
		jobtest.Must(t, os.WriteFile(filepath.Join(dir, "summary.json"), []byte(summary), 0o600))
		jobtest.Must(t, os.WriteFile(filepath.Join(dir, "table"), []byte(table), 0o600))
		formattest.Frugal(t, summary+table, func() {
			if err := Write(io.Discard, dir, "fuzz"); err != nil {
				formattest.WantBadInput(t, err, "")
			}
		})
	})
}
