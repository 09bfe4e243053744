package evidence

import (
	"fmt"
	"math"
	"strconv"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
)

type numberOnLine struct {
	value int64
	line  int
}

// readUAI reads a count and that many pairs of variable and state. An even
// number of fields shows that the count of samples stands in front.
func (s *Set) readUAI(in *format.Input) error {
	in.Comment = '#'
	var numbers []numberOnLine
	for in.Seek() {
		numbers = append(numbers, numberOnLine{in.IntIn("a whole number that is not negative", 0, math.MaxInt64), in.Line})
	}
	if len(numbers) == 0 {
		in.Fail("the number of observed variables, which may be 0", format.EndOfFile)
	}
	if in.Err() != nil {
		return in.Err()
	}
	first := numbers[0]
	if len(numbers)%2 == 0 && first.value == 1 {
		numbers = numbers[1:]
	}
	count, pairs := numbers[0], numbers[1:]
	if len(pairs)%2 != 0 || count.value != int64(len(pairs)/2) {
		return &format.Error{
			File: in.Path, Line: count.line, Expected: fmt.Sprintf("%d pairs of variable and state", count.value),
			Found: fmt.Sprintf("%d numbers", len(pairs)), Hint: "an evidence file holds one sample",
		}
	}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		v, fault := s.numberedVariable(pairs[0].value)
		if fault != nil {
			fault.File, fault.Line = in.Path, pairs[0].line
			return fault
		}
		if space := s.graph.Spaces()[v]; !space.IsDiscrete() || pairs[1].value >= int64(space.Size) {
			return &format.Error{
				File: in.Path, Line: pairs[1].line, Found: fmt.Sprint(pairs[1].value),
				Expected: fmt.Sprintf("a state of variable %s, which is %v", s.graph.VariableName(v), space),
			}
		}
		s.add(v, float64(pairs[1].value))
	}
	return nil
}

// numberedVariable takes a number as a name where variables are named by numbers, and as a position elsewhere.
func (s *Set) numberedVariable(number int64) (factornode.Var, *format.Error) {
	if number < int64(len(s.graph.Spaces())) {
		if family, _ := s.graph.Family(factornode.Var(number)); family.Names.Texts != nil || family.Names.Prefix != "" {
			return factornode.Var(number), nil
		}
	}
	return s.Variable(strconv.FormatInt(number, 10))
}
