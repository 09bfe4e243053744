package result

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/jobtest"
)

// scattered returns the header of that many variables, of two or three states, and outputs that have their rows in no order.
func scattered(t *testing.T, variables int) (*Header, []factornode.Output) {
	random, g := rand.New(rand.NewPCG(4, 4)), &factornode.Graph{}
	spaces := make([]factornode.Space, variables)
	for v := range spaces {
		spaces[v] = factornode.Discrete(2 + v%7/6)
	}
	_, err := g.AddVariables(factornode.Family{}, spaces...)
	jobtest.Must(t, err)
	outputs := make([]factornode.Output, 20)
	for _, v := range random.Perm(variables) {
		row := []float64{float64(v), 0.5, 0.25}[:spaces[v].Size]
		outputs[random.IntN(len(outputs))].Section(factornode.Probabilities).Add(int32(v), row...)
	}
	return &Header{Model: &format.Model{Graph: g}}, outputs
}

func streamOf(outputs []factornode.Output, last error) func(func(factornode.Output, error) bool) {
	return func(yield func(factornode.Output, error) bool) {
		for _, output := range outputs {
			if !yield(output, nil) {
				return
			}
		}
		if last != nil {
			yield(factornode.Output{}, last)
		}
	}
}

func TestRowsThatWaitOnDiskAreWrittenAsThoseInMemory(t *testing.T) {
	defer func(usual int) { heldRows = usual }(heldRows)
	heldRows = 100_000
	header, outputs := scattered(t, 50_000)
	held, err := New(header, factornode.Status{}, outputs)
	jobtest.Must(t, err)
	received, err := Receive(header, factornode.Status{}, streamOf(outputs, nil))
	jobtest.Must(t, err)
	var texts [2][]byte
	for i, result := range []*Result{held, received} {
		dir := t.TempDir()
		jobtest.Must(t, result.Write(t.Context(), dir, Options{}))
		texts[i], err = os.ReadFile(filepath.Join(dir, ProbabilitiesFile))
		jobtest.Must(t, err)
	}
	if !slices.Equal(texts[0], texts[1]) || !strings.HasSuffix(string(texts[1]), "\n49999,0,49999\n49999,1,0.5\n") {
		t.Error("the files differ")
	}
	broken := errors.New("the node has gone")
	if _, err := Receive(header, factornode.Status{}, streamOf(outputs, broken)); !errors.Is(err, broken) {
		t.Errorf("a stream that broke off gave %v", err)
	}
}

func TestStoredRowsAreReadOnceInOrderAndNeverLostInSilence(t *testing.T) {
	header, outputs := scattered(t, 1_200_000)
	var failure error
	stored, read := 0, 0
	answer := factornode.NewAnswer(header.Model.Graph)
	answer.Spill(func(rows codec.Coder) func(codec.Coder) error {
		data := codec.Marshal(rows)
		stored++
		return func(into codec.Coder) error {
			read++
			return errors.Join(codec.Unmarshal(data, into), failure)
		}
	}, 0)
	result, err := join(header, factornode.Status{}, answer, streamOf(outputs, nil))
	jobtest.Must(t, err)
	for v := range factornode.Var(len(answer.Graph.Spaces())) {
		if row := answer.Variable(factornode.Probabilities, v); len(row) != 2+int(v)%7/6 || row[0] != float64(v) {
			t.Fatalf("variable %d has the row %v", v, row)
		}
	}
	if stored == 0 || read != stored {
		t.Errorf("%d pieces were read %d times", stored, read)
	}
	// The first rows have left memory again.
	failure = errors.New("the disk has failed")
	dir := t.TempDir()
	if err := result.Write(t.Context(), dir, Options{Only: []string{"0"}}); !errors.Is(err, failure) || listing(t, dir) != "" {
		t.Errorf("writing gave %v, and the files %q", err, listing(t, dir))
	}
}
