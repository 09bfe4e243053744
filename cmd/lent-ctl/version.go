package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent/internal/release"
)

// build describes this program.
type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Long:    "Print the version. A client works with nodes of the same major and minor version.",
		Example: "  lent-ctl version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			this := build{Version: release.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return printAs(cmd.OutOrStdout(), asJSON, this, func(p page, b build) { p.row("lent-ctl " + b.Version + " (" + b.Go + ", " + b.Platform + ")") })
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
