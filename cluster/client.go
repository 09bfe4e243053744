package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/release"
	"github.com/lent-inference/lent/transport"
)

const (
	// DefaultPatience outlasts a change of leader.
	DefaultPatience = 8 * time.Second
	// outagePatience is how long a client that follows a job waits for the cluster to come back.
	outagePatience = 2 * time.Minute
)

// ErrNoLeader reports a cluster that did not answer in time. A change that was asked for may still take effect.
var ErrNoLeader = errors.New("the cluster has no leader: there is no quorum of its voters, or they cannot be reached")

// Client controls the jobs of a cluster. It follows a change of leader by itself,
// and is safe for concurrent use. A job is given by its id or by its name.
type Client struct {
	// Patience is how long a call waits for a leader, if not DefaultPatience.
	Patience time.Duration
	// Outage, if set, is told when the cluster stops answering while a job is followed, and what holds up a drain.
	Outage func(error)

	conn     *transport.Conn
	replicas *checkpoint.Replicas
}

// Dial connects to any of the servers.
func Dial(servers []transport.Address, credentials *transport.Credentials) (*Client, error) {
	conn, err := transport.Dial(servers, credentials)
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn, replicas: checkpoint.ForClient(conn)}, nil
}

// Doubt returns a sentence if this program and the node are different builds that are not both releases, and else "".
func (c *Client) Doubt() string {
	if fit, versions := c.conn.Versions(); fit == release.Doubtful {
		return versions + ", which may not work together"
	}
	return ""
}

// Close ends the connection. Jobs go on.
func (c *Client) Close() { c.conn.Close() }

func call[Q, A any](ctx context.Context, c *Client, endpoint transport.Endpoint[Q, A], request Q) (A, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, cmp.Or(c.Patience, DefaultPatience), ErrNoLeader)
	defer cancel()
	return endpoint.Insist(ctx, c.conn, callTimeout, request)
}

// transfer moves a blob to or from the nodes that are alive. While some member is out of reach, it
// asks who is alive now and tries again, for as long as a call waits for a leader.
func (c *Client) transfer(ctx context.Context, found jobAnswer, move func(jobAnswer) error) error {
	const pause = 250 * time.Millisecond
	err := move(found)
	for began := time.Now(); err != nil && (found.Down > 0 || errors.Is(err, transport.ErrUnavailable)); err = move(found) {
		if time.Since(began) > cmp.Or(c.Patience, DefaultPatience) || transport.Sleep(ctx, pause) != nil {
			break
		}
		now, lost := c.inspect(ctx, found.Status.Job)
		if lost != nil || found.Record.Stay && now.Record.Manifest != found.Record.Manifest {
			break
		}
		found.Living, found.Down, found.Copies = now.Living, now.Down, now.Copies
	}
	return err
}

// Nodes lists the members.
func (c *Client) Nodes(ctx context.Context) ([]NodeStatus, error) {
	return call(ctx, c, nodesAPI, struct{}{})
}

// Jobs lists the jobs, oldest first.
func (c *Client) Jobs(ctx context.Context) ([]JobStatus, error) {
	jobs := []JobStatus{}
	for after := int64(0); ; {
		page, err := call(ctx, c, jobsAPI, after)
		if jobs, after = append(jobs, page.Jobs...), page.Next; err != nil || after == 0 {
			return jobs, err
		}
	}
}

func (c *Client) inspect(ctx context.Context, job string) (jobAnswer, error) {
	return call(ctx, c, jobAPI, jobQuery{Reference: job})
}

// Status tells where a job stands.
func (c *Client) Status(ctx context.Context, job string) (JobStatus, error) {
	answer, err := c.inspect(ctx, job)
	return answer.Status, err
}

// Wait returns when a job is live or has ended, in any way. It calls watch, unless that is nil, several times a second.
func (c *Client) Wait(ctx context.Context, job string, watch func(JobStatus)) (JobStatus, error) {
	answer, err := c.inspect(ctx, job)
	if err != nil {
		return answer.Status, err
	}
	answer, err = c.follow(ctx, answer, func(answer jobAnswer) bool {
		if watch != nil {
			watch(answer.Status)
		}
		return answer.Status.State == state.Live
	})
	return answer.Status, err
}

// follow returns when a job has ended or satisfies a condition. It sits out an outage.
func (c *Client) follow(ctx context.Context, last jobAnswer, until func(jobAnswer) bool) (jobAnswer, error) {
	for !until(last) && !last.Status.State.Final() {
		query := jobQuery{Reference: last.Status.Job, Seen: last.Status.State}
		if last.Record.Asked > last.Record.Served {
			query.Asked = last.Record.Asked
		}
		next, err := c.inspectPatiently(ctx, query)
		if err != nil {
			return last, err
		}
		last = next
	}
	return last, nil
}

// inspectPatiently sits out an outage.
func (c *Client) inspectPatiently(ctx context.Context, query jobQuery) (jobAnswer, error) {
	answer, err := call(ctx, c, jobAPI, query)
	if errors.Is(err, ErrNoLeader) && c.Outage != nil {
		c.Outage(err)
	}
	for began := time.Now(); errors.Is(err, ErrNoLeader) && time.Since(began) < outagePatience; {
		answer, err = call(ctx, c, jobAPI, query)
	}
	return answer, err
}

// command names the job by its number, so that a repeat cannot strike another that has taken its name.
func (c *Client) command(ctx context.Context, op state.Op, job string) (jobAnswer, error) {
	found, err := c.inspect(ctx, job)
	if err != nil {
		return found, err
	}
	return call(ctx, c, commandAPI, state.Command{Op: op, Request: rand.Uint64(), Job: found.Record.Number})
}

// Pause returns once a job has stopped at a checkpoint and has freed its nodes, or has ended.
func (c *Client) Pause(ctx context.Context, job string) (JobStatus, error) {
	answer, err := c.command(ctx, state.Pause, job)
	if err == nil {
		answer, err = c.follow(ctx, answer, func(now jobAnswer) bool { return !now.Record.Pausing })
	}
	return answer.Status, err
}

// Resume queues a job again that is paused, or that failed by losing too many epochs.
func (c *Client) Resume(ctx context.Context, job string) (JobStatus, error) {
	answer, err := c.command(ctx, state.Resume, job)
	return answer.Status, err
}

// Cancel ends a job without results.
func (c *Client) Cancel(ctx context.Context, job string) (JobStatus, error) {
	answer, err := c.command(ctx, state.Cancel, job)
	return answer.Status, err
}

// Remove removes a job that has ended, with all that is stored of it.
func (c *Client) Remove(ctx context.Context, job string) error {
	_, err := c.command(ctx, state.Remove, job)
	return err
}

// Checkpoint returns once a new checkpoint of a job is committed, or the job has paused or ended.
func (c *Client) Checkpoint(ctx context.Context, job string) (JobStatus, error) {
	asked, err := c.command(ctx, state.Checkpoint, job)
	if err != nil || !asked.Record.Placed() {
		return asked.Status, err
	}
	answer, err := c.follow(ctx, asked, func(now jobAnswer) bool {
		return now.Record.Served >= asked.Record.Asked || now.Status.State == state.Paused
	})
	if err == nil && answer.Record.Trouble != "" {
		err = fmt.Errorf("%s: %s", answer.Status.Job, answer.Record.Trouble)
	}
	return answer.Status, err
}
