package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

var (
	toulbar2Optimum = regexp.MustCompile(`Optimum: \d+ energy: (\S+) .* and (\S+) seconds`)
)

// mapRows has the published UAI models that elimination takes, which toulbar2 reads too.
func mapRows(b *bench) ([]row, error) {
	cases, err := b.publishedCases("discrete", bestExactSeconds)
	var rows []row
	for _, c := range cases {
		if filepath.Ext(c.Path("file")) != ".uai" {
			continue
		}
		right := func(r ran) (string, error) {
			if r.MapLogValue == nil || math.Abs(*r.MapLogValue-c.Number("map_ln_value")) > 1e-6 {
				return "", errors.New("not the best value")
			}
			return fmt.Sprintf("energy %.3f", -*r.MapLogValue), nil
		}
		rows = append(rows, row{name: c.Name(), unit: seconds, prepare: func() ([]contender, error) {
			return []contender{b.timed(right, append(c.Arguments(), "--task", "map")...), b.toulbar2(c.Path("file"), c.Path("evidence"))}, nil
		}})
	}
	return rows, err
}

// toulbar2 is timed by the processor time that it reports for proving the optimum of a UAI model, with its defaults.
// That includes its reading, for which it gives no time.
func (b *bench) toulbar2(files ...string) contender {
	return contender{"toulbar2", func() (measurement, error) {
		if _, missing := exec.LookPath("toulbar2"); missing != nil {
			return measurement{}, errAbsent
		}
		return best(b.runs, func() (measurement, float64, error) {
			f, err := b.execute(nil, append([]string{"toulbar2"}, files...)...)
			optimum := toulbar2Optimum.FindSubmatch(f.stdout)
			if err != nil || optimum == nil {
				return measurement{}, 0, cmp.Or(err, errors.New("no optimum"))
			}
			taken, err := strconv.ParseFloat(string(optimum[2]), 64)
			return measurement{value: taken, bytes: f.bytes, remark: fmt.Sprintf("energy %s", optimum[1])}, f.seconds, err
		})
	}}
}
