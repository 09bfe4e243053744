package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/internal/format"
)

// watchEvery is the time between two lines of watch, while a job's state stays the same.
const watchEvery = time.Second

// printAs prints a value as JSON, or else has rows put it on a page.
func printAs[T any](out io.Writer, asJSON bool, value T, rows func(page, T)) error {
	if asJSON {
		return printJSON(out, value)
	}
	p := newPage(out)
	rows(p, value)
	return p.Flush()
}

func known(x *float64) string {
	if x == nil {
		return "-"
	}
	return rounded(*x)
}

func checkpointOf(job lent.JobStatus) string {
	if job.CheckpointRound == 0 {
		return "-"
	}
	return fmt.Sprintf("sweep %d (round %d)", job.CheckpointSweep, job.CheckpointRound)
}

func jobsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "jobs", Short: "List the jobs of a cluster", Example: "  lent-ctl jobs --server 10.0.0.1:4710", Args: cobra.NoArgs}
	addJSONFlag(cmd, &asJSON)
	onCluster(cmd, func(client *lent.Client, _ []string) error {
		jobs, err := client.Jobs(cmd.Context())
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), asJSON, jobs, page.jobs)
	})
	return cmd
}

func (p page) jobs(jobs []lent.JobStatus) {
	p.row("JOB", "NAME", "MODEL", "STATE", "SWEEPS", "RESIDUAL", "EPOCH", "SUBMITTED")
	for _, job := range jobs {
		p.row(job.Job, cmp.Or(job.Name, "-"), cmp.Or(job.Model, "-"), string(job.State),
			fmt.Sprint(job.Sweeps), fmt.Sprintf("%.2g", job.Residual), fmt.Sprint(job.Epoch), humanize.Time(job.Submitted))
	}
}

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "status JOB", Short: "Show where a job stands", Example: "  lent-ctl status job-7 --json"}
	addJSONFlag(cmd, &asJSON)
	return onJob(cmd, func(client *lent.Client, job string) error {
		status, err := client.Status(cmd.Context(), job)
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), asJSON, status, page.status)
	})
}

func (p page) status(job lent.JobStatus) {
	revision := ""
	if job.Revision > 0 {
		revision = fmt.Sprint(job.Revision)
	}
	for _, row := range [][]string{
		{"job", job.Job}, {"name", job.Name}, {"model", job.Model}, {"state", string(job.State)}, {"error", job.Error},
		{"method", job.Method}, {"converged", strconv.FormatBool(job.Converged)}, {"sweeps", fmt.Sprint(job.Sweeps)}, {"residual", rounded(job.Residual)},
		{"free energy", known(job.FreeEnergy)}, {"total defect", known(job.TotalDefect)}, {"running time", duration(job.Seconds)},
		{"epoch", fmt.Sprint(job.Epoch)}, {"revision", revision}, {"checkpoint", checkpointOf(job)}, {"warning", job.CheckpointError},
	} {
		if row[1] != "" {
			p.row(row...)
		}
	}
	for _, share := range job.Placement {
		p.row("placement", format.Count(share.Cells, "cell")+" on "+string(share.Address))
	}
}

func watchCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "watch JOB",
		Short:   "Follow a job until it ends",
		Long:    "Print a job's status each second until it ends, and exit as run would. With --json each line is an object.\nInterrupting it leaves the job running.",
		Example: "  lent-ctl watch job-7",
	}
	addJSONFlag(cmd, &asJSON)
	return onJob(cmd, func(client *lent.Client, job string) error {
		var last lent.JobStatus
		var shown time.Time
		var printErr error
		status, err := follow(cmd.Context(), cmd, client, job, func(now lent.JobStatus) {
			if now.State != last.State || now.Epoch != last.Epoch || time.Since(shown) >= watchEvery {
				last, shown, printErr = now, time.Now(), cmp.Or(printErr, printWatched(cmd.OutOrStdout(), now, asJSON))
			}
		})
		if err = cmp.Or(err, printErr); err != nil {
			return err
		}
		return verdict(cmd.Context(), client, status)
	})
}

func printWatched(out io.Writer, job lent.JobStatus, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(out).Encode(job)
	}
	_, err := fmt.Fprintf(out, "%s  %-10s  sweep %d  residual %.2g  free energy %s  total defect %s  epoch %d on %s  checkpoint %s\n",
		time.Now().Format(time.TimeOnly), job.State, job.Sweeps, job.Residual, known(job.FreeEnergy), known(job.TotalDefect),
		job.Epoch, format.Count(len(job.Placement), "node"), checkpointOf(job))
	return err
}

func nodesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "nodes", Short: "List the nodes of a cluster", Example: "  lent-ctl nodes --json", Args: cobra.NoArgs}
	addJSONFlag(cmd, &asJSON)
	onCluster(cmd, func(client *lent.Client, _ []string) error {
		nodes, err := client.Nodes(cmd.Context())
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), asJSON, nodes, page.nodes)
	})
	return cmd
}

func (p page) nodes(nodes []cluster.NodeStatus) {
	p.row("ADDRESS", "ID", "ROLE", "ALIVE", "CELLS", "THREADS", "MEMORY", "VERSION")
	for _, node := range nodes {
		role := "follower"
		if node.Leader {
			role = "leader"
		} else if node.Voter {
			role = "voter"
		}
		if node.Draining {
			role += ", draining"
		}
		p.row(string(node.Address), node.ID, role, strconv.FormatBool(node.Alive), strconv.Itoa(node.Cells), strconv.Itoa(node.Threads),
			humanize.IBytes(uint64(node.Placed))+" of "+humanize.IBytes(uint64(node.Memory)), printable(node.Version))
	}
}
