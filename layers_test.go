package lent_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/lent-inference/lent"

// layers lists the folders from the top down. A pattern that ends in a slash takes all below that folder too.
// The longest pattern that fits a folder gives its layer.
var layers = [][]string{
	{"cmd/", "bench/", "examples/", "deploy/"},
	{"."},
	{"cluster/"},
	{"actors/"},
	{"checkpoint/"},
	{"transport/"},
	{"internal/live/", "internal/plan/", "internal/format/", "internal/tabular/", "internal/report/", "internal/jobtest/"},
	{"factornode/"},
	{"factornode"},
	{"factornode/belief", "factornode/energy"},
	{"internal/", "factornode/codec", "factornode/formula"},
}

func layerOf(folder string) (layer int, known bool) {
	longest := 0
	for i, patterns := range layers {
		for _, pattern := range patterns {
			if pattern == folder {
				return i, true
			}
			if strings.HasSuffix(pattern, "/") && strings.HasPrefix(folder+"/", pattern) && len(pattern) > longest {
				layer, longest = i, len(pattern)
			}
		}
	}
	return layer, longest > 0
}

// eachImport visits the imports of every Go file but tests, which may import upward.
func eachImport(t *testing.T, visit func(file, folder, imported string)) {
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, ".") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			visit(path, filepath.ToSlash(filepath.Dir(path)), imported)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestImportsPointDown(t *testing.T) {
	eachImport(t, func(file, folder, imported string) {
		from, known := layerOf(folder)
		if !known {
			t.Fatalf("%s is in no layer", folder)
		}
		if rest, ours := strings.CutPrefix(imported, module); ours {
			if to, _ := layerOf(filepath.ToSlash(filepath.Clean("." + rest))); to < from {
				t.Errorf("%s imports %s, which is above it", file, imported)
			}
		}
	})
}

func TestTheEngineKnowsNoFamilyOfModel(t *testing.T) {
	engine := []string{"actors", "cluster", "checkpoint", "transport"}
	contract := []string{"codec", "belief", "energy"}
	eachImport(t, func(file, folder, imported string) {
		top, _, _ := strings.Cut(folder, "/")
		if family, below := strings.CutPrefix(imported, module+"/factornode/"); below && slices.Contains(engine, top) && !slices.Contains(contract, family) {
			t.Errorf("%s imports %s", file, imported)
		}
	})
}

func TestFactorsDoNoIOAndNothingUsesCgo(t *testing.T) {
	eachImport(t, func(file, folder, imported string) {
		top, _, _ := strings.Cut(imported, "/")
		pure := strings.HasPrefix(folder, "factornode") && filepath.Base(folder) != "gen"
		if imported == "C" || pure && slices.Contains([]string{"os", "net", "syscall", "log", "time"}, top) {
			t.Errorf("%s imports %s", file, imported)
		}
	})
}
