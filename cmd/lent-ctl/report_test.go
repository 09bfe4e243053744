package main

import (
	"fmt"
	"html"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
)

// report draws a result, and returns the words of its page.
func (s solved) report(t *testing.T) outcome {
	t.Helper()
	drawn := ctl(t, "report", s.dir).want(t, exitDone, s.path("report.html"))
	drawn.stdout = wordsOf(s.text(t, "report.html"))
	return drawn
}

func wordsOf(page string) string {
	text := regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`).ReplaceAllString(page, " ")
	return strings.Join(strings.Fields(html.UnescapeString(text)), " ")
}

const spins = `
plates: {x: 30, y: 40}
variables:
  spin[x][y]: categorical(2)
factors:
  field: Energy((x - 14.5) * spin[x][y])
  across: Energy(0.4 * (spin[x][y] != spin[x+1][y]))
  down: Energy(0.4 * (spin[x][y] != spin[x][y+1]))
`

func TestTheReportHasThePictureThatFits(t *testing.T) {
	planar, _ := jobtest.Drive{Poses: 300, Noise: 0.02, FalseShare: 0.1, Seed: 1}.G2o()
	spatial, _ := jobtest.Drive{Poses: 60, Noise: 0.02, Spatial: true, Seed: 1}.G2o()
	drive, flight := file(t, "drive.g2o", planar), file(t, "flight.g2o", spatial)
	lattice := file(t, "spins.yaml", spins)
	walk := file(t, "walk.yaml", `
plates: {t: 50}
variables:
  level[t]: real
parameters:
  noise: {type: positive, start: 2}
factors:
  drift: level[t] ~ Normal(level[t-1], 0.1)
  gauge: sin(t) ~ Normal(level[t], noise)
`)
	league := file(t, "league.yaml", `
plates: {team: 100}
variables:
  skill[team]: real
factors:
  prior: skill[team] ~ Normal(team, 2)
`)
	regimes := file(t, "regimes.yaml", `
plates: {t: 2000}
variables:
  state[t]: categorical(3)
factors:
  stay: Energy(state[t] != state[t-1])
`)
	cases := file(t, "cases.csv", "who,ride\nAda,wobbly\nBo,\n")
	for name, c := range map[string]struct{ args, phrases []string }{
		"network":     {[]string{bicycle, "--observe", "ride=wobbly"}, []string{"Exact", "inferred observed", "puncture no 65.3% yes 34.7%", "Costliest factors"}},
		"assignment":  {[]string{bicycle, "--task", "map"}, []string{"Network", "map log value"}},
		"summary":     {[]string{bicycle, "--write", "summary"}, []string{"Exact", "summary alone"}},
		"cases":       {[]string{bicycle, "--cases", cases, "--id", "who"}, []string{"Solved: 2 cases", "Ada Bo"}},
		"trajectory":  {[]string{drive, "--robust", "graduated"}, []string{"Converged, but not exact", "300 poses", "95% ellipse", "rejected edges", "Largest defects An edge's"}},
		"in space":    {[]string{flight}, []string{"From above", "From the side", "Chi2"}},
		"lattice":     {[]string{lattice, "--method", "loopy"}, []string{"spin[x][y] A lattice of 30 by 40", "Probability of 1", "Estimated remaining error"}},
		"best spins":  {[]string{lattice, "--method", "loopy", "--task", "map"}, []string{"Likeliest state"}},
		"unconverged": {[]string{lattice, "--method", "loopy", "--sweeps", "2"}, []string{"Not converged It stopped after 2 sweeps"}},
		"series":      {[]string{walk}, []string{"level[t]", "the band its 95% interval", "Learned parameters", "noise", "Free energy"}},
		"regimes":     {[]string{regimes}, []string{"state[t] Probability of each state 0 1 2", "about 3 steps"}},
		"ranking":     {[]string{league}, []string{"The highest 30 of 100 values", "99 98 97", "skill[7] 7 ± 2"}},
		"one of many": {[]string{league, "--only", "skill[7]"}, []string{"skill[7] 7 ± 2"}},
		"on nodes":    {[]string{lattice, "--method", "loopy", "--grain", "300", "--nodes", "2"}, []string{"Placement and recoveries The job lost no node", "epoch 1"}},
	} {
		t.Run(name, func(t *testing.T) { attempt(t, c.args...).report(t).want(t, exitDone, c.phrases...) })
	}
}

func TestTheHistoryIsThatOfShorterRunsAndTheSameOnNodes(t *testing.T) {
	args := []string{file(t, "spins.yaml", spins), "--method", "loopy", "--grain", "300", "--tolerance", "0", "--sweeps"}
	long, onNodes := attempt(t, append(args, "40")...), attempt(t, append(args, "40", "--nodes", "2")...)
	if !reflect.DeepEqual(long.History, onNodes.History) {
		t.Errorf("the history is %+v here and %+v on nodes", long.History, onNodes.History)
	}
	sweeps := long.History.Sweeps
	if len(sweeps) < 20 || sweeps[0] != 1 || sweeps[len(sweeps)-1] != 40 {
		t.Fatalf("the history has the sweeps %v", sweeps)
	}
	near(t, "the residual of sweep 8", attempt(t, append(args, fmt.Sprint(sweeps[7]))...).Residual, long.History.Residuals[7], 0)
}

func TestAReportGoesWithItsResult(t *testing.T) {
	s := solve(t, bicycle)
	s.report(t)
	ctl(t, "run", bicycle, "--out", s.dir).want(t, exitDone)
	if _, err := os.Stat(s.path("report.html")); err == nil {
		t.Error("the report of an earlier result is left")
	}
	jobtest.Must(t, os.WriteFile(s.path("report.html"), []byte("my own"), 0o600))
	if ctl(t, "run", bicycle, "--out", s.dir).want(t, exitDone); s.text(t, "report.html") != "my own" {
		t.Error("a page of the user's was replaced")
	}

	elsewhere := filepath.Join(t.TempDir(), "new", "page.html")
	ctl(t, "report", s.dir, "--out", elsewhere, "--json").want(t, exitDone, `"report": "`+elsewhere)
	ctl(t, "report", s.dir, "--out", filepath.Join(elsewhere, "below")).want(t, exitBadInput, "cannot write", "not a directory")
	ctl(t, "report", t.TempDir()).want(t, exitBadInput, "summary.json")
	jobtest.Must(t, os.Remove(s.path("probabilities.csv")))
	ctl(t, "report", s.dir).want(t, exitBadInput, "probabilities.csv")
}

func TestAJobIsReportedWithItsPlacement(t *testing.T) {
	serve(t)
	ctl(t, "submit", bicycle, "--observe", "ride=wobbly", "--name", "bicycle", "--wait").want(t, exitDone)
	t.Chdir(t.TempDir())
	drawn := ctl(t, "report", "bicycle").want(t, exitDone, "report.html")
	drawn.stdout = wordsOf(solved{dir: "."}.text(t, "report.html"))
	drawn.want(t, exitDone, "yes 34.7%", "Cells on each node "+os.Getenv("LENT_SERVER"))
	ctl(t, "report", "job-9").want(t, exitBadInput, "there is no job")
}

// browse opens a result's report in headless Chromium, and returns what that prints.
func (s solved) browse(t *testing.T, flags ...string) string {
	s.report(t)
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+t.TempDir(), "file://"+s.path("report.html"))
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	printed, err := exec.CommandContext(t.Context(), jobtest.Program(t, "chromium"), flags...).Output()
	jobtest.Must(t, err)
	return string(printed)
}

func TestNamesStayTextInABrowser(t *testing.T) {
	names := []string{"<script>1</script>", "</text></svg><b>", `<img src=x>&amp;`, "=<!--{{.}}"}
	model := file(t, "league.yaml", `
data: {games: games.csv}
plates:
  m: rows(games)
  team: distinct(games.home, games.away)
variables:
  skill[team]: real
factors:
  prior: skill[team] ~ Normal(0, 2)
  game: 1 ~ Normal(skill[games.home[m]] - skill[games.away[m]], 1)
`)
	games := file(t, "games.csv", fmt.Sprintf("home,away\n%s,%s\n%s,%s\n", names[0], names[1], names[2], names[3]))
	document := solve(t, model, "--data", "games="+games).browse(t, "--dump-dom")
	if found := regexp.MustCompile(`<(script|img|link|b></b|!--)|(src|href)="[^d]`).FindString(document); found != "" {
		t.Errorf("the browser found %s in the page", found)
	}
	for _, name := range names {
		text := html.EscapeString(name)
		if !strings.Contains(document, "<td>skill["+text+"]</td>") || !strings.Contains(document, text+" </text>") {
			t.Errorf("%s is not the text of both a cell and a label", name)
		}
	}
}

func TestABrowserPaintsTheHeatMap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.png")
	solve(t, file(t, "spins.yaml", spins), "--method", "loopy").browse(t, "--window-size=1160,900", "--screenshot="+path)
	screen, err := os.Open(path)
	jobtest.Must(t, err)
	defer func() { jobtest.Must(t, screen.Close()) }()
	shot, err := png.Decode(screen)
	jobtest.Must(t, err)
	// The field turns the upper rows to 1, which is brown, and the lower ones to 0, which is blue.
	var brown, blue []int
	for y := range shot.Bounds().Dy() {
		switch r, g, b, _ := shot.At(300, y).RGBA(); {
		case r>>8 > 0x90 && g>>8 < 0x50 && b>>8 < 0x20:
			brown = append(brown, y)
		case r>>8 < 0x20 && b>>8 > 0x70:
			blue = append(blue, y)
		}
	}
	if len(brown) < 80 || len(blue) < 80 || brown[len(brown)/2] > blue[len(blue)/2] {
		t.Errorf("a column of the screen is brown at %v and blue at %v", brown, blue)
	}
}
