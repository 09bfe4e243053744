package result

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/belief"
)

// CheckFree returns, before the solving, the error of a result that would replace a file of the user's in dir.
// It knows the usual files of the graph's result, and Write checks the rest.
func CheckFree(dir string, g *factornode.Graph, at belief.Temperature, options Options) error {
	var names []string
	expect := func(name string, when bool) {
		if when && options.Files != SummaryOnly {
			names = append(names, name)
		}
	}
	expect(CasesFile, g.Cases() != nil)
	expect(factorsFile, options.Files == All)
	expect(defectsFile, options.Files == All)
	for family, span := range g.Families() {
		if span.First < span.End && options.Only == nil {
			latent, discrete := family.Role == factornode.Latent, g.Spaces()[span.First].IsDiscrete()
			expect(AssignmentFile, latent && at == belief.Max)
			expect(ProbabilitiesFile, latent && at == belief.Sum && discrete)
			expect(MomentsFile, latent && at == belief.Sum && !discrete)
		}
	}
	expect(ParametersFile, options.Only == nil && slices.ContainsFunc(g.Parameters(), func(p factornode.Parameter) bool { return !p.Posterior }))
	slices.Sort(names)
	return newFolder(dir, options).checkFree(slices.Compact(names))
}

// checkFree refuses to write a summary and these files if one would replace what no result of lent's has put there, or what this run reads.
func (f *folder) checkFree(names []string) error {
	var ours []string
	// A swap that was cut short has left both summaries on the stage.
	for i, path := range []string{filepath.Join(f.dir, summaryFile), filepath.Join(f.stage, summaryFile), filepath.Join(f.stage, replacedSummary)} {
		if summary, err := readSummary(path); err == nil && i == 0 {
			ours = append(summary.Files, summaryFile)
		} else {
			ours = append(ours, summary.Files...)
		}
	}
	for _, name := range append(slices.Clip(names), summaryFile) {
		path, why := filepath.Join(f.dir, name), ""
		switch info, err := os.Lstat(path); {
		case err != nil:
			continue
		case !slices.Contains(ours, name) || info.IsDir():
			why = "no earlier result there lists it"
		case f.isInput(info) && !strings.HasPrefix(name, "solution."):
			why = "this run reads it"
		default:
			continue
		}
		return factornode.Errorf(factornode.BadInput, "the result would replace %s, and %s: move that file, or give --out another folder", path, why)
	}
	return nil
}

// WriteWhole gives a file its content at once, or leaves it as it was. A device or a link is written through.
func WriteWhole(path string, content []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return unwritable(path, os.WriteFile(path, content, 0o666))
	}
	partial := filepath.Join(filepath.Dir(path), staging+"-"+rand.Text())
	out, err := os.Create(partial)
	if err != nil {
		return unwritable(path, err)
	}
	_, err = out.Write(content)
	if err = cmp.Or(err, out.Sync(), out.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		return unwritable(path, cmp.Or(err, os.Remove(partial)))
	}
	return nil
}

// syncFolder makes the names in a folder last. Some file systems cannot, and say so.
func syncFolder(dir string) error {
	opened, err := os.Open(dir)
	if err != nil {
		return err
	}
	if err = opened.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return unwritable(dir, cmp.Or(err, opened.Close()))
}

// unwritable names the file that the user knows, rather than its partial copy. A path that cannot be is the user's mistake.
func unwritable(path string, err error) error {
	pathError, ok := errors.AsType[*fs.PathError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR):
		return factornode.Errorf(factornode.BadInput, "cannot write %s: %v", path, pathError.Err)
	default:
		return fmt.Errorf("cannot write %s: %w", path, pathError.Err)
	}
}
