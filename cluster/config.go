package cluster

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/transport"
)

// The defaults of a node.
const (
	DefaultAddress         transport.Address = "127.0.0.1:4710"
	DefaultCheckpointEvery                   = 30 * time.Second
)

// Config describes a node. Data, Credentials and Memory must be set.
type Config struct {
	// Data is the folder that has the node's id, its raft log and its blobs.
	Data string
	// Listen is where the node binds its four ports, and Advertise, if it differs, where others reach them.
	Listen, Advertise transport.Address
	// Peers lists the founders, this node among them. A later node has Join instead, and a node with neither is alone.
	Peers, Join []transport.Address
	Credentials *transport.Credentials
	// Threads bounds the threads that run cells. At 0 there is one for each processor.
	Threads int
	// Memory is the most bytes that the cells placed here may be counted to need.
	Memory          float64
	CheckpointEvery time.Duration
	// Unwanted, if set, is asked when Serve is told to stop. If it says so, the node first drains itself.
	Unwanted func(context.Context) bool
	// Log is silent if nil.
	Log *slog.Logger

	// Disk and Intercept, if set, stand between the node and its disk and network, to inject faults.
	Disk      checkpoint.Disk
	Intercept transport.Intercept
	// throwaway spares the node all that only matters to a cluster that outlives this process.
	throwaway bool
	// setbackPause is the wait after a job's first setback. It doubles with each further one.
	setbackPause time.Duration
}

// complete fills in the defaults, and returns an error for what is wrong. It names settings as lent-node does.
func (c *Config) complete() error {
	c.Listen = cmp.Or(c.Listen, DefaultAddress)
	c.Advertise = cmp.Or(c.Advertise, c.Listen)
	c.CheckpointEvery = cmp.Or(c.CheckpointEvery, DefaultCheckpointEvery)
	c.setbackPause = cmp.Or(c.setbackPause, 250*time.Millisecond)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.Disk == nil {
		c.Disk = (*os.File).Sync
	}
	if len(c.Peers)+len(c.Join) == 0 {
		c.Peers = []transport.Address{c.Advertise}
	}
	c.Peers = slices.Compact(slices.Sorted(slices.Values(c.Peers)))
	for _, address := range slices.Concat(c.Peers, c.Join, []transport.Address{c.Listen, c.Advertise}) {
		if err := address.Check(); err != nil {
			return badInput("%v", err)
		}
	}
	switch {
	case c.Data == "" || c.Credentials == nil:
		return badInput("a node needs --data and --credentials")
	case c.Advertise.Wildcard():
		return badInput("others cannot dial %s: say with --advertise how they reach this node", c.Advertise)
	case len(c.Peers) > 0 && len(c.Join) > 0:
		return badInput("--peers is for founders and --join for later nodes: give one of them")
	case len(c.Peers) > 0 && !slices.Contains(c.Peers, c.Advertise):
		return badInput("--peers must list this node as it is advertised, %s; a node that is no founder takes --join", c.Advertise)
	case c.Threads < 0 || !(c.Memory > 0) || c.CheckpointEvery < 0:
		return badInput("expected --threads, --memory and --checkpoint-every above 0")
	}
	if err := c.Credentials.Require(transport.Node, time.Now()); err != nil {
		return badInput("%v", err)
	}
	return nil
}

// Addresses returns a user's list as addresses, without spaces and empty items.
func Addresses(texts []string) (addresses []transport.Address) {
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			addresses = append(addresses, transport.Address(text))
		}
	}
	return addresses
}

func badInput(format string, args ...any) error {
	return factornode.Errorf(factornode.BadInput, format, args...)
}
