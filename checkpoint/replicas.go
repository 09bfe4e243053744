package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lent-inference/lent/transport"
)

// Replicas reaches the stores of a cluster's nodes, which it knows by their ids. It is safe for concurrent use.
type Replicas struct {
	conn *transport.Conn
	// home and service are nil in a client.
	home      *Home
	service   *transport.Service
	repairing sync.Map
	// silent has the time at which each node last gave no answer.
	silent sync.Map
}

// ForClient returns the replicas as a client reaches them: it may write nothing but its upload.
func ForClient(conn *transport.Conn) *Replicas { return &Replicas{conn: conn} }

// Put writes a blob durably to the first nodes that take it, until there are that many copies.
func (r *Replicas) Put(ctx context.Context, name Name, nodes []string, copies int, payload ...[]byte) error {
	sealed := blobFormat.Seal(name.String(), payload...)
	if r.home == nil {
		if err := checkUpload(int64(len(sealed))); err != nil {
			return err
		}
	}
	var failures failures
	nodes, outcomes := r.answeringFirst(nodes), make(chan error, len(nodes))
	made, underWay := 0, 0
	for made < copies {
		for ; made+underWay < copies && len(nodes) > 0; nodes, underWay = nodes[1:], underWay+1 {
			go func(node string) { outcomes <- r.outcomeAt(node, r.send(ctx, node, name, sealed)) }(nodes[0])
		}
		if underWay == 0 {
			return fmt.Errorf("%s needs %d copies and has %d: %w", name, copies, made, failures)
		}
		if err := <-outcomes; err != nil {
			failures = append(failures, err)
		} else {
			made++
		}
		underWay--
	}
	return nil
}

func (r *Replicas) send(ctx context.Context, node string, name Name, sealed []byte) error {
	c := chunk{Name: name, Transfer: rand.Uint64(), Size: int64(len(sealed))}
	c.Data = sealed
	endpoint := uploadAt(node)
	if r.home != nil {
		if node == r.home.Node {
			return r.home.Store.write(c)
		}
		endpoint = writeAt(node)
	}
	for c.Data = range slices.Chunk(sealed, chunkSize) {
		if _, err := ask(ctx, r.conn, endpoint, c); err != nil {
			return err
		}
		c.Offset += int64(len(c.Data))
	}
	return nil
}

// Get returns the payload of a blob from the first node that has a sound copy, starting with its own.
// The error is transport.ErrUnavailable, among others, if some node did not answer.
func (r *Replicas) Get(ctx context.Context, name Name, nodes []string) ([]byte, error) {
	if r.home != nil {
		nodes = append([]string{r.home.Node}, without(nodes, r.home.Node)...)
	}
	var failures failures
	for _, node := range r.answeringFirst(nodes) {
		payload, err := r.fetch(ctx, node, name)
		if err == nil {
			return payload, nil
		}
		failures = append(failures, r.outcomeAt(node, err))
	}
	return nil, fmt.Errorf("no node gave a sound copy of %s: %w", name, failures)
}

func (r *Replicas) fetch(ctx context.Context, node string, name Name) (payload []byte, err error) {
	if r.home != nil && node == r.home.Node {
		c, err := r.home.Store.read(name, 0, math.MaxInt64)
		if err == nil {
			payload, err = blobFormat.Open(name.String(), c.Data)
		}
		return payload, r.ownFault(name, err)
	}
	var sealed []byte
	for {
		c, err := ask(ctx, r.conn, readAt(node), readRequest{Name: name, Offset: int64(len(sealed))})
		if err != nil {
			return nil, err
		}
		sealed = append(slices.Grow(sealed, max(int(c.Size)-len(sealed), 0)), c.Data...)
		if int64(len(sealed)) >= c.Size || len(c.Data) == 0 {
			return blobFormat.Open(name.String(), sealed)
		}
	}
}

// Census says how blobs are to be kept.
type Census struct {
	// Keepers, which are some of the Nodes, are to have that many Copies.
	Nodes, Keepers []string
	Copies         int
	// Sound counts a copy only after reading it, for when another is about to be given up.
	Sound bool
}

// Mend counts the copies of some blobs of one job, and makes those that are missing.
func (r *Replicas) Mend(ctx context.Context, names []Name, census Census) (mended int, err error) {
	nodes, keepers, copies := census.Nodes, census.Keepers, census.Copies
	if len(names) == 0 {
		return 0, nil
	}
	holders := map[Name][]string{}
	for _, node := range keepers {
		held, err := ask(ctx, r.conn, listAt(node), listRequest{Job: names[0].Job, Sound: census.Sound})
		if err != nil {
			return 0, r.outcomeAt(node, err)
		}
		for _, name := range held {
			holders[name] = append(holders[name], node)
		}
	}
	var failures failures
	for i, name := range names {
		if missing := copies - len(holders[name]); missing > 0 {
			sources := slices.Concat(holders[name], without(nodes, keepers...))
			if err := r.copyTo(ctx, name, sources, From(without(keepers, holders[name]...), i), missing); err != nil {
				failures = append(failures, err)
			} else {
				mended++
			}
		}
	}
	if failures != nil {
		return mended, fmt.Errorf("%d blobs lack copies, and first: %w", len(failures), failures[0])
	}
	return mended, nil
}

func (r *Replicas) copyTo(ctx context.Context, name Name, sources, targets []string, copies int) error {
	payload, err := r.Get(ctx, name, sources)
	if err != nil {
		return err
	}
	return r.Put(ctx, name, targets, copies, payload)
}

// From returns the nodes as a ring that starts at an index, so that copies spread evenly.
func From(nodes []string, start int) []string {
	start = max(start, 0) % max(len(nodes), 1)
	return slices.Concat(nodes[start:], nodes[:start])
}

func without(nodes []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(unwanted, node) })
}

// ask gives a node more time at each try, since a request may have been lost, or
// may be waiting for a slow disk. A node that is not listening gets a moment to
// connect, and one that has gone is given up soon.
func ask[Q, A any](ctx context.Context, conn *transport.Conn, endpoint transport.Endpoint[Q, A], request Q) (A, error) {
	for timeout := 2 * time.Second; ; timeout *= 2 {
		value, err := endpoint.Call(ctx, conn, timeout, request)
		if !errors.Is(err, transport.ErrUnavailable) || timeout > time.Minute {
			return value, err
		}
		if err := transport.Sleep(ctx, timeout/500); err != nil {
			return value, err
		}
	}
}

// answeringFirst puts last the nodes that have lately given no answer, so that one that is gone does not hold up every blob.
func (r *Replicas) answeringFirst(nodes []string) []string {
	const lately = 10 * time.Second
	var answering, silent []string
	for _, node := range nodes {
		if at, found := r.silent.Load(node); found && time.Since(at.(time.Time)) < lately {
			silent = append(silent, node)
		} else {
			answering = append(answering, node)
		}
	}
	return append(answering, silent...)
}

// outcomeAt notes whether a node answered, and puts its name in an error.
func (r *Replicas) outcomeAt(node string, err error) error {
	if errors.Is(err, transport.ErrUnavailable) {
		r.silent.Store(node, time.Now())
	} else {
		r.silent.Delete(node)
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("node %s: %w", node, err)
}

// failures joins errors on one line.
type failures []error

func (f failures) Error() string {
	var texts []string
	for _, err := range f {
		texts = append(texts, err.Error())
	}
	if len(texts) == 0 {
		return "too few nodes are up"
	}
	return strings.Join(texts, "; ")
}

func (f failures) Unwrap() []error { return f }
