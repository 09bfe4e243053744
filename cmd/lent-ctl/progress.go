package main

import (
	"context"
	"fmt"
	"io"
	"math"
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
	drawEvery = 100 * time.Millisecond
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
				progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
		}
		p.bar.Describe(text)
		_ = p.bar.Set(int(share * barSteps))
	case !p.terminal && waited >= lineEvery:
		p.shown = time.Now()
		if share > 0 {
			text += fmt.Sprintf(": %.0f%%", math.Floor(100*share))
		}
		fmt.Fprintln(p.out, text)
	}
}

// clear takes the bar off the screen.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// await returns what work does, and shows its status meanwhile. If ctx ends first, work is left to end with the process.
func await[T any](ctx context.Context, out io.Writer, status func() factornode.Status, work func() (T, error)) (T, error) {
	var value, none T
	ended := make(chan error, 1)
	if ctx.Err() == nil {
		go func() {
			var err error
			value, err = work()
			ended <- err
		}()
	}
	progress, ticker := newProgress(out), time.NewTicker(drawEvery)
	defer progress.clear()
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			return value, err
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case <-ticker.C:
			progress.show(status())
		}
	}
}

// doing is the status of work that cannot tell how far it is.
func doing(what string) func() factornode.Status {
	return func() factornode.Status { return factornode.Status{Method: what} }
}
