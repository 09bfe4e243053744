package main

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/internal/format/result"
	"github.com/lent-inference/lent/internal/report"
)

func reportCommand() *cobra.Command {
	var out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "report DIR|JOB",
		Short: "Draw a result as one HTML page",
		Long: `Draw a result as one HTML page that needs no network: the verdict, a picture of the answer,
convergence, the costliest factors, the largest defects, and where a cluster ran it.

The page is DIR/report.html, or for a job report.html in the current folder.`,
		Example: "  lent-ctl run map.g2o --out result\n  lent-ctl report result\n  lent-ctl report job-7 --out job-7.html",
	}
	cmd.Flags().StringVar(&out, "out", "", "write the page to this `FILE`, or into this folder")
	addJSONFlag(cmd, &asJSON)
	write := func(dir, title, home string) error {
		path, err := writeReport(cmd, dir, title, cmp.Or(out, home))
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), asJSON, map[string]string{"report": path}, func(p page, _ map[string]string) { p.row(path) })
	}
	return onResult(cmd, func(dir string) error {
		whole, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		return write(dir, filepath.Base(whole), dir)
	}, func(client *lent.Client, job string) (err error) {
		dir, err := os.MkdirTemp("", "lent-report-")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		solved, err := client.Result(cmd.Context(), job)
		if err == nil {
			err = solved.Write(cmd.Context(), dir, lent.WriteOptions{Only: solved.Wanted.Only})
		}
		if err != nil {
			return err
		}
		return write(dir, job, ".")
	})
}

// writeReport writes the page of the result in dir to a file or into a folder, and returns its path.
func writeReport(cmd *cobra.Command, dir, title, path string) (string, error) {
	page, err := await(cmd.Context(), cmd.ErrOrStderr(), doing("drawing"), func() ([]byte, error) {
		var page bytes.Buffer
		err := report.Write(&page, dir, title)
		return page.Bytes(), err
	})
	if err != nil {
		return "", err
	}
	return result.WriteReport(path, page)
}
