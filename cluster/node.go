package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/lent-inference/lent/actors"
	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/release"
	"github.com/lent-inference/lent/transport"
)

// Node is a running member of a cluster.
type Node struct {
	config Config
	log    *slog.Logger
	self   state.Member
	// cluster is the folder's Cluster, and ticks the age of the process.
	cluster atomic.Pointer[string]
	ticks   atomic.Int64
	// served tells that this process has been a member, evacuated that it has handed over its blobs,
	// and closing that it has been told to stop.
	served, evacuated, closing atomic.Bool
	// controller is set while the node leads. recoveries counts the jobs that it has placed again.
	controller atomic.Pointer[controller]
	recoveries atomic.Int64

	folder   *folder
	store    *checkpoint.Store
	pool     *actors.Pool
	machine  *machine
	gossip   *gossip
	raft     *raft.Raft
	server   *transport.Server
	conn     *transport.Conn
	replicas *checkpoint.Replicas
	worker   *worker

	// ctx ends when the node must stop, with the reason.
	ctx  context.Context
	stop context.CancelCauseFunc
	// closers undo the start, last first.
	closers []func() error
}

// Serve runs a node until ctx ends or the node is drained, and then shuts it down
// cleanly, after a checkpoint of its jobs. A node that was drained while it was away joins as a new member.
func Serve(ctx context.Context, config Config) error {
	for {
		n, err := Start(config)
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			n.drainIfUnwanted()
			n.checkpointJobs()
			n.snapshot()
			return n.Close()
		case <-n.ctx.Done():
		}
		if !n.retired() {
			return errors.Join(context.Cause(n.ctx), n.Close())
		}
		n.log.Info("the node was drained, so its data folder is emptied")
		if err := n.Close(); err != nil || n.served.Load() {
			return err
		}
	}
}

func (n *Node) retired() bool { return errors.Is(context.Cause(n.ctx), errRetired) }

// Start starts a node, which goes on to found or join its cluster.
func Start(config Config) (*Node, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	n := &Node{config: config, log: config.Log, gossip: newGossip()}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.machine, n.worker = newMachine(n.stop), &worker{node: n}
	for _, step := range []func() error{n.openFolder, n.startRaft, n.startTransport, n.serveHTTP} {
		if err := step(); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	n.log.Info("node started", "id", n.self.ID, "address", n.self.Address, "threads", n.self.Threads, "memory", int64(n.self.Memory), "data", config.Data)
	return n, nil
}

// Close stops the node. Its jobs go on elsewhere from their last checkpoints.
func (n *Node) Close() (err error) {
	n.stop(nil)
	for _, closer := range slices.Backward(n.closers) {
		err = errors.Join(err, closer())
	}
	n.closers = nil
	return err
}

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

// Ready tells whether the cluster has a leader, and has admitted this process.
func (n *Node) Ready() bool {
	_, leader := n.raft.LeaderWithID()
	return leader != "" && n.admitted(n.machine.view())
}

func (n *Node) admitted(v *view) bool { return slices.Contains(v.Members, n.self) }

func (n *Node) openFolder() (err error) {
	if n.folder, err = openFolder(n.config.Data, n.config.Disk); err != nil {
		return err
	}
	n.onClose(n.folder.lock.Unlock)
	n.onClose(func() error {
		if n.retired() {
			return n.folder.erase()
		}
		return nil
	})
	n.cluster.Store(new(n.folder.Cluster))
	n.pool = actors.NewPool(n.config.Threads)
	n.onClose(func() error { n.pool.Close(); return nil })
	n.self = state.Member{
		ID: n.folder.Node, Boot: randomID(), Address: n.config.Advertise, Threads: n.pool.Threads(), Memory: n.config.Memory, Alive: true,
		Version: release.Version(),
	}
	n.store, err = checkpoint.OpenStore(n.folder.at(blobFolder), n.config.Disk)
	return err
}

func (n *Node) serveHTTP() error {
	listener, err := net.Listen("tcp", n.config.Listen.At(transport.HTTPPort))
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", n.metricsHandler())
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !n.Ready() {
			http.Error(w, "not in a cluster that has a leader", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	ended := make(chan struct{})
	go func() {
		n.stop(server.Serve(listener))
		close(ended)
	}()
	n.onClose(func() error {
		defer func() { <-ended }()
		return server.Close()
	})
	return nil
}

func (n *Node) startTransport() error {
	peers := slices.Concat(n.config.Peers, n.config.Join)
	for _, server := range n.raftServers() {
		if id, address := splitRaftAddress(server.Address); id != n.self.ID && !slices.Contains(peers, address) {
			peers = append(peers, address)
		}
	}
	server, err := transport.StartServer(transport.ServerConfig{
		Name: n.self.ID + "-" + n.self.Boot, Listen: n.config.Listen, Advertise: n.config.Advertise, Peers: peers,
		Credentials: n.config.Credentials, Log: n.log, Intercept: n.config.Intercept,
	})
	if err != nil {
		return err
	}
	n.server, n.conn = server, server.Conn
	service := transport.NewService(n.ctx, n.conn)
	n.replicas = checkpoint.Serve(service, n.conn, checkpoint.Home{
		Node: n.self.ID, Store: n.store, Log: n.log, Awaits: n.awaitsUpload,
		Peers: func() []string { return n.machine.view().Living() },
	})
	heartbeatsOf("*").Listen(service, n.hear)
	accountsAt(n.self.ID).Listen(service, n.worker.askAccounts)
	for _, duty := range []func(context.Context){n.beat, n.lead, n.worker.follow, n.collect, n.scrub, n.evacuate, n.recordCluster, n.warnOfExpiry} {
		service.Go(func() { duty(n.ctx) })
	}
	if !n.config.throwaway {
		service.Go(func() { n.rest(n.ctx) })
	}
	n.onClose(func() error {
		service.Close()
		n.leave()
		server.Close()
		return nil
	})
	if len(n.raftServers()) == 1 {
		return n.standNow()
	}
	return nil
}

// recordCluster writes down which cluster the data folder belongs to.
func (n *Node) recordCluster(ctx context.Context) {
	if v, known := n.machine.await(ctx, n.admitted); known {
		n.served.Store(true)
		n.log.Info("ready", "cluster", v.Cluster)
		if n.folder.Cluster != "" {
			return
		}
		n.cluster.Store(&v.Cluster)
		for pause := time.Duration(0); transport.Sleep(ctx, pause) == nil; pause = min(2*pause+tickEvery, time.Minute) {
			err := n.folder.write(identity{Node: n.self.ID, Cluster: v.Cluster})
			if err == nil {
				return
			}
			n.log.Warn("the data folder's cluster could not be written down yet", "error", err)
		}
	}
}

func (n *Node) warnOfExpiry(ctx context.Context) {
	for err := error(nil); err == nil; err = transport.Sleep(ctx, 24*time.Hour) {
		if warning := n.config.Credentials.Warning(time.Now()); warning != "" {
			n.log.Warn(warning)
		}
	}
}
