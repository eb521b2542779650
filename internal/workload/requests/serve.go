package requests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// Serve answers tests/compare until the input ends. It takes the generated packages by their models' names.
func Serve(ctx context.Context, in io.Reader, out io.Writer, packages map[string]Loader) error {
	s := server{packages: packages}
	asked := json.NewDecoder(in)
	for {
		var r exchange.Request
		if err := asked.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply, err := s.answer(ctx, r)
		if err != nil {
			reply = exchange.Reply{Error: err.Error()}
		}
		if err := json.NewEncoder(out).Encode(reply); err != nil {
			return err
		}
	}
}

type server struct {
	packages map[string]Loader

	// The rest belongs to the present case.
	requests []Request
	// results are those of the first contestant, which everyone else's are compared with.
	results [][]float32
	// handlers holds each contestant's handlers, one for each of its goroutines.
	handlers map[string][]Handler
}

func (s *server) answer(ctx context.Context, r exchange.Request) (exchange.Reply, error) {
	switch r.Action {
	case "prepare":
		return s.prepare(ctx, r)
	case "time":
		seconds, err := s.time(ctx, r)
		return exchange.Reply{Seconds: []float64{seconds}}, err
	case "forget":
		*s = server{packages: s.packages}
		runtime.GC()
		return exchange.Reply{}, nil
	}
	return exchange.Reply{}, fmt.Errorf("unknown action %q", r.Action)
}

func (s *server) prepare(ctx context.Context, r exchange.Request) (exchange.Reply, error) {
	m, err := model.Load(filepath.Join(r.Exports, r.Kernel+".pt2"))
	if err != nil {
		return exchange.Reply{}, err
	}
	if s.requests == nil {
		if err := s.begin(ctx, m, r); err != nil {
			return exchange.Reply{}, err
		}
	}
	service, err := s.service(m, r)
	if err != nil {
		return exchange.Reply{}, err
	}
	reply := exchange.Reply{Repeats: Count}
	for range max(r.Callers, 1) {
		handler := service(r.Threads)
		s.handlers[r.Peer] = append(s.handlers[r.Peer], handler)
		if err := s.warm(ctx, handler); err != nil {
			return reply, err
		}
		distance, err := s.distance(ctx, handler)
		if err != nil {
			return reply, err
		}
		reply.Distance = max(reply.Distance, distance)
	}
	reply.Bytes, reply.Allocations, err = s.garbage(ctx, s.handlers[r.Peer][0])
	return reply, err
}

// begin draws the requests, and leaves them in the case's folder with their results.
func (s *server) begin(ctx context.Context, m *model.Model, r exchange.Request) (err error) {
	s.handlers = map[string][]Handler{}
	s.requests, err = Draw(m, r.Kernel, r.Nodes)
	if err != nil {
		return err
	}
	handler := modelService(m)(r.Threads)
	files := map[string]*ndarray.Array{}
	for i, request := range s.requests {
		for j, input := range request {
			files[fmt.Sprintf("request%d_%d", i, j)] = input.Array
		}
		result, err := handler(ctx, request)
		if err != nil {
			return err
		}
		s.results = append(s.results, result)
		files[fmt.Sprint("result", i)], err = ndarray.From(result)
		if err != nil {
			return err
		}
	}
	return exchange.Save(r.Folder, files)
}

func (s *server) service(m *model.Model, r exchange.Request) (Service, error) {
	switch {
	case r.Form == ModelRun:
		return modelService(m), nil
	case r.Form == SessionRun:
		return sessionService(m), nil
	case r.Form == GeneratedPackage && s.packages[r.Kernel] != nil:
		return s.packages[r.Kernel]()
	}
	return nil, fmt.Errorf("this program has no %q for %s", r.Form, r.Kernel)
}

// cycle handles each request once.
func (s *server) cycle(ctx context.Context, handler Handler) error {
	for _, request := range s.requests {
		if _, err := handler(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// warm lets a handler meet the largest request, and lets any autotuner settle.
func (s *server) warm(ctx context.Context, handler Handler) error {
	const cycles = 3
	_, err := workload.Repeat(cycles, 0, func() error { return s.cycle(ctx, handler) })
	return err
}

// distance returns the largest distance of a handler's results from the first contestant's, relative to their norms.
func (s *server) distance(ctx context.Context, handler Handler) (float64, error) {
	worst := 0.0
	for i, want := range s.results {
		got, err := handler(ctx, s.requests[i])
		if err != nil {
			return 0, err
		}
		if len(got) != len(want) {
			return 0, fmt.Errorf("result %d has %d elements, want %d", i, len(got), len(want))
		}
		var difference, size float64
		for j := range want {
			miss := float64(got[j] - want[j])
			difference += miss * miss
			size += float64(want[j]) * float64(want[j])
		}
		worst = max(worst, math.Sqrt(difference/size))
	}
	if math.IsNaN(worst) {
		return 0, errors.New("a result is not a number")
	}
	return worst, nil
}

// garbage returns what a request allocates on average.
func (s *server) garbage(ctx context.Context, handler Handler) (bytes, allocations float64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err = s.cycle(ctx, handler)
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / Count, float64(after.Mallocs-before.Mallocs) / Count, err
}

// time returns the seconds for one cycle of the requests. That is a median, unless the contestant has callers.
func (s *server) time(ctx context.Context, r exchange.Request) (float64, error) {
	handlers := s.handlers[r.Peer]
	if len(handlers) == 0 {
		return 0, errors.New("nothing is prepared")
	}
	turn := time.Duration(r.Seconds * float64(time.Second))
	times := make([][]time.Duration, len(handlers))
	failures := make([]error, len(handlers))
	var callers sync.WaitGroup
	begun := time.Now()
	for i, handler := range handlers {
		cycle := func() error { return s.cycle(ctx, handler) }
		callers.Go(func() { times[i], failures[i] = workload.Repeat(max(r.Calls, 1), turn, cycle) })
	}
	callers.Wait()
	elapsed := time.Since(begun)
	if err := errors.Join(failures...); err != nil {
		return 0, err
	}
	if r.Callers == 0 {
		return workload.Median(times[0]).Seconds(), nil
	}
	return elapsed.Seconds() / float64(len(slices.Concat(times...))), nil
}
