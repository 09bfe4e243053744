package monitoring

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/cluster/state"
	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/transport"
)

func TestPromtoolPassesTheRules(t *testing.T) {
	promtool := jobtest.Program(t, "promtool")
	jobtest.Output(t, exec.Command(promtool, "check", "rules", "--lint-fatal", "alerts.yaml"))
	jobtest.Output(t, exec.Command(promtool, "test", "rules", "alerts_test.yaml"))
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "alerts.yaml"), -1) {
		if !strings.Contains(read(t, "alerts_test.yaml"), alert[1]) {
			t.Errorf("no test raises %s", alert[1])
		}
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	jobtest.Must(t, err)
	return string(text)
}

func reserve(t *testing.T) transport.Address {
	address, claim, err := transport.ReserveLoopback()
	jobtest.Must(t, err)
	t.Cleanup(func() { _ = claim.Close() })
	return address
}

// fetch returns "" if nothing answers.
func fetch(address string) string {
	response, err := http.Get(address)
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// trio is three real nodes.
type trio struct {
	*lent.Client
	nodes     []*cluster.Node
	addresses []transport.Address
	// While lossy is set, the reports of cells are dropped. That holds a job in its round, and has them sent again.
	lossy atomic.Bool
}

func startTrio(t *testing.T) *trio {
	c, keys := &trio{addresses: []transport.Address{reserve(t), reserve(t), reserve(t)}}, t.TempDir()
	jobtest.Must(t, cluster.Init(keys))
	credentials, err := cluster.LoadCredentials(cluster.CredentialsFile(keys, transport.Node), transport.Node)
	jobtest.Must(t, err)
	for _, address := range c.addresses {
		node, err := cluster.Start(cluster.Config{
			Data: t.TempDir(), Listen: address, Peers: c.addresses, Credentials: credentials, Threads: 1, Memory: 1e9,
			Intercept: func(subject string, deliver func()) {
				if !c.lossy.Load() || !strings.HasSuffix(subject, ".reports") {
					deliver()
				}
			},
		})
		jobtest.Must(t, err)
		t.Cleanup(func() { jobtest.Must(t, node.Close()) })
		c.nodes = append(c.nodes, node)
	}
	jobtest.Eventually(t, "the nodes", func() bool { return c.nodes[0].Ready() && c.nodes[1].Ready() && c.nodes[2].Ready() })
	c.Client, err = lent.Dial(cluster.CredentialsFile(keys, transport.Client), c.addresses...)
	jobtest.Must(t, err)
	c.Patience = jobtest.Patience
	t.Cleanup(c.Close)
	return c
}

func (c *trio) submit(t *testing.T, poses int) string {
	path := filepath.Join(t.TempDir(), "drive.g2o")
	drive, _ := jobtest.Drive{Poses: poses, Noise: 0.02, Seed: 1}.G2o()
	jobtest.Must(t, os.WriteFile(path, []byte(drive), 0o600))
	model, err := lent.Load(path, lent.LoadOptions{})
	jobtest.Must(t, err)
	options := lent.DefaultOptions()
	options.Method, options.Grain, options.Sweeps, options.Tolerance = factornode.Loopy, 20, 30, 0
	plan, err := lent.NewPlan(model, options)
	jobtest.Must(t, err)
	job, err := c.Submit(t.Context(), plan, lent.SubmitOptions{})
	jobtest.Must(t, err)
	return job.Job
}

// prometheus is a real one that scrapes some nodes.
type prometheus struct {
	t   *testing.T
	api string
}

func startPrometheus(t *testing.T, program string, nodes []transport.Address) prometheus {
	var targets []string
	for _, node := range nodes {
		targets = append(targets, strconv.Quote(node.At(transport.HTTPPort)))
	}
	dir, address := t.TempDir(), string(reserve(t))
	config := filepath.Join(dir, "prometheus.yaml")
	jobtest.Must(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: lent, scrape_interval: 1s, static_configs: [{targets: [%s]}]}]", strings.Join(targets, ", ")), 0o600))
	jobtest.Daemon(t, exec.Command(program, "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", address))
	return prometheus{t, "http://" + address + "/api/v1/"}
}

// await returns once a query gives data.
func (p prometheus) await(query string) {
	p.t.Helper()
	jobtest.Eventually(p.t, "data for "+query, func() bool {
		var answer struct {
			ErrorType, Error string
			Data             struct{ Result []json.RawMessage }
		}
		// Until Prometheus is ready, the answer is no JSON.
		if json.Unmarshal([]byte(fetch(p.api+"query?query="+url.QueryEscape(query))), &answer) == nil && answer.ErrorType == "bad_data" {
			p.t.Fatalf("%s: %s", query, answer.Error)
		}
		return len(answer.Data.Result) > 0
	})
}

func TestPrometheusFollowsAJobThroughARecovery(t *testing.T) {
	t.Parallel()
	program, promtool := jobtest.Program(t, "prometheus"), jobtest.Program(t, "promtool")
	c := startTrio(t)
	p := startPrometheus(t, program, c.addresses)
	c.lossy.Store(true)
	job := c.submit(t, 200)
	for _, query := range []string{
		`sum(lent_ready) == 3`, `sum(lent_raft_state{state="leader"}) == 1`, `lent_nodes{state="alive"} == 3`, `lent_jobs{state="running"} == 1`,
		`count(lent_cells > 0) == 3`, `lent_resends_total > 0`, `lent_checkpoint_age_seconds > 0 < 600`, `sum(lent_recoveries_total) == 0`,
		`lent_certificate_expiry_timestamp_seconds - time() > 700 * 86400 < 740 * 86400`,
	} {
		p.await(query)
	}

	members, err := c.Nodes(t.Context())
	jobtest.Must(t, err)
	stopped := 0
	for _, member := range members {
		if member.Leader && member.Address == c.addresses[0] {
			stopped = 1
		}
	}
	jobtest.Must(t, c.nodes[stopped].Close())
	c.lossy.Store(false)
	status, err := c.Wait(t.Context(), job, nil)
	if err != nil || status.State != state.Done {
		t.Fatalf("%+v, %v", status, err)
	}
	for _, query := range []string{
		`lent_nodes{state="dead"} == 1`, `lent_jobs{state="done"} == 1`, `sum(lent_recoveries_total) >= 1`, `lent_checkpoint_age_seconds == 0`,
		`lent_job_number{slot="1"} == 1`, `lent_job_sweeps == 30`, fmt.Sprint("lent_job_residual == ", status.Residual),
		fmt.Sprint("lent_job_free_energy == ", *status.FreeEnergy), fmt.Sprint("lent_job_total_defect == ", *status.TotalDefect),
	} {
		p.await(query)
	}

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	jobtest.Must(t, json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard))
	queries := regexp.MustCompile(`lent_\w+`).FindAllString(read(t, "alerts.yaml"), -1)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$job", "lent", "$__rate_interval", "1m", "$__range", "1h").Replace(target.Expr))
		}
	}
	if len(queries) < 30 {
		t.Errorf("only %d queries were found", len(queries))
	}
	for _, query := range queries {
		p.await(query)
	}
	for _, address := range c.addresses {
		lint := exec.Command(promtool, "check", "metrics")
		lint.Stdin = strings.NewReader(fetch("http://" + address.At(transport.HTTPPort) + "/metrics"))
		jobtest.Output(t, lint)
	}
}

func TestMoreJobsBringNoMoreLabels(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	for range 20 {
		_, err := c.Wait(t.Context(), c.submit(t, 5), nil)
		jobtest.Must(t, err)
	}
	var metrics string
	for _, address := range c.addresses {
		metrics += fetch("http://" + address.At(transport.HTTPPort) + "/metrics")
	}
	if slots := strings.Count(metrics, "lent_job_sweeps{"); slots != 16 || !strings.Contains(metrics, `lent_job_number{slot="4"} 20`) {
		t.Errorf("20 jobs have %d slots:\n%s", slots, metrics)
	}
}
