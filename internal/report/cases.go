package report

import (
	"math"

	"github.com/lent-inference/lent/internal/format/result"
)

// cases shows how well the model explains each row of evidence.
func (f folder) cases() (section, error) {
	column, name := "log_evidence", "log evidence"
	if f.summary.Task == result.MAP {
		column, name = "map_log_value", "log value of the best assignment"
	}
	var values []float64
	var lowest top[interval]
	unsolved := table{Columns: []string{"case", "status"}}
	err := f.eachRow(result.CasesFile, []string{"case", "status", column}, func(r row) {
		if string(r.Bytes(1)) == result.CaseSolved {
			value := r.required(2)
			values = append(values, value)
			lowest.offer(mostRanked/2, -value, func() interval { return interval{r.Text(0), value, math.NaN()} })
		} else if len(unsolved.Rows) < mostListed {
			unsolved.add(r.Text(0), r.Text(1))
		}
	})
	if err != nil || len(values)+len(unsolved.Rows) == 0 {
		return section{}, err
	}
	s := section{Title: "Cases", Text: "Solved: " + some(len(values), f.summary.Cases, "case") + "."}
	if values != nil {
		s.Charts = []chart{
			intervals("The cases that the model explains least", "", name, halfWidth, lowest.items),
			histogram("All cases", name, "case", values, extentOf(values).padded(0.02), max(rowsHeight(len(lowest.items)), 150)),
		}
	}
	if unsolved.Rows != nil {
		unsolved.Fold = "Not solved: " + some(len(unsolved.Rows), f.summary.Cases-len(values), "case")
		s.Tables = []table{unsolved}
	}
	return s, nil
}
