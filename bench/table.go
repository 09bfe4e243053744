package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/stat"
)

// row is one piece of work.
type row struct {
	name string
	unit unit
	// prepare makes the inputs, and returns lent and then its peers.
	prepare func() ([]contender, error)
	// published is the best peer's figure on another machine, or 0.
	published float64
}

type unit func(float64) string

func seconds(x float64) string {
	if x <= 0 {
		return "0 s"
	}
	return humanize.SIWithDigits(threeDigits(x), 2, "s")
}

func plain(x float64) string { return fmt.Sprintf("%.2g", x) }

func threeDigits(x float64) float64 {
	scale := math.Pow(10, 2-math.Floor(math.Log10(x)))
	// The last factor keeps digits that are later cut off from falling just short.
	return math.Round(x*scale) / scale * (1 + 1e-9)
}

func (m measurement) describe(in unit) string {
	text := in(m.value) + ", " + humanize.Bytes(uint64(m.bytes))
	if m.remark != "" {
		text += ", " + m.remark
	}
	return text
}

// ratios gathers how many times better lent is, for the geometric mean of a column.
type ratios []float64

// add returns the cell of a ratio, which is empty if the peer has no figure.
func (r *ratios) add(peer, lent float64) string {
	if peer == 0 || lent == 0 {
		return ""
	}
	*r = append(*r, peer/lent)
	return times(peer / lent)
}

func times(ratio float64) string {
	if ratio < 20 {
		return fmt.Sprintf("%.1fx", ratio)
	}
	return fmt.Sprintf("%.0fx", ratio)
}

func (r ratios) mean() string {
	if len(r) < 2 {
		return ""
	}
	return times(stat.GeometricMean(r, nil))
}

func printRow(out io.Writer, cells ...string) {
	fmt.Fprintln(out, "|", strings.Join(cells, " | "), "|")
}

// table runs a suite. It prints each row as soon as it has it, and returns the failures of lent.
func (b *bench) table(out io.Writer, s suite) error {
	rows, err := s.rows(b)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n### %s (%s)\n\n", s.title, s.name)
	printRow(out, "work", "lent", "peers, side by side", "ratio to the best", "best published, not side by side", "ratio to that")
	printRow(out, "---", "---", "---", "---", "---", "---")
	var beside, published ratios
	var failures []error
	for _, r := range rows {
		if !b.match.MatchString(r.name) {
			continue
		}
		contenders, err := r.prepare()
		if err == nil && b.onlyInputs {
			continue
		}
		var ours measurement
		if err == nil {
			ours, err = contenders[0].measure()
		}
		if err != nil {
			printRow(out, r.name, "failed", "", "", "", "")
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
			continue
		}
		kept, err := b.keep(s.name, r, ours, contenders[1:])
		failures = append(failures, err)
		figure := ""
		if r.published > 0 {
			figure = r.unit(r.published)
		}
		printRow(out, r.name, ours.describe(r.unit), kept.Peers, beside.add(kept.Peer, ours.value), figure, published.add(r.published, ours.value))
	}
	if beside.mean()+published.mean() != "" {
		printRow(out, "geometric mean", "", "", beside.mean(), "", published.mean())
	}
	return errors.Join(failures...)
}

// measurePeers returns the peers' cell, and the least of their values, or 0 if none has one.
func measurePeers(peers []contender, in unit) (cell string, least float64) {
	var cells []string
	for _, peer := range peers {
		m, err := peer.measure()
		if err != nil {
			cells = append(cells, fmt.Sprintf("%s: %.60s", peer.name, err))
			continue
		}
		cells, least = append(cells, peer.name+" "+m.describe(in)), min(cmp.Or(least, m.value), m.value)
	}
	return strings.Join(cells, "; "), least
}
