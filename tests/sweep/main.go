// Sweep looks for cliffs. It times every op, reducer, pair of targets and
// dtype at width 64, forward and backward, and prints each one's time per byte
// as a multiple of that of copy_u_sum in f32.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
	"time"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/runtime"
)

const (
	width = 64
	// A first timing above suspect may be noise, so it is taken again with more care.
	suspect, cliff = 2.2, 3.0
)

// Even 16-bit features take 38 MB on this graph.
var spec = synthetic.Spec{Nodes: 300_000, Edges: 1_500_000}

type result struct {
	name  string
	ratio float64
}

type sweep struct {
	graph     *graph.Graph
	yardstick *workload.Run
	// recent holds the yardstick's latest timings, which follow the machine's drift.
	recent []time.Duration
	arrays map[string]*ndarray.Array
}

func main() {
	log.SetFlags(log.Ltime)
	pattern := flag.String("only", "", `regular expression that selects combinations, named as in "u_mul_e_max bf16 both"`)
	worst := flag.Int("worst", 20, "how many of the slowest to list")
	flag.Parse()
	selects, err := regexp.Compile(*pattern)
	if err != nil {
		log.Fatal(err)
	}
	results, err := run(context.Background(), selects)
	if err != nil || len(results) == 0 {
		log.Fatal("no results: ", err)
	}
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(b.ratio, a.ratio) })
	cliffs := 0
	for i, r := range results {
		if i < *worst {
			fmt.Printf("%5.2f  %s\n", r.ratio, r.name)
		}
		if r.ratio > cliff {
			cliffs++
		}
	}
	fmt.Printf("%d combinations: median %.2f, worst %.2f, %d above %v\n", len(results), results[len(results)/2].ratio, results[0].ratio, cliffs, cliff)
}

func run(ctx context.Context, selects *regexp.Regexp) (results []result, err error) {
	catalog, err := runtime.Catalog()
	if err != nil {
		return nil, err
	}
	var s sweep
	if s.graph, err = spec.Graph(); err != nil {
		return nil, err
	}
	if s.yardstick, err = (workload.Case{Kernel: "copy_u_sum", Width: width}).Prepare(ctx, s.graph); err != nil {
		return nil, err
	}
	for _, data := range dtype.Floats {
		log.Print(data)
		s.arrays = map[string]*ndarray.Array{}
		for _, kernel := range kernelname.All(catalog.Ops) {
			for _, pass := range []abi.Pass{abi.Forward, abi.GradBoth} {
				name := fmt.Sprint(kernel, " ", data, " ", pass)
				if !selects.MatchString(name) {
					continue
				}
				ratio, err := s.measure(ctx, workload.Case{Kernel: kernel.String(), DType: ndarray.DType(data), Width: width, Pass: pass})
				if err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
				results = append(results, result{name, ratio})
			}
		}
	}
	return results, nil
}

// features reuses arrays, which take longer to fill than to sweep.
func (s *sweep) features(t ndarray.DType, number uint64, dims ...int) (a *ndarray.Array, err error) {
	key := fmt.Sprint(number, dims)
	if s.arrays[key] == nil {
		s.arrays[key], err = synthetic.Features(t, number, dims...)
	}
	return s.arrays[key], err
}

func (s *sweep) measure(ctx context.Context, c workload.Case) (ratio float64, err error) {
	run, err := c.PrepareWith(ctx, s.graph, s.features)
	if err != nil {
		return 0, err
	}
	// The first call builds what it needs, so it may pass, but cannot fail, the combination.
	for _, repeats := range []int{1, 1, 5} {
		times, err := workload.Repeat(repeats, 0, func() error { return run.Do(ctx) })
		if err != nil {
			return 0, err
		}
		yard, err := workload.Repeat(repeats, 0, func() error { return s.yardstick.Do(ctx) })
		if err != nil {
			return 0, err
		}
		s.recent = append(s.recent[max(len(s.recent)+repeats-5, 0):], yard...)
		perByte := workload.Median(times).Seconds() / float64(run.EdgeBytes)
		if ratio = perByte / (workload.Median(s.recent).Seconds() / float64(s.yardstick.EdgeBytes)); ratio < suspect {
			break
		}
	}
	return ratio, nil
}
