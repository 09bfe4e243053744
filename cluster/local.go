package cluster

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lent-inference/lent/transport"
)

// localPatience is long, since a cluster within this process can be slow but not out of reach.
const localPatience = time.Minute

// Local is a cluster of real nodes within this process, on loopback, with throwaway credentials and folders.
type Local struct {
	Client *Client
	nodes  []*Node
	claims []io.Closer
	folder string
}

// StartLocal returns when all nodes are members. They share the threads, and each offers the memory.
func StartLocal(ctx context.Context, nodes, threads int, memory float64) (*Local, error) {
	if threads == 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	l := &Local{}
	config := Config{Threads: max(threads/nodes, 1), Memory: memory, Disk: func(*os.File) error { return nil }, throwaway: true}
	if err := l.start(ctx, nodes, config); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Local) start(ctx context.Context, nodes int, config Config) (err error) {
	if l.folder, err = os.MkdirTemp("", "lent-nodes-"); err != nil {
		return err
	}
	var client *transport.Credentials
	if config.Credentials, client, err = transport.Throwaway(); err != nil {
		return err
	}
	for range nodes {
		address, claim, err := transport.ReserveLoopback()
		if err != nil {
			return err
		}
		config.Peers, l.claims = append(config.Peers, address), append(l.claims, claim)
	}
	for i, address := range config.Peers {
		config.Listen, config.Data = address, filepath.Join(l.folder, strconv.Itoa(i))
		node, err := Start(config)
		if err != nil {
			return err
		}
		l.nodes = append(l.nodes, node)
	}
	if l.Client, err = Dial(config.Peers, client); err != nil {
		return err
	}
	l.Client.Patience = localPatience
	ctx, cancel := context.WithTimeoutCause(ctx, localPatience, ErrNoLeader)
	defer cancel()
	for slices.ContainsFunc(l.nodes, func(n *Node) bool { return !n.Ready() }) && err == nil {
		err = transport.Sleep(ctx, time.Millisecond)
	}
	return err
}

// Close stops the nodes and removes their folders.
func (l *Local) Close() error {
	if l.Client != nil {
		l.Client.Close()
	}
	var group errgroup.Group
	for _, node := range l.nodes {
		group.Go(node.Close)
	}
	err := group.Wait()
	for _, claim := range l.claims {
		err = errors.Join(err, claim.Close())
	}
	return errors.Join(err, os.RemoveAll(l.folder))
}
