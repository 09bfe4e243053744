package main

import (
	"os"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/table"
	"github.com/lent-inference/lent/internal/jobtest"
)

// stranger is a kind that no node of these tests has registered.
type stranger struct{ *table.Dense }

func (stranger) Kind() string { return "stranger" }

func (s stranger) Select([]int32) factornode.Batch { return s }

func TestANodeThatLacksAKindRefusesTheJobByName(t *testing.T) {
	serve(t)
	g := &factornode.Graph{}
	coin, err := g.AddDiscrete("coin", "heads", "tails")
	jobtest.Must(t, err)
	_, err = g.AddFactors(factornode.Named("toss"), stranger{table.NewDense([]float64{1, 2})}, factornode.Wired(1, coin))
	jobtest.Must(t, err)
	plan, err := lent.NewPlan(lent.NewModel(g), lent.DefaultOptions())
	jobtest.Must(t, err)
	client, err := lent.Dial(os.Getenv("LENT_CREDENTIALS"), lent.Address(os.Getenv("LENT_SERVER")))
	jobtest.Must(t, err)
	defer client.Close()
	_, err = client.Submit(t.Context(), plan, lent.SubmitOptions{Name: "strange"})
	jobtest.Must(t, err)
	ctl(t, "wait", "strange").want(t, exitFailed, `built without the kind "stranger"`)
}
