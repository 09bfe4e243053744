package tabular

import "bytes"

// noSeparator is the separator of a table of one column. No text has this byte.
const noSeparator = 0xff

// splitter cuts records into fields. encoding/csv would do, but that it makes a
// string for each row and hides blank lines.
type splitter struct {
	separator byte
	fields    [][]byte
	// quoted tells that the record had a quoted field, and open that the last one did not end.
	quoted, open bool
	unescaped    []byte
}

// split fills fields, and returns false if the record ends inside quotes.
func (s *splitter) split(record []byte) bool {
	s.fields, s.unescaped, s.quoted, s.open = s.fields[:0], s.unescaped[:0], false, false
	separator := s.separator
	for at := 0; ; at++ {
		for at < len(record) && record[at] == ' ' {
			at++
		}
		start := at
		if at < len(record) && record[at] == '"' {
			if at = s.unquote(record, at+1); s.open {
				return false
			}
			start = at
			for at < len(record) && record[at] != separator {
				at++
			}
			last := &s.fields[len(s.fields)-1]
			if rest := trim(record[start:at]); len(rest) > 0 {
				*last = append((*last)[:len(*last):len(*last)], rest...)
			}
		} else {
			for at < len(record) && record[at] != separator {
				at++
			}
			s.fields = append(s.fields, trim(record[start:at]))
		}
		if at == len(record) {
			return true
		}
	}
}

// unquote adds the field whose text starts at the given offset, and returns the offset after its closing quote.
func (s *splitter) unquote(record []byte, at int) int {
	s.quoted = true
	start := len(s.unescaped)
	for {
		length := bytes.IndexByte(record[at:], '"')
		if length < 0 {
			s.open = true
			return len(record)
		}
		s.unescaped = append(s.unescaped, record[at:at+length]...)
		if at += length + 1; at == len(record) || record[at] != '"' {
			s.fields = append(s.fields, trim(s.unescaped[start:]))
			return at
		}
		s.unescaped = append(s.unescaped, '"')
		at++
	}
}

func trim(field []byte) []byte {
	for len(field) > 0 && field[len(field)-1] <= ' ' {
		field = field[:len(field)-1]
	}
	for len(field) > 0 && field[0] <= ' ' {
		field = field[1:]
	}
	return field
}
