package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode/energy"
	"github.com/lent-inference/lent/transport"
)

// What clients ask of the controller. Only the leader listens.
const (
	commandAPI = transport.Endpoint[state.Command, jobAnswer](transport.APIPrefix + "command")
	jobAPI     = transport.Endpoint[jobQuery, jobAnswer](transport.APIPrefix + "job")
	ledgerAPI  = transport.Endpoint[string, jobAnswer](transport.APIPrefix + "ledger")
	// jobsAPI gives a page of the jobs that follow a number.
	jobsAPI  = transport.Endpoint[int64, jobPage](transport.APIPrefix + "jobs")
	nodesAPI = transport.Endpoint[struct{}, []NodeStatus](transport.APIPrefix + "nodes")
)

// What the nodes of a job tell the controller. The answer to news is whether its epoch goes on with that revision,
// and that to postings is the leader's term.
const (
	newsAPI     = transport.Endpoint[state.Command, bool]("lent.controller.news")
	postingsAPI = transport.Endpoint[postings, uint64]("lent.controller.postings")
)

const (
	// callTimeout is how long one try at the controller may take.
	callTimeout = 2 * time.Second
	// holdFor is how long a query waits for a job's phase to change.
	holdFor = 200 * time.Millisecond
	// pageRows bounds the jobs and their shares in a page, so that it fits a message.
	pageRows = 200
)

// accountsAt takes the number of a job whose cells are to post their accounts.
func accountsAt(node string) transport.Topic[int64] {
	return transport.Topic[int64]("lent.accounts." + node)
}

type jobQuery struct {
	// Reference is an id or a name.
	Reference string
	// Change, if not 0, asks what has become of that change.
	Change uint64
	// Seen, if set, holds the answer back for a moment while the job stays in that phase.
	Seen state.Phase
	// Asked, if not 0, ends that wait once so many of the checkpoints that users asked for have been tried.
	Asked int64
}

type jobAnswer struct {
	Status  JobStatus
	Record  *state.Job
	Balance energy.Balance
	Fate    state.Fate
	// Living lists the nodes that have blobs, and Down counts the other members. Copies says on how many a new blob goes.
	Living       []string
	Down, Copies int
}

// ring returns the living nodes, from the one on which an idle cluster would place a pack.
func (a jobAnswer) ring(pack int) []string {
	return checkpoint.From(a.Living, pack*len(a.Living)/max(len(a.Record.Packs), 1))
}

type jobPage struct {
	Jobs []JobStatus
	// Next asks for the next page. It is 0 after the last.
	Next int64
}

func (c *controller) serve(service *transport.Service) {
	commandAPI.Serve(service, c.command)
	jobAPI.Serve(service, c.job)
	ledgerAPI.Serve(service, c.freshLedger)
	jobsAPI.Serve(service, c.jobs)
	nodesAPI.Serve(service, c.nodes)
	drainAPI.Serve(service, c.drain)
	newsAPI.Serve(service, c.news)
	postingsAPI.Serve(service, c.post)
}

var userOps = []state.Op{state.Reserve, state.Touch, state.Submit, state.Pause, state.Resume, state.Cancel, state.Checkpoint, state.Remove}

func (c *controller) command(_ context.Context, asked state.Command) (jobAnswer, error) {
	if !slices.Contains(userOps, asked.Op) || (asked.Op == state.Reserve) != (asked.Spec != nil) {
		return jobAnswer{}, badInput("a client may not send that command")
	}
	if asked.Spec != nil {
		if err := asked.Spec.Check(); err != nil {
			return jobAnswer{}, err
		}
	}
	job, err := c.propose(state.Command{Op: asked.Op, Request: asked.Request, Job: asked.Job, Spec: asked.Spec})
	if err != nil || job == nil {
		return jobAnswer{}, err
	}
	return c.answer(c.machine.view(), job), nil
}

func (c *controller) answer(v *view, job *state.Job) jobAnswer {
	balance := c.ledgers.balance(job)
	// These would make each answer as long as the log.
	record := *job
	record.Changes, record.Recent, record.Refusals = nil, nil, nil
	return jobAnswer{Status: describe(v.State, job, c.progress(job), balance), Record: &record, Balance: balance, Living: v.Living(), Down: len(v.Members) - len(v.Living()), Copies: v.Copies()}
}

func (c *controller) job(ctx context.Context, query jobQuery) (jobAnswer, error) {
	if _, err := c.current(); err != nil {
		return jobAnswer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, holdFor)
	defer cancel()
	var job *state.Job
	v, _ := c.machine.await(ctx, func(v *view) bool {
		job = v.Find(query.Reference)
		return job == nil || job.Phase != query.Seen || query.Asked > 0 && job.Served >= query.Asked ||
			query.Change != 0 && job.FateOf(query.Change) == state.Fate{Committed: true}
	})
	if job == nil {
		return jobAnswer{}, state.Unknown(query.Reference)
	}
	answer := c.answer(v, job)
	answer.Fate = job.FateOf(query.Change)
	return answer, nil
}

func (c *controller) jobs(_ context.Context, after int64) (page jobPage, err error) {
	v, err := c.current()
	if err != nil {
		return page, err
	}
	rows := 0
	for _, job := range v.Jobs {
		if job.Number <= after || job.Phase == state.Uploading {
			continue
		}
		page.Jobs = append(page.Jobs, describe(v.State, job, c.progress(job), c.ledgers.balance(job)))
		if rows += 1 + len(job.Placement)/16; rows >= pageRows {
			page.Next = job.Number
			break
		}
	}
	return page, nil
}

func (c *controller) nodes(context.Context, struct{}) (nodes []NodeStatus, err error) {
	v, err := c.current()
	if err != nil {
		return nil, err
	}
	for _, member := range v.Members {
		node := describeNode(v.State, member)
		node.Leader, node.Voter = member.ID == c.self.ID, c.isVoter(member.ID)
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// placedIn returns a job if it is placed in that epoch, and else no error only if the epoch is over. A follower
// may apply a placement before the leader has, and what it then tells must be told again.
func (c *controller) placedIn(number, epoch int64) (*state.Job, error) {
	v := c.machine.view()
	switch job := v.Job(number); {
	case number > v.LastJob || job != nil && job.Epoch < epoch:
		return nil, transport.ErrUnavailable
	case job != nil && job.Epoch == epoch && job.Placed():
		return job, nil
	}
	return nil, nil
}

// news commits what a job's nodes tell, with the ledger's totals.
func (c *controller) news(_ context.Context, command state.Command) (heard bool, err error) {
	job, err := c.placedIn(command.Job, command.Epoch)
	if job == nil {
		return false, err
	}
	switch command.Op {
	case state.Save:
		command.Balance = new(c.ledgers.balance(job))
	case state.Finish:
		// After a change of leader, the final postings may be on their way still.
		if command.Balance = new(c.ledgers.final(job)); command.Balance.Cells < int64(state.Cells(job.Packs)) {
			return false, transport.ErrUnavailable
		}
	}
	job, err = c.propose(command)
	return job != nil && job.Epoch == command.Epoch && job.Placed() && job.Revision == command.Revision, err
}
