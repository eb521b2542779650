package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/serve"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

// service is one use of the serve command. It reads its files as run does.
type service struct {
	execution
	listening
	path, state string
	config      nn.PredictorConfig
	requests    serve.Limits
}

func serveCommand() *cobra.Command {
	var s service
	s.use = binding.WithoutPairs
	cmd := &cobra.Command{
		Use:   "serve MODEL.pt2 [--data DIR] [--input NAME=FILE...]",
		Short: "Answer for nodes and pairs over HTTP, on a graph that takes updates",
		Long: `Serve a model from torch.export.save whose output has a row for each node, or for each pair.
The inputs are those of "edgewise run", without the pairs. Requests need Content-Type: application/json.

  POST /predict       {"nodes": [7, 3]}
  POST /score         {"src": [3], "dst": [7]}
  POST /rank          {"src": 3, "k": 10, "except": "rates"}
  POST /edges         {"src": [3], "dst": [7], "features": {"edge_weight": [0.5]}}
  POST /edges/remove  {"src": [3], "dst": [7]}
  POST /nodes         {"ids": ["carol"], "features": {"x": [[0.1, 0.2]]}}
  POST /features      {"nodes": [7], "features": {"x": [[0.1, 0.2]]}}
  GET  /export, /healthz, /metrics

An update that is answered with 200 is on the disk, and the next start continues from it.
SIGHUP loads the model and its weights again, and keeps the graph.`,
		Example: `  edgewise serve model.pt2 --input x=x.npy --input edge_index=edges.csv
  curl --json '{"nodes": [7, 3]}' localhost:8080/predict`,
		Args: oneArgument("a model's file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			s.path, s.console = args[0], newConsole(cmd)
			defer s.end()
			return s.serve(cmd.Context())
		},
	}
	flags := cmd.Flags()
	s.addDataFlags(cmd)
	addInputFlag(cmd, &s.assignments)
	flags.StringVar(&s.state, "state", "", "folder that keeps the updates, or none (default: MODEL.pt2.state)")
	s.addListenFlags(cmd)
	flags.StringVar(&s.output, "output", "", "which of several outputs is the main one (default: the first)")
	flags.StringVar(&s.weights, "weights", "", "a state dict to use in place of the model's own")
	flags.IntVar(&s.config.Threads, "threads", 1, "most threads on one prediction")
	flags.Int64Var(&s.requests.Body, "max-body", 4<<20, "most bytes in a request")
	flags.IntVar(&s.requests.Batch, "max-batch", 1024, "most nodes or edges in a request")
	flags.IntVar(&s.config.MaxEdges, "max-edges", 1_000_000, "most edges in a prediction's neighbourhood")
	flags.BoolVar(&s.config.SampleHubs, "sample-hubs", false,
		"sample the largest hubs of a neighbourhood that has more, and say so")
	flags.Int64Var(&s.requests.Memory, "max-memory", 0,
		"most bytes for the graph and the predictions (default: 2/3 of the machine's)")
	flags.IntVar(&s.requests.Pending, "max-pending", 128,
		"most predictions that wait or run, and most updates; further ones get 503")
	flags.DurationVar(&s.requests.Timeout, "timeout", time.Second, "longest time for a request to wait and be computed")
	s.addGraphFlags(cmd)
	s.addWeightFlag(cmd)
	s.addTableFlags(cmd)
	return cmd
}

// hangUp is SIGHUP, which has this number on every system, and no name under WebAssembly.
const hangUp = syscall.Signal(1)

func (s *service) serve(ctx context.Context) (err error) {
	config, err := s.serverConfig()
	if err != nil {
		return err
	}
	defer serve.TuneRuntime(s.requests)()
	// These signals end any other command at once.
	reloads := make(chan os.Signal, 1)
	signal.Reset(hangUp)
	signal.Notify(reloads, hangUp)
	defer signal.Stop(reloads)

	server, err := s.start(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal need not wait for the requests in progress.

	listener, err := s.listen(ctx)
	if err != nil {
		return err
	}
	config.Log.Info("serving", "url", "http://"+listener.Addr().String(), "state", cmp.Or(config.State, noState))

	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(ctx, listener) }()
	for {
		select {
		case err := <-stopped:
			return err
		case <-reloads:
			err := server.Reload(ctx, func() (*nn.Predictor, error) { return s.reload(server) })
			s.end()
			if err != nil {
				config.Log.Error("reloading failed, and the old model stays", "error", reason(err))
			} else {
				config.Log.Info("reloaded", "model", s.path)
			}
		}
	}
}

// noState is the value of --state that keeps updates in memory only.
const noState = "none"

// serverConfig checks the flags, before any time is spent on the files.
func (s *service) serverConfig() (c serve.Config, err error) {
	if err := s.settleLimits(); err != nil {
		return c, err
	}
	c.Limits = s.requests
	c.Log = slog.New(slog.NewTextHandler(s.stderr, nil))
	switch {
	case !s.given("state"):
		c.State = s.path + ".state"
	case s.state == "":
		return c, errors.New("--state is empty, want a folder, or none")
	case s.state != noState:
		c.State = s.state
	}
	c.Access, err = s.access()
	return c, err
}

func (s *service) settleLimits() error {
	if !s.given("max-memory") {
		s.requests.Memory = memory.Budget() / 3 * 2
	}
	for _, limit := range []struct {
		flag  string
		value int64
	}{
		{"threads", int64(s.config.Threads)},
		{"max-body", s.requests.Body},
		{"max-batch", int64(s.requests.Batch)},
		{"max-edges", int64(s.config.MaxEdges)},
		{"max-memory", s.requests.Memory},
		{"max-pending", int64(s.requests.Pending)},
		{"timeout", int64(s.requests.Timeout)},
	} {
		if limit.value <= 0 {
			return fmt.Errorf("--%s must be more than 0", limit.flag)
		}
	}
	s.requests.Cores = runtime.GOMAXPROCS(0)
	s.config.MaxBytes = s.requests.PredictionBytes()
	return nil
}

func (s *service) start(ctx context.Context, config serve.Config) (*serve.Server, error) {
	chosen, err := s.loadModel(s.path)
	if err != nil {
		return nil, err
	}
	s.read = nil
	if _, err := s.readInputs(chosen); err != nil {
		return nil, err
	}
	for _, file := range s.read {
		config.Files = append(config.Files, file.path)
	}

	s.begin("compiling", unknownSteps)
	p, err := s.predictor(workload.Inputs(s.inputs))
	if err != nil {
		return nil, err
	}
	if config.Naming, err = serve.Describe(p, s.bound, s.inputs); err != nil {
		return nil, err
	}
	if err := s.checkMappedFiles(); err != nil {
		return nil, err
	}
	// The live graph has its own copy of all that was read.
	s.inputs, s.bound = nil, nil
	debug.FreeOSMemory()

	s.begin("preparing", unknownSteps)
	server, err := serve.New(ctx, p, config)
	s.end()
	if err == nil {
		config.Log.Info("loaded", "model", s.path, "hops", p.Hops())
	}
	return server, err
}

// reload reads the model, its weights, and those of its inputs that are no part of the graph.
func (s *service) reload(server *serve.Server) (_ *nn.Predictor, err error) {
	defer mapped.Arm().Catch(&err)
	s.read = nil
	if _, err := s.loadModel(s.path); err != nil {
		return nil, err
	}
	isConstant := func(in signature.Input) bool { return !slices.Contains(in.Dims, -1) && !server.HasFeatures(in.Name) }
	var constants []workload.Argument
	err = s.withBinding(func(b *binding.Binding) (err error) {
		constants, err = b.Constants(isConstant)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.predictor(append(workload.Inputs(constants), model.Live(server.Graph())))
}

// predictor lets go of the model, whose weights it has copied.
func (s *service) predictor(inputs []model.Input) (*nn.Predictor, error) {
	m := s.model
	s.model = nil
	for _, name := range m.Store().Names() {
		if hasNaN(m.Store().Tensor(name)) {
			return nil, fmt.Errorf("the weights %s have NaN, as those of a model that has diverged", name)
		}
	}
	return m.NewPredictorOf(s.output, s.config, inputs...)
}

func hasNaN(a *ndarray.Array) bool {
	raw := (*strided.Array)(a)
	for i := raw.NextNonFinite(0); i >= 0; i = raw.NextNonFinite(i + 1) {
		if math.IsNaN(strided.LoadFloat(raw.Element(i), raw.Type())) {
			return true
		}
	}
	return false
}
