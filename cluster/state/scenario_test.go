package state

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/transport"
)

var update = flag.Bool("update", false, "write the outcomes into the scenario files")

// A scenario has steps, each followed by the lines of the state that it changes:
//
//	> OP FIELDS    applies a command, with its fields in YAML
//	> decide       applies all that the leader would propose
//	> wait TIME    moves the leader's clock
//
// The state goes through a snapshot after each step, and each command is also applied a second time.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scenarios", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			jobtest.Must(t, err)
			run := scenario{t: t, now: time.Unix(1e9, 0)}
			for line := range strings.Lines(string(want)) {
				step, isStep := strings.CutPrefix(line, "> ")
				if isStep || line == "\n" || line[0] == '#' {
					run.out.WriteString(line)
				}
				if isStep {
					run.step(strings.TrimSpace(step))
				}
			}
			if got := run.out.String(); *update {
				jobtest.Must(t, os.WriteFile(path, []byte(got), 0o600))
			} else if got != string(want) {
				t.Errorf("the outcome is:\n%s", got)
			}
		})
	}
}

type scenario struct {
	t     *testing.T
	state State
	now   time.Time
	out   strings.Builder
}

func (s *scenario) step(text string) {
	switch op, fields, _ := strings.Cut(text, " "); op {
	case "wait":
		pause, err := time.ParseDuration(fields)
		jobtest.Must(s.t, err)
		s.now = s.now.Add(pause)
	case "decide":
		for command, due := s.state.Decide(s.now); due; command, due = s.state.Decide(s.now) {
			s.apply(command)
		}
	default:
		command := Command{Op: Op(op)}
		decoder := yaml.NewDecoder(strings.NewReader("{" + fields + "}"))
		decoder.KnownFields(true)
		jobtest.Must(s.t, decoder.Decode(&command))
		s.apply(command)
	}
}

func throughBytes[T any](t *testing.T, value T) T {
	value, err := transport.Decode[T](transport.Encode(nil, value))
	jobtest.Must(t, err)
	return value
}

func (s *scenario) apply(command Command) {
	command.At = s.now
	before := render(s.state)
	next, _, err := s.state.Apply(throughBytes(s.t, command))
	if err != nil {
		fmt.Fprintln(&s.out, "refused:", err)
	}
	if !slices.Equal(render(s.state), before) {
		s.t.Errorf("%s changed the state that it was applied to", command.Op)
	}
	s.state = throughBytes(s.t, next)
	checkInvariants(s.t, s.state)
	after := render(s.state)
	if again, _, _ := s.state.Apply(command); !slices.Equal(render(again), after) {
		s.t.Errorf("a repeated %s changed the state", command.Op)
	}
	for _, line := range before {
		name, _, _ := strings.Cut(line, ":")
		if !slices.ContainsFunc(after, func(other string) bool { return strings.HasPrefix(other, name+":") }) {
			fmt.Fprintln(&s.out, name+": gone")
		}
	}
	for _, line := range after {
		if !slices.Contains(before, line) {
			fmt.Fprintln(&s.out, line)
		}
	}
}

func render(s State) (lines []string) {
	for _, m := range s.Members {
		lines = append(lines, fmt.Sprintf("node %s: alive=%v boot=%s", m.ID, m.Alive, m.Boot))
		if s.IsDraining(m.ID) {
			lines[len(lines)-1] += " draining"
		}
		if s.IsClosing(m.ID) {
			lines[len(lines)-1] += fmt.Sprint(" closing may-stop=", s.MayStop(m.ID))
		}
	}
	for _, job := range s.Jobs {
		line := fmt.Sprintf("%s: %s epoch=%d", job.ID(), job.Phase, job.Epoch)
		add := func(shown bool, format string, args ...any) {
			if shown {
				line += " " + fmt.Sprintf(format, args...)
			}
		}
		for _, share := range job.Placement {
			add(true, "%s[%d:%d]", share.Node, share.First, share.End)
		}
		add(job.Manifest.Round > 0, "manifest=%v sweeps=%d defect=%v", job.Manifest, job.Progress.Sweeps, job.Balance.Defect)
		if job.Rest != nil {
			add(true, "plan=%v rest=%v revision=%d/%d log=%d refused=%d", job.Plan, job.Rest.Manifest, job.Settled, job.Revision, len(job.Changes), len(job.Refusals))
		}
		add(job.Asked > 0, "served=%d/%d", job.Served, job.Asked)
		add(job.Moving != Stay, "moving=%d", job.Moving)
		add(job.Pausing, "pausing")
		add(job.Trouble != "", "trouble=%q", job.Trouble)
		add(job.Setbacks > 0, "setbacks=%d", job.Setbacks)
		add(job.Fault != nil && job.Phase != Running, "fault=%q", job.Fault)
		lines = append(lines, line)
	}
	return lines
}

// busiest returns the most work on a thread in the best division, by trying them all.
func busiest(packs []Pack, rooms []room) float64 {
	if len(packs) == 0 {
		return 0
	}
	best := math.Inf(1)
	var work, bytes float64
	for taken := 0; len(rooms) > 0 && bytes <= rooms[0].free; taken++ {
		best = min(best, max(work/rooms[0].speed, busiest(packs[taken:], rooms[1:])))
		if taken == len(packs) {
			break
		}
		work, bytes = work+packs[taken].work(), bytes+packs[taken].Cost.Bytes
	}
	return best
}

func TestDivisionIsTheBestThatFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		packs, rooms := make([]Pack, 1+random.IntN(8)), make([]room, 1+random.IntN(4))
		for i := range packs {
			packs[i] = Pack{Cells: 1, Cost: factornode.Cost{Work: float64(random.IntN(100)), Bytes: float64(random.IntN(10))}}
		}
		for i := range rooms {
			rooms[i] = room{member: Member{ID: fmt.Sprint(i)}, speed: float64(1 + random.IntN(3)), free: float64(random.IntN(30))}
		}
		shares, got, next := divide(packs, rooms), 0.0, 0
		for _, share := range shares {
			var work, bytes float64
			for _, pack := range packs[share.First:share.End] {
				work, bytes = work+pack.work(), bytes+pack.Cost.Bytes
			}
			r := rooms[share.Node[0]-'0']
			if share.First != next || bytes > r.free {
				t.Fatalf("%v does not fit %v into %v", shares, packs, rooms)
			}
			got, next = max(got, work/r.speed), share.End
		}
		if next < len(packs) {
			got = math.Inf(1)
		}
		if want := busiest(packs, rooms); got != want {
			t.Fatalf("%v into %v: the busiest thread has %v, want %v", packs, rooms, got, want)
		}
	}
}

func TestOnlyBlobsThatCannotBeCommittedAreCollected(t *testing.T) {
	at := func(epoch, round int64) checkpoint.Manifest { return checkpoint.Manifest{Epoch: epoch, Round: round} }
	job := Job{Number: 1, Spec: Spec{Packs: make([]Pack, 1)}, Phase: Running, Epoch: 3, Placement: make([]Share, 1), Manifest: at(2, 50), Tried: at(3, 60)}
	for manifest, want := range map[checkpoint.Manifest]bool{
		at(0, 0): false, at(2, 40): false, at(2, 50): true, at(2, 70): false, at(3, 60): false, at(3, 61): true, at(4, 50): true,
	} {
		if job.Needed()(checkpoint.Name{Job: 1, Kind: checkpoint.State, Manifest: manifest}) != want {
			t.Errorf("the state of %v: needed should be %v", manifest, want)
		}
	}
	model := job.Blob(checkpoint.Model, 0)
	if !job.Needed()(model) {
		t.Error("a running job needs its model")
	}
	if job.Phase = Done; job.Needed()(model) || !job.Needed()(job.Blob(checkpoint.Output, 0)) {
		t.Error("a job that is done needs its outputs, and not its model")
	}
}

func TestOnlySoManyJobsRunAtATime(t *testing.T) {
	s := State{Members: []Member{{ID: "a", Alive: true, Threads: 1, Memory: 1}}}
	for number := range int64(MaxPlaced + 1) {
		s.Jobs = append(s.Jobs, &Job{Number: number, Phase: Queued})
	}
	for command, due := s.Decide(time.Time{}); due; command, due = s.Decide(time.Time{}) {
		s, _, _ = s.Apply(command)
	}
	if !s.Jobs[MaxPlaced-1].Placed() || s.Jobs[MaxPlaced].Placed() {
		t.Error("the last job alone should wait")
	}
}

func TestOnlySoManyJobsAreRemembered(t *testing.T) {
	s := State{Members: []Member{{ID: "a", Alive: true, Threads: 1, Memory: 1}}, LastJob: MaxJobs - 1}
	for number := range s.LastJob {
		s.Jobs = append(s.Jobs, &Job{Number: number + 1, Phase: Done})
	}
	s, _, last := s.Apply(Command{Op: Reserve, Spec: &Spec{Token: "last"}})
	if _, _, err := s.Apply(Command{Op: Reserve, Spec: &Spec{Token: "one too many"}}); last != nil || err == nil || !strings.Contains(err.Error(), "remove some") {
		t.Error(last, err)
	}
}

func TestTheLargestEntriesStayUnder64KiB(t *testing.T) {
	text := strings.Repeat("x", MaxName)
	spec := Spec{Name: text, Token: text, Model: text, Packs: slices.Repeat([]Pack{{Cells: factornode.MaxCells / MaxPacks}}, MaxPacks)}
	jobtest.Must(t, spec.Check())
	placement := slices.Repeat([]Share{{Node: text[:12], Boot: text[:12], First: MaxPacks, End: MaxPacks}}, MaxPacks)
	for _, command := range []Command{{Op: Reserve, Spec: &spec}, {Op: Place, Placement: placement}} {
		if size := len(transport.Encode(nil, command)); size >= 64<<10 {
			t.Errorf("%s takes %d bytes", command.Op, size)
		}
	}
}
