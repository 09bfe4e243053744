package lent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/table"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Load a network, clamp what was seen, and read a posterior.
func Example() {
	model, err := lent.Load("examples/bicycle.bif", lent.LoadOptions{})
	check(err)
	check(model.Observe("ride=wobbly"))
	result, err := lent.Run(context.Background(), model, lent.DefaultOptions())
	check(err)
	fmt.Printf("exact: %v, P(puncture) = %.4f\n", result.Summary.Exact, result.Probabilities("puncture")["yes"])
	// Output: exact: true, P(puncture) = 0.3469
}

// Build a graph in Go, and ask for its best joint assignment.
func ExampleNewModel() {
	var g factornode.Graph
	left, err := g.AddDiscrete("left", "off", "on")
	check(err)
	right, err := g.AddDiscrete("right", "off", "on")
	check(err)
	check(table.Add(&g, "bias", []factornode.Var{left}, 1, 3))
	check(table.Add(&g, "differ", []factornode.Var{left, right}, 1, 4, 4, 1))

	options := lent.DefaultOptions()
	options.Temperature = lent.MAP
	result, err := lent.Run(context.Background(), lent.NewModel(&g), options)
	check(err)
	fmt.Println(result.State("left"), result.State("right"))
	// Output: on off
}

// See what solving will take before doing it. At a grain of 1 each factor is an actor.
func ExampleNewPlan() {
	model, err := lent.Load("examples/bicycle.bif", lent.LoadOptions{})
	check(err)
	options := lent.DefaultOptions()
	options.Grain = 1
	plan, err := lent.NewPlan(model, options)
	check(err)
	for _, stage := range plan.Stages() {
		fmt.Printf("%s: width %d, %d cells\n", stage.Method, stage.Width, stage.Cells)
	}
	result, err := plan.Run(context.Background())
	check(err)
	fmt.Printf("P(flat) = %.3f\n", result.Probabilities("tyre")["flat"])
	// Output:
	// elimination: width 2, 6 cells
	// P(flat) = 0.022
}

// Answer many rows of evidence under one plan.
func ExampleResult_Cases() {
	model, err := lent.Load("examples/bicycle.bif", lent.LoadOptions{})
	check(err)
	check(model.ReadCases("examples/bikes.csv", "bike"))
	result, err := lent.Run(context.Background(), model, lent.DefaultOptions())
	check(err)
	for bike := range result.Cases() {
		fmt.Printf("%s: P(puncture) = %.3f\n", bike.Name, bike.Probabilities("puncture")["yes"])
	}
	// Output:
	// red: P(puncture) = 0.986
	// blue: P(puncture) = 0.010
	// green: P(puncture) = 0.033
	// tandem: P(puncture) = 0.347
}

// See what one factor paid. A fair coin that is not observed has as much entropy as energy.
func ExampleResult_Account() {
	var g factornode.Graph
	coin, err := g.AddDiscrete("coin", "heads", "tails")
	check(err)
	check(table.Add(&g, "toss", []factornode.Var{coin}, 0.5, 0.5))
	options := lent.DefaultOptions()
	options.Accounts = true
	result, err := lent.Run(context.Background(), lent.NewModel(&g), options)
	check(err)
	account, _ := result.Account("toss")
	fmt.Printf("energy %.4f, entropy %.4f, defects %v\n", account.Energy, account.Entropy, account.Defects)
	// Output: energy 0.6931, entropy 0.6931, defects map[coin:0]
}
