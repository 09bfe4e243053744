package main

import (
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
)

// winsThroughTime leaves the draws out, so a team has a skill only in the years in which it won or lost.
const winsThroughTime = `
data:
  games: {file: %q, where: draw == 0, columns: {year: year_of(date)}}
plates:
  m: rows(games)
  team: distinct(games.winner, games.loser)
  year[team]: distinct(by(games.year, games.winner), by(games.year, games.loser))
variables:
  skill[team][year]: real
factors:
  start: skill[team][first(year)] ~ Normal(0, 2)
  drift: skill[team][year] ~ Normal(skill[team][prev(year)], 0.2 * sqrt(year - prev(year)))
  won: true ~ Probit((skill[games.winner[m]][games.year[m]] - skill[games.loser[m]][games.year[m]]) / sqrt(2))
`

func referenceRows(t *testing.T, path string) [][]string {
	opened, err := os.Open(path)
	jobtest.Must(t, err)
	defer func() { jobtest.Must(t, opened.Close()) }()
	var in io.Reader = opened
	if strings.HasSuffix(path, ".gz") {
		in, err = gzip.NewReader(opened)
		jobtest.Must(t, err)
	}
	rows, err := csv.NewReader(in).ReadAll()
	jobtest.Must(t, err)
	return rows[1:]
}

func TestRatingsMatchTheirReferences(t *testing.T) {
	folder := shared(t, "data/learning/ratings") + "/"
	recent, all := folder+"matches_2018_2025.csv", folder+"matches.csv.gz"
	for posterior, args := range map[string][]string{
		"static_2018_2025.csv":             {shared(t, "models/ratings.yaml")},
		"static_all.csv":                   {shared(t, "models/ratings.yaml"), "--data", "games=" + all},
		"through_time_draws_2018_2025.csv": {shared(t, "models/seasons.yaml")},
		"through_time_2018_2025.csv":       {file(t, "recent.yaml", fmt.Sprintf(winsThroughTime, recent))},
		"through_time_all.csv.gz":          {file(t, "all.yaml", fmt.Sprintf(winsThroughTime, all))},
	} {
		got := solve(t, append(args, "--write", "tables")...)
		want, rows := map[string][]string{}, got.rows(t, "skill.csv")
		for _, row := range referenceRows(t, folder+posterior) {
			want[strings.Join(row[:len(row)-2], ",")] = row[len(row)-2:]
		}
		if len(rows) != len(want) {
			t.Fatalf("%s: got %d skills, want %d", posterior, len(rows), len(want))
		}
		for _, row := range rows {
			key := strings.Join(row[:len(row)-2], ",")
			for i, text := range row[len(row)-2:] {
				value, err := strconv.ParseFloat(text, 64)
				jobtest.Must(t, err)
				wanted, err := strconv.ParseFloat(want[key][i], 64)
				jobtest.Must(t, err)
				// The default tolerance is in standard deviations, which are below 2.
				if near(t, posterior+": "+key, &value, wanted, 2e-6); t.Failed() {
					return
				}
			}
		}
	}
}
