package k8s

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/cluster"
	"github.com/lent-inference/lent/internal/jobtest"
)

// apply applies a folder, after replacing in what it renders each old text by a new one.
func (c *control) apply(folder string, oldNew ...string) error {
	cmd := c.command("kubectl", "apply", "--warnings-as-errors", "-f", "-")
	cmd.Stdin = strings.NewReader(strings.NewReplacer(oldNew...).Replace(c.run("kubectl kustomize %s", folder)))
	if printed, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", folder, err, printed)
	}
	return nil
}

// operator is someone with the client's credentials, outside the cluster, who knows no name within it.
type operator struct {
	*kubelet
	keys string
}

// ctl reaches the loopback of one pod, as kubectl port-forward does.
func (o operator) ctl(line string) string {
	o.t.Helper()
	for _, p := range o.all {
		if p.ready && p.LivenessProbe != nil {
			return o.run("ip netns exec %s %s/lent-ctl %s --server 127.0.0.1:4710 --credentials %s/client.pem", p.id, o.programs, line, o.keys)
		}
	}
	o.t.Fatal("no pod is ready")
	return ""
}

func decode[T any](t *testing.T, text string) (value T) {
	jobtest.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

// members returns the sorted ids of the nodes, after checking that there are that many, alive and sized by their limits.
func (o operator) members(count int) (ids []string) {
	o.t.Helper()
	nodes := decode[[]cluster.NodeStatus](o.t, o.ctl("nodes --json"))
	for _, node := range nodes {
		if ids = append(ids, node.ID); len(nodes) != count || !node.Alive || node.Threads != 1 || node.Memory != 3<<28 {
			o.t.Fatalf("want %d nodes with a thread and three quarters of 1 GiB, got %+v", count, nodes)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func (o operator) awaitRollout() {
	o.t.Helper()
	o.awaitCommand("kubectl rollout status statefulset/lent-voter statefulset/lent-worker")
}

func (o operator) awaitPods(count int) {
	o.t.Helper()
	o.await(fmt.Sprint(count, " nodes that are ready"), func() bool {
		nodes := 0
		for _, p := range o.living {
			if p.LivenessProbe != nil && !p.ready {
				return false
			} else if p.LivenessProbe != nil {
				nodes++
			}
		}
		return nodes == count
	})
}

func TestKubernetes(t *testing.T) {
	c := startControl(t)
	c.run("kubectl apply -f base/namespace.yaml")

	// No controller runs yet, so these make no pods.
	folders, err := filepath.Glob("*/kustomization.yaml")
	if err != nil || len(folders) < 4 {
		t.Fatalf("%v, %v", folders, err)
	}
	for _, file := range folders {
		c.run("kubectl apply --warnings-as-errors -k %s", filepath.Dir(file))
		c.run("kubectl delete statefulsets,jobs --all")
	}
	if err := c.apply("trial", "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true"); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
		t.Fatalf("a pod that is not restricted gave %v", err)
	}
	c.run("kubectl delete statefulsets --all")

	o := operator{startKubelet(c), filepath.Join(c.dir, "keys")}
	c.run("%s/lent-ctl init %s", o.programs, o.keys)
	c.run("kubectl create secret generic lent-credentials --from-file=%s/node.pem --from-file=%[1]s/client.pem", o.keys)
	o.throttled = true
	c.run("kubectl apply -k trial")
	o.awaitPods(4)

	// On slow links these sweeps outlast the restarts. The damping keeps the job from converging sooner.
	flags := []string{"--method=loopy", "--set=side=24", "--grain=200", "--tolerance=0", "--sweeps=5000", "--damping=0.999"}
	jobtest.Must(t, c.apply("example", "--method=loopy", strings.Join(flags, "\n        - ")))
	o.await("the job to be submitted", func() bool {
		return o.find("lent-example") != nil && strings.Contains(o.find("lent-example").printed(), "submitted")
	})
	restartDuringAJob(o)
	scaleDuringAJob(o)
	o.unthrottle()

	// With --tolerance 0 the client exits with 3, which must fail the Job at once.
	o.awaitCommand("kubectl wait --for=condition=failed job/lent-example --timeout=90s")
	if p := o.find("lent-example"); p.cmd.ProcessState.ExitCode() != 3 || o.run("kubectl get job lent-example -o jsonpath={.status.failed}") != "1" {
		t.Fatalf("the Job's last pod ended with %v", p.cmd.ProcessState)
	}
	switchOffAndOn(o)
	compareWithALocalRun(o, flags)

	c.run("kubectl delete job lent-example")
	o.ctl("rm magnet")
	c.run("kubectl apply -k example")
	o.awaitCommand("kubectl wait --for=condition=complete job/lent-example --timeout=90s")
	if page, err := os.ReadFile(o.ctl("report magnet --out " + c.dir)); err != nil || !strings.Contains(string(page), "lent-voter-1.lent-nodes:4710") {
		t.Errorf("the example's report does not tell where it ran: %v", err)
	}
}

func restartDuringAJob(o operator) {
	before, processes := o.members(4), len(o.all)
	o.run("kubectl rollout restart statefulset/lent-voter statefulset/lent-worker")
	o.awaitRollout()
	o.awaitPods(4)
	if after := o.members(4); !slices.Equal(before, after) || len(o.all) < processes+4 {
		o.t.Fatalf("%d restarts changed the members from %v to %v", len(o.all)-processes, before, after)
	}
}

// scaleDuringAJob takes away two workers at once, which have become voters by then.
func scaleDuringAJob(o operator) {
	o.run("kubectl scale statefulset/lent-worker --replicas=2")
	o.awaitPods(5)
	o.members(5)
	o.run("kubectl scale statefulset/lent-worker --replicas=0")
	o.awaitPods(3)
	o.members(3)
}

func switchOffAndOn(o operator) {
	before := o.members(3)
	o.run("kubectl scale statefulset/lent-voter --replicas=0")
	o.awaitPods(0)
	o.run("kubectl scale statefulset/lent-voter --replicas=3")
	o.awaitPods(3)
	if after := o.members(3); !slices.Equal(before, after) {
		o.t.Fatalf("the members were %v, and are %v", before, after)
	}
}

func compareWithALocalRun(o operator, flags []string) {
	ctl, there, here := filepath.Join(o.programs, "lent-ctl"), filepath.Join(o.dir, "there"), filepath.Join(o.dir, "here")
	// Both exit with 3, and a file that either fails to write is missed below.
	_ = o.command(ctl, append([]string{"run", "example/magnet.yaml", "--out", here}, flags...)...).Run()
	_ = o.command(ctl, "results", "magnet", "--out", there, "--server", o.find("lent-voter").address+":4710", "--credentials", o.keys+"/client.pem").Run()
	read := func(dir, name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		jobtest.Must(o.t, err)
		return string(text)
	}
	if read(there, "probabilities.csv") != read(here, "probabilities.csv") {
		o.t.Error("the result differs from that of a local run")
	}
	epochs := decode[lent.Summary](o.t, read(there, "summary.json")).Epochs
	// A voter that restarts hands its cells on at a checkpoint, so the job has an epoch without it.
	struck := false
	for _, epoch := range epochs[1:] {
		struck = struck || strings.Count(fmt.Sprint(epoch.Placement), "lent-voter-") < 3
	}
	if !struck {
		o.t.Errorf("no restart struck the job: %+v", epochs)
	}
}
