package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/internal/format/result"
)

// outputFlags says where a result goes.
type outputFlags struct {
	dir   string
	write lent.WriteOptions
	json  bool
}

func (f *outputFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&parsed{kind: "DIR", parse: func(dir string) error {
		if f.dir = dir; dir == "" {
			return errors.New("expected the name of a folder")
		}
		return nil
	}}, "out", "write the result files there, instead of printing the first rows")
	completeWith(cmd, "out", completeFolders)
	addChoice(cmd, "write", "which files; all adds factors.csv and defects.csv, tables a file for each plated variable",
		func(files result.Files) { f.write.Files = files }, lent.WritePosteriors, lent.WriteAll, lent.WriteSummary, lent.WriteTables)
	cmd.Flags().StringArrayVar(&f.write.Only, "only", nil, "give the variable or plated family `NAME` alone; repeatable")
	completeWith(cmd, "only", cobra.NoFileCompletions)
	addJSONFlag(cmd, &f.json)
}

func addJSONFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, "json", false, "print JSON")
}

// check returns the error that writing is bound to give.
func (f *outputFlags) check() error {
	if f.dir == "" {
		return nil
	}
	return result.Check(f.dir)
}

// deliver writes and prints a result. One that did not converge gives errNotConverged.
func (f *outputFlags) deliver(cmd *cobra.Command, solved *lent.Result) error {
	if f.dir != "" {
		// An interrupted write must still remove what it has begun.
		write := func() (struct{}, error) { return struct{}{}, solved.Write(cmd.Context(), f.dir, f.write) }
		if _, err := await(context.WithoutCancel(cmd.Context()), cmd.ErrOrStderr(), doing("writing"), write); err != nil {
			return err
		}
	}
	if err := f.print(cmd.OutOrStdout(), solved); err != nil {
		return err
	}
	if !solved.Summary.Converged {
		return fmt.Errorf("%w: %s", errNotConverged, solved.Summary.Reason)
	}
	return nil
}

func (f *outputFlags) print(out io.Writer, solved *lent.Result) error {
	if f.json {
		return printJSON(out, solved.Summary)
	}
	page := newPage(out)
	page.summary(solved.Summary)
	if f.dir == "" && (f.write.Files == lent.WriteAll || f.write.Files == lent.WriteTables) {
		page.row("note", "Without --out DIR no file is written.")
	}
	if f.dir != "" {
		page.files(f.dir, solved.Summary)
	} else if f.write.Files != lent.WriteSummary {
		selected, err := result.Select(solved.Answer.Graph, f.write.Only)
		if err != nil {
			return err
		}
		page.firstRows(solved.Answer, selected)
	}
	return page.Flush()
}

func printJSON[T any](out io.Writer, value T) error {
	text, err := result.JSON(value)
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}
