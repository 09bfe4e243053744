package factornode

import "testing"

func TestGridNamesAreFoundAgain(t *testing.T) {
	ragged := Axis{Count: 3, Keys: []Key{
		{Plate: "team", Picks: []int32{0, 0, 1}, Texts: []string{"a][b", "007"}},
		{Plate: "year", Picks: []int32{0, 1, 1}, Texts: []string{"2019", "2020"}},
	}}
	names := Names{Prefix: "s", Grid: Grid{Axes: []Axis{ragged, {Count: 2, Keys: []Key{{Plate: "k"}}}}, Runs: []Run{{0, 1}, {1, 3}}}}
	want := []string{"s[a][b][2019][1]", "s[a][b][2020][1]", "s[007][2020][0]"}
	find := names.Finder(len(want))
	for i, name := range want {
		if got := string(names.Append(nil, i)); got != name {
			t.Errorf("item %d is %s, want %s", i, got, name)
		}
		if got, found := find(name); !found || got != i {
			t.Errorf("%s is item %d, %v", name, got, found)
		}
	}
	for _, absent := range []string{"s", "s[a][b][2019][0]", "s[a][b][2020][0]", "s[007][2020][1]", "s[7][2020][0]", "s[007][2020][0]x"} {
		if _, found := find(absent); found {
			t.Errorf("found %s", absent)
		}
	}
}
