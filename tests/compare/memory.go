package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// peak is a process's most resident memory in kilobytes: once it has started, and at its end.
type peak struct{ idle, total float64 }

// weigh runs one inference in a fresh process for each side. The peer has its allocator's defaults, which give memory back.
func (a *arena) weigh(ctx context.Context, c benchCase, folder string, nodes int) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	interpreter, scripts, err := a.python(ctx, pygSparse.env)
	if err != nil {
		return "", err
	}
	var ours, theirs peak
	for result, cmd := range map[*peak]*exec.Cmd{
		&ours:   exec.CommandContext(ctx, self, "-infer-from", folder),
		&theirs: exec.CommandContext(ctx, interpreter, "-W", "ignore", filepath.Join(scripts, c.script+".py"), folder, c.Kernel, fmt.Sprint(nodes)),
	} {
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		if err == nil {
			_, err = fmt.Sscan(string(out), &result.idle, &result.total)
		}
		if err != nil {
			return "", fmt.Errorf("measuring the peak memory: %w", err)
		}
	}
	return fmt.Sprintf("peak memory %.0f MB against %.0f MB (%.2f); after start-up %.0f against %.0f (%.2f)",
		ours.total/1e3, theirs.total/1e3, ours.total/theirs.total,
		(ours.total-ours.idle)/1e3, (theirs.total-theirs.idle)/1e3, (ours.total-ours.idle)/(theirs.total-theirs.idle)), nil
}

// printPeaks is our side of weigh.
func printPeaks(ctx context.Context, folder string) error {
	idle, err := peakKilobytes()
	infer := inferFrom
	if _, err := os.Stat(filepath.Join(folder, "model.pt2")); err == nil {
		infer = runFrom
	}
	if err == nil {
		err = infer(ctx, folder)
	}
	if err != nil {
		return err
	}
	total, err := peakKilobytes()
	fmt.Println(idle, total)
	return err
}

func peakKilobytes() (string, error) {
	status, err := os.ReadFile("/proc/self/status")
	if match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); match != nil {
		return string(match[1]), nil
	}
	return "", fmt.Errorf("peak memory is measured only on Linux: %w", err)
}
