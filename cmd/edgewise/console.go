package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// console tells the user what is going on, on standard error. It shows progress only on a terminal.
type console struct {
	stderr     io.Writer
	isTerminal bool
	bar        *progressbar.ProgressBar
}

func newConsole(cmd *cobra.Command) *console {
	file, isFile := cmd.ErrOrStderr().(*os.File)
	return &console{stderr: cmd.ErrOrStderr(), isTerminal: isFile && term.IsTerminal(int(file.Fd()))}
}

// unknownSteps gives a stage a spinner in place of a bar.
const unknownSteps = -1

// begin starts a stage of the work. A fault in showing progress is no reason to stop it, so none is reported.
func (c *console) begin(what string, steps int) {
	if c.end(); c.isTerminal {
		c.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(c.stderr), progressbar.OptionSetDescription(what),
			progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	}
}

func (c *console) step() {
	if c.bar != nil {
		_ = c.bar.Add(1)
	}
}

func (c *console) end() {
	if c.bar != nil {
		_, c.bar = c.bar.Finish(), nil
	}
}

// note passes on what a reader skipped or guessed.
func (c *console) note(about string, notes ...string) {
	for _, text := range notes {
		c.end()
		_, _ = fmt.Fprintf(c.stderr, "note: %s: %s\n", about, asFlags.Replace(text))
	}
}
