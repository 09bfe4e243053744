package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// z95 is half the length of a Gaussian's central 95% interval, in standard deviations.
const z95 = 1.959964

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func whole[T int | int64](n T) string { return humanize.Comma(int64(n)) }

// digits rounds to that many significant digits, but keeps the whole part of a number of ordinary size.
func digits(x float64, count int) string {
	if size := math.Abs(x); size >= math.Pow10(count-1) && size < 1e15 {
		return whole(int64(math.Round(x)))
	} else if size >= 1000 && size < 1e15 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', count, 64), 64)
		return humanize.Commaf(rounded)
	}
	return strconv.FormatFloat(x+0, 'g', count, 64)
}

// percent never shows as certain or impossible what is not.
func percent(p float64) string {
	switch {
	case p > 0 && p < 0.0005:
		return "<0.1%"
	case p < 1 && p > 0.9995:
		return ">99.9%"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", 100*p), ".0") + "%"
}

func duration(seconds float64) string {
	if seconds < 100 {
		return humanize.SIWithDigits(seconds, 1, "s")
	}
	return (time.Duration(seconds) * time.Second).String()
}

// shorten returns at most that many characters, on one line.
func shorten(text string, most int) string {
	var kept []rune
	for _, r := range text {
		if len(kept) == most {
			kept[most-1] = '…'
			break
		}
		if unicode.IsControl(r) {
			r = ' '
		}
		kept = append(kept, r)
	}
	return string(kept)
}

// estimate gives a mean to about the precision that its deviation warrants.
func estimate(mean, deviation float64) string {
	if !(deviation > 0) {
		return digits(mean, 6)
	}
	sure := 0.0
	if mean != 0 {
		sure = math.Floor(math.Log10(math.Abs(mean))) - math.Floor(math.Log10(deviation))
	}
	return digits(mean, int(min(max(sure+2, 2), 12))) + " ± " + digits(deviation, 2)
}

// describe returns a variable's answer in a line.
func (v *variable) describe() string {
	const most = 8
	var parts []string
	for _, state := range largest(v.probabilities, most) {
		if parts = append(parts, v.states[state]); len(v.states) > 1 {
			parts[len(parts)-1] += ": " + percent(v.probabilities[state])
		}
	}
	for i, mean := range v.means[:min(len(v.means), most)] {
		parts = append(parts, estimate(mean, v.deviations[i]))
	}
	if rest := len(v.states) + len(v.means) - len(parts); rest > 0 {
		parts = append(parts, fmt.Sprint(rest, " more"))
	}
	return strings.Join(parts, "  ·  ")
}
