package tabular

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/lent-inference/lent/internal/format/formattest"
)

// read returns the rows of a table with the text column key, if it has one, and the number column unit_price.
func read(text string) (string, error) {
	r, err := NewReader(strings.NewReader(text), "t.csv", Want{All: []string{"unit_price"}, Any: []string{"key"}})
	if err != nil {
		return "", err
	}
	var rows strings.Builder
	for r.Next() {
		price, err := r.Number(0)
		if err != nil {
			return "", err
		}
		if r.Has(1) {
			rows.WriteString(r.Text(1) + "=")
		}
		fmt.Fprint(&rows, price, " ")
	}
	return rows.String(), r.Err()
}

func TestSavedFormsReadAsTheCleanFile(t *testing.T) {
	for name, text := range map[string]string{
		"clean":              "key,unit_price\n007,1.5\n7,\n-a,1200\n",
		"no last end":        "key,unit_price\n007,1.5\n7,NA\n'-a,1.2e3",
		"decimal commas":     "key;unit_price\r\n007;1,5\r\n7;\r\n-a;1200\r\n",
		"tabs":               "\ufeffunit_price\tkey\n1.5\t007\n\t7\n1200\t-a\n",
		"returns":            "key,unit_price\r007,1.5\r7,\r-a,1200\r",
		"returns and an end": "key,unit_price\r007,1.5\r7,\r-a,1200\n",
		"nameless columns":   "key,unit_price,,\n007,1.5,x,\n7,,,y\n-a,1200,,\n",
		"title":              "Prices; \"by key, 2024\n\n# key\n Key ,Unit Price,\n007, 1.5,\n\n,,\n7,,\n-a,1200,\n,,\n",
		"quotes":             "\"key\",note,\"unit_price\"\n\"007\",\"a \"\"b\"\",\nc\n\", \"1,5\"\n7,,\"\"\n-a,5\" nail,1200\n",
		"utf-16":             "\xff\xfe" + strings.Join(strings.Split("key,unit_price\n007,1.5\n7,\n-a,1200\n", ""), "\x00") + "\x00",
	} {
		if got, err := read(text); got != "007=1.5 7=NaN -a=1200 " || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	if got, err := read("unit_price\n1,5\n\"\"\n1,250\n\n"); got != "1.5 NaN 1.25 " || err != nil {
		t.Errorf("one column: got %q, %v", got, err)
	}
}

func TestRefusalsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                          "t.csv, line 1: expected a header",
		"Title\nkey,price\na,1\n":                   `t.csv, line 2: expected a column "unit_price", found "key" and "price"`,
		"unit_price\n1\n\n2\n":                      "t.csv, line 3: a blank line",
		"key,unit_price,\na,1,5,\n":                 "t.csv, line 2: expected 2 fields",
		"key,unit_price\na,1,5\n":                   "t.csv, line 2: expected 2 fields",
		"key,unit_price\n\"a\nb\",1\nc\n":           "t.csv, line 4: expected 2 fields",
		"key,unit_price\n\"a,1\nb,2\n":              "t.csv, line 2: expected a closing quote",
		"key,unit_price\na,3 kg\n":                  `t.csv, line 2: expected a number`,
		"key,unit_price\na,-0x1p2\n":                `t.csv, line 2: expected a number`,
		"key,unit_price\na,1_000\n":                 `t.csv, line 2: expected a number`,
		"key,unit_price\na,inf\n":                   `t.csv, line 2: expected a number`,
		"key,unit_price\na,\"1,200\"\n":             `t.csv, line 2: "1,200" may have`,
		"key;unit_price\na;963\nb;1.120\n":          `t.csv, line 3: "1.120" may have`,
		"key,Unit price,UNIT_PRICE\n":               "t.csv, line 1: expected one column",
		"key,unit_price\na,1\nb,2\nTotal,3\n":       "t.csv, line 4: the last row is the total",
		"unit_price\n" + strings.Repeat("1", 5<<20): "t.csv, line 2: expected a row of at most",
	} {
		if _, err := read(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestPlainNumbersRoundAsStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		text := strconv.FormatFloat(random.NormFloat64()*1000, 'f', random.IntN(11), 64)
		want, _ := strconv.ParseFloat(text, 64)
		if got, _, ok := parsePlain([]byte(text)); !ok || got != want {
			t.Fatalf("%s: got %v, %v", text, got, ok)
		}
	}
}

func FuzzReader(f *testing.F) {
	formattest.FuzzText(f, func(t testing.TB, text string) error {
		_, err := read(text)
		if err != nil && !strings.HasPrefix(err.Error(), "t.csv, line") {
			t.Errorf("the error %q has no place", err)
		}
		return err
	}, "a\n\"key\";unit_price\n\"x\"\"\ny\";1,5\n")
}
