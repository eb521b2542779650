package main

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/edgewise/edgewise/internal/workload/exchange"
)

//go:embed python/*.py
var peerScripts embed.FS

// environments lists the conda-forge packages of each Python environment.
var environments = map[string][]string{
	"dgl": {"python=3.11", "dgl=2.3.0=py311*", "torchdata<0.10"},
	"torch": {"python=3.11", "pytorch-cpu=2.8", "pytorch_sparse", "pytorch_scatter", "pytorch_geometric",
		"python-graphblas", "scipy", "safetensors", "pandas", "pyarrow", "scikit-learn",
		"onnx", "onnxscript", "onnxruntime=*=*cpu*"},
	// conda-forge builds pyg-lib for no later PyTorch.
	"pyglib": {"python=3.11", "pytorch-cpu=2.7", "pyg-lib", "pytorch_sparse", "pytorch_geometric",
		"pandas", "pyarrow", "scikit-learn", "safetensors"},
}

// python returns an environment's interpreter, and a folder with the scripts.
func (a *arena) python(ctx context.Context, env string) (interpreter, scripts string, err error) {
	interpreter, err = install(ctx, a.envs, env)
	return interpreter, filepath.Join(a.scratch, "python"), err
}

// install returns an environment's interpreter, installing it on first use.
func install(ctx context.Context, root, env string) (string, error) {
	prefix := filepath.Join(root, env)
	interpreter := filepath.Join(prefix, "bin", "python")
	if _, err := os.Stat(interpreter); err == nil {
		return interpreter, nil
	}
	log.Printf("installing the %s environment in %s", env, prefix)
	create := exec.CommandContext(ctx, "micromamba", append([]string{"create", "-y", "-q", "-p", prefix, "-c", "conda-forge"}, environments[env]...)...)
	create.Stdout, create.Stderr = os.Stderr, os.Stderr
	if err := create.Run(); err != nil {
		return "", fmt.Errorf("installing the peers needs micromamba: %w", err)
	}
	return interpreter, nil
}

// A server is a process that is timed. It is paused between requests, so that its
// spinning threads take no time from whoever is being measured.
type server struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

// A process says which server runs a contestant.
type process struct {
	// env is the Python environment.
	env string
	// isSerial gives the process one thread.
	isSerial bool
	// isONNX keeps the spinning threads of ONNX Runtime and of PyTorch apart.
	isONNX bool
	// hasLargeArrays tunes the allocator for few large arrays, and not for many small objects.
	hasLargeArrays bool
}

// requestServer runs our own side of the cases with requests.
var requestServer = process{}

func (a *arena) startServer(ctx context.Context, p process) (*server, error) {
	if p == requestServer {
		return start(exec.CommandContext(ctx, a.requestBinary()))
	}
	interpreter, scripts, err := a.python(ctx, p.env)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, interpreter, "-W", "ignore", filepath.Join(scripts, "server.py"))
	threads := fmt.Sprint(a.threads)
	if p.isSerial {
		threads = "1"
	}
	cmd.Env = append(os.Environ(), "DGLBACKEND=pytorch", "OMP_NUM_THREADS="+threads, "MKL_NUM_THREADS="+threads,
		// Without these, the peers pay for page faults on every call.
		"MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=17179869184")
	if p.env == pyg.env {
		cmd.Env = append(cmd.Env, a.inductorSettings()...)
	}
	var tunables []string
	if a.hugePages {
		tunables = append(tunables, "glibc.malloc.hugetlb=1")
	}
	if p.hasLargeArrays {
		// Cached slivers keep glibc from reusing an aligned block, and the heap then grows for many calls.
		tunables = append(tunables, "glibc.malloc.tcache_count=0", "glibc.malloc.mxfast=0")
	}
	cmd.Env = append(cmd.Env, "GLIBC_TUNABLES="+strings.Join(tunables, ":"))
	return start(cmd)
}

// askContestant passes a request to our own process, which it builds and starts for each case.
// The contestant can import the trainer, as this program cannot.
func (a *arena) askContestant(ctx context.Context, c benchCase, r exchange.Request) (exchange.Reply, error) {
	if a.contestant == nil {
		const source = module + "/cmd/edgewise/internal/contestant"
		binary := filepath.Join(r.Folder, "contestant")
		printed, err := exec.CommandContext(ctx, "go", "build", "-o", binary, source).CombinedOutput()
		if err != nil {
			return exchange.Reply{}, fmt.Errorf("building the contestant: %w\n%s", err, printed)
		}
		a.contestant, err = start(exec.CommandContext(ctx, binary))
		if err != nil {
			return exchange.Reply{}, err
		}
	}
	r.Peer = us
	r.Threads = a.threads
	if c.needsCora {
		r.Cora = a.cora
	}
	return a.contestant.ask(r)
}

func (a *arena) stopContestant() error {
	s := a.contestant
	if s == nil {
		return nil
	}
	a.contestant = nil
	return s.stop()
}

func start(cmd *exec.Cmd) (*server, error) {
	cmd.Stderr = os.Stderr
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &server{cmd, requests, json.NewDecoder(replies)}, nil
}

func (s *server) ask(r exchange.Request) (exchange.Reply, error) {
	var answer exchange.Reply
	if err := errors.Join(resume(s.cmd.Process), json.NewEncoder(s.requests).Encode(r)); err != nil {
		return answer, err
	}
	if err := s.replies.Decode(&answer); err != nil {
		return answer, fmt.Errorf("no reply from %s: %w", filepath.Base(s.cmd.Path), err)
	}
	if answer.Error != "" {
		return answer, fmt.Errorf("%s: %s", r.Peer, answer.Error)
	}
	return answer, pause(s.cmd.Process)
}

func (s *server) stop() error {
	return errors.Join(resume(s.cmd.Process), s.requests.Close(), s.cmd.Wait())
}
