package main

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/format/result"
)

func explainCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain DIR|JOB",
		Short: "Show the factors that cost most, and the edges with the largest defects",
		Long: `Show the factors that cost most, and the edges with the largest chain-rule defects.

A factor's cost is its expected energy under the posterior, without its normaliser: minus the
expected log weight of a table, or half the expected chi2 of a measurement. For every factor
and edge, solve with --write all and read factors.csv and defects.csv.`,
		Example: "  lent-ctl run map.g2o --out result\n  lent-ctl explain result\n  lent-ctl explain job-7",
	}
	addJSONFlag(cmd, &asJSON)
	return onResult(cmd, func(dir string) error {
		summary, err := result.ReadSummary(dir)
		if err != nil {
			return err
		}
		return explanationOf(&summary).print(cmd.OutOrStdout(), asJSON)
	}, func(client *lent.Client, job string) error { return explainJob(cmd, client, job, asJSON) })
}

// onResult completes a command that takes a result folder or, if there is none of that name, a job.
func onResult(cmd *cobra.Command, ofFolder func(dir string) error, ofJob func(client *lent.Client, job string) error) *cobra.Command {
	var remote clusterFlags
	remote.add(cmd)
	cmd.Args, cmd.ValidArgsFunction = oneArgument("a result folder or a job"), completeFolders
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, absent := os.Stat(args[0]); absent != nil {
			err := remote.with(cmd, func(client *lent.Client) error { return ofJob(client, args[0]) })
			if !errors.Is(err, cluster.ErrNoCredentials) {
				return err
			}
		}
		return ofFolder(args[0])
	}
	return cmd
}

// explanation is what explain prints.
type explanation struct {
	Converged   bool     `json:"converged"`
	FreeEnergy  *float64 `json:"free_energy"`
	TotalDefect *float64 `json:"total_defect"`
	result.Rankings
}

func explanationOf(s *result.Summary) explanation {
	return explanation{Converged: s.Converged, FreeEnergy: s.FreeEnergy, TotalDefect: s.TotalDefect, Rankings: s.Rankings}
}

func (e explanation) print(out io.Writer, asJSON bool) error {
	if asJSON {
		return printJSON(out, e)
	}
	p := newPage(out)
	if !e.Converged {
		p.row("answer", "NOT CONVERGED, so these figures may still move")
	}
	if e.FreeEnergy != nil {
		p.row("free energy", amount(e.FreeEnergy))
	}
	p.row("total defect", amount(e.TotalDefect))
	p.row()
	p.row("cost", "factor", "kind", "variables")
	for _, c := range e.Costliest {
		p.row(amount(c.Cost), c.Factor, c.Kind, factornode.List(c.Variables, strings.Clone))
	}
	p.row()
	p.defects(e.Rankings)
	return p.Flush()
}

func (p page) defects(r result.Rankings) {
	if len(r.Defects) == 0 {
		p.row("No edge has a defect: there is none for tables, for clamped variables or with --task map.")
		return
	}
	p.row("defect", "factor", "channel", "variable")
	for _, d := range r.Defects {
		p.row(amount(d.Defect), d.Factor, d.Channel, d.Variable)
	}
}

func amount(x *float64) string {
	if x == nil {
		return "infinite"
	}
	return rounded(*x)
}
