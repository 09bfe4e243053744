package cluster

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/internal/release"
)

// jobSlots bounds the jobs that have metrics of their own. A job's slot is its number
// modulo this, so that no label has more values however many jobs there are.
const jobSlots = 16

func (n *Node) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{n}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads the node at each scrape, so that metrics cost a job nothing.
type collector struct{ *Node }

// Describe implements prometheus.Collector. It describes nothing, since the metrics change with the node's role.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s, out := c.machine.view().State, samples(metrics)
	c.collectNode(out, s)
	if leader := c.controller.Load(); leader != nil {
		collectMembers(out, s)
		collectJobs(out, s)
		leader.collectSlots(out, s)
	}
}

type samples chan<- prometheus.Metric

// add sends a gauge, or a counter if the name says so. A label is a name and a value.
func (out samples) add(name, help string, value float64, label ...string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("lent_"+name, help, label[:len(label)/2], nil), kind, value, label[len(label)/2:]...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (c collector) collectNode(out samples, s state.State) {
	out.add("build_info", "Always 1, with the version of lent.", 1, "version", release.Version())
	out.add("ready", "1 if the node is a member of a cluster that has a leader.", oneIf(c.Ready()))
	now := c.raft.State()
	for _, role := range []raft.RaftState{raft.Follower, raft.Candidate, raft.Leader} {
		out.add("raft_state", "1 for the node's role in raft.", oneIf(role == now), "state", strings.ToLower(role.String()))
	}
	out.add("raft_term", "The raft term, which rises with each election.", float64(c.raft.CurrentTerm()))
	out.add("certificate_expiry_timestamp_seconds", "When the node's certificate ends.", float64(c.config.Credentials.End().Unix()))

	held := s.Held(c.self.ID)
	out.add("cells", "The cells that are placed on the node.", float64(held.Cells))
	out.add("memory_placed_bytes", "The memory that the node's cells are counted to need.", held.Cost.Bytes)
	out.add("memory_offered_bytes", "The memory that the node offers to cells.", c.self.Memory)

	traffic := c.conn.Traffic()
	for direction, counts := range map[string][2]uint64{"sent": {traffic.Sent, traffic.SentBytes}, "received": {traffic.Received, traffic.ReceivedBytes}} {
		out.add("messages_total", "The node's NATS messages.", float64(counts[0]), "direction", direction)
		out.add("message_bytes_total", "The bytes of the node's NATS messages.", float64(counts[1]), "direction", direction)
	}
	out.add("subscriptions", "The NATS subscriptions that the node knows of.", float64(c.server.Subscriptions()))
	out.add("resends_total", "The frames that the node sent again after a loss.", float64(traffic.Resent))
	out.add("recoveries_total", "The times that the node, as leader, placed a job again after it lost an epoch.", float64(c.recoveries.Load()))
}

func collectMembers(out samples, s state.State) {
	alive, keepers := len(s.Living()), len(s.Keepers())
	for name, count := range map[string]int{"alive": keepers, "draining": alive - keepers, "dead": len(s.Members) - alive} {
		out.add("nodes", "The members of the cluster, by state.", float64(count), "state", name)
	}
}

func collectJobs(out samples, s state.State) {
	counts := map[state.Phase]float64{}
	for _, phase := range state.Phases {
		counts[phase] = 0
	}
	var oldest time.Duration
	var troubled float64
	for _, job := range s.Jobs {
		if counts[job.Phase]++; job.Placed() {
			troubled += oneIf(job.Trouble != "")
		}
		// A live job has its changes in the log, and would lose nothing.
		if job.Placed() && job.Phase != state.Live {
			oldest = max(oldest, time.Since(job.Secured))
		}
	}
	for phase, count := range counts {
		out.add("jobs", "The jobs of the cluster, by state.", count, "state", string(phase))
	}
	out.add("checkpoint_age_seconds", "The most running time that any job would lose if a node failed now.", oldest.Seconds())
	out.add("checkpoints_failing", "The running jobs whose last checkpoint failed.", troubled)
}

// collectSlots gives each slot to its oldest job that is placed, or else to its newest.
func (c *controller) collectSlots(out samples, s state.State) {
	var slots [jobSlots]*state.Job
	for _, job := range slices.Backward(s.Jobs) {
		if slot := &slots[job.Number%jobSlots]; *slot == nil || job.Placed() {
			*slot = job
		}
	}
	for slot, job := range slots {
		if job == nil {
			continue
		}
		label, status := []string{"slot", strconv.Itoa(slot)}, describe(s, job, c.progress(job), c.ledgers.balance(job))
		out.add("job_number", "The N of the job-N that has the slot.", float64(job.Number), label...)
		out.add("job_sweeps", "The sweeps that the slot's job has made.", float64(status.Sweeps), label...)
		out.add("job_residual", "The estimated remaining error of the slot's job.", status.Residual, label...)
		if status.FreeEnergy != nil {
			out.add("job_free_energy", "The free energy of the slot's job.", *status.FreeEnergy, label...)
		}
		if status.TotalDefect != nil {
			out.add("job_total_defect", "The total chain-rule defect of the slot's job.", *status.TotalDefect, label...)
		}
	}
}
