package deploy

import (
	"debug/macho"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
)

const module, version = "github.com/lent-inference/lent", "v0.7.1"

// user is someone in an empty folder outside the repository.
type user struct {
	t         *testing.T
	dir, repo string
	env       []string
}

func newUser(t *testing.T) *user {
	if !jobtest.Thorough() {
		t.Skip("it builds lent several times: set LENT_TEST_ALL")
	}
	t.Parallel()
	repo, err := filepath.Abs("..")
	jobtest.Must(t, err)
	return &user{t: t, dir: t.TempDir(), repo: repo, env: []string{"REPO=" + repo, "MODULE=" + module, "TAG=" + version}}
}

// types runs a script that must succeed and print each of the phrases.
func (u *user) types(script string, phrases ...string) string {
	u.t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = u.dir, append(os.Environ(), u.env...)
	printed := jobtest.Output(u.t, cmd)
	for _, phrase := range phrases {
		if !strings.Contains(printed, phrase) {
			u.t.Fatalf("%s\ndid not print %q:\n%s", script, phrase, printed)
		}
	}
	return printed
}

// triesOut runs the programs of a folder.
func (u *user) triesOut(programs string) {
	u.t.Helper()
	u.types(`PATH=$PWD/`+programs+`
		lent-ctl version
		lent-node --version
		lent-ctl examples
		lent-ctl run examples/bicycle.bif --observe ride=wobbly
		lent-ctl run examples/models/trend.yaml --out result
		lent-ctl report result`,
		"lent-ctl "+version+" (", "lent-node version "+version, "yes: 0.34686", "result/report.html")
}

func TestAReleaseArchiveWorksAsItIs(t *testing.T) {
	u := newUser(t)
	name := "lent_" + version[1:] + "_" + runtime.GOOS + "_" + runtime.GOARCH
	u.types(`DIST=dist TARGETS="darwin/arm64 $(go env GOOS)/$(go env GOARCH)" $REPO/deploy/release $TAG >/dev/null
		cd dist
		shasum -a 256 -c SHA256SUMS
		for archive in *.tar.gz; do tar -xzf $archive -C ..; done`, name+".tar.gz: OK")
	u.triesOut(name)
	u.types(`cd `+name+`
		source completions/lent-ctl.bash
		source completions/lent-node.bash
		complete -p
		head -n 1 completions/*.zsh completions/*.fish
		grep -A 3 '= github.com/hashicorp/raft$' THIRD-PARTY
		ls LICENSE deploy/k8s/trial deploy/monitoring`,
		"__start_lent-ctl", "__start_lent-node", "#compdef lent-ctl", "fish completion for lent-node", "HashiCorp", "dashboard.json")
	program, err := macho.Open(filepath.Join(u.dir, "lent_"+version[1:]+"_darwin_arm64", "lent-node"))
	jobtest.Must(t, err)
	if jobtest.Must(t, program.Close()); program.Cpu != macho.CpuArm64 {
		t.Errorf("the program for macOS is for %v", program.Cpu)
	}
}

// Git takes the module's URL to a tagged copy of the work tree, and other modules come from those that are here already.
func TestGoInstallsAndImportsATaggedVersion(t *testing.T) {
	u := newUser(t)
	downloads := u.types(`cd $REPO && go mod download && go env GOMODCACHE`) + "/cache/download"
	u.env = append(u.env, "GOBIN="+u.dir+"/bin", "GOMODCACHE="+u.dir+"/modules", "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
		"GOPROXY=file://"+downloads, "GOPRIVATE="+module, "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL="+u.dir+"/gitconfig")
	u.types(`git config --global url.file://$PWD/origin.insteadOf https://$MODULE
		git init -q origin
		cd origin
		git --work-tree=$REPO add -A
		git -c user.name=test -c user.email=test@example.com commit -q -m "The work tree"
		git tag $TAG
		cd ..
		go install $MODULE/cmd/lent-ctl@$TAG $MODULE/cmd/lent-node@$TAG`)
	u.triesOut("bin")

	jobtest.Must(t, os.Mkdir(filepath.Join(u.dir, "mine"), 0o700))
	jobtest.Must(t, os.WriteFile(filepath.Join(u.dir, "mine", "main.go"), []byte(`package main

import (
	"context"
	"fmt"

	"`+module+`"
)

func main() {
	model, _ := lent.Load("../examples/bicycle.bif", lent.LoadOptions{})
	_ = model.Observe("ride=wobbly")
	result, _ := lent.Run(context.Background(), model, lent.DefaultOptions())
	fmt.Printf("%.5f", result.Probabilities("puncture")["yes"])
}
`), 0o600))
	u.types(`cd mine && go mod init example.com/mine && go get $MODULE@$TAG && go run .`, "0.34686")
}
