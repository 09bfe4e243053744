package bif

import (
	"bytes"
	"strings"

	"github.com/lent-inference/lent/internal/format"
)

// span is a stretch of a file's text.
type span struct{ from, to int }

// text is a whole file. BIF has no rule for what
// a name may hold, so it is cut at the punctuation that is due, not into tokens.
type text struct {
	path  string
	bytes []byte
}

func (t *text) blankComments() {
	content := t.bytes
	for rest := (span{0, len(content)}); ; {
		at := t.find(rest, '/')
		if at+1 >= len(content) {
			return
		}
		closer := ""
		switch {
		case content[at+1] == '*':
			closer = "*/"
		case content[at+1] == '/' && (at == 0 || content[at-1] != ':'): // not a web address in a property
			closer = "\n"
		}
		if rest.from = at + 1; closer != "" {
			rest.from = t.blankOut(at, closer)
		}
	}
}

// blankOut blanks a comment, and returns where it ends.
func (t *text) blankOut(from int, closer string) int {
	end := len(t.bytes)
	if length := bytes.Index(t.bytes[from+2:], []byte(closer)); length >= 0 {
		end = from + 2 + length + len(closer)
	}
	t.blank(span{from, end})
	return end
}

// blank keeps only the newlines of s.
func (t *text) blank(s span) {
	for at := s.from; at < s.to; at++ {
		if t.bytes[at] != '\n' {
			t.bytes[at] = ' '
		}
	}
}

func (t *text) of(s span) []byte { return t.bytes[s.from:s.to] }

// find returns the place of the first mark in s that is outside quotes, or the end of s.
func (t *text) find(s span, mark byte) int {
	for {
		at := s.to
		if length := bytes.IndexByte(t.of(s), mark); length >= 0 {
			at = s.from + length
		}
		for s.from <= at {
			quote := bytes.IndexByte(t.bytes[s.from:at], '"')
			if quote < 0 {
				return at
			}
			s.from = t.afterQuote(span{s.from + quote, s.to})
		}
	}
}

// afterQuote returns the end of the quotation that starts s. A lone quote on a line is just a letter.
func (t *text) afterQuote(s span) int {
	if length := bytes.IndexAny(t.bytes[s.from+1:s.to], "\"\n"); length >= 0 && t.bytes[s.from+1+length] == '"' {
		return s.from + length + 2
	}
	return s.from + 1
}

func (t *text) trim(s span) span {
	for s.from < s.to && t.bytes[s.from] <= ' ' {
		s.from++
	}
	for s.from < s.to && t.bytes[s.to-1] <= ' ' {
		s.to--
	}
	return s
}

// cut takes what comes before a mark, and the mark, off the front of s.
func (t *text) cut(s *span, mark byte) (span, error) {
	at := t.find(*s, mark)
	if at == s.to {
		return span{}, t.unexpected(span{t.trim(*s).to, s.to}, format.Quote(string(mark)))
	}
	before := span{s.from, at}
	s.from = at + 1
	return t.trim(before), nil
}

// keyword takes the letters off the front of s, and returns them in lower case.
func (t *text) keyword(s *span) string {
	*s = t.trim(*s)
	from := s.from
	for s.from < s.to && t.bytes[s.from]|0x20-'a' < 26 {
		s.from++
	}
	return strings.ToLower(string(t.bytes[from:s.from]))
}

// words appends the items of a list that commas, bars or blanks separate.
func (t *text) words(dst []span, list span) []span {
	separates := func(c byte) bool { return c <= ' ' || c == ',' || c == '|' }
	for at := list.from; at < list.to; {
		if separates(t.bytes[at]) {
			at++
			continue
		}
		from := at
		if t.bytes[at] == '"' {
			at = t.afterQuote(span{at, list.to})
		}
		for at < list.to && !separates(t.bytes[at]) {
			at++
		}
		dst = append(dst, span{from, at})
	}
	return dst
}

// names is words for a list of a known length, whose items may then hold blanks without quotes.
func (t *text) names(dst []span, list span, count int) []span {
	if dst = t.words(dst[:0], list); len(dst) <= count {
		return dst
	}
	var pieces []span
	for list.from <= list.to {
		comma := t.find(list, ',')
		pieces, list.from = append(pieces, t.trim(span{list.from, comma})), comma+1
	}
	if len(pieces) == count {
		return pieces
	}
	return dst
}

// name returns an item without its quotes.
func (t *text) name(item span) []byte {
	name := t.of(item)
	if len(name) >= 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return name[1 : len(name)-1]
	}
	return name
}

func (t *text) line(at int) int { return 1 + bytes.Count(t.bytes[:at], []byte{'\n'}) }

// fault returns an error on the line where s starts.
func (t *text) fault(s span, expected, found string) *format.Error {
	return &format.Error{File: t.path, Line: t.line(s.from), Expected: expected, Found: found}
}

// unexpected returns an error that quotes the first line of s, or what follows an empty s.
func (t *text) unexpected(s span, expected string) *format.Error {
	shown := t.trim(s)
	if shown.from == shown.to {
		if shown = t.trim(span{s.from, len(t.bytes)}); shown.from == shown.to {
			return t.fault(s, expected, format.EndOfFile)
		}
	}
	line, _, _ := bytes.Cut(t.of(shown), []byte{'\n'})
	return t.fault(shown, expected, format.Quote(bytes.TrimSpace(line)))
}
