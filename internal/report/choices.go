package report

import (
	"slices"

	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

// choices shows discrete variables that have no order. Where the second of two states is the rare
// one, as fraud is, it ranks them by that state's probability, and otherwise by how uncertain they are.
type choices struct {
	family result.Family
	// The rankings leave out what is certain, which is mostly what was observed.
	doubtful, suspect top[*variable]
	uncertain         int
	// highest has the probability of each variable's likeliest state, and second that of the second of two.
	highest, second []float64
	// shares adds up the probabilities of each state.
	states palette
	shares []float64
}

func (c *choices) take(v *variable) {
	if len(v.states) == 0 {
		return
	}
	for i, state := range v.states {
		at := c.states.place(state)
		if at == len(c.shares) {
			c.shares = append(c.shares, 0)
		}
		c.shares[at] += v.probabilities[i]
	}
	highest, binary := slices.Max(v.probabilities), c.family.States == 2 && len(v.states) == 2
	if c.highest = append(c.highest, highest); binary {
		c.second = append(c.second, v.probabilities[1])
	}
	if highest < 1 {
		c.uncertain++
		if c.doubtful.offer(mostRanked, -highest, v.clone); binary {
			c.suspect.offer(mostRanked, v.probabilities[1], v.clone)
		}
	}
}

// alike tells that states of the same name mean the same, as they do within a named family.
func (c *choices) alike() bool { return c.family.States > 0 && c.family.Name != "" }

func (c *choices) draw() (section, error) {
	count := len(c.highest)
	if count == 0 || c.uncertain == 0 && !c.alike() {
		return section{}, nil
	}
	s := section{Title: titleOf(c.family)}
	if c.alike() {
		all := stack{name: "all"}
		for i, entry := range c.states.legend() {
			share := c.shares[i] / float64(count)
			all.parts = append(all.parts, part{entry.Name + ": " + percent(share), share, i})
		}
		s.Charts = []chart{stacks("Share of each state", "", "expected share of "+format.Count(count, "variable"), fullWidth, []stack{all})}
		s.Charts[0].Legend = c.states.legend()
	}
	if c.uncertain > 0 {
		s.Charts = append(s.Charts, c.ranked()...)
	}
	return s, nil
}

func (c *choices) ranked() []chart {
	const rare = 0.25
	title, first, score, scores := "The least certain", c.doubtful.items, "probability of the likeliest state", c.highest
	if c.alike() && c.suspect.items != nil && average(c.second) < rare {
		state := "state " + c.suspect.items[0].states[1]
		title, first, score, scores = "The likeliest to be in "+state, c.suspect.items, "probability of "+state, c.second
	}
	var rows []stack
	for _, v := range first {
		row := stack{name: string(v.name)}
		for i, state := range largest(v.probabilities, len(hues)-1) {
			if c.alike() {
				row.name, i = label(v.keys()), c.states.place(v.states[state])
			}
			row.parts = append(row.parts, part{v.states[state], v.probabilities[state], i})
		}
		rows = append(rows, row)
	}
	caption := ""
	if certain := len(c.highest) - c.uncertain; certain > 0 {
		caption = "Left out, as observed or certain: " + format.Count(certain, "variable") + "."
	}
	if len(rows) == c.uncertain {
		return []chart{stacks(title+" first", caption, "probability", fullWidth, rows)}
	}
	return []chart{
		stacks(title, caption, "probability", halfWidth, rows),
		histogram("All "+format.Count(len(scores), "variable"), score, "variable", scores, extent{0, 1, true}, rowsHeight(len(rows))),
	}
}
