package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

var commandFlag = flag.String("edgewise", "", "the command for the cases that run it (default: built from this tree)")

// commandCases runs each side in processes of its own, with Edgewise as the command that users have.
var commandCases = map[string]func(context.Context, *commandRun) (result cell, remark string, err error){
	recommenderCase: compareRecommenders,
	joiningCase:     compareJoining,
}

var commandGroup = group{
	name:  "commands",
	title: "The command on a folder of users, movies and ratings",
	cases: []benchCase{{name: recommenderCase}, {name: joiningCase}},
}

// A commandRun is what such a case works with.
type commandRun struct {
	settings
	// folder is the case's own, and is removed afterwards.
	folder                         string
	edgewise, interpreter, scripts string
}

// measureCase is measure, except for the commandCases.
func (a *arena) measureCase(ctx context.Context, c benchCase) (result cell, err error) {
	compare := commandCases[c.name]
	if compare == nil {
		return a.measure(ctx, c)
	}
	run := &commandRun{settings: a.settings, edgewise: *commandFlag}
	if run.interpreter, run.scripts, err = a.python(ctx, pyg.env); err != nil {
		return nil, err
	}
	if run.folder, err = os.MkdirTemp("", "edgewise-compare"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(run.folder)) }()
	if run.edgewise == "" {
		run.edgewise = filepath.Join(run.folder, "edgewise")
		const command = module + "/cmd/edgewise"
		if _, err := run.output(exec.CommandContext(ctx, "go", "build", "-o", run.edgewise, command)); err != nil {
			return nil, err
		}
	}

	if result, a.remarks[c.name], err = compare(ctx, run); err != nil {
		return nil, err
	}
	_, err = a.server(ctx, pyg.process) // The report asks a server for the peers' versions.
	return result, err
}

// output runs a process with the comparison's number of threads, and returns what it prints.
func (r *commandRun) output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Env = cmd.Environ()
	for _, name := range []string{"GOMAXPROCS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"} {
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d", name, r.threads))
	}
	cmd.Stderr = os.Stderr
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w", cmd, err)
	}
	return printed, nil
}

// script returns the command that runs one of the Python scripts.
func (r *commandRun) script(ctx context.Context, name string, arguments ...string) *exec.Cmd {
	arguments = append([]string{"-W", "ignore", filepath.Join(r.scripts, name+".py")}, arguments...)
	return exec.CommandContext(ctx, r.interpreter, arguments...)
}

// tuned makes a peer keep the memory that it frees, as the servers do, so that it pays for fewer page faults.
func (r *commandRun) tuned(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Environ(), "MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=17179869184")
	if r.hugePages {
		cmd.Env = append(cmd.Env, "GLIBC_TUNABLES=glibc.malloc.hugetlb=1")
	}
	return cmd
}

// decodeOutput runs a script that prints JSON.
func decodeOutput[T any](r *commandRun, cmd *exec.Cmd) (result T, err error) {
	printed, err := r.output(cmd)
	if err == nil {
		err = json.Unmarshal(printed, &result)
	}
	return result, err
}
