package format

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
)

// Numbers reads the rest of a file as numbers that are not negative, whatever lines
// they stand on, while other cores parse ahead. After its first error it gives zeros.
type Numbers struct {
	in   *Input
	pull func() (*numberChunk, error, bool)
	stop func()
	// chunk has been read up to at. If bad is not nil, it is about the field after the chunk's values.
	chunk *numberChunk
	at    int
	bad   error
	err   error
}

type numberChunk struct {
	values []float64
	// start can scan the chunk again, which is cheaper than keeping each number's line.
	start Scanner
}

// parse takes the text directly, since most of a large file's time would go to keeping track of lines.
func (c *numberChunk) parse(lines *Scanner) {
	c.start = *lines
	text, values := lines.text, c.values[:0]
	for at := 0; at < len(text); {
		if text[at] <= ' ' {
			at++
			continue
		}
		value, used := parseShort(text[at:])
		if used == 0 || text[at+used] > ' ' || value < 0 {
			if text[at] == lines.Comment {
				at += bytes.IndexByte(text[at:], '\n')
				continue
			}
			lines.at, lines.inLine = at, true
			field, ok := lines.Field(), false
			if value, ok = ParseFloat(field); !ok || value < 0 {
				lines.Line += 1 + bytes.Count(text[:at], []byte{'\n'})
				lines.Fail("a number", Quote(field))
				break
			}
			used = len(field)
		}
		values, at = append(values, value), at+used
	}
	c.values = values
}

// NewNumbers reads in from its next field on. Close it when done.
func NewNumbers(in *Input) *Numbers {
	n := &Numbers{in: in, chunk: &numberChunk{}}
	if in.inLine {
		from := in.at
		in.leaveLine()
		rest := Scanner{Path: in.Path, Line: in.Line - 1, Comment: in.Comment, text: in.text[from:in.at]}
		n.chunk.parse(&rest)
		n.bad = rest.err
	}
	n.pull, n.stop = iter.Pull2(Parse(in, func(lines *Scanner, into *numberChunk) { into.parse(lines) }))
	return n
}

// Close stops the parsing.
func (n *Numbers) Close() { n.stop() }

// Err returns the first error.
func (n *Numbers) Err() error { return n.err }

// More tells whether the file has another field.
func (n *Numbers) More() bool {
	for n.at == len(n.chunk.values) && n.bad == nil {
		chunk, err, more := n.pull()
		if !more {
			return false
		}
		n.chunk, n.at, n.bad = chunk, 0, err
	}
	return true
}

// ready tells whether a number is at hand, and fails if not.
func (n *Numbers) ready(what string) bool {
	if n.err != nil {
		return false
	}
	if !n.More() {
		n.err = n.in.Unexpected(what, EndOfFile)
	} else if n.at == len(n.chunk.values) {
		if fault, ok := errors.AsType[*Error](n.bad); ok && fault.Expected != "" {
			fault.Expected = what
		}
		n.err = n.bad
	}
	return n.err == nil
}

// Append adds the next count numbers to dst. An error describes one as what.
func (n *Numbers) Append(dst []float64, count int, what string) []float64 {
	for count > 0 && (n.at < len(n.chunk.values) || n.ready(what)) {
		taken := min(count, len(n.chunk.values)-n.at)
		dst = append(dst, n.chunk.values[n.at:n.at+taken]...)
		n.at, count = n.at+taken, count-taken
	}
	return dst
}

// Int returns the next number, which must be whole and from low to high. After an error it returns low.
func (n *Numbers) Int(what string, low, high int) int {
	if n.at == len(n.chunk.values) && !n.ready(what) {
		return low
	}
	value := n.chunk.values[n.at]
	n.at++
	if whole := int(value); float64(whole) == value && whole >= low && whole <= high {
		return whole
	}
	n.Reject(fmt.Sprintf("%s, from %d to %d", what, low, high))
	return low
}

// Reject fails at the number that was read last, unless there is an error already.
func (n *Numbers) Reject(expected string) {
	if n.err != nil {
		return
	}
	again := n.chunk.start
	var field []byte
	for range n.at {
		again.Seek()
		field = again.Field()
	}
	n.err, n.at = again.Unexpected(expected, Quote(field)), len(n.chunk.values)
}

// End fails if the file has another field, and returns the first error.
func (n *Numbers) End(after string) error {
	if expected := EndOfFile + " after " + after; n.err == nil && n.More() && n.ready(expected) {
		n.at++
		n.Reject(expected)
	}
	return n.err
}
