package main

import (
	"github.com/spf13/cobra"

	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/transport"
)

func initCommand() *cobra.Command {
	var renew, asJSON bool
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Make the credentials of a cluster",
		Long: `Make the credentials of a new cluster: DIR/node.pem for every node, DIR/client.pem for every
client, and DIR/authority.pem, which only --renew needs. Certificates last two years.`,
		Example:           "  lent-ctl init keys\n  lent-ctl init --renew keys",
		Args:              oneArgument("a folder"),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			write := cluster.Init
			if renew {
				write = cluster.Renew
			}
			if err := write(args[0]); err != nil {
				return err
			}
			file := func(role transport.Role) string { return cluster.CredentialsFile(args[0], role) }
			if asJSON {
				return printJSON(cmd.OutOrStdout(), map[string]string{
					"node": file(transport.Node), "client": file(transport.Client), "authority": file(transport.Authority),
				})
			}
			p := newPage(cmd.OutOrStdout())
			p.row(file(transport.Node), "for lent-node --credentials")
			p.row(file(transport.Client), "for lent-ctl --credentials")
			p.row(file(transport.Authority), "for lent-ctl init --renew alone: keep it off the nodes")
			return p.Flush()
		},
	}
	cmd.Flags().BoolVar(&renew, "renew", false, "issue a new node.pem and client.pem for the same cluster")
	addJSONFlag(cmd, &asJSON)
	return cmd
}
