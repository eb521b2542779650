// Command edgewise-beam scores every node of a sharded graph on Apache Beam.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners"

	"github.com/edgewise/edgewise/distributed"
)

func main() {
	o := addFlags(flag.CommandLine)
	flag.Usage = func() { printUsage(flag.CommandLine) }
	flag.Parse()
	beam.Init() // On a worker, it does not return.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	isSignalled := ctx.Err() != nil
	stop()
	switch {
	case err == nil:
	case isSignalled:
		os.Exit(130)
	default:
		fmt.Fprintln(os.Stderr, "edgewise-beam:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o *options) error {
	job, err := o.job(flag.CommandLine)
	if err != nil {
		return err
	}
	job.OnPrism = slices.Contains(prismNames, *runners.Runner)

	pipeline, s := beam.NewPipelineWithRoot()
	scores, err := distributed.Score(ctx, s, job)
	if err != nil {
		return err
	}
	if err := distributed.Write(ctx, s, o.out, scores); err != nil {
		return err
	}

	result, err := execute(ctx, pipeline, o.verbose)
	if err != nil {
		return err
	}
	report(result)
	return nil
}

// report prints the counters, if the runner has returned them.
func report(result beam.PipelineResult) {
	if result == nil {
		return
	}
	megabytes := map[string]float64{}
	for _, counter := range result.Metrics().AllMetrics().Counters() {
		if counter.Namespace() == "edgewise" {
			megabytes[counter.Name()] += float64(counter.Result()) / 1e6
		}
	}
	if len(megabytes) > 0 {
		fmt.Fprintf(os.Stderr, "shuffled %.1f MB of input, %.1f MB of state and %.1f MB of rows\n",
			megabytes["input_bytes"], megabytes["state_bytes"], megabytes["rows_bytes"])
	}
}
