package main

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
)

var (
	toulbar2Optimum = regexp.MustCompile(`Optimum: \d+ energy: (\S+) .* and (\S+) seconds`)
)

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
				return measurement{}, 0, errors.Join(err, errors.New("no optimum"))
			}
			taken, err := strconv.ParseFloat(string(optimum[2]), 64)
			return measurement{value: taken, bytes: f.bytes, remark: fmt.Sprintf("energy %s", optimum[1])}, f.seconds, err
		})
	}}
}
