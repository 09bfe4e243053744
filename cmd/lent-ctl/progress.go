package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/lent-inference/lent/factornode"
)

const (
	// barAfter keeps a short job from flashing a bar.
	barAfter = 300 * time.Millisecond
	// lineEvery is the time between plain lines, where there is no terminal.
	lineEvery = 5 * time.Second
	barSteps  = 1000
)

// progress shows where a job stands: as a bar on a terminal, and as occasional lines elsewhere.
type progress struct {
	out      io.Writer
	terminal bool
	// shown is when the last line was, or the start.
	shown time.Time
	bar   *progressbar.ProgressBar
}

func newProgress(out io.Writer) *progress {
	file, isFile := out.(*os.File)
	return &progress{out: out, terminal: isFile && term.IsTerminal(int(file.Fd())), shown: time.Now()}
}

// show drops the errors of drawing, which are no reason to stop a job.
func (p *progress) show(status factornode.Status) {
	text := status.Method
	if status.Sweeps > 0 {
		text += fmt.Sprintf(", sweep %d, error %.1e", status.Sweeps, status.Residual)
	}
	share := min(max(status.Progress, 0), 0.999)
	switch waited := time.Since(p.shown); {
	case p.terminal && waited >= barAfter:
		if p.bar == nil {
			p.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(16),
				progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(true))
		}
		p.bar.Describe(text)
		_ = p.bar.Set(int(share * barSteps))
	case !p.terminal && waited >= lineEvery:
		p.shown = time.Now()
		fmt.Fprintf(p.out, "%s: %.0f%%\n", text, 100*share)
	}
}

// clear takes the bar off the screen.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
