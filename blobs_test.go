package lent

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/lent-inference/lent/actors"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/jobtest"
)

var spoilings = flag.Int("spoilings", 40, "how many numbers of each blob TestSpoiltBlobsAreReadFrugally spoils")

func withState(cell *factornode.Cell) codec.Coder {
	return codec.Func(func(c *codec.Codec) {
		writing := !c.Reading()
		if factornode.Cells.Code(cell, c); writing || c.Reading() {
			(*cell).CodeState(c)
		}
	})
}

// storedParts returns empty values of all that a job's blobs hold.
func storedParts() []codec.Coder {
	return []codec.Coder{withState(new(factornode.Cell)), &actors.Position{}, &result.About{}, &factornode.Output{}, &factornode.Status{}}
}

// blob is the bytes of one of the storedParts.
type blob struct {
	model string
	part  uint8
	data  []byte
}

const lattice = `
plates: {i: 20, j: 20}
variables:
  spin[i][j]: categorical(2)
factors:
  down: Energy(0.3 * (spin[i][j] != spin[i-1][j]))
  right: Energy(0.3 * (spin[i][j] != spin[i][j-1]))
`

// sampleModels returns models and options that between them take every method.
func sampleModels(t testing.TB) (samples []func() (*Model, Options)) {
	add := func(path string, adjust func(*Model, *Options)) {
		samples = append(samples, func() (*Model, Options) {
			model, err := Load(path, LoadOptions{})
			jobtest.Must(t, err)
			options := DefaultOptions()
			options.Sweeps, options.Accounts, options.Threads = 2, true, 1
			adjust(model, &options)
			return model, options
		})
	}
	write := func(file, text string) string {
		path := filepath.Join(t.TempDir(), file)
		jobtest.Must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	examples, err := filepath.Glob("examples/models/*.yaml")
	jobtest.Must(t, err)
	for _, path := range examples {
		add(path, func(*Model, *Options) {})
	}
	add("examples/relation/learn.yaml", func(*Model, *Options) {})
	add(write("lattice.yaml", lattice), func(_ *Model, o *Options) { o.Method = factornode.Loopy })
	poses, _ := jobtest.Drive{Poses: 8, Noise: 0.01}.G2o()
	drive, grid, wide := write("drive.g2o", poses), write("grid.uai", jobtest.GridUAI(3, 3, 1)), write("wide.uai", jobtest.GridUAI(14, 14, 1))
	matrix := write("q.mtx", "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 2\n2 1 -1\n2 2 2\n")
	for _, path := range []string{drive, grid, matrix} {
		add(path, func(_ *Model, o *Options) { o.Grain = 4 })
		add(path, func(_ *Model, o *Options) { o.Method, o.Grain, o.Async = factornode.Loopy, 4, true })
		add(path, func(_ *Model, o *Options) { o.Temperature, o.Stay = MAP, true })
	}
	long, _ := jobtest.Drive{Poses: 200, Noise: 0.01}.G2o()
	add(write("long.g2o", long), func(_ *Model, o *Options) { o.Budget.Work = 1e4 })
	add(grid, func(m *Model, o *Options) { o.Method = factornode.Loopy; jobtest.Must(t, m.Observe("0=1")) })
	add(wide, func(_ *Model, o *Options) { o.Budget.Bytes = 400e3 })
	add(wide, func(_ *Model, o *Options) { o.Budget.Work = 2e6 })
	add(wide, func(_ *Model, o *Options) { o.Budget.Work, o.Temperature = 2e6, MAP })
	cases := write("cases.csv", "0,1\n1,0\n0,\n")
	for _, path := range []string{grid, wide} {
		add(path, func(m *Model, o *Options) { o.Budget.Work = 1e6; jobtest.Must(t, m.ReadCases(cases, "")) })
	}
	add("examples/bicycle.bif", func(m *Model, _ *Options) {
		jobtest.Must(t, errors.Join(m.ReadCases(write("rides.csv", "ride\nwobbly\n"), ""), m.Learn(1)))
	})
	return samples
}

// sampleBlobs returns the blobs of those models after a short run, each of which is read back as it was.
func sampleBlobs(t testing.TB) (blobs []blob) {
	for _, sample := range sampleModels(t) {
		plan, err := NewPlan(sample())
		jobtest.Must(t, err)
		program := plan.program
		_, err = plan.Run(t.Context())
		jobtest.Must(t, err)
		for _, cell := range []factornode.Cell{program.Cells[0], program.Cells[len(program.Cells)-1]} {
			for part, value := range []codec.Coder{
				withState(&cell), &actors.Position{Driver: program.Driver}, &result.About{Header: plan.header}, new(cell.Output()), new(program.Driver.Status()),
			} {
				data, read := codec.Marshal(value), storedParts()[part]
				if jobtest.Must(t, codec.Unmarshal(data, read)); !bytes.Equal(codec.Marshal(read), data) {
					t.Errorf("%s: part %d is not read back as it was", plan.Stages()[0].Method, part)
				}
				blobs = append(blobs, blob{model: plan.Stages()[0].Method, part: uint8(part), data: data})
			}
		}
	}
	return blobs
}

// readFrugally fails unless any bytes are read, or refused, within a multiple of their size.
func (b blob) readFrugally(t *testing.T) {
	const allowance, forEachByte = 2 << 20, 1000
	parts := storedParts()
	if grown := jobtest.Allocated(func() { _ = codec.Unmarshal(b.data, parts[int(b.part)%len(parts)]) }); grown > allowance+forEachByte*len(b.data) {
		t.Errorf("%s, part %d: %d bytes took %d of memory", b.model, b.part, len(b.data), grown)
	}
}

// Counts and indices are what a reader can be misled by, and a fuzzer seldom hits them. So this makes small numbers large or negative.
func TestSpoiltBlobsAreReadFrugally(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, b := range sampleBlobs(t) {
		sound, spoilt := b.data, 0
		for _, at := range random.Perm(max(len(sound)-3, 0)) {
			if sound[at] == 0 || sound[at+1]|sound[at+2]|sound[at+3] != 0 {
				continue
			}
			for _, number := range [][]byte{{1, 0, 0x80, 0}, {0xff, 0xff, 0xff, 0xff}, {0, 0, 0, 0}} {
				b.data = bytes.Clone(sound)
				copy(b.data[at:], number)
				b.readFrugally(t)
			}
			if spoilt++; spoilt == *spoilings {
				break
			}
		}
	}
}

func TestParametersOfNoSizeAreNotCountedThrough(t *testing.T) {
	parameters := []factornode.Parameter{{Count: 1 << 60}}
	coder := codec.Func(func(c *codec.Codec) { factornode.CodeParameters(c, &parameters) })
	if err := codec.Unmarshal(codec.Marshal(coder), coder); !errors.Is(err, codec.ErrMalformed) {
		t.Error(err)
	}
}

// FuzzBlobs reads any bytes as each part of a job, starting from those of real methods.
func FuzzBlobs(f *testing.F) {
	for _, b := range sampleBlobs(f) {
		f.Add(b.part, b.data)
	}
	f.Fuzz(func(t *testing.T, part uint8, data []byte) { blob{part: part, data: data}.readFrugally(t) })
}
