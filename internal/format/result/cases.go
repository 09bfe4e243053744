package result

import (
	"math"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
)

// The statuses of a case.
const (
	CaseSolved     = "ok"
	CaseImpossible = "impossible"
	CaseUnreached  = "not reached"
)

// CaseStatus tells what became of a case, and gives its log value if it was solved.
func CaseStatus(answer *factornode.Answer, c int) (status string, logValue float64) {
	switch logValue, reached := answer.CaseLogValue(c); {
	case !reached:
		return CaseUnreached, 0
	case math.IsInf(logValue, -1):
		return CaseImpossible, 0
	default:
		return CaseSolved, logValue
	}
}

// ofCases returns the files of a graph with cases: the answer for each variable in each case, and each case's status.
func (r *rows) ofCases(cases *factornode.Cases, task string) []format.File {
	name, header, topic := ProbabilitiesFile, probabilitiesHeader, factornode.Probabilities
	statusHeader := "case,log_evidence,status"
	if task == MAP {
		name, header, topic = AssignmentFile, assignmentHeader, factornode.Values
		statusHeader += ",map_log_value"
	}
	// A case's name is made once for a run of its variables, and each variable's for all cases.
	const inRun = 16
	count, at := r.within(r.all())
	runs, heads := (count+inRun-1)/inRun, make([][][]byte, count)
	for i := range heads {
		heads[i] = headsOf(r.variable(at(i)), task)
	}
	answers := csvFile(name, "case,"+header, cases.Count*runs, func(dst []byte, item int) []byte {
		var room [64]byte
		c, first := item/runs, item%runs*inRun
		caseName := append(room[:0], appendName(dst, &cases.Names, c)[len(dst):]...)
		for i := first; i < min(first+inRun, count); i++ {
			for state, x := range r.answer.Case(topic, c, at(i)) {
				switch dst = append(dst, caseName...); {
				case heads[i] == nil:
					dst = endRow(r.variable(at(i)).appendComponent(dst, state), x)
				case task == MAP:
					dst = append(dst, heads[i][int(x)]...)
				default:
					dst = append(format.AppendFloat(append(dst, heads[i][state]...), x), '\n')
				}
			}
		}
		return dst
	})
	statuses := csvFile(CasesFile, statusHeader, cases.Count, func(dst []byte, c int) []byte {
		status, logValue := CaseStatus(r.answer, c)
		var value []byte
		if status == CaseSolved {
			value = format.AppendFloat(nil, logValue)
		}
		dst = appendName(dst, &cases.Names, c)
		if task == MAP {
			dst = append(append(append(append(dst, ','), status...), ','), value...)
		} else {
			dst = append(append(append(dst, value...), ','), status...)
		}
		return append(dst, '\n')
	})
	return []format.File{answers, statuses}
}

// headsOf returns, for each state of a variable, its row in a best assignment, or the cells before its probability.
// A real variable, which can only be a clamped one, has none.
func headsOf(v variable, task string) (heads [][]byte) {
	for state := 0; v.space.IsDiscrete() && state < int(v.space.Size); state++ {
		if task == MAP {
			heads = append(heads, appendAssignment(nil, v, []float64{float64(state)}))
		} else {
			heads = append(heads, append(v.appendState(v.appendName(nil), state), ','))
		}
	}
	return heads
}
