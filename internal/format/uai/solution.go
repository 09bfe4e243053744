package uai

import (
	"fmt"
	"strconv"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
)

func solution(solved format.Solved) []format.File {
	answer := solved.Answer
	if answer.Graph.Cases() != nil {
		return nil
	}
	if answer.Has(factornode.Values) {
		return []format.File{solutionFile("MAP", solved, func(dst []byte, v int) []byte {
			return appendNumbers(dst, answer.Variable(factornode.Values, factornode.Var(v)))
		})}
	}
	return []format.File{solutionFile("MAR", solved, func(dst []byte, v int) []byte {
		row := answer.Variable(factornode.Probabilities, factornode.Var(v))
		return appendNumbers(strconv.AppendInt(append(dst, ' '), int64(len(row)), 10), row)
	})}
}

// solutionFile has the task on one line, and on the next the number of variables and the answer for each.
func solutionFile(task string, solved format.Solved, row func(dst []byte, v int) []byte) format.File {
	variables := len(solved.Model.Graph.Spaces())
	return format.File{Name: "solution." + task, Write: func(w *format.Writer) error {
		if _, err := fmt.Fprintf(w, "%s\n%d", task, variables); err != nil {
			return err
		}
		if err := w.Rows(variables, row); err != nil {
			return err
		}
		_, err := fmt.Fprintln(w)
		return err
	}}
}

func appendNumbers(dst []byte, numbers []float64) []byte {
	for _, x := range numbers {
		dst = format.AppendFloat(append(dst, ' '), x)
	}
	return dst
}
