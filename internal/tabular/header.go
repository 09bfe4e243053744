package tabular

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lent-inference/lent/factornode"
)

// maxTitleLines is how far down a header is looked for.
const maxTitleLines = 100

// reading is one line taken as the header, under one separator.
type reading struct {
	line      int
	separator byte
	names     []string
	// matches counts the wanted columns among the names, and named the names that are not empty.
	matches, named int
}

func (r *Reader) readHeader(required int) error {
	top, err := r.in.Peek(r.in.Size())
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return r.errorAt(1, "%v", err)
	}
	// A file of returns may have had a newline added, and one of both has up to two returns for each.
	if bytes.Count(top, []byte("\r")) > 2*bytes.Count(top, []byte("\n")) {
		r.newline = '\r'
	}
	lines := bytes.SplitN(top, []byte{r.newline}, maxTitleLines+1)
	best, found := r.findHeader(lines[:min(len(lines), maxTitleLines)], required)
	if !found {
		return r.errorAt(1, "expected a header with the names of the columns, found none")
	}
	for ; r.nextLine < best.line; r.nextLine++ {
		if _, err := r.in.ReadSlice(r.newline); err != nil {
			return r.errorAt(r.nextLine, "%v", err)
		}
	}
	if r.separator = best.separator; !r.readRecord() {
		return r.err
	}
	for i, field := range r.fields {
		if r.header = append(r.header, string(field)); len(field) > 0 {
			r.width, r.named = i+1, r.named+1
		}
	}
	return r.place(required)
}

// findHeader takes the first line that has the most wanted columns. If no line
// has any, it takes the first that is as wide as the one below it.
func (r *Reader) findHeader(lines [][]byte, required int) (best reading, found bool) {
	wanted := map[string]bool{}
	for _, name := range r.wanted {
		wanted[fold(name)] = true
	}
	var filled []reading
	for i, line := range lines {
		this := bestReading(line, wanted)
		if this.line = i + 1; this.matches > best.matches {
			best = this
		}
		if best.matches == len(wanted) && required > 0 {
			break
		}
		if this.named > 0 && !bytes.HasPrefix(line, []byte("#")) {
			filled = append(filled, this)
		}
	}
	if best.matches > 0 {
		return best, true
	}
	for i, this := range filled {
		if i+1 == len(filled) || this.named >= filled[i+1].named {
			return this, true
		}
	}
	return best, false
}

func bestReading(line []byte, wanted map[string]bool) reading {
	var best reading
	for _, separator := range []byte{noSeparator, ',', ';', '\t', '|'} {
		s := splitter{separator: separator}
		s.split(line)
		this := reading{separator: separator}
		seen := map[string]bool{}
		for _, field := range s.fields {
			name := fold(string(field))
			if this.names = append(this.names, name); name != "" {
				this.named++
			}
			if wanted[name] && !seen[name] {
				this.matches++
			}
			seen[name] = true
		}
		if best.names == nil || this.matches > best.matches || this.matches == best.matches && len(this.names) > len(best.names) {
			best = this
		}
	}
	return best
}

// fold makes names equal that differ only in case, spaces, hyphens and underscores.
func fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || c == '_' || c == '-' {
			return -1
		}
		return unicode.ToLower(c)
	}, name)
}

// place finds each wanted column: by its exact name, or else by its folded one
// among the fields that are not exactly another wanted column.
func (r *Reader) place(required int) error {
	claimed := map[string]bool{}
	for _, name := range r.wanted {
		claimed[name] = true
	}
	exact, folded := map[string][]int{}, map[string][]int{}
	for i, name := range r.header {
		if exact[name] = append(exact[name], i); !claimed[name] {
			folded[fold(name)] = append(folded[fold(name)], i)
		}
	}
	for column, name := range r.wanted {
		fields := exact[name]
		if fields == nil {
			fields = folded[fold(name)]
		}
		switch {
		case len(fields) > 1:
			return r.Errorf("expected one column %q, found it as fields %d and %d", name, fields[0]+1, fields[1]+1)
		case len(fields) == 1:
			r.places = append(r.places, fields[0])
		case column < required:
			names := slices.DeleteFunc(slices.Clone(r.header), func(name string) bool { return name == "" })
			return &MissingColumnError{Column: column, Header: names, error: r.Errorf("expected a column %q, found %s", name, factornode.List(names, strconv.Quote))}
		default:
			r.places = append(r.places, -1)
		}
	}
	return nil
}

// MissingColumnError reports a wanted column that the header lacks. It wraps a *format.Error.
type MissingColumnError struct {
	error
	Column int
	Header []string
}

func (e *MissingColumnError) Unwrap() error { return e.error }
