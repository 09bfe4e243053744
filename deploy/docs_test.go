package deploy

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/transport"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^(<!-- not run: [^\n]+ -->\n)?```sh\n(.*?)^```")
	// usualPort matches those that the docs give to nodes.
	usualPort = regexp.MustCompile(`\b47[1-9]0\b`)
)

// startNode is what a reader has done before a page that submits jobs. The trap ends whatever the page has started.
const (
	prologue  = "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\nlent-ctl examples\n"
	startNode = "lent-node --listen 127.0.0.1:4790 &\nexport LENT_SERVER=127.0.0.1:4790\nuntil lent-ctl nodes; do sleep 0.1; done\n"
)

func TestDocsShowCommandsThatWork(t *testing.T) {
	programs := t.TempDir()
	jobtest.Output(t, exec.Command("go", "build", "-o", programs, module+"/cmd/..."))
	pages, err := filepath.Glob("../docs/*.md")
	jobtest.Must(t, err)
	ran := 0
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		jobtest.Must(t, err)
		script := ""
		for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
			if block[1] == "" {
				script += block[2]
			}
		}
		if script != "" {
			ran++
			t.Run(filepath.Base(page), func(t *testing.T) { follow(t, programs, script) })
		}
	}
	if ran == 0 {
		t.Error("no page has a command")
	}
}

// follow runs the commands of a page in an empty home, on ports that nobody else has.
func follow(t *testing.T, programs, script string) {
	if strings.Contains(script, "lent-ctl submit") && !strings.Contains(script, "lent-node") {
		script = startNode + script
	}
	ports := map[string]string{}
	script = usualPort.ReplaceAllStringFunc(prologue+script, func(usual string) string {
		if ports[usual] == "" {
			address, claim, err := transport.ReserveLoopback()
			jobtest.Must(t, err)
			t.Cleanup(func() { jobtest.Must(t, claim.Close()) })
			_, ports[usual], _ = strings.Cut(string(address), ":")
		}
		return ports[usual]
	})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euxo", "pipefail", "-c", script)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + programs + string(os.PathListSeparator) + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	jobtest.Output(t, cmd)
}
