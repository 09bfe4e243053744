package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/format/result"
)

// defects is what the command of that name prints.
type defects struct {
	Job   string      `json:"job"`
	State state.Phase `json:"state"`
	// Final is false while the totals are provisional.
	Final       bool     `json:"final"`
	TotalDefect *float64 `json:"total_defect"`
	Cells       int      `json:"cells"`
	Reported    int64    `json:"cells_reported"`
	FirstSweep  int64    `json:"first_sweep"`
	LastSweep   int64    `json:"last_sweep"`
	result.Rankings
}

func defectsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "defects JOB",
		Short: "Show the ledger of a job's chain-rule defects, while it runs too",
		Long: `Show the total chain-rule defect of a job and the edges with the largest. The cells of a running job are
asked for fresh accounts; if one of its rounds takes more than a second, ask again for those.`,
		Example: "  lent-ctl defects job-7",
	}
	addJSONFlag(cmd, &asJSON)
	return onJob(cmd, func(client *lent.Client, job string) error {
		ledger, err := client.Ledger(cmd.Context(), job)
		if err != nil {
			return err
		}
		status := ledger.Status
		return printAs(cmd.OutOrStdout(), asJSON, defects{
			Job: status.Job, State: status.State, Final: status.State.Solved(), TotalDefect: status.TotalDefect,
			Cells: status.Cells, Reported: ledger.Cells, FirstSweep: ledger.FirstSweep, LastSweep: ledger.LastSweep, Rankings: ledger.Rankings,
		}, page.ledger)
	})
}

func (p page) ledger(d defects) {
	p.row("total defect", known(d.TotalDefect))
	if !d.Final {
		p.row("provisional", fmt.Sprintf("%s is %s; %d of its %d cells have reported, at sweeps %d to %d",
			d.Job, d.State, d.Reported, d.Cells, d.FirstSweep, d.LastSweep))
	}
	if d.Final || len(d.Defects) > 0 {
		p.row()
		p.defects(d.Rankings)
	}
}

// explainJob is explain for a job on a cluster.
func explainJob(cmd *cobra.Command, client *lent.Client, job string, asJSON bool) error {
	ledger, err := client.Ledger(cmd.Context(), job)
	if err != nil {
		return err
	}
	status := ledger.Status
	if ledger.Cells == 0 && !status.State.Solved() {
		return fmt.Errorf("%s is %s, and none of its cells has reported its accounts", status.Job, status.State)
	}
	return explanation{Converged: status.Converged, FreeEnergy: status.FreeEnergy, TotalDefect: status.TotalDefect, Rankings: ledger.Rankings}.print(cmd.OutOrStdout(), asJSON)
}
