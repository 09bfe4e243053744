package main

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent/examples"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format"
	"github.com/lent-inference/lent/internal/format/result"
)

// writtenExamples lists the paths of the examples, apart from those that the user had changed, which are Kept.
type writtenExamples struct {
	Written []string `json:"written"`
	Kept    []string `json:"kept"`
}

func examplesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "examples [DIR]",
		Short:             "Write out the example models",
		Long:              "Write the example models and their tables to DIR, or to ./examples. A file that is there already is kept.",
		Example:           "  lent-ctl examples\n  lent-ctl run examples/bicycle.bif --observe ride=wobbly",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := cmp.Or(append(args, "examples")...)
			files, err := writeExamples(dir)
			if err != nil {
				return factornode.Errorf(factornode.BadInput, "cannot write the examples: %v", err)
			}
			return printAs(cmd.OutOrStdout(), asJSON, files, func(p page, files writtenExamples) {
				p.row("written", format.Count(len(files.Written), "file")+" in "+dir)
				for _, path := range files.Kept {
					p.row("kept", path+", which differs from the example")
				}
				p.row("try", "lent-ctl run "+filepath.Join(dir, "bicycle.bif")+" --observe ride=wobbly")
			})
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func writeExamples(dir string) (writtenExamples, error) {
	files := writtenExamples{Written: []string{}, Kept: []string{}}
	err := fs.WalkDir(examples.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		if err != nil || entry.IsDir() {
			return cmp.Or(err, os.MkdirAll(path, 0o777))
		}
		example, err := examples.Files.ReadFile(name)
		if err != nil {
			return err
		}
		if _, absent := os.Lstat(path); absent != nil {
			files.Written = append(files.Written, path)
			return result.WriteWhole(path, example)
		}
		if there, _ := os.ReadFile(path); bytes.Equal(there, example) {
			files.Written = append(files.Written, path)
		} else {
			files.Kept = append(files.Kept, path)
		}
		return nil
	})
	return files, err
}
