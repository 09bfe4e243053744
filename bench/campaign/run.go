//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/transport"
)

const (
	userCount = 3
	// hangAfter is how long a sound cluster may show no progress. A slow machine is no hang.
	hangAfter = time.Minute
)

// run is one run of the campaign. It logs each fault, and last a summary.
func run(s settings, logf func(string, ...any)) error {
	ctx, release := context.WithCancel(context.Background())
	defer release()
	models, err := newModels(ctx, s.dir, s.seed)
	if err != nil {
		return err
	}
	f, err := newFleet(s)
	if err != nil {
		return err
	}
	defer f.close()
	client, err := f.found(ctx)
	if err != nil {
		return err
	}
	defer client.Close()

	live, err := newLiveJob(ctx, client, *models[0])
	if err != nil {
		return err
	}
	u := &users{models: models}
	// However slow the machine is, the faults have jobs to strike.
	for _, m := range models {
		u.submit(ctx, client, m)
	}
	if len(u.jobs) < len(models) {
		return errors.New("a job was not taken before any fault")
	}
	var working, draining sync.WaitGroup
	busy, rest := context.WithCancel(ctx)
	for user := range uint64(userCount) {
		working.Go(func() { u.work(busy, client, rand.New(rand.NewPCG(s.seed, 10+user))) })
	}
	working.Go(func() { live.work(busy, client) })
	n := &nemesis{fleet: f, random: rand.New(rand.NewPCG(s.seed, 0)), flaky: f.machines[s.seed%founders]}
	var oneDrain sync.Mutex
	n.drain = func(address lent.Address) {
		draining.Go(func() {
			oneDrain.Lock()
			defer oneDrain.Unlock()
			drain(ctx, client, address)
		})
	}
	err = n.rage(logf)
	rest()
	working.Wait()

	healed := time.Now()
	logf("%s healed", healed.Format("15:04:05.000"))
	for _, j := range u.jobs {
		u.violate(j, u.settle(ctx, client, j))
	}
	err = errors.Join(err, live.settle(ctx, client))
	defer time.AfterFunc(hangAfter, release).Stop()
	if draining.Wait(); ctx.Err() != nil {
		err = errors.Join(err, errors.New("a drain hangs"))
	}
	logf("%d jobs, %d calls, %d results compared, %d live changes, settled in %.1f s",
		len(u.jobs), u.calls(), u.compared, len(live.acknowledged), time.Since(healed).Seconds())
	return errors.Join(append(u.violations, err)...)
}

func (u *users) calls() (count int) {
	for _, j := range u.jobs {
		count += len(j.history)
	}
	return count
}

// found starts the founders, and returns a client once all of them are members.
func (f *fleet) found(ctx context.Context) (client *lent.Client, err error) {
	if err := f.startWanted(); err != nil {
		return nil, err
	}
	ctx, release := context.WithTimeout(ctx, hangAfter)
	defer release()
	for transport.Sleep(ctx, 50*time.Millisecond) == nil {
		if client == nil {
			client, err = lent.Dial(cluster.CredentialsFile(f.dir, transport.Client), cluster.Addresses(f.addresses(machines))...)
		}
		if client != nil && living(ctx, client, "") == founders {
			return client, nil
		}
	}
	return nil, errors.Join(errors.New("the cluster did not form"), err)
}

// living counts the members that are alive and not draining, but for one.
func living(ctx context.Context, client *lent.Client, except lent.Address) int {
	nodes, _ := client.Nodes(ctx)
	return len(slices.DeleteFunc(nodes, func(n cluster.NodeStatus) bool { return !n.Alive || n.Draining || n.Address == except }))
}

// drain insists, as an operator would, once three other members are there to take over.
func drain(ctx context.Context, client *lent.Client, address lent.Address) {
	for transport.Sleep(ctx, 200*time.Millisecond) == nil {
		if living(ctx, client, address) >= founders {
			if _, err := client.Drain(ctx, string(address)); err == nil {
				return
			}
		}
	}
}
