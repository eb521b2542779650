// Package serve puts a predictor and its live graph behind HTTP. docs/serving.md describes the routes.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/state"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/serving"
	"github.com/edgewise/edgewise/nn"
)

// Config completes a predictor to a server.
type Config struct {
	Naming Naming
	Limits Limits
	Access Access
	// State is the folder that keeps the updates. If it is empty, they are lost with the server.
	State string
	// Files names the graph's sources, for the error that a restart on other files gets.
	Files []string
	// Log may be nil.
	Log *slog.Logger
}

// Limits must all be positive. Those of a single prediction are the predictor's own.
type Limits struct {
	// Body is the most bytes in a request, and Batch the most nodes or edges.
	Body  int64
	Batch int
	// Pending is the most predictions that may wait or run, and also the most updates.
	Pending int
	// Cores is the most predictions that run at once.
	Cores int
	// Memory is the most bytes for the graph and the predictions together.
	Memory  int64
	Timeout time.Duration
}

// Server is an http.Handler.
type Server struct {
	mux     *http.ServeMux
	limits  Limits
	access  Access
	log     *slog.Logger
	metrics *metrics

	graph  *live.Graph
	schema *schema
	// candidate is set while a reload tries a model.
	predictor, candidate atomic.Pointer[serving.Predictor]

	predicting, updating *gate
	uploadBudget         atomic.Int64
	exporting            sync.Mutex
	// latestPrediction is when the latest prediction began, in nanoseconds since started.
	started          time.Time
	latestPrediction atomic.Int64

	// The committer is the goroutine that receives from updates. Calling stop ends it.
	updates   chan *update
	stop      context.CancelFunc
	committer sync.WaitGroup
	// These belong to the committer. The store may be nil.
	store     *state.Store
	receipts  state.Receipts
	isFailing bool
	// The committer sets these for others to read.
	receiptBytes atomic.Int64
	isBroken     atomic.Bool
}

// New returns a server for a predictor whose live graph has had no update. The caller must close it.
func New(ctx context.Context, p *nn.Predictor, c Config) (_ *Server, err error) {
	s := &Server{
		mux:        http.NewServeMux(),
		limits:     c.Limits,
		access:     c.Access,
		log:        cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
		graph:      (*live.Graph)(p.Graph()),
		predicting: newGate(c.Limits.Cores, c.Limits.Pending),
		updating:   newGate(c.Limits.Cores, c.Limits.Pending),
		started:    time.Now(),
		updates:    make(chan *update),
	}
	s.predictor.Store((*serving.Predictor)(p))
	s.uploadBudget.Store(c.Limits.uploadShare())
	s.schema, err = newSchema(s.graph, c.Naming)
	if err != nil {
		return nil, err
	}
	// Stored updates may have filled the graph's share, and that must not keep them from being served.
	if err := s.limits.checkRoom(live.AddNodes, s.graphBytes()); err != nil {
		return nil, err
	}

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	if err := s.restore(c); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.prepare(ctx, s.predictor.Load()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.metrics = s.newMetrics()
	s.addRoutes()
	s.committer.Go(func() { s.commitAll(running) })
	return s, nil
}

// restore brings the graph to the state that a folder holds, and keeps the folder for later updates.
func (s *Server) restore(c Config) (err error) {
	if c.State == "" {
		return nil
	}
	initialIDs := state.IDs{}
	for _, k := range s.graph.Kinds() {
		initialIDs[k] = c.Naming.Kinds[k.Name].IDs
	}

	var restored *state.Restored
	s.store, err = state.Open(c.State, state.OriginOf(s.graph, initialIDs, c.Files))
	if err == nil {
		restored, err = s.store.Restore(s.graph)
	}
	if err != nil {
		return fmt.Errorf("cannot continue from the state in %s: %w; --state names another folder, or none",
			c.State, err)
	}
	s.receipts = restored.Receipts
	s.receiptBytes.Store(s.receipts.Bytes())
	return s.addIDs(restored.IDs)
}

// Close releases the state. No request may be in progress.
func (s *Server) Close() error {
	s.stop()
	s.committer.Wait()
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}

// HasFeatures reports whether the graph holds an input of the model as features.
func (s *Server) HasFeatures(name string) bool { return s.graph.Table(name) != nil }

// Graph returns the graph that the predictors read.
// An update that does not come through the server is not stored.
func (s *Server) Graph() *graph.Live { return (*graph.Live)(s.graph) }

// transferTime is what a client gets for sending its request, and for taking an answer or a piece of an export.
const transferTime = 10 * time.Second

// Serve returns when the context has ended, and the requests in progress have been answered.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:        s,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		MaxHeaderBytes: 64 << 10,
		ReadTimeout:    transferTime,
		WriteTimeout:   2*transferTime + s.limits.Timeout,
		IdleTimeout:    2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)))
}
