//go:build linux

package main

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/transport"
)

// liveName names the job that stays, and takes one observation after another while the faults strike.
const liveName = "live"

// liveJob is the user of that job.
type liveJob struct {
	model model
	// acknowledged tells, for each variable from the first on, whether its observation was.
	acknowledged []bool
}

func observation(variable int) string { return fmt.Sprint(variable, "=1") }

func newLiveJob(ctx context.Context, client *lent.Client, m model) (*liveJob, error) {
	m.options.Stay = true
	plan, err := m.plan()
	if err == nil {
		_, err = client.Submit(ctx, plan, lent.SubmitOptions{Name: liveName})
	}
	if err == nil {
		_, err = client.Wait(ctx, liveName, nil)
	}
	return &liveJob{model: m}, err
}

func (l *liveJob) work(ctx context.Context, client *lent.Client) {
	const most = 100
	for len(l.acknowledged) < most && transport.Sleep(ctx, 500*time.Millisecond) == nil {
		_, err := client.Observe(ctx, liveName, observation(len(l.acknowledged)))
		l.acknowledged = append(l.acknowledged, err == nil)
	}
}

// settle checks that every acknowledged change is in the answer, and that this is the answer of a fresh run.
func (l *liveJob) settle(ctx context.Context, client *lent.Client) error {
	ctx, release := context.WithTimeout(ctx, hangAfter)
	defer release()
	got, err := client.Result(ctx, liveName)
	for err != nil && transport.Sleep(ctx, 100*time.Millisecond) == nil {
		got, err = client.Result(ctx, liveName)
	}
	if err != nil {
		return fmt.Errorf("the live job is lost: %w", err)
	}
	var observations []string
	for variable, acknowledged := range l.acknowledged {
		if got.Probabilities(strconv.Itoa(variable))["1"] == 1 {
			observations = append(observations, observation(variable))
		} else if acknowledged {
			return fmt.Errorf("the live job lost the acknowledged change %s", observation(variable))
		}
	}
	plan, err := l.model.plan(observations...)
	if err != nil {
		return err
	}
	want, err := plan.Run(ctx)
	for variable := 0; err == nil && variable < plan.Variables(); variable++ {
		if name := strconv.Itoa(variable); !maps.Equal(got.Probabilities(name), want.Probabilities(name)) {
			return fmt.Errorf("after %v, the live job differs from a fresh run in the variable %s", observations, name)
		}
	}
	return err
}
