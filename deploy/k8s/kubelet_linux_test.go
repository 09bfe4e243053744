package k8s

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/lent-inference/lent/internal/jobtest"
)

// kubelet stands in for a scheduler, a kubelet and a DNS server. It runs the pods that the real
// controllers make, probes them and reports on them. It acts only while a test waits for something.
type kubelet struct {
	*control
	// programs is the folder that the Dockerfile builds, imagePath where the image has it, and imageEnv its variable.
	programs, imagePath, imageEnv string
	hosts, names                  string
	// throttled has new pods start with a slow link.
	throttled bool
	// all has every process that there has been, and living those whose pods still exist, by UID.
	all    []*process
	living map[string]*process
	count  int
	synced time.Time
}

func startKubelet(c *control) *kubelet {
	k := &kubelet{control: c, programs: filepath.Join(c.dir, "programs"), hosts: c.write(filepath.Join(c.dir, "hosts"), nil), living: map[string]*process{}}
	k.buildImage()
	jobtest.Daemon(c.t, c.command("kube-controller-manager", "--kubeconfig="+c.config, "--leader-elect=false", "--secure-port=0",
		"--controllers=statefulset-controller,job-controller,serviceaccount-controller,garbage-collector-controller,disruption-controller"))
	c.t.Cleanup(func() {
		for _, p := range k.living {
			k.remove(p)
		}
		for _, p := range k.all {
			if text := p.printed(); c.t.Failed() {
				c.t.Logf("%s at %s printed:\n%s", p.Metadata.Name, p.address, text[max(len(text)-2500, 0):])
			}
		}
	})
	return k
}

// buildImage does what the Dockerfile says, but for fetching Go.
func (k *kubelet) buildImage() {
	dockerfile, err := os.ReadFile("../../Dockerfile")
	jobtest.Must(k.t, err)
	found := regexp.MustCompile(`(?s)RUN ([^\n]*) out\n\nFROM scratch\nCOPY --from=build /src/out/ (\S+)\nENV (\S+)\nUSER [1-9]`).FindStringSubmatch(string(dockerfile))
	if found == nil {
		k.t.Fatal("the Dockerfile no longer copies one folder into an empty image, for a user who is not root")
	}
	build := exec.Command("sh", "-c", found[1]+" "+k.programs)
	build.Dir, k.imagePath, k.imageEnv = "../..", found[2], found[3]
	jobtest.Output(k.t, build)
}

// await keeps the pods going until a condition holds.
func (k *kubelet) await(what string, condition func() bool) {
	k.t.Helper()
	jobtest.Eventually(k.t, what, func() bool {
		if time.Since(k.synced) < 200*time.Millisecond {
			return false
		}
		k.sync()
		k.synced = time.Now()
		return condition()
	})
}

// awaitCommand keeps the pods going until a command line has succeeded.
func (k *kubelet) awaitCommand(line string) {
	k.t.Helper()
	words, ended := strings.Fields(line), make(chan error, 1)
	cmd := k.command(words[0], words[1:]...)
	go func() {
		printed, err := cmd.CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%s: %w\n%s", line, err, printed)
		}
		ended <- err
	}()
	k.await(line, func() bool { return len(ended) > 0 })
	jobtest.Must(k.t, <-ended)
}

func (k *kubelet) sync() {
	for _, spec := range ask[struct{ Items []pod }](k.control, http.MethodGet, core+"pods", "").Items {
		path, p := core+"pods/"+spec.Metadata.Name, k.living[spec.Metadata.UID]
		switch deleted := spec.Metadata.DeletionTimestamp != ""; {
		case p == nil && !deleted:
			// Only a pod that is bound gets its grace period.
			ask[struct{}](k.control, http.MethodPost, path+"/binding", fmt.Sprintf(`{"metadata": {"name": %q}, "target": {"name": "host"}}`, spec.Metadata.Name))
			p = k.start(spec)
			k.all, k.living[spec.Metadata.UID] = append(k.all, p), p
		case p == nil:
		case deleted && p.hasEnded():
			k.report(p, path)
			k.remove(p)
			_, err := k.call(http.MethodDelete, path, fmt.Sprintf(`{"gracePeriodSeconds": 0, "preconditions": {"uid": %q}}`, spec.Metadata.UID))
			if err != nil && !strings.Contains(err.Error(), "NotFound") && !strings.Contains(err.Error(), "Conflict") {
				k.t.Fatal(err)
			}
		case deleted && !p.stopping:
			p.stopping, p.ready = true, false
			jobtest.Must(k.t, p.cmd.Process.Signal(syscall.SIGTERM))
		case p.hasEnded():
			k.report(p, path)
		case !p.stopping:
			k.probe(p, path)
		}
	}
	k.publishNames()
}

func (k *kubelet) probe(p *process, path string) {
	wasStarted := p.started
	if p.started = p.started || p.passes(p.StartupProbe); p.started && !p.passes(p.LivenessProbe) {
		k.t.Fatalf("%s failed its liveness probe", p.Metadata.Name)
	}
	if ready := p.started && p.passes(p.ReadinessProbe); ready != p.ready || p.started != wasStarted {
		p.ready = ready
		ask[struct{}](k.control, http.MethodPatch, path+"/status", fmt.Sprintf(
			`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}}`,
			map[bool]string{false: "False", true: "True"}[ready], time.Now().Format(time.RFC3339)))
	}
}

// report tells how a container ended. A node may end only when it is told to, and cleanly.
func (k *kubelet) report(p *process, path string) {
	if p.reported {
		return
	}
	p.reported, p.ready = true, false
	code := p.cmd.ProcessState.ExitCode()
	if p.LivenessProbe != nil {
		if code != 0 || !p.stopping {
			k.t.Fatalf("%s exited with %d", p.Metadata.Name, code)
		}
		return
	}
	ask[struct{}](k.control, http.MethodPatch, path+"/status", fmt.Sprintf(
		`{"status": {"phase": %q, "conditions": [], "containerStatuses": [{"name": %q, "state": {"terminated": {"exitCode": %d}}}]}}`,
		map[bool]string{false: "Failed", true: "Succeeded"}[code == 0], p.Name, code))
}

func (k *kubelet) remove(p *process) {
	// It has mostly ended already.
	_ = p.cmd.Process.Kill()
	<-p.ended
	k.run("ip link delete %s", p.id)
	k.run("ip netns delete %s", p.id)
	jobtest.Must(k.t, syscall.Unmount(p.root, syscall.MNT_DETACH))
	delete(k.living, p.Metadata.UID)
}

// publishNames gives each service's name to the pods that it selects, and a name of its own to each pod of a headless one.
func (k *kubelet) publishNames() {
	type service struct {
		Metadata struct{ Name string }
		Spec     struct {
			ClusterIP                string
			PublishNotReadyAddresses bool
			Selector                 map[string]string
		}
	}
	var names strings.Builder
	for _, s := range ask[struct{ Items []service }](k.control, http.MethodGet, core+"services", "").Items {
		for _, p := range k.all {
			selected := k.living[p.Metadata.UID] != nil && (p.ready || s.Spec.PublishNotReadyAddresses)
			for label, value := range s.Spec.Selector {
				selected = selected && p.Metadata.Labels[label] == value
			}
			if selected {
				fmt.Fprintln(&names, p.address, s.Metadata.Name)
			}
			if selected && s.Spec.ClusterIP == "None" && p.Spec.Subdomain == s.Metadata.Name {
				fmt.Fprintln(&names, p.address, p.Spec.Hostname+"."+p.Spec.Subdomain)
			}
		}
	}
	if names.String() != k.names {
		k.names = names.String()
		k.write(k.hosts, []byte(k.names))
	}
}

// find returns the newest process of the pods whose names start so.
func (k *kubelet) find(name string) (found *process) {
	for _, p := range k.all {
		if strings.HasPrefix(p.Metadata.Name, name) {
			found = p
		}
	}
	return found
}

// unthrottle lifts the limit from every pod's link.
func (k *kubelet) unthrottle() {
	k.throttled = false
	for _, p := range k.living {
		k.run("tc qdisc delete dev %s root", p.id)
	}
}
