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
	name, header, topic, row := ProbabilitiesFile, probabilitiesHeader, factornode.Probabilities, appendProbabilities
	statusHeader := "case,log_evidence,status"
	if task == MAP {
		name, header, topic, row = AssignmentFile, assignmentHeader, factornode.Values, appendAssignment
		statusHeader += ",map_log_value"
	}
	count, at := r.within(r.all())
	answers := csvFile(name, "case,"+header, cases.Count*count, func(dst []byte, item int) []byte {
		c, v := item/count, at(item%count)
		values := r.answer.Case(topic, c, v)
		if values == nil {
			return dst
		}
		named := r.variable(v)
		named.cases, named.caseIndex = &cases.Names, c
		return row(dst, named, values)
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
