package lent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lent-inference/lent"
)

// This needs a running cluster.
func ExampleClient() {
	ctx := context.Background()
	client, err := lent.Dial("keys/client.pem", "127.0.0.1:4710")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	model, err := lent.Load("examples/bicycle.bif", lent.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := lent.NewPlan(model, lent.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	if _, err := client.Submit(ctx, plan, lent.SubmitOptions{Name: "bicycle"}); err != nil {
		log.Fatal(err)
	}
	if _, err := client.Wait(ctx, "bicycle", nil); err != nil {
		log.Fatal(err)
	}
	result, err := client.Result(ctx, "bicycle")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Probabilities("puncture")["yes"])
}
