// Package hazards tests what the process around the library can do to it.
package hazards

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
	"github.com/edgewise/edgewise/shape"
)

// ring is large enough at ringWidth for several workers.
const ringNodes, ringWidth = 1 << 14, 64

func ring() (*graph.Graph, *ndarray.Array) {
	src, dst := make([]int, ringNodes), make([]int, ringNodes)
	for node := range src {
		src[node], dst[node] = node, (node+1)%ringNodes
	}
	return expect.Must(graph.New(ringNodes, src, dst)), expect.Must(ndarray.Ones(ndarray.F32, ringNodes, ringWidth))
}

func errorOf[T any](_ T, err error) error { return err }

func TestKernelsRunUnderSynctest(t *testing.T) {
	g, x := ring()
	square := expect.Must(ndarray.Ones(ndarray.F32, ringWidth, ringWidth))
	// More threads than any other test asks for, so that some helpers do not exist yet.
	const threads = 200
	rounds := 20
	if race.Enabled {
		rounds = 1 // The portable product takes seconds under the race detector.
	}
	compute := func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		for range rounds {
			options := []edgewise.Option{edgewise.Threads(threads), edgewise.Context(ctx)}
			y := expect.Must(edgewise.Reduce(g, edgewise.Sum, edgewise.Src(x), options...))
			expect.Close(t, "the sum", y, x, 0)
			expect.NoError(t, ndarray.MatMul(y, x, square, ndarray.Threads(threads), ndarray.Context(ctx)))
		}
	}
	inBubble := func(t *testing.T) {
		compute(t)
		synctest.Wait()
		time.Sleep(time.Hour)
	}
	synctest.Test(t, inBubble)
	compute(t)
	synctest.Test(t, inBubble)
}

func TestAMappedFileThatShrinksIsAnError(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems need not fault")
	}
	g, ones := ring()
	var content bytes.Buffer
	expect.NoError(t, formats.WriteNpy(&content, ones))
	path := filepath.Join(t.TempDir(), "x.npy")
	expect.NoError(t, os.WriteFile(path, content.Bytes(), 0o644))
	file := expect.Must(formats.Open(path, formats.Options{Map: true}))
	x := expect.Must(file.Array(""))
	expect.NoError(t, file.Close())
	model := expect.Must(nn.NewModel(nn.Settings{Kind: nn.KindGCN, In: ringWidth, Layers: []nn.LayerSize{{Out: 2}}}, 0))
	predictor := expect.Must(nn.NewPredictor(model, g, x, nn.PredictorConfig{}))
	expect.NoError(t, os.Truncate(path, 8192))

	const last = ringNodes - 1
	for _, err := range []error{
		errorOf(edgewise.Reduce(g, edgewise.Sum, edgewise.Src(x), edgewise.Threads(1))),
		errorOf(edgewise.Reduce(g, edgewise.Max, edgewise.Src(x), edgewise.Threads(4))),
		errorOf(x.Clone()),
		errorOf(ndarray.Take(x, []int{last})),
		errorOf(ndarray.At[float32](x, last, 0)),
		errorOf(model.Infer(t.Context(), g, x, 2)),
		errorOf(predictor.Predict(t.Context(), []int{last})),
		formats.WriteCSV(io.Discard, &formats.Table{Values: x}),
		formats.WriteNpy(new(bytes.Buffer), x),
	} {
		expect.Error(t, err, "x.npy was cut short")
	}
	expect.Close(t, "a later sum", expect.Must(edgewise.Reduce(g, edgewise.Sum, edgewise.Src(ones), edgewise.Threads(4))), ones, 0)
}

func TestASecondGoroutineInASessionGetsAnError(t *testing.T) {
	inside, leave := make(chan struct{}), make(chan struct{})
	waits := autodiff.Op{Name: "Wait", Constant: true, Forward: func(c *autodiff.Call) error {
		inside <- struct{}{}
		<-leave
		return c.Output.Fill(7)
	}}
	weight := expect.Must(ndarray.Ones(ndarray.F32, 3))
	args := []autodiff.Arg{autodiff.ArrayArg(expect.Must(ndarray.Ones(ndarray.F32, 3))).Constant()}
	f := func(s *autodiff.Scope) autodiff.Value { return waits.Apply(s.Arg(0)).Mul(s.Param(weight)) }
	session := expect.Must(autodiff.Prepare(f, autodiff.Reverse, args)).NewSession()
	first := make(chan error)
	go func() { first <- errorOf(session.Gradient(t.Context(), args...)) }()

	<-inside
	session.SetThreads(0)
	session.SetSeed(1)
	for _, err := range []error{
		errorOf(session.Run(t.Context(), args...)),
		errorOf(session.Gradient(t.Context(), args...)),
		session.Pullback(t.Context()),
		session.Swap(weight, args[0]),
	} {
		if expect.Error(t, err, "in use by another goroutine"); errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("%v is blamed on the input", err)
		}
	}
	close(leave)
	expect.NoError(t, <-first)
	if got := expect.Floats(session.Grad(weight)); !slices.Equal(got, []float64{7, 7, 7}) {
		t.Errorf("the first goroutine's gradient is %v", got)
	}
}

func TestErrorsSayWhoseFaultTheyAre(t *testing.T) {
	g, x := ring()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	sampler := graph.NewSampler(g)
	sampler.MaxEdges = 1
	edges := func(text string, o formats.Options) error {
		file, err := formats.FromBytes("file", []byte(text), o)
		if err != nil {
			return err
		}
		return errorOf(file.Edges(formats.EdgeOptions{}))
	}
	model := expect.Must(nn.NewModel(nn.Settings{Kind: nn.KindSAGE, In: ringWidth, Layers: []nn.LayerSize{{Out: 2}}}, 0))
	predictor := expect.Must(nn.NewPredictor(model, g, x, nn.PredictorConfig{MaxEdges: 1}))
	const huge = 1 << 30

	for class, errs := range map[error][]error{
		edgewise.ErrInvalid: {
			errorOf(graph.New(2, []int{0}, []int{2})),
			errorOf(sampler.Neighbourhood([]int{-1}, 1)),
			errorOf(ndarray.From([]float32{1}, 2)),
			errorOf(x.Slice(5, 0, 1)),
			errorOf(shape.Broadcast(shape.Shape{2}, shape.Shape{3})),
			errorOf(edgewise.Reduce(g, edgewise.Sum, edgewise.Edge(nil))),
			errorOf(autodiff.Prepare(nil, autodiff.Primal, nil)),
			errorOf(nn.NewModel(nn.Settings{}, 0)),
			errorOf(predictor.Predict(t.Context(), []int{ringNodes})),
			edges("0 x", formats.Options{}),
			edges("", formats.Options{}),
		},
		edgewise.ErrTooLarge: {
			errorOf(ndarray.Zeros(ndarray.F64, huge, huge)),
			errorOf(ndarray.Zeros(ndarray.F64, huge, huge, huge)),
			errorOf(sampler.Neighbourhood([]int{0}, 2)),
			errorOf(predictor.Predict(t.Context(), []int{0, 1})),
			errorOf(nn.NewModel(nn.Settings{Kind: nn.KindGCN, In: huge, Layers: []nn.LayerSize{{Out: huge}}}, 0)),
			edges("0 9", formats.Options{MaxNodes: 5}),
		},
		nil: {
			errorOf(edgewise.Reduce(g, edgewise.Sum, edgewise.Src(x), edgewise.Context(ended))),
			errorOf(formats.Open(filepath.Join(t.TempDir(), "missing"), formats.Options{})),
		},
	} {
		for _, err := range errs {
			for _, known := range []error{edgewise.ErrInvalid, edgewise.ErrTooLarge} {
				if err == nil || errors.Is(err, known) != errors.Is(class, known) {
					t.Errorf("the error %v matches %q: %v", err, known, errors.Is(err, known))
				}
			}
		}
	}
}
