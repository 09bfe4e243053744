package main

import (
	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
)

func runCommand() *cobra.Command {
	var flags solveFlags
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Solve a model here, with nothing to set up",
		Long:  "Solve a model here: exactly if that fits the budget, and otherwise as closely as the budget allows.\n\n" + modelHelp(),
		Example: `  lent-ctl run examples/bicycle.bif --observe ride=wobbly
  lent-ctl run grid.uai --evidence grid.uai.evid --task map --out result`,
		RunE: func(cmd *cobra.Command, args []string) error {
			progress := newProgress(cmd.ErrOrStderr())
			flags.options.Progress = progress.show
			solved, err := untilInterrupted(cmd.Context(), func() (*lent.Result, error) {
				defer progress.clear()
				plan, err := flags.plan(args[0])
				if err != nil {
					return nil, err
				}
				return plan.Run(cmd.Context())
			})
			if err != nil {
				return err
			}
			return flags.output.deliver(cmd, solved)
		},
	}
	flags.add(cmd, lent.DefaultOptions())
	return cmd
}
