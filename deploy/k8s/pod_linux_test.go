package k8s

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lent-inference/lent/internal/jobtest"
)

// pod is the part of a Pod that the stand-in kubelet obeys.
type pod struct {
	Metadata struct {
		Name, UID, DeletionTimestamp string
		Labels                       map[string]string
	}
	Spec struct {
		Hostname, Subdomain, ServiceAccountName string
		SecurityContext                         struct{ RunAsUser, RunAsGroup, FsGroup int }
		Containers                              []container
		Volumes                                 []volume
	}
}

type container struct {
	Name          string
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef         struct{ FieldPath string }
			ResourceFieldRef struct{ Resource string }
		}
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	Resources                                   struct{ Limits map[string]string }
	SecurityContext                             struct{ ReadOnlyRootFilesystem bool }
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, LivenessProbe, ReadinessProbe *probe
}

type probe struct {
	HTTPGet struct{ Path, Port string }
}

type volume struct {
	Name   string
	Secret *struct {
		SecretName  string
		DefaultMode os.FileMode
		Items       []struct{ Key, Path string }
	}
	ConfigMap             *struct{ Name string }
	PersistentVolumeClaim *struct{ ClaimName string }
	// Projected is the token of the service account.
	Projected *struct{}
}

// process is a pod's container: a process with a network namespace and a root of its own.
type process struct {
	pod
	container
	// id is its namespace and the link to that.
	id, address, root, log string
	cmd                    *exec.Cmd
	ended                  chan struct{}

	started, ready, stopping, reported bool
}

// start gives each pod an address that none has had.
func (k *kubelet) start(spec pod) *process {
	k.count++
	p := &process{pod: spec, container: spec.Spec.Containers[0], ended: make(chan struct{})}
	p.id, p.address = fmt.Sprint("pod", k.count), fmt.Sprint(subnet, 1+k.count)
	for _, line := range []string{
		"netns add ID", "link add name ID master pods up type veth peer name eth0 netns ID",
		"-n ID address add " + p.address + "/24 dev eth0", "-n ID link set eth0 up", "-n ID link set lo up",
	} {
		k.run("ip %s", strings.ReplaceAll(line, "ID", p.id))
	}
	if k.throttled {
		k.run("tc qdisc add dev %s root tbf rate 1mbit burst 256kb latency 2s", p.id)
	}
	p.root = k.makeRoot(p)
	user := spec.Spec.SecurityContext
	p.cmd = k.command("ip", slices.Concat(
		[]string{"netns", "exec", p.id, jobtest.Program(k.t, "chroot"), fmt.Sprintf("--userspec=+%d:+%d", user.RunAsUser, user.RunAsGroup), p.root},
		p.Command, p.Args)...)
	p.cmd.Env, p.log = p.environment(k), filepath.Join(k.dir, p.id+".log")
	log, err := os.Create(p.log)
	jobtest.Must(k.t, err)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	jobtest.Must(k.t, p.cmd.Start())
	jobtest.Must(k.t, log.Close())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	return p
}

func (p *process) environment(k *kubelet) []string {
	env := []string{k.imageEnv, "KUBERNETES_SERVICE_HOST=" + apiHost, "KUBERNETES_SERVICE_PORT=" + apiPort}
	known := map[string]string{}
	for _, variable := range p.Env {
		value := regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(variable.Value, func(reference string) string { return known[reference] })
		if from := variable.ValueFrom; from.FieldRef.FieldPath == "metadata.name" {
			value = p.Metadata.Name
		} else if resource, limit := strings.CutPrefix(from.ResourceFieldRef.Resource, "limits."); limit {
			amount, err := humanize.ParseBytes(p.Resources.Limits[resource])
			jobtest.Must(k.t, err)
			value = strconv.FormatUint(amount, 10)
		}
		known["$("+variable.Name+")"], env = value, append(env, variable.Name+"="+value)
	}
	return env
}

// makeRoot has the image and the volumes. Names are looked up in /etc/hosts alone, which all pods share.
func (k *kubelet) makeRoot(p *process) string {
	root := filepath.Join(k.dir, p.id)
	k.write(filepath.Join(root, "etc/nsswitch.conf"), []byte("hosts: files\n"))
	sources := [][2]string{{root, root}, {k.hosts, k.write(filepath.Join(root, "etc/hosts"), nil)}, {k.programs, filepath.Join(root, k.imagePath)}}
	for _, mount := range p.VolumeMounts {
		at := slices.IndexFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })
		sources = append(sources, [2]string{k.fill(p, p.Spec.Volumes[at]), filepath.Join(root, mount.MountPath)})
	}
	for _, pair := range sources {
		if pair[0] != k.hosts {
			jobtest.Must(k.t, os.MkdirAll(pair[1], 0o755))
		}
		jobtest.Must(k.t, syscall.Mount(pair[0], pair[1], "", syscall.MS_BIND, ""))
	}
	if p.SecurityContext.ReadOnlyRootFilesystem {
		jobtest.Must(k.t, syscall.Mount("", root, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	}
	return root
}

// fill returns the folder of a volume, which belongs to root and to the pod's group.
func (k *kubelet) fill(p *process, v volume) string {
	dir, files, mode := filepath.Join(k.dir, p.id+"-"+v.Name), map[string][]byte{}, os.FileMode(0o644)
	switch {
	case v.PersistentVolumeClaim != nil:
		dir = filepath.Join(k.dir, v.PersistentVolumeClaim.ClaimName)
	case v.Secret != nil:
		secret := ask[struct{ Data map[string][]byte }](k.control, http.MethodGet, core+"secrets/"+v.Secret.SecretName, "")
		for _, item := range v.Secret.Items {
			files[item.Path], mode = secret.Data[item.Key], v.Secret.DefaultMode
		}
	case v.ConfigMap != nil:
		for name, text := range ask[struct{ Data map[string]string }](k.control, http.MethodGet, core+"configmaps/"+v.ConfigMap.Name, "").Data {
			files[name] = []byte(text)
		}
	case v.Projected != nil:
		authority, err := os.ReadFile(k.authority)
		jobtest.Must(k.t, err)
		issued := ask[struct{ Status struct{ Token string } }](k.control, http.MethodPost, core+"serviceaccounts/"+p.Spec.ServiceAccountName+"/token", "{}")
		files = map[string][]byte{"ca.crt": authority, "namespace": []byte("lent"), "token": []byte(issued.Status.Token)}
	}
	jobtest.Must(k.t, os.MkdirAll(dir, 0o755))
	own := func(path string, mode os.FileMode) {
		jobtest.Must(k.t, os.Chown(path, 0, p.Spec.SecurityContext.FsGroup))
		jobtest.Must(k.t, os.Chmod(path, mode))
	}
	own(dir, 0o775)
	for name, content := range files {
		own(k.write(filepath.Join(dir, name), content), mode)
	}
	return dir
}

// passes tells whether the probe succeeds now, as one that a container lacks does.
func (p *process) passes(check *probe) bool {
	if check == nil {
		return true
	}
	for _, port := range p.Ports {
		if port.Name == check.HTTPGet.Port {
			client := http.Client{Timeout: 5 * time.Second}
			response, err := client.Get(fmt.Sprintf("http://%s:%d%s", p.address, port.ContainerPort, check.HTTPGet.Path))
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}
	}
	return false
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) printed() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}
