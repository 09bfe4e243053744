package k8s

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
)

// enclosed is set once the tests have network, mount and process namespaces of their own,
// so that they reach nothing else, and nothing of theirs outlives them.
const enclosed = "TEST_ENCLOSED"

// The control plane listens on the bridge that joins the pods.
const (
	subnet           = "10.88.0."
	apiHost, apiPort = subnet + "1", "6443"
)

func TestMain(m *testing.M) {
	if os.Getenv(enclosed) == "" {
		again := exec.Command("/proc/self/exe", os.Args[1:]...)
		again.Env, again.Stdout, again.Stderr = append(os.Environ(), enclosed+"=1"), os.Stdout, os.Stderr
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		if _ = again.Run(); again.ProcessState != nil {
			os.Exit(again.ProcessState.ExitCode())
		}
	}
	os.Exit(m.Run())
}

// control is a real etcd and kube-apiserver.
type control struct {
	t                 *testing.T
	dir, token        string
	config, authority string
	client            http.Client
}

func (c *control) write(path string, text []byte) string {
	jobtest.Must(c.t, os.MkdirAll(filepath.Dir(path), 0o755))
	jobtest.Must(c.t, os.WriteFile(path, text, 0o644))
	return path
}

// run runs a command line that has no spaces within its words.
func (c *control) run(format string, args ...any) string {
	c.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	return jobtest.Output(c.t, c.command(words[0], words[1:]...))
}

func (c *control) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(jobtest.Program(c.t, program), args...)
	cmd.Env = []string{"KUBECONFIG=" + c.config, "HOME=" + c.dir}
	return cmd
}

func startControl(t *testing.T) *control {
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "ip", "tc", "chroot"} {
		jobtest.Program(t, program)
	}
	if os.Getenv(enclosed) == "" {
		t.Skip("only root may make network namespaces")
	}
	c := &control{t: t, dir: t.TempDir(), token: rand.Text()}
	at := func(name string) string { return filepath.Join(c.dir, name) }
	c.config, c.authority = at("kubeconfig"), at("certificates/apiserver.crt")
	jobtest.Must(t, syscall.Mount("proc", "/proc", "proc", 0, ""))
	jobtest.Must(t, syscall.Mount("run", "/run", "tmpfs", 0, ""))
	for _, line := range []string{"link set lo up", "link add name pods type bridge", "address add " + apiHost + "/24 dev pods", "link set pods up"} {
		c.run("ip %s", line)
	}
	t.Cleanup(func() { c.run("ip link delete pods") })

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	jobtest.Must(t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	jobtest.Must(t, err)
	signer := c.write(at("signer.pem"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}))
	c.write(c.config, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin", "namespace": "lent"}}],
		"clusters": [{"name": "test", "cluster": {"server": "https://%s:%s", "certificate-authority": %q}}],
		"users": [{"name": "admin", "user": {"token": %q}}]}`, apiHost, apiPort, c.authority, c.token))
	jobtest.Daemon(t, c.command("etcd", "--data-dir=/run/etcd"))
	jobtest.Daemon(t, c.command("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir="+at("certificates"),
		"--bind-address="+apiHost, "--advertise-address="+apiHost, "--secure-port="+apiPort, "--endpoint-reconciler-type=none",
		"--authorization-mode=RBAC", "--token-auth-file="+c.write(at("tokens"), []byte(c.token+",admin,1,system:masters")),
		"--service-account-key-file="+signer, "--service-account-signing-key-file="+signer, "--service-account-issuer=test",
		"--service-cluster-ip-range=10.89.0.0/24"))
	jobtest.Eventually(t, "the API server", func() bool {
		authorities := x509.NewCertPool()
		text, _ := os.ReadFile(c.authority)
		c.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}}
		if !authorities.AppendCertsFromPEM(text) {
			return false
		}
		_, err := c.call(http.MethodGet, "/readyz", "")
		return err == nil
	})
	return c
}

func (c *control) call(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, "https://"+apiHost+":"+apiPort+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if request.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s", method, path, bytes.TrimSpace(answer))
	}
	return answer, err
}

const core = "/api/v1/namespaces/lent/"

// ask returns the answer to a request that must succeed.
func ask[T any](c *control, method, path, body string) (value T) {
	c.t.Helper()
	answer, err := c.call(method, path, body)
	jobtest.Must(c.t, err)
	jobtest.Must(c.t, json.Unmarshal(answer, &value))
	return value
}
