package main

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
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
			var latest atomic.Pointer[factornode.Status]
			latest.Store(&factornode.Status{Method: "solving"})
			flags.options.Progress = func(status factornode.Status) { latest.Store(&status) }
			plan, err := flags.plan(cmd, args[0])
			if err != nil {
				return err
			}
			waited := cmd.Context()
			if flags.options.Nodes > 1 {
				// The nodes must remove their folders before the process ends.
				waited = context.WithoutCancel(waited)
			}
			solved, err := await(waited, cmd.ErrOrStderr(), func() factornode.Status { return *latest.Load() },
				func() (*lent.Result, error) { return plan.Run(cmd.Context()) })
			if err != nil {
				return err
			}
			return flags.output.deliver(cmd, solved)
		},
	}
	flags.add(cmd, lent.DefaultOptions())
	addCount(cmd, &flags.options.Nodes, "nodes", "solve on N real nodes inside this process, on loopback")
	return cmd
}
