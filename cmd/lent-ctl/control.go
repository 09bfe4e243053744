package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster/state"
)

func controlCommands() []*cobra.Command {
	return []*cobra.Command{
		controlCommand("pause", "Stop a job at a new checkpoint, and free its nodes", (*lent.Client).Pause),
		controlCommand("resume", "Let a job go on that is paused, or that failed by losing too many nodes", (*lent.Client).Resume),
		controlCommand("cancel", "End a job without results", (*lent.Client).Cancel),
		controlCommand("checkpoint", "Take a checkpoint of a job now", (*lent.Client).Checkpoint),
	}
}

func controlCommand(name, short string, control func(*lent.Client, context.Context, string) (lent.JobStatus, error)) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: name + " JOB", Short: short, Example: "  lent-ctl " + name + " job-7"}
	addJSONFlag(cmd, &asJSON)
	return onJob(cmd, func(client *lent.Client, job string) error {
		status, err := control(client, cmd.Context(), job)
		if err != nil {
			return err
		}
		return printState(cmd.OutOrStdout(), status, asJSON)
	})
}

// printState prints a line for people, or the whole status as JSON.
func printState(out io.Writer, job lent.JobStatus, asJSON bool) error {
	if asJSON {
		return printJSON(out, job)
	}
	line := job.Job + " is " + string(job.State)
	if job.State == state.Live {
		line += fmt.Sprint(", at revision ", job.Revision)
	} else if !job.State.Final() && job.CheckpointRound > 0 {
		line += ", with a checkpoint at " + checkpointOf(job)
	}
	if job.CheckpointError != "" {
		line += "; " + printable(job.CheckpointError)
	}
	_, err := fmt.Fprintln(out, line)
	return err
}

func removeCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "rm JOB...",
		Short:   "Remove jobs that have ended, with their results",
		Example: "  lent-ctl rm job-7 grid",
		Args:    cobra.MinimumNArgs(1),
	}
	addJSONFlag(cmd, &asJSON)
	cmd.ValidArgsFunction = onCluster(cmd, func(client *lent.Client, jobs []string) error {
		for _, job := range jobs {
			if err := client.Remove(cmd.Context(), job); err != nil {
				return err
			}
			if !asJSON {
				fmt.Fprintln(cmd.OutOrStdout(), job, "is removed")
			}
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), map[string][]string{"removed": jobs})
		}
		return nil
	}).completeJobs
	return cmd
}
