package format

import (
	"bytes"
	"math"
)

// Scanner reads lines of fields that blanks or tabs separate. After its first
// error it yields no more lines, so a reader need only check Err at the end, or
// before it trusts a value. Bytes that it returns are valid until the next line.
type Scanner struct {
	Path string
	// Line is the number of the current line, from 1.
	Line int
	// Comment, if not 0, starts a comment that runs to the end of its line.
	Comment byte

	// text is whole lines. The current one starts at start and is read up to at.
	text      []byte
	start, at int
	inLine    bool
	// source is nil in the scanner of a single chunk.
	source *source
	err    error
}

// blank is true for spaces, tabs, carriage returns and other control codes, but for the newline.
func blank(c byte) bool { return c <= ' ' && c != '\n' }

// ends tells whether c ends a field.
func (s *Scanner) ends(c byte) bool { return c <= ' ' || c == s.Comment }

// NextLine moves to the next line that has a field, and tells whether there is one.
func (s *Scanner) NextLine() bool {
	for s.err == nil {
		s.leaveLine()
		if s.at == len(s.text) {
			if s.source == nil {
				return false
			}
			if s.text, s.at = s.source.next(s.text), 0; len(s.text) == 0 {
				s.err = s.source.err
				return false
			}
		}
		s.Line++
		s.start, s.inLine = s.at, true
		if s.More() {
			return true
		}
	}
	return false
}

func (s *Scanner) leaveLine() {
	if s.inLine {
		if s.text[s.at] != '\n' {
			s.at += bytes.IndexByte(s.text[s.at:], '\n')
		}
		s.at, s.inLine = s.at+1, false
	}
}

// More tells whether the line has another field.
func (s *Scanner) More() bool {
	if !s.inLine {
		return false
	}
	for blank(s.text[s.at]) {
		s.at++
	}
	return !s.ends(s.text[s.at])
}

// Seek moves to the next field, on this line or a later one, and tells whether there is one.
func (s *Scanner) Seek() bool { return s.err == nil && (s.More() || s.NextLine()) }

// Field returns the next field of the line, or nil if it has no more.
func (s *Scanner) Field() []byte {
	if !s.More() {
		return nil
	}
	start := s.at
	for !s.ends(s.text[s.at]) {
		s.at++
	}
	return s.text[start:s.at]
}

// Fields counts the fields of the whole line, read or not.
func (s *Scanner) Fields() int {
	again := *s
	again.at = s.start
	count := 0
	for again.Field() != nil {
		count++
	}
	return count
}

// LineText returns the whole line without its line end.
func (s *Scanner) LineText() []byte {
	line := s.text[s.start:]
	return bytes.TrimSuffix(line[:bytes.IndexByte(line, '\n')], []byte{'\r'})
}

// Float reads the next field of the line as a finite number, which an error describes as what.
func (s *Scanner) Float(what string) float64 {
	if s.More() {
		if value, used := parseShort(s.text[s.at:]); used > 0 && s.ends(s.text[s.at+used]) {
			s.at += used
			return value
		}
	}
	field := s.Field()
	value, ok := ParseFloat(field)
	if !ok {
		s.failAt(what, field)
	}
	return value
}

// Floats fills dst from the next fields of the line.
func (s *Scanner) Floats(dst []float64, what string) {
	for i := range dst {
		dst[i] = s.Float(what)
	}
}

// Int reads the next field of the line as an integer, which an error describes as what.
func (s *Scanner) Int(what string) int64 { return s.IntIn(what, math.MinInt64, math.MaxInt64) }

// IntIn is Int for a value from low to high. After an error it returns low.
func (s *Scanner) IntIn(what string, low, high int64) int64 {
	field := s.Field()
	value, ok := ParseInt(field)
	if !ok || value < low || value > high {
		s.failAt(what, field)
		return low
	}
	return value
}

func (s *Scanner) failAt(expected string, field []byte) {
	switch {
	case !s.inLine:
		s.Fail(expected, EndOfFile)
	case field == nil:
		s.Fail(expected, EndOfLine)
	default:
		s.Fail(expected, Quote(field))
	}
}

// Fail records an error on the current line, unless there is one already.
func (s *Scanner) Fail(expected, found string) {
	if s.err == nil {
		s.err = s.Unexpected(expected, found)
	}
}

// Unexpected returns an error on the current line.
func (s *Scanner) Unexpected(expected, found string) *Error {
	return &Error{File: s.Path, Line: s.Line, Expected: expected, Found: found}
}

// Err returns the first error.
func (s *Scanner) Err() error { return s.err }
