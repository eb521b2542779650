package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/internal/workload"
)

// reduction is one run of the reduce command.
type reduction struct {
	problem
	writer
	paths, gradPaths           [2]string
	gradOutPath, normalization string
	hops, threads              int
	allHops                    bool
	reorder                    reordering
	device                     deviceFlag

	name     kernelname.Name
	operands []*input
	gradOut  *input
}

var sides = [...]string{"lhs", "rhs"}

func reduceCommand() *cobra.Command {
	var r reduction
	cmd := &cobra.Command{
		Use:   "reduce KERNEL (--graph FILE --lhs FILE [--rhs FILE] | --data DIR) --out FILE",
		Short: "Run a kernel on a graph and its features",
		Long: `Run a kernel on a graph and its features.

Kernels have DGL's names: u is an edge's source, v its destination and e the
edge itself. Without a reducer, the result has a row for each edge. Where an
edge operand has no file, the graph's own weights stand in. With --data, an
operand may name a column, and one of nodes is by default their features.

Files are recognised by their content: edge lists, tables, Parquet, GraphML,
Matrix Market, npy, npz and safetensors, compressed or not.
FILE:NAME picks an array from an archive.`,
		Example: `  edgewise reduce copy_u_mean --graph edges.txt --lhs x.npy --out y.npy

  # Each movie's mean of its viewers' features
  edgewise reduce copy_u_mean --data cinema --relation rates --out movies.csv

  # SGC features
  edgewise reduce copy_u_sum --graph edges.txt --lhs x.npy --out y.npy \
      --undirected --self-loops --normalize sym --hops 2

  # Each account's payers, weighted by amount
  edgewise reduce u_mul_e_sum --graph payments.csv --src-col payer --dst-col payee \
      --weight-col amount --normalize row --lhs accounts.csv --id-col account --out y.csv

  edgewise reduce u_mul_e_sum --graph edges.txt --lhs x.npy --rhs w.npy --out y.npy \
      --grad-out dy.npy --grad-lhs dx.npy --grad-rhs dw.npy`,
		Args:              oneArgument("a kernel, such as copy_u_sum"),
		ValidArgsFunction: completeKernel,
		RunE:              func(cmd *cobra.Command, args []string) error { return r.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&r.graphPath, "graph", "", "edge list, sparse matrix or array of edges")
	flags.StringVar(&r.paths[0], "lhs", "", "first operand")
	flags.StringVar(&r.paths[1], "rhs", "", "second operand")
	r.writer.addFlags(cmd)
	addChoice(cmd, &r.normalization, "normalize", "divide weights by the destination's degree (row), or by the root of both ends' (sym)", "sym", "row")
	flags.IntVar(&r.hops, "hops", 1, "apply the kernel so many times, each to the result before")
	flags.BoolVar(&r.allHops, "all-hops", false, "write every hop's result side by side, not only the last")
	flags.IntVar(&r.threads, "threads", 0, "most threads to use (default: all cores)")
	addChoice(cmd, &r.dtype, "dtype", "type to compute in (default: that of a float array, else f64)", "f32", "f64", "f16", "bf16")
	flags.IntVar(&r.numSrc, "num-src", 0, "number of sources of a bipartite graph")
	flags.IntVar(&r.numDst, "num-dst", 0, "number of destinations of a bipartite graph")
	r.reorder.addFlag(cmd)
	r.device.addFlag(cmd)
	r.addWeightFlag(cmd)
	r.problem.addFlags(cmd)
	flags.StringVar(&r.gradOutPath, "grad-out", "", "gradient of the result, to read")
	flags.StringVar(&r.gradPaths[0], "grad-lhs", "", "file for the gradient of the first operand")
	flags.StringVar(&r.gradPaths[1], "grad-rhs", "", "file for the gradient of the second operand")
	cmd.MarkFlagsRequiredTogether("num-src", "num-dst")
	cmd.MarkFlagsMutuallyExclusive("nodes", "num-src")
	return cmd
}

func completeKernel(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return workload.Names(), cobra.ShellCompDirectiveNoFileComp
}

func (r *reduction) run(cmd *cobra.Command, kernel string) (err error) {
	r.console = newConsole(cmd)
	defer r.end()
	if r.name, err = workload.Parse(kernel); err != nil {
		return err
	}
	if err := cmp.Or(r.checkFlags(), r.checkPaths(r.gradPaths[:]...)); err != nil {
		return err
	}
	device, err := r.device.open(r.console, r.threads, &r.reorder)
	if err != nil {
		return err
	}
	defer closeDevice(device, &err)
	if err := r.readOperands(); err != nil {
		return err
	}
	if err := r.protectInputs(); err != nil {
		return err
	}
	if err := r.reorder.apply(r.console, r.source, r.graph); err != nil {
		return err
	}
	outputs, err := r.compute(cmd.Context(), device)
	if err != nil {
		return err
	}
	return r.write(cmd, &r.reader, outputs...)
}

// protectInputs lets a result take the place of features of the same nodes, and a gradient that of their gradient.
func (r *reduction) protectInputs() error {
	owner := func(target abi.Target) string {
		if target != abi.Edge && !r.graph.IsBipartite() {
			return "nodes"
		}
		return [...]string{"sources", "destinations", "edges"}[target]
	}
	outputs := []role{r.result(r.out, "features of the "+owner(r.resultTarget()))}
	var inputs []role
	for side, in := range r.operands {
		outputs = append(outputs, r.result(r.gradPaths[side], "a gradient for the "+owner(in.target)))
		if in.target == abi.Edge {
			inputs = append(inputs, in.role("the edges' weights"))
		} else {
			inputs = append(inputs, in.role("features of the "+owner(in.target)))
		}
	}
	if r.gradOut != nil {
		inputs = append(inputs, r.gradOut.role("a gradient for the "+owner(r.gradOut.target)))
	}
	return r.protect(&r.reader, r.kinds[abi.Dst].IDs, outputs, append(inputs, r.read...))
}

func (r *reduction) checkFlags() error {
	name, wantsGradient := r.name, r.gradPaths != [2]string{}
	edgeSide := slices.Index(name.Targets, abi.Edge)
	switch {
	case r.graphPath+r.data == "" || r.out == "":
		return errors.New("reduce needs --graph and --out, or --data and --out")
	case len(name.Targets) == 1 && r.paths[1]+r.gradPaths[1] != "":
		return fmt.Errorf("%v has one operand, so it takes neither --rhs nor --grad-rhs", name)
	case wantsGradient && r.gradOutPath == "":
		return errors.New("--grad-lhs and --grad-rhs need --grad-out")
	case !wantsGradient && r.gradOutPath != "":
		return errors.New("--grad-out needs --grad-lhs or --grad-rhs")
	case r.hops < 1:
		return fmt.Errorf("--hops is %d, want at least 1", r.hops)
	case r.hops > 1 && (wantsGradient || name.Reducer == abi.None || name.Targets[r.hopSide()] != abi.Src):
		return errors.New("--hops needs a kernel with a source operand and a reducer, such as copy_u_sum, and gives no gradients")
	case r.normalization != "" && edgeSide < 0 && (name.Op != kernelname.Copy || name.Targets[0] != abi.Src):
		return fmt.Errorf("--normalize needs copy_u or a kernel with an edge operand, not %v", name)
	case r.given("weight-col") && (edgeSide < 0 && r.normalization == "" || edgeSide >= 0 && !slices.Contains(r.paths[edgeSide:len(name.Targets)], "")):
		return errors.New("--weight-col needs an edge operand without a file, as in u_mul_e_sum without --rhs")
	}
	for side, target := range name.Targets {
		if r.paths[side] == "" && target != abi.Edge && r.data == "" {
			return fmt.Errorf("%v needs --%s", name, sides[side])
		}
		changed := r.undirected || r.selfLoops
		if target == abi.Edge && r.gradPaths[side] != "" && (changed || r.normalization != "") || changed && wantsGradient && name.Reducer == abi.None {
			return errors.New("gradients by edge need the file's own edges and weights: no --undirected, --self-loops or --normalize")
		}
	}
	return nil
}

// hopSide is the operand that each hop's result replaces.
func (r *reduction) hopSide() int { return max(slices.Index(r.name.Targets, abi.Src), 0) }

func (r *reduction) resultTarget() abi.Target {
	if r.name.Reducer == abi.None {
		return abi.Edge
	}
	return abi.Dst
}
