package format

import "testing"

func TestNoCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=a": "'=a", "+a": "'+a", "-a": "'-a", "@a": "'@a", "'a": "''a", "-1.5": "-1.5", "+2": "+2", "a=b": "a=b", `=a,"b"`: `"'=a,""b"""`,
	} {
		if got := string(AppendCell([]byte("x,"), text)); got != "x,"+want {
			t.Errorf("%s is written as %s, want %s", text, got, want)
		}
	}
}
