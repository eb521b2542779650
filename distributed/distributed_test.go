package distributed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/distributed/internal/prism"
	"github.com/edgewise/edgewise/distributed/internal/sample"
	"github.com/edgewise/edgewise/model/partition"
	"github.com/edgewise/edgewise/ndarray"
)

func TestMain(m *testing.M) {
	beam.RegisterDoFn(&failingSplit{})
	beam.RegisterDoFn(&failingStep{})
	beam.Init()
	*jobopts.Endpoint, *jobopts.EnvironmentType = sample.Must(prism.Start()), "loopback"
	os.Exit(m.Run())
}

var failures atomic.Int64

// twice does what Prism does not: it lets a first attempt fail at its second block, and makes another.
// It even keeps what the first has sent.
func twice(ctx context.Context, emit func(parcel), attempt func(context.Context, func(parcel)) error) error {
	doomed, cancel := context.WithCancel(ctx)
	defer cancel()
	sent := 0
	err := attempt(doomed, func(p parcel) {
		emit(p)
		if sent++; sent == 2 {
			cancel()
		}
	})
	if errors.Is(err, context.Canceled) {
		failures.Add(1)
	}
	return attempt(ctx, emit)
}

type failingSplit struct{ Fn *splitFn }

func (f *failingSplit) ProcessElement(ctx context.Context, s shard, emit func(parcel)) error {
	return twice(ctx, emit, func(ctx context.Context, emit func(parcel)) error {
		return f.Fn.ProcessElement(ctx, s, emit)
	})
}

type failingStep struct{ Fn *stepFn }

func (f *failingStep) ProcessElement(
	ctx context.Context, key int, held, rows func(*[]byte) bool, emit func(parcel), emitScores func(Scores),
) error {
	allHeld, allRows := slices.Collect(blocks(held)), slices.Collect(blocks(rows))
	return twice(ctx, emit, func(ctx context.Context, emit func(parcel)) error {
		return f.Fn.ProcessElement(ctx, key, iterate(allHeld...), iterate(allRows...), emit, emitScores)
	})
}

func iterate[T any](elements ...T) func(*T) bool {
	return func(next *T) bool {
		if len(elements) == 0 {
			return false
		}
		*next, elements = elements[0], elements[1:]
		return true
	}
}

func TestBundlesThatFailOnce(t *testing.T) {
	for _, name := range []string{"gcn", "gat", "sage_layer_norm"} {
		g := sample.New(t, "../model/testdata/torch2.8/"+name, func(i int) int64 { return int64(i) << 57 })
		out := t.TempDir()
		b := sample.Must(newBuilder(t.Context(), Job{Model: g.Model, Nodes: g.Nodes, Edges: g.Edges, Partitions: 3}))
		b.waves = 2
		b.parDo = func(s beam.Scope, fn any, input beam.PCollection, _ ...beam.Option) []beam.PCollection {
			if split, isSplit := fn.(*splitFn); isSplit {
				return beam.ParDoN(s, &failingSplit{split}, input)
			}
			return beam.ParDoN(s, &failingStep{fn.(*stepFn)}, input)
		}

		pipeline, s := beam.NewPipelineWithRoot()
		sample.Must(0, Write(t.Context(), s, out, b.build(s)))
		sample.Must(beam.Run(t.Context(), "prism", pipeline))
		g.Check(t, out, 3)
		if failed := failures.Swap(0); failed < int64(4+3*(b.plan.Steps()-1)) {
			t.Errorf("%s: only %d attempts failed", name, failed)
		}
	}
}

// flaky is the local file system under the scheme flaky, where one call fails.
type flaky struct {
	filesystem.Interface
	callsLeft *int
}

var errFlaky = errors.New("the disk is away")

func (f flaky) path(name string) (string, error) {
	if *f.callsLeft--; *f.callsLeft == -1 {
		return "", errFlaky
	}
	return strings.TrimPrefix(name, "flaky://"), nil
}

func (f flaky) OpenWrite(ctx context.Context, name string) (io.WriteCloser, error) {
	path, err := f.path(name)
	if err != nil {
		return nil, err
	}
	return f.Interface.OpenWrite(ctx, path)
}

func (f flaky) Rename(_ context.Context, from, to string) error {
	path, err := f.path(from)
	if err != nil {
		return err
	}
	return os.Rename(path, strings.TrimPrefix(to, "flaky://"))
}

func (flaky) Remove(_ context.Context, path string) error { return os.Remove(path) }

func (f flaky) List(ctx context.Context, pattern string) ([]string, error) {
	return f.Interface.List(ctx, strings.TrimPrefix(pattern, "flaky://"))
}

func (f flaky) Size(ctx context.Context, name string) (int64, error) {
	return f.Interface.Size(ctx, strings.TrimPrefix(name, "flaky://"))
}

var callsLeft int

func init() {
	filesystem.Register("flaky", func(ctx context.Context) filesystem.Interface {
		return flaky{local.New(ctx), &callsLeft}
	})
}

func scoresOf(number int) Scores {
	output := sample.Must(ndarray.From([]float64{float64(number)}, 1, 1))
	return Scores{number, partition.Result{Strings: []string{fmt.Sprint("node ", number)}, Output: output}}
}

func TestACommitThatFailsOnce(t *testing.T) {
	// There are two renames, and then the mark.
	for failsAt := range 3 {
		out := t.TempDir()
		write, commit := &writeFn{"flaky://" + out}, &commitFn{"flaky://" + out}
		callsLeft = -1
		written := func(number int) move { return sample.Must(write.ProcessElement(t.Context(), scoresOf(number))) }
		written(1) // The runner has given this attempt up.
		moves := []move{written(0), written(1)}

		callsLeft = failsAt
		err := commit.ProcessElement(t.Context(), 0, iterate(moves...))
		if _, missing := os.Stat(filepath.Join(out, "_SUCCESS")); !errors.Is(err, errFlaky) || missing == nil {
			t.Fatalf("a commit that fails at call %d returns %v, and its mark gives %v", failsAt, err, missing)
		}
		sample.Must(0, commit.ProcessElement(t.Context(), 0, iterate(moves...)))
		if got := fmt.Sprint(sample.Read[string, float64](t, out, 2)); got != "[{node 0 [0]} {node 1 [1]}]" {
			t.Errorf("the output is %s", got)
		}
	}
}

func TestScoresSurviveAShuffle(t *testing.T) {
	none := sample.Must(ndarray.Zeros(ndarray.F32, 0, 3))
	for _, want := range []Scores{
		scoresOf(4),
		{1, partition.Result{Strings: []string{}, Output: none}},
		{2, partition.Result{Integers: []int64{}, Output: none}},
	} {
		got := sample.Must(decodeScores(sample.Must(encodeScores(want))))
		gotText, wantText := fmt.Sprint(got.Output), fmt.Sprint(want.Output)
		got.Output, want.Output = nil, nil
		if !reflect.DeepEqual(got, want) || gotText != wantText {
			t.Errorf("got %v with %s, want %v with %s", got, gotText, want, wantText)
		}
	}
}

func TestBadArguments(t *testing.T) {
	_, s := beam.NewPipelineWithRoot()
	second := func(_ beam.PCollection, err error) error { return err }
	for i, err := range []error{
		second(Score(t.Context(), beam.Scope{}, Job{})),
		second(Score(t.Context(), s, Job{})),
		second(Score(t.Context(), s, Job{Model: "model.pt2"})),
		Write(t.Context(), s, "out", beam.PCollection{}),
		Write(t.Context(), s, "out", beam.Impulse(s)),
	} {
		if !errors.Is(err, edgewise.ErrInvalid) {
			t.Errorf("call %d returns %v", i, err)
		}
	}
}
