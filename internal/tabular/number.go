package tabular

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
)

// numberStyle is what the cells of a column have shown of how numbers are written.
type numberStyle struct {
	point, comma mark
	whole        bool
	sum          float64
}

// mark is the use of a point or a comma inside numbers.
type mark struct {
	// decimal is the first line where it can only be a decimal mark.
	decimal int
	// doubtful is the first line where it may also group thousands, as in example.
	doubtful int
	example  string
}

// Number returns a cell as a finite number, or NaN for a missing one: a cell
// that is empty, NA, N/A, NaN or null. True and yes are 1, and false and no are 0.
func (r *Reader) Number(column int) (float64, error) {
	cell, style := r.fields[r.places[column]], &r.numbers[column]
	value, markAt, plain := parsePlain(cell)
	if !plain {
		var ok bool
		if value, ok = parseAny(cell); !ok {
			return 0, r.Errorf("expected a number in the column %q, without units or marks between thousands, found %q", r.wanted[column], cell)
		}
		if math.IsNaN(value) {
			return value, nil
		}
		markAt = slices.IndexFunc(cell, func(c byte) bool { return c == '.' || c == ',' })
	}
	switch {
	case markAt < 0:
		style.whole = true
	case cell[markAt] == '.':
		style.point.note(cell, markAt, r.line)
	default:
		style.comma.note(cell, markAt, r.line)
	}
	if r.rows > 2 && math.Abs(value-style.sum) < 1e-9*math.Abs(value) && isTotal(r.fields[0]) {
		r.totalLine = r.line
	}
	style.sum += value
	return value, nil
}

func isTotal(cell []byte) bool {
	name := fold(string(cell))
	return name == "total" || name == "totals" || name == "grandtotal" || name == "sum"
}

func (m *mark) note(cell []byte, at, line int) {
	if m.decimal > 0 {
		return
	}
	before := bytes.TrimLeft(cell[:at], "+-")
	grouped := len(cell)-at == 4 && len(before) >= 1 && len(before) <= 3 && before[0] != '0' && !bytes.ContainsAny(cell, "eE")
	if !grouped {
		m.decimal = line
	} else if m.doubtful == 0 {
		m.doubtful, m.example = line, string(cell)
	}
}

// checkWhole refuses a table that, now that all of it is known, has two readings.
func (r *Reader) checkWhole() error {
	if r.totalLine > 0 {
		return r.errorAt(r.totalLine, "the last row is the total of those above, and would be read as data: remove it")
	}
	var points, commas bool
	for _, style := range r.numbers {
		points, commas = points || style.point.decimal > 0, commas || style.comma.decimal > 0
	}
	// Files are saved with semicolons where the comma is the decimal mark.
	semicolons := r.separator == ';'
	for _, style := range r.numbers {
		doubt := mark{}
		switch {
		case style.comma.doubtful > 0 && style.comma.decimal == 0 && (points || !commas && !semicolons):
			doubt = style.comma
		case style.point.doubtful > 0 && style.point.decimal == 0 && (commas || !points && semicolons && style.whole):
			doubt = style.point
		default:
			continue
		}
		return r.errorAt(doubt.doubtful, "%q may have a decimal mark or a mark between thousands: save the table with commas between fields, decimal points, and no marks between thousands", doubt.example)
	}
	return nil
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// parsePlain reads up to 15 digits with one decimal mark. Both the digits and
// the power of ten are exact in a float64, so their quotient rounds as strconv does.
func parsePlain(cell []byte) (value float64, markAt int, ok bool) {
	if len(cell) > len(powersOfTen)+1 {
		return 0, 0, false
	}
	start, digits, mantissa := 0, 0, int64(0)
	if len(cell) > 0 && cell[0] == '-' {
		start = 1
	}
	markAt = -1
	for i := start; i < len(cell); i++ {
		switch c := cell[i]; {
		case c-'0' <= 9:
			mantissa, digits = mantissa*10+int64(c-'0'), digits+1
		case (c == '.' || c == ',') && markAt < 0:
			markAt = i
		default:
			return 0, 0, false
		}
	}
	if digits == 0 || digits >= len(powersOfTen) {
		return 0, 0, false
	}
	if value = float64(mantissa); markAt >= 0 {
		value /= powersOfTen[len(cell)-markAt-1]
	}
	if start == 1 {
		value = -value
	}
	return value, markAt, true
}

var numberSpelling = strings.NewReplacer(",", ".", "\u2212", "-")

func parseAny(cell []byte) (float64, bool) {
	if len(cell) == 0 {
		return math.NaN(), true
	}
	value, err := strconv.ParseFloat(string(cell), 64)
	if err != nil {
		value, err = strconv.ParseFloat(numberSpelling.Replace(string(cell)), 64)
	}
	if err == nil {
		// Go's own spellings, such as 0x1p-2 and 1_000, are no numbers in a table.
		return value, !math.IsInf(value, 0) && !slices.ContainsFunc(cell, func(c byte) bool { return c|0x20 == 'x' || c == '_' })
	}
	switch strings.ToLower(string(cell)) {
	case "na", "n/a", "#n/a", "null":
		return math.NaN(), true
	case "true", "yes":
		return 1, true
	case "false", "no":
		return 0, true
	}
	return 0, false
}
