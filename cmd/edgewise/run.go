package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// execution is one use of the run command.
type execution struct {
	reader
	writer
	assignments          []string
	weights, output      string
	gradOut, gradWeights string
	threads, repeat      int
	reorder              reordering
	isHalved             bool
	device               deviceFlag

	use    binding.Use
	model  *model.Model
	bound  *binding.Binding
	inputs []workload.Argument
	// read lists the files that no output may replace.
	read []role
}

func runModelCommand() *cobra.Command {
	var x execution
	cmd := &cobra.Command{
		Use:   "run MODEL.pt2 [--data DIR] [--input NAME=FILE...] --out FILE",
		Short: "Run a model that PyTorch has exported",
		Long: `Run a model from torch.export.save, such as any of PyG's.

The inputs come from a data set, and --input adds or replaces single ones under the
names that "edgewise info MODEL.pt2" shows. An edge list such as edge_index may be
any graph file. An input that names the same file takes the column of its own name,
or else that file's weights.`,
		Example: `  edgewise run model.pt2 --input x=x.npy --input edge_index=edges.csv --out out.npy
  edgewise run rec.pt2 --data shop --input edge_label_index=pairs.csv --out scores.csv
  edgewise run model.pt2 --input x=x.npy --input edge_index=edges.npy --grad-out g.npy --grad-weights grads.safetensors`,
		Args: oneArgument("a model's file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			x.console = newConsole(cmd)
			defer x.end()
			return x.run(cmd, args[0])
		},
	}
	flags := cmd.Flags()
	x.addDataFlags(cmd)
	addInputFlag(cmd, &x.assignments)
	x.addFlags(cmd)
	flags.StringVar(&x.output, "output", "", "which of several outputs to take (default: the first, or all for safetensors)")
	flags.StringVar(&x.weights, "weights", "", "a state dict to use in place of the model's own")
	flags.StringVar(&x.gradOut, "grad-out", "", "file with the gradient of the output")
	flags.StringVar(&x.gradWeights, "grad-weights", "", "safetensors file for the gradient of each parameter")
	flags.IntVar(&x.threads, "threads", 0, "most threads to use (default: all cores)")
	flags.IntVar(&x.repeat, "repeat", 0, "warm up, run so many times with any gradient, and print the median time")
	x.reorder.addFlag(cmd)
	x.device.addFlag(cmd)
	flags.BoolVar(&x.isHalved, "bf16", false,
		"round gathered features and the factors of wide products to bf16, and add in f32")
	x.addGraphFlags(cmd)
	x.addWeightFlag(cmd)
	x.addTableFlags(cmd)
	return cmd
}

func addInputFlag(cmd *cobra.Command, assignments *[]string) {
	cmd.Flags().StringArrayVar(assignments, "input", nil,
		"NAME=FILE, for an input that the data set lacks or is not to give; FILE:KEY picks an array of an archive")
}

func (x *execution) run(cmd *cobra.Command, path string) (err error) {
	switch {
	case (x.gradOut == "") != (x.gradWeights == ""):
		return errors.New("--grad-out and --grad-weights go together")
	case x.isHalved && x.gradOut != "":
		return errors.New("--bf16 is for inference, and gives no gradients")
	case x.repeat < 0 || x.given("repeat") && x.repeat == 0:
		return fmt.Errorf("--repeat is %d, want 1 or more", x.repeat)
	case x.out == "" && x.gradWeights == "" && x.repeat == 0:
		return errors.New("run needs --out, --grad-weights or --repeat")
	}
	if err := x.checkPaths(x.gradWeights); err != nil {
		return err
	}
	device, err := x.device.open(x.console, x.threads, &x.reorder)
	if err != nil {
		return err
	}
	defer closeDevice(device, &err)
	chosen, err := x.loadModel(path)
	if err != nil {
		return err
	}
	gradient, err := x.readInputs(chosen)
	if err != nil {
		return err
	}
	var seeds []*ndarray.Array
	if gradient != nil {
		seeds = make([]*ndarray.Array, len(x.model.Outputs()))
		seeds[chosen] = gradient
	}
	written := []role{x.result(x.out, "the output"), {path: x.gradWeights, holds: "the gradients"}}
	if err := x.protect(&x.reader, x.idsOf(x.bound.Outputs[chosen]), written, x.read); err != nil {
		return err
	}

	bound, err := device.BindModel(x.model, x.inputs, seeds)
	if err != nil {
		return err
	}
	median, err := x.measure(cmd.Context(), bound.Run)
	if err != nil {
		return err
	}
	results, gradients, err := bound.Results()
	if err == nil {
		err = x.write(cmd, &x.reader, x.files(results, chosen, gradients)...)
	}
	if x.end(); err != nil || x.repeat == 0 {
		return err
	}
	report := cmd.OutOrStdout()
	isPrinted := func(path string) bool { return path != "" && isStandardOutput(path) }
	if isPrinted(x.out) || isPrinted(x.gradWeights) || isPrinted(x.idsOut) {
		report = cmd.ErrOrStderr()
	}
	_, err = fmt.Fprintf(report, "median: %.3f ms\n", median.Seconds()*1e3)
	return err
}

// loadModel returns the number of the chosen output.
func (x *execution) loadModel(path string) (chosen int, err error) {
	x.read = append(x.read, role{path: locate(path).path, holds: "the model"}, role{path: locate(x.weights).path, holds: "the weights"})
	err = x.with(path, func(s source) (err error) {
		x.model, err = model.LoadFrom(s.File)
		return err
	})
	if err == nil && x.weights != "" {
		err = x.with(x.weights, func(s source) error {
			weights, err := s.StateDict(s.member)
			if err != nil {
				return err
			}
			return x.model.Store().LoadFrom(weights)
		})
	}
	if err == nil && x.isHalved {
		x.model, err = x.model.WithBF16()
	}
	if err != nil || x.output == "" {
		return 0, err
	}
	if chosen = slices.Index(portNames(x.model.Outputs()), x.output); chosen < 0 {
		err = fmt.Errorf("--output is %q, want one of %q", x.output, portNames(x.model.Outputs()))
	}
	return chosen, err
}

func portNames(ports []model.Port) (names []string) {
	for _, p := range ports {
		names = append(names, p.Name)
	}
	return names
}

// measure does not count the first calls, which prepare the graph and time the ways of its plans.
func (x *execution) measure(ctx context.Context, run func(context.Context) error) (median time.Duration, err error) {
	x.begin("computing", unknownSteps)
	call := func() error { return run(ctx) }
	if x.repeat == 0 {
		return 0, call()
	}
	if err := workload.Settle(call); err != nil {
		return 0, err
	}
	times, err := workload.Repeat(x.repeat, 0, call)
	if slices.Sort(times); len(times) > 0 {
		median = (times[(len(times)-1)/2] + times[len(times)/2]) / 2
	}
	return median, err
}

func (x *execution) files(results []*ndarray.Array, chosen int, gradients map[string]*ndarray.Array) (files []output) {
	names, result := portNames(x.model.Outputs()), results[chosen]
	file := output{path: x.out, name: names[chosen], table: &formats.Table{Values: result}}
	file.label = x.label(x.bound.Outputs[chosen])
	switch {
	case len(results) == 1 || x.output != "" || x.out == "":
	case x.formatOf(x.out) == "safetensors":
		file.label = nil
		file.archive = map[string]*ndarray.Array{}
		for i, name := range names {
			file.archive[name] = results[i]
		}
	default:
		x.note(x.out, fmt.Sprintf("it has the first of the outputs %q; --output picks another, and .safetensors holds all", names))
	}
	if x.out != "" {
		files = append(files, file)
	}
	if x.gradWeights != "" {
		files = append(files, output{path: x.gradWeights, archive: gradients})
	}
	return files
}
