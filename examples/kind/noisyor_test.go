package main

import (
	"context"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/factornode/kindtest"
	"github.com/lent-inference/lent/transport"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNoisyOrKeepsTheLaws(t *testing.T) {
	must(t, kindtest.Check(&NoisyOr{Strengths: []float64{0.8, 0.1}}, slices.Repeat(factornode.Signature{factornode.Discrete(2)}, 4)))
}

// node starts a cluster of one in this program, which knows the kind.
func node(t *testing.T) *lent.Client {
	keys := t.TempDir()
	must(t, cluster.Init(keys))
	address, claim, err := transport.ReserveLoopback()
	must(t, err)
	config, stopped := lent.NodeConfig{Data: t.TempDir(), Listen: address}, make(chan error)
	go func() { stopped <- lent.Serve(t.Context(), filepath.Join(keys, "node.pem"), config) }()
	t.Cleanup(func() {
		must(t, <-stopped)
		must(t, claim.Close())
	})
	patience, release := context.WithTimeout(t.Context(), time.Minute)
	defer release()
	for retry := time.Tick(10 * time.Millisecond); ; <-retry {
		client, err := lent.Dial(filepath.Join(keys, "client.pem"), address)
		if err == nil {
			t.Cleanup(client.Close)
			return client
		}
		must(t, patience.Err())
	}
}

func TestNoisyOrRunsHereAndOnANodeBuiltWithIt(t *testing.T) {
	withFlu, without := 0.1*(0.7*0.8+0.3*0.96), 0.9*0.3*0.8
	for _, client := range []*lent.Client{nil, node(t)} {
		result, err := diagnose(t.Context(), client)
		must(t, err)
		if got, want := result.Probabilities("flu")["yes"], withFlu/(withFlu+without); math.Abs(got-want) > 1e-12 {
			t.Errorf("flu has the probability %v, want %v", got, want)
		}
	}
}
