package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
)

func drainCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move a node's work away and retire it",
		Long: `Move a node's cells and blobs to the others, and return when it is no longer a member. NODE is an
address or an id that nodes lists; it may be dead. The node then empties its data folder and exits.
Interrupting the command does not stop the drain.`,
		Example:           "  lent-ctl drain 10.0.0.4:4710",
		Args:              oneArgument("a node's address or id"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	addJSONFlag(cmd, &asJSON)
	onCluster(cmd, func(client *lent.Client, args []string) error {
		node, err := client.Drain(cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSON(cmd.OutOrStdout(), map[string]string{"retired": node.ID, "address": string(node.Address)})
		default:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), node.Address, "is retired")
			return err
		}
	})
	return cmd
}
