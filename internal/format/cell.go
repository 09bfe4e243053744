package format

import "bytes"

// needsQuotes marks the bytes that a CSV cell may hold only within quotes.
var needsQuotes = [256]bool{',': true, '"': true, '\n': true, '\r': true}

// EscapeCell makes row[start:], which is a user's text, one cell of a CSV row. Text that
// a spreadsheet would take for a formula gets a leading apostrophe, which lent's readers take off.
func EscapeCell(row []byte, start int) []byte {
	text := row[start:]
	if len(text) == 0 {
		return row
	}
	guarded, quoted := false, text[0] <= ' ' || text[len(text)-1] <= ' '
	switch text[0] {
	case '=', '+', '-', '@', '\'':
		_, number := ParseFloat(text)
		guarded = !number
	}
	for _, c := range text {
		quoted = quoted || needsQuotes[c]
	}
	if !guarded && !quoted {
		return row
	}
	cell := bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))
	if guarded {
		cell = append([]byte{'\''}, cell...)
	}
	if quoted {
		return append(append(append(row[:start], '"'), cell...), '"')
	}
	return append(row[:start], cell...)
}

// AppendCell adds a user's text to a CSV row as one cell. See EscapeCell.
func AppendCell(row []byte, text string) []byte { return EscapeCell(append(row, text...), len(row)) }
