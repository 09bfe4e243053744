package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
)

// liveCommand completes a command that takes a job and then more arguments.
func liveCommand(cmd *cobra.Command, action func(client *lent.Client, job string, rest []string, asJSON bool) error) *cobra.Command {
	var asJSON bool
	addJSONFlag(cmd, &asJSON)
	cmd.ValidArgsFunction = onCluster(cmd, func(client *lent.Client, args []string) error {
		return action(client, args[0], args[1:], asJSON)
	}).completeJobs
	return cmd
}

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "query JOB VARIABLE...", Short: "Show beliefs of a job that is live or done",
		Example: "  lent-ctl query bicycle puncture road", Args: cobra.MinimumNArgs(2),
	}
	return liveCommand(cmd, func(client *lent.Client, job string, variables []string, asJSON bool) error {
		beliefs, err := client.Query(cmd.Context(), job, variables...)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), beliefs)
		}
		p := newPage(cmd.OutOrStdout())
		for _, belief := range beliefs {
			p.row(belief.Variable, describe(belief))
		}
		return p.Flush()
	})
}

// printChanged ends a command that changed a live job, with the exit code of run.
func printChanged(cmd *cobra.Command, status lent.JobStatus, err error, asJSON bool) error {
	if err == nil {
		err = printState(cmd.OutOrStdout(), status, asJSON)
	}
	if err == nil && !status.Converged {
		return errNotConverged
	}
	return err
}

func observeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "observe JOB NAME=VALUE...", Short: "Add, change or lift clamps of a live job",
		Long:    "Add or change clamps of a live job, or lift one with NAME=, and wait until the job has settled.\nA change that is refused leaves the job as it was.",
		Example: "  lent-ctl observe bicycle ride=wobbly road=", Args: cobra.MinimumNArgs(2),
	}
	return liveCommand(cmd, func(client *lent.Client, job string, observations []string, asJSON bool) error {
		status, err := client.Observe(cmd.Context(), job, observations...)
		return printChanged(cmd, status, err, asJSON)
	})
}

func factorCommand() *cobra.Command {
	get := &cobra.Command{
		Use: "get JOB FACTOR", Short: "Show a factor's channels and values",
		Example: "  lent-ctl factor get bicycle road", Args: cobra.ExactArgs(2),
	}
	set := &cobra.Command{
		Use: "set JOB FACTOR VALUE...", Short: "Replace a factor's values, and wait until the job has settled",
		Long:    "Replace the values that `factor get` shows, and wait until the job has settled. Put -- before negative numbers.",
		Example: "  lent-ctl factor set bicycle road 0.5 0.5", Args: cobra.MinimumNArgs(3),
	}
	cmd := &cobra.Command{Use: "factor", Short: "Read or set one factor of a live job", Example: get.Example + "\n" + set.Example}
	cmd.AddCommand(liveCommand(get, func(client *lent.Client, job string, names []string, asJSON bool) error {
		factor, err := client.Factor(get.Context(), job, names[0])
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(get.OutOrStdout(), factor)
		}
		p := newPage(get.OutOrStdout())
		p.row("kind", factor.Kind)
		p.row("channels", strings.Join(factor.Channels, " "))
		p.row("variables", strings.Join(factor.Variables, " "))
		p.row("values", strings.Trim(fmt.Sprint(factor.Values), "[]"))
		return p.Flush()
	}), liveCommand(set, func(client *lent.Client, job string, rest []string, asJSON bool) error {
		var values []float64
		for _, field := range strings.Fields(strings.ReplaceAll(strings.Join(rest[1:], " "), ",", " ")) {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil {
				return factornode.Errorf(factornode.BadInput, "expected a number, found %q", field)
			}
			values = append(values, value)
		}
		status, err := client.SetFactor(set.Context(), job, rest[0], values)
		return printChanged(set, status, err, asJSON)
	}))
	return cmd
}

func tapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tap JOB FACTOR CHANNEL", Short: "Print the messages on one edge of a job that is running or live",
		Long: "Print the message from a factor to the variable on one of its channels, a line each time that the job has moved, until it ends.\n" +
			"Where the method keeps no messages, as elimination does, print the variable's belief each time that the job settles.",
		Example: "  lent-ctl tap bicycle tyre puncture", Args: cobra.ExactArgs(3),
	}
	return liveCommand(cmd, func(client *lent.Client, job string, edge []string, asJSON bool) error {
		return client.Tap(cmd.Context(), job, edge[0], edge[1], func(sample lent.Sample) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(sample)
			}
			what, text := "belief of", describe(sample.Belief)
			if sample.Message {
				what = "message to"
			}
			if sample.Precision != nil {
				text = fmt.Sprintf("shift %.6g   precision %.6g", sample.Shift, sample.Precision)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "revision %d  sweep %d  %s %s\n", sample.Revision, sample.Sweep, what, printable(sample.Variable+"  "+text))
			return err
		})
	})
}
