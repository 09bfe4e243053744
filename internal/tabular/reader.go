// Package tabular reads CSV tables as people save them, one row at a time.
//
// Given the names of the columns that its caller wants, a [Reader] finds the
// header below any title, the separator (comma, semicolon, tab or bar) and the
// decimal mark. It takes any line ends, a byte-order mark, empty rows, and
// headers in another case or padded with spaces. Where two readings of a file
// both fit, it refuses and names the cause. Cells stay text until asked for as numbers.
package tabular

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lent-inference/lent/internal/format"
)

// MaxRowBytes is the length of the longest row that is read.
const MaxRowBytes = 4 << 20

// Want says which columns the caller looks for.
type Want struct {
	// All must be in the header. Column i of the reader is All[i].
	All []string
	// Any may be in the header. Column len(All)+i of the reader is Any[i].
	Any []string
	// Complete tells that no cell may be empty, so that a blank line in a table
	// of one column cannot stand for a missing value and is skipped.
	Complete bool
}

// Reader streams the rows of one table. Every error is, or wraps, a *format.Error.
type Reader struct {
	name     string
	in       *bufio.Reader
	newline  byte
	complete bool
	splitter

	header []string
	// places has the field of each wanted column, or -1.
	places []int
	wanted []string
	// width counts the header's fields up to its last name, and named those that have one.
	width, named int

	line, nextLine, rows, blankLine int
	joined                          []byte
	numbers                         []numberStyle
	totalLine, emptyRows            int
	err                             error
}

// NewReader reads as far as the header. Errors call the table name.
func NewReader(in io.Reader, name string, want Want) (*Reader, error) {
	r := &Reader{
		name: name, complete: want.Complete, newline: '\n', nextLine: 1,
		in: bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), 1<<18),
	}
	r.wanted = append(append(r.wanted, want.All...), want.Any...)
	r.numbers = make([]numberStyle, len(r.wanted))
	if err := r.readHeader(len(want.All)); err != nil {
		return nil, err
	}
	return r, nil
}

// Has tells whether the table has a wanted column.
func (r *Reader) Has(column int) bool { return r.places[column] >= 0 }

// Unwanted returns the names in the header that no wanted column matched.
func (r *Reader) Unwanted() []string {
	taken := make([]bool, len(r.header))
	for _, place := range r.places {
		if place >= 0 {
			taken[place] = true
		}
	}
	var names []string
	for i, name := range r.header {
		if !taken[i] && name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Next moves to the next row. When it returns false, check Err.
func (r *Reader) Next() bool {
	r.emptyRows = 0
	for r.err == nil {
		if !r.readRecord() {
			if r.err == nil {
				r.err = r.checkWhole()
			}
			return false
		}
		if r.blank() {
			if r.blankLine == 0 && r.rows > 0 {
				r.blankLine = r.line
			}
			if len(r.fields) >= max(r.width, 2) {
				r.emptyRows++
			}
			continue
		}
		r.err = r.checkRow()
		r.rows++
		return r.err == nil
	}
	return false
}

// EmptyRows counts the rows of separators alone that Next skipped to reach this one.
func (r *Reader) EmptyRows() int { return r.emptyRows }

// Err returns what stopped Next, or nil at the end of a good table. Some
// ambiguities show only at the end, so nothing that was read is final before.
func (r *Reader) Err() error { return r.err }

// Line returns the line at which the row starts, from 1.
func (r *Reader) Line() int { return r.line }

// Bytes returns a cell without its quotes and the spaces around it, valid until
// Next. It takes off the apostrophe that guards a name against spreadsheets.
func (r *Reader) Bytes(column int) []byte {
	cell := r.fields[r.places[column]]
	if len(cell) > 1 && cell[0] == '\'' && bytes.IndexByte([]byte("=+-@'"), cell[1]) >= 0 {
		return cell[1:]
	}
	return cell
}

// Text is Bytes as a string.
func (r *Reader) Text(column int) string { return string(r.Bytes(column)) }

// Errorf returns an error that starts with the table's name and the row's line.
func (r *Reader) Errorf(message string, args ...any) error {
	return r.errorAt(r.line, message, args...)
}

func (r *Reader) errorAt(line int, message string, args ...any) error {
	return &format.Error{File: r.name, Line: line, Hint: fmt.Sprintf(message, args...)}
}

// blank tells whether the record has nothing but separators. A pair of quotes is an empty cell of a one-column table.
func (r *Reader) blank() bool {
	for _, field := range r.fields {
		if len(field) > 0 {
			return false
		}
	}
	return !r.quoted || r.named > 1
}

func (r *Reader) checkRow() error {
	if r.blankLine > 0 && r.named == 1 && !r.complete {
		return r.errorAt(r.blankLine, `a blank line inside a table of one column may be a missing value or nothing: write "" for a missing value, or remove the line`)
	}
	found := len(r.fields)
	for found > r.width && len(r.fields[found-1]) == 0 {
		found--
	}
	// The last columns may have no names, if the row is as long as the header.
	if found != r.width && len(r.fields) != len(r.header) {
		return r.Errorf("expected %d fields, as in the header, found %d", r.width, found)
	}
	r.totalLine = 0
	return nil
}

// readRecord splits the next record, which may span lines inside quotes.
func (r *Reader) readRecord() bool {
	r.line, r.joined = r.nextLine, r.joined[:0]
	for {
		piece, err := r.in.ReadSlice(r.newline)
		record := piece
		partial := errors.Is(err, bufio.ErrBufferFull)
		if partial || len(r.joined) > 0 {
			r.joined = append(r.joined, piece...)
			record = r.joined
		}
		switch {
		case len(record) > MaxRowBytes:
			r.err = r.Errorf("expected a row of at most %d bytes: is a closing quote missing?", MaxRowBytes)
			return false
		case partial:
			continue
		case err != nil && !errors.Is(err, io.EOF):
			r.err = r.Errorf("%v", err)
			return false
		case len(record) == 0:
			return false
		}
		r.nextLine++
		// Only a line with a quote can close an open one, which keeps long cells linear.
		open := r.open && len(record) > len(piece) && bytes.IndexByte(piece, '"') < 0
		if !open && r.split(record) {
			return true
		}
		if err != nil {
			r.err = r.Errorf("expected a closing quote, found the end of the file")
			return false
		}
		if len(r.joined) == 0 {
			r.joined = append(r.joined, piece...)
		}
	}
}
