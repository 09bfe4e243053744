package yaml

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/yaml/syntax"
)

// This file has the notes on what is legal, and yet seldom what the user meant.

// note adds a sentence to the summary, once: a statement may be bound several times.
func (c *compiler) note(sentence string, args ...any) {
	const most = 20
	if text := fmt.Sprintf(sentence, args...); len(c.model.Notes) < most && !slices.Contains(c.model.Notes, text) {
		c.model.Notes = append(c.model.Notes, text)
	}
}

// spelling is the same for texts that differ only in letter case, spacing, the width of letters or a last full stop.
func spelling(text string) string {
	return strings.TrimSuffix(strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(text))), " "), ".")
}

// doubtKeys notes keys of a plate that look like two spellings of one. So many keys as mostSpelt are made by a machine.
func (c *compiler) doubtKeys(p *plate) {
	const mostSpelt = 50000
	if len(p.keys) > mostSpelt || len(p.numbers) == len(p.keys) {
		return
	}
	first, twins, example := map[string]string{}, 0, ""
	for _, key := range p.keys {
		spelt := spelling(key)
		if other, seen := first[spelt]; !seen {
			first[spelt] = key
		} else if twins++; twins == 1 {
			example = format.Quote(other) + " and " + format.Quote(key)
		}
	}
	if twins > 0 {
		c.note("The plate %s has %s spelt almost as another, such as %s. Keys are exact text, so each counts on its own.", p.name, format.Count(twins, "key"), example)
	}
}

// doubtComparison notes a text in quotes that is compared with a column which never has it.
func (b *binder) doubtComparison(text, other *expr) {
	followed, in := b.follow(other)
	r := b.refer(followed, in)
	if text.Form != syntax.Text || text.Name == "" || r.table == nil {
		return
	}
	ids := r.table.column(r.column).ids
	if len(ids) > 0 && !slices.Contains(ids, b.texts.id([]byte(text.Name))) {
		cells := func(yield func(string) bool) {
			const looked = 1000
			for _, id := range ids[:min(len(ids), looked)] {
				if id >= 0 && !yield(b.texts.all[id]) {
					return
				}
			}
		}
		hint := format.Suggest(text.Name, cells)
		if hint != "" {
			hint = "; " + hint
		} else {
			hint = "."
		}
		b.note("Line %d compares %s.%s with %s, which no row has%s", text.Line, r.table.name, r.column.Name, format.Quote(text.Name), hint)
	}
}

// doubtEnergy notes an Energy over discrete variables whose parameters are learned with nothing to normalise it.
func (c *compiler) doubtEnergy(s *statement) {
	if s.law == nil && !c.normalised && slices.ContainsFunc(s.channels, func(ch *channel) bool { return ch.symbol.discrete }) {
		c.note("Nothing normalises the Energy %s, so learning makes its weight as large as the priors allow. "+
			"To fit a random field to observed states, give their entry under observe normalised: true.", s.name)
	}
}
