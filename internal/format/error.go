package format

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"

	"github.com/lent-inference/lent/factornode"
)

// Error is a fault in a user's file. It unwraps to a *factornode.Error of the class BadInput.
type Error struct {
	File string
	// Line and Column count from 1, and are 0 where they are not known.
	Line, Column int
	// Expected and Found are phrases, such as "a number" and `"abc"`.
	Expected, Found string
	// Hint says what to do. Without Expected, it is the whole message.
	Hint string
}

// EndOfFile and EndOfLine are what is found where something more was expected.
const (
	EndOfFile = "the end of the file"
	EndOfLine = "the end of the line"
)

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ", line " + strconv.Itoa(e.Line)
	}
	if e.Column > 0 {
		place += ", column " + strconv.Itoa(e.Column)
	}
	switch {
	case e.Expected == "":
		return place + ": " + e.Hint
	case e.Hint == "":
		return fmt.Sprintf("%s: expected %s, found %s", place, e.Expected, e.Found)
	default:
		return fmt.Sprintf("%s: expected %s, found %s; %s", place, e.Expected, e.Found, e.Hint)
	}
}

// Unwrap gives the error its class.
func (e *Error) Unwrap() error {
	return &factornode.Error{Class: factornode.BadInput, Message: e.Error()}
}

// Quote quotes a user's text for a message, cut short if it is long.
func Quote[T string | []byte](text T) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}

// Count returns a count and its noun, such as "1,200 cells".
func Count[T int | int64](count T, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(count)) + " " + noun
}

// Suggest returns a hint that names the candidate nearest to a misspelt name, or "" if none is near.
func Suggest(name string, candidates iter.Seq[string]) string {
	const longest = 200
	if len(name) > longest {
		return ""
	}
	lower := strings.ToLower(name)
	nearest, least := "", len(name)/3+2
	for candidate := range candidates {
		if max(len(candidate)-len(name), len(name)-len(candidate)) >= least {
			continue
		}
		if distance := levenshtein.ComputeDistance(lower, strings.ToLower(candidate)); distance < least && distance < len(name) {
			nearest, least = candidate, distance
		}
	}
	if nearest == "" {
		return ""
	}
	return "did you mean " + Quote(nearest) + "?"
}
