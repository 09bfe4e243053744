// Command noisyor shows a kind of factor from outside lent, in noisyor.go.
//
//	go run .                 solve a model here
//	go run . serve           be a cluster of one that knows the kind
//	go run . submit          solve the model on that cluster
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/table"
)

func main() {
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt)
	defer release()
	var client *lent.Client
	var err error
	switch append(os.Args, "")[1] {
	case "serve":
		if err := lent.Serve(ctx, "", lent.NodeConfig{}); err != nil {
			log.Fatal(err)
		}
		return
	case "submit":
		if client, err = lent.Dial(""); err != nil {
			log.Fatal(err)
		}
		defer client.Close()
	}
	result, err := diagnose(ctx, client)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("flu, given a fever:", result.Probabilities("flu")["yes"])
}

// diagnose solves a small model on the client's cluster, or here if it is nil.
func diagnose(ctx context.Context, client *lent.Client) (*lent.Result, error) {
	g, yesOrNo := &factornode.Graph{}, factornode.Discrete(2)
	_, ofVariables := g.AddVariables(factornode.Family{Names: factornode.Named("flu", "cold", "fever"), States: []string{"no", "yes"}}, yesOrNo, yesOrNo, yesOrNo)
	_, ofPriors := g.AddFactors(factornode.Indexed("prior"), table.NewDense([]float64{0.9, 0.1}, []float64{0.7, 0.3}), factornode.Wired(1, 0, 1))
	_, ofOurs := g.AddFactors(factornode.Named("symptom"), &NoisyOr{Strengths: []float64{0.8}}, factornode.Wired(3, 0, 1, 2))
	model := lent.NewModel(g)
	if err := errors.Join(ofVariables, ofPriors, ofOurs, model.Observe("fever=yes")); err != nil {
		return nil, err
	}
	plan, err := lent.NewPlan(model, lent.DefaultOptions())
	if err != nil {
		return nil, err
	}
	if client == nil {
		return plan.Run(ctx)
	}
	job, err := client.Submit(ctx, plan, lent.SubmitOptions{})
	if err == nil {
		_, err = client.Wait(ctx, job.Job, nil)
	}
	if err != nil {
		return nil, err
	}
	solved, err := client.Result(ctx, job.Job)
	return solved.Result, err
}
