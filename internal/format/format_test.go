package format

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
)

func TestParseFloatRoundsAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100000 {
		x := random.NormFloat64() * math.Pow(10, float64(random.IntN(60)-30))
		text := strconv.FormatFloat(x, "efgE"[random.IntN(4)], random.IntN(22)-1, 64)
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := ParseFloat([]byte(text)); !ok || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s: got %v, want %v", text, got, want)
		}
		// Within a longer text, digits are taken a word at a time.
		after := string([]byte{" \n/:\xff"[random.IntN(5)]}) + "12345678"
		if got, used := parseShort([]byte(text + after)); used != 0 && (used != len(text) || got != want) {
			t.Fatalf("%q: got %v from %d bytes, want %v", text+after, got, used, want)
		}
	}
	for text, want := range map[string]float64{"+2": 2, ".5": 0.5, "5.": 5, "1.5D+02": 150, "1e0002": 100} {
		if got, ok := ParseFloat([]byte(text)); !ok || got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
	for _, text := range []string{"", "-", ".", "1e", "1e+", "e5", "nan", "inf", "1e999", "1,5", "1.2.3"} {
		if got, ok := ParseFloat([]byte(text)); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestScannerReadsEveryLineEndAndMark(t *testing.T) {
	const clean = "# title\n\nA 1\t2.5 # note\n  B 3 -4e1#x"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, text := range []string{clean, "\ufeff" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r")} {
		in := NewInput("m", strings.NewReader(text), 1)
		in.Comment = '#'
		got := ""
		for in.NextLine() {
			got += fmt.Sprintf("%d:%s,%d,%v,%d;", in.Line, in.Field(), in.Int("an id"), in.Float("x"), in.Fields())
		}
		if want := "3:A,1,2.5,3;4:B,3,-40,3;"; got != want || in.Err() != nil {
			t.Errorf("%q: got %s (%v), want %s", text, got, in.Err(), want)
		}
	}
}

func TestParseKeepsOrderAndNamesTheLine(t *testing.T) {
	const rows = 300000
	for _, threads := range []int{1, 3} {
		var text bytes.Buffer
		err := (&Writer{Writer: &text, Threads: threads}).Rows(rows, func(dst []byte, i int) []byte {
			return append(strconv.AppendInt(dst, int64(i), 10), "  \r\n"...)
		})
		if err != nil {
			t.Fatal(err)
		}
		text.WriteString("oops\n7\n")
		in := NewInput("m", &text, threads)
		in.NextLine()
		next := int64(1)
		for chunk, failed := range Parse(in, func(lines *Scanner, into *[]int64) {
			for *into = (*into)[:0]; lines.NextLine(); {
				if value := lines.Int("an id"); lines.Err() == nil {
					*into = append(*into, value)
				}
			}
		}) {
			for _, value := range *chunk {
				if value != next {
					t.Fatalf("got %d, want %d", value, next)
				}
				next++
			}
			err = failed
		}
		if want := `m, line 300001: expected an id, found "oops"`; next != rows || err == nil || err.Error() != want {
			t.Errorf("read up to %d and got %v, want %s", next, err, want)
		}
		if fault, ok := errors.AsType[*factornode.Error](err); !ok || fault.Class != factornode.BadInput {
			t.Errorf("%v is not bad input", err)
		}
	}
}

func TestGzipThatIsCutShortIsAnError(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = zip.Write([]byte("1\n2\n3\n"))
	_ = zip.Close()
	path := filepath.Join(t.TempDir(), "m.GZ")
	if err := os.WriteFile(path, packed.Bytes()[:packed.Len()-6], 0o600); err != nil {
		t.Fatal(err)
	}
	in, err := Open(path, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	for in.NextLine() {
		in.Int("a number")
	}
	if in.Err() == nil || !strings.Contains(in.Err().Error(), "cannot be read") {
		t.Errorf("got %v", in.Err())
	}
}

func TestSuggest(t *testing.T) {
	names := slices.Values([]string{"smoke", "lung", "X"})
	for name, want := range map[string]string{"Smoker": `did you mean "smoke"?`, "x": `did you mean "X"?`, "q": "", "bronchitis": ""} {
		if got := Suggest(name, names); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
