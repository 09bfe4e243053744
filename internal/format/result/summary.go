package result

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
	"github.com/lent-inference/lent/internal/format"
)

const summaryFile = "summary.json"

// The tasks, as users name them.
const (
	Marginals = "marginals"
	MAP       = "map"
)

// Task returns the name of the task that is solved at a temperature.
func Task(at belief.Temperature) string {
	if at == belief.Max {
		return MAP
	}
	return Marginals
}

// Summary is the content of summary.json. A number that has no meaning for a result is nil.
type Summary struct {
	// Job is the id of the job that `submit --wait` made.
	Job string `json:"job,omitempty"`

	Converged bool   `json:"converged"`
	Exact     bool   `json:"exact"`
	Task      string `json:"task"`
	Method    string `json:"method"`
	// Reason says why the method stopped.
	Reason    string `json:"reason"`
	Variables int    `json:"variables"`
	// Factors counts the model's own, without clamps.
	Factors int `json:"factors"`
	// Clamps counts observations and anchors.
	Clamps int   `json:"clamps"`
	Cases  int   `json:"cases,omitempty"`
	Cells  int   `json:"cells"`
	Nodes  int   `json:"nodes"`
	Sweeps int64 `json:"sweeps"`
	// Residual estimates the remaining error, on the scale of the tolerance.
	Residual *float64 `json:"residual"`

	LogEvidence    *float64 `json:"log_evidence"`
	MapLogValue    *float64 `json:"map_log_value"`
	Chi2           *float64 `json:"chi2"`
	LogDeterminant *float64 `json:"log_determinant"`
	// FreeEnergy is Energy - Entropy + VariableEntropy + LoopCorrection, where those are given.
	FreeEnergy      *float64 `json:"free_energy"`
	Energy          *float64 `json:"energy"`
	Entropy         *float64 `json:"entropy"`
	VariableEntropy *float64 `json:"variable_entropy"`
	LoopCorrection  *float64 `json:"loop_correction"`
	TotalDefect     *float64 `json:"total_defect"`
	// Others has the figures that only some methods give. In JSON they stand beside the rest.
	Others map[factornode.Figure]*float64 `json:"-"`

	Seconds Seconds  `json:"seconds"`
	Notes   []string `json:"notes"`
	Stages  []Stage  `json:"stages"`
	Rankings
	History History `json:"history,omitzero"`
	Layout  Layout  `json:"layout,omitzero"`
	// Epochs has the last placements of a job that ran on a cluster.
	Epochs []Epoch `json:"epochs,omitempty"`
	// Files lists the other files of the result folder.
	Files []string `json:"files"`
}

// Seconds has the time of each part of a run.
type Seconds struct {
	Load  float64 `json:"load"`
	Plan  float64 `json:"plan"`
	Solve float64 `json:"solve"`
	Write float64 `json:"write"`
}

func summarise(header *Header, solved format.Solved) Summary {
	g, status, entry := solved.Model.Graph, solved.Status, &solved.Answer.Entry
	s := Summary{
		Converged: status.Converged, Exact: status.Exact, Task: Task(header.Temperature), Method: status.Method, Reason: status.Reason,
		Variables: Variables(g), Factors: header.Factors, Clamps: clamps(g), Nodes: 1, Sweeps: status.Sweeps, Residual: finite(status.Residual),
		TotalDefect: finite(entry.Defect), Others: map[factornode.Figure]*float64{}, Seconds: header.Seconds,
		Notes: append([]string{}, solved.Model.Notes...), Stages: append([]Stage{}, header.Stages...), Rankings: Rank(g, entry), Files: []string{},
	}
	s.History, s.Layout = historyOf(status.History), layoutOf(g)
	if cases := g.Cases(); cases != nil {
		s.Cases = cases.Count
	}
	for _, stage := range header.Stages {
		s.Cells += stage.Cells
	}
	for _, note := range status.Notes {
		s.Notes = append(s.Notes, note.Named(g).Message)
	}
	fields := map[factornode.Figure]**float64{
		factornode.LogEvidence: &s.LogEvidence, factornode.FreeEnergy: &s.FreeEnergy, factornode.MapLogValue: &s.MapLogValue,
		factornode.Chi2: &s.Chi2, factornode.LogDeterminant: &s.LogDeterminant,
	}
	for figure, value := range status.Figures {
		if field, common := fields[figure]; common {
			*field = finite(value)
		} else {
			s.Others[figure] = finite(value)
		}
	}
	if s.FreeEnergy != nil && len(entry.Costliest) > 0 {
		s.Energy, s.Entropy, s.VariableEntropy = finite(entry.Total.Energy), finite(entry.Total.Entropy), finite(entry.VariableEntropy)
		s.LoopCorrection = finite(*s.FreeEnergy - entry.FreeEnergy())
	}
	return s
}

// Variables counts the variables of g that get a posterior, without point estimates and predictions.
func Variables(g *factornode.Graph) int {
	count := 0
	for family, span := range g.Families() {
		if family.Role == factornode.Latent {
			count += int(span.End - span.First)
		}
	}
	for _, p := range g.Parameters() {
		if p.Posterior {
			count += p.Count
		}
	}
	return count
}

func clamps(g *factornode.Graph) (count int) {
	for _, group := range g.Groups() {
		if _, clamping := group.Batch.(factornode.Clamping); clamping {
			count += group.Batch.Len()
		}
	}
	return count
}

func finite(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	// Adding zero turns -0 into 0.
	return new(x + 0)
}

// MarshalJSON puts Others beside the fields.
func (s Summary) MarshalJSON() ([]byte, error) {
	type fields Summary
	text, err := compact(fields(s))
	if err != nil || len(s.Others) == 0 {
		return text, err
	}
	others, err := compact(s.Others)
	if err != nil {
		return nil, err
	}
	return slices.Concat(text[:len(text)-1], []byte{','}, others[1:]), nil
}

// Figures returns the name and value of each figure that the summary has, the common ones first.
func (s *Summary) Figures() (names []factornode.Figure, values []float64) {
	add := func(name factornode.Figure, value *float64) {
		if value != nil {
			names, values = append(names, name), append(values, *value)
		}
	}
	add(factornode.LogEvidence, s.LogEvidence)
	add(factornode.MapLogValue, s.MapLogValue)
	add(factornode.Chi2, s.Chi2)
	add(factornode.LogDeterminant, s.LogDeterminant)
	if s.LogEvidence == nil && s.MapLogValue == nil {
		add(factornode.FreeEnergy, s.FreeEnergy)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Others)) {
		add(name, s.Others[name])
	}
	return names, values
}

func compact[T any](value T) ([]byte, error) {
	text, err := encode(value, "")
	return bytes.TrimSpace(text), err
}

// JSON returns a value as lent prints it: indented, with names such as <5 left as they are.
func JSON[T any](value T) ([]byte, error) { return encode(value, "  ") }

func encode[T any](value T, indent string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

// ReadSummary reads the summary of a result folder, without Others.
func ReadSummary(dir string) (Summary, error) { return readSummary(filepath.Join(dir, summaryFile)) }

func readSummary(path string) (Summary, error) {
	var s Summary
	text, err := os.ReadFile(path)
	if err != nil {
		return s, format.Unreadable(path, err)
	}
	if err := json.Unmarshal(text, &s); err != nil || s.Task == "" {
		return Summary{}, &format.Error{File: path, Expected: "the summary of a result of lent", Found: format.Quote(text)}
	}
	return s, nil
}
