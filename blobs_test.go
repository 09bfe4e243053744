package lent

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/lent-inference/lent/actors"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/codec"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/jobtest"
)

// storedParts returns empty values of all that a job's blobs hold.
func storedParts() []codec.Coder {
	var cell factornode.Cell
	return []codec.Coder{
		codec.Func(func(c *codec.Codec) {
			if factornode.Cells.Code(&cell, c); c.Reading() {
				cell.CodeState(c)
			}
		}),
		&actors.Position{}, &result.About{}, &factornode.Output{}, &factornode.Status{},
	}
}

// FuzzBlobs reads any bytes as each part of a job, starting from those of real methods.
func FuzzBlobs(f *testing.F) {
	drive, _ := jobtest.Drive{Poses: 8, Noise: 0.01}.G2o()
	for file, text := range map[string]string{"grid.uai": jobtest.GridUAI(2, 2, 1), "drive.g2o": drive} {
		path := filepath.Join(f.TempDir(), file)
		jobtest.Must(f, os.WriteFile(path, []byte(text), 0o600))
		for _, method := range []factornode.Method{factornode.Auto, factornode.Loopy} {
			model, err := Load(path, LoadOptions{})
			jobtest.Must(f, err)
			options := DefaultOptions()
			options.Method, options.Sweeps = method, 3
			plan, err := NewPlan(model, options)
			jobtest.Must(f, err)
			program := plan.program
			_, err = plan.Run(f.Context())
			jobtest.Must(f, err)
			cell := program.Cells[0]
			for part, value := range []codec.Coder{
				codec.Func(func(c *codec.Codec) { factornode.Cells.Code(&cell, c); cell.CodeState(c) }),
				&actors.Position{Driver: program.Driver}, &result.About{Header: plan.header}, new(cell.Output()), new(program.Driver.Status()),
			} {
				jobtest.Must(f, codec.Unmarshal(codec.Marshal(value), storedParts()[part]))
				f.Add(uint8(part), codec.Marshal(value))
			}
		}
	}
	f.Fuzz(func(t *testing.T, part uint8, data []byte) {
		parts := storedParts()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_ = codec.Unmarshal(data, parts[int(part)%len(parts)])
		runtime.ReadMemStats(&after)
		if grown := after.TotalAlloc - before.TotalAlloc; grown > uint64(1<<20+1000*len(data)) {
			t.Fatalf("%d bytes took %d of memory", len(data), grown)
		}
	})
}
