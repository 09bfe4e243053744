package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
)

// addClusterCommands adds the commands that talk to a cluster, in a group of their own.
func addClusterCommands(root *cobra.Command) {
	const group = "cluster"
	root.AddGroup(&cobra.Group{ID: group, Title: "On a cluster:"})
	for _, cmd := range append([]*cobra.Command{
		initCommand(), submitCommand(), jobsCommand(), statusCommand(), watchCommand(), waitCommand(),
		resultsCommand(), defectsCommand(), removeCommand(), nodesCommand(), drainCommand(),
		queryCommand(), observeCommand(), factorCommand(), tapCommand(),
	}, controlCommands()...) {
		cmd.GroupID = group
		root.AddCommand(cmd)
	}
}

// clusterFlags says how a cluster is reached.
type clusterFlags struct{ servers, credentials string }

func (f *clusterFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.servers, "server", os.Getenv("LENT_SERVER"),
		"one or more nodes, as `A,B,C`; or set LENT_SERVER (by default "+string(cluster.DefaultAddress)+")")
	completeWith(cmd, "server", cobra.NoFileCompletions)
	cmd.Flags().StringVar(&f.credentials, "credentials", os.Getenv("LENT_CREDENTIALS"),
		"the `FILE` client.pem that init made; or set LENT_CREDENTIALS (by default ~/.lent/client.pem)")
}

// with calls use with a connection to the cluster.
func (f *clusterFlags) with(cmd *cobra.Command, use func(*lent.Client) error) error {
	client, err := lent.Dial(f.credentials, cluster.Addresses(strings.Split(f.servers, ","))...)
	if err != nil {
		return err
	}
	defer client.Close()
	if client.Warning != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "lent-ctl: warning:", client.Warning)
	}
	client.Outage = func(err error) { fmt.Fprintf(cmd.ErrOrStderr(), "lent-ctl: %v; still waiting\n", err) }
	return use(client)
}

// onCluster completes a command whose action needs a connection.
func onCluster(cmd *cobra.Command, action func(client *lent.Client, args []string) error) *clusterFlags {
	flags := &clusterFlags{}
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.with(cmd, func(client *lent.Client) error { return action(client, args) })
	}
	return flags
}

// onJob completes a command that takes one job.
func onJob(cmd *cobra.Command, action func(client *lent.Client, job string) error) *cobra.Command {
	flags := onCluster(cmd, func(client *lent.Client, args []string) error { return action(client, args[0]) })
	cmd.Args, cmd.ValidArgsFunction = oneArgument("a job's id or name"), flags.completeJobs
	return cmd
}

func (f *clusterFlags) completeJobs(cmd *cobra.Command, _ []string, _ string) (jobs []cobra.Completion, _ cobra.ShellCompDirective) {
	// Without a cluster there is nothing to offer.
	_ = f.with(cmd, func(client *lent.Client) error {
		all, err := client.Jobs(cmd.Context())
		for _, job := range all {
			jobs = append(jobs, cobra.CompletionWithDesc(job.Job, fmt.Sprint(job.State, " ", job.Name, " ", job.Model)))
		}
		return err
	})
	return jobs, cobra.ShellCompDirectiveNoFileComp
}
