// Edgewise runs graph message-passing kernels and models on files. See edgewise --help.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/train"
	_ "github.com/edgewise/edgewise/formats/parquet"
	"github.com/edgewise/edgewise/internal/sys/atomicfile"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

func main() {
	atomicfile.ExitOnSignal("edgewise")
	// The collector would otherwise let garbage grow past a container's limit.
	debug.SetMemoryLimit(memory.Budget() / 10 * 9)
	delayFirstCollection()
	if err := runCommand(context.Background(), rootCommand()); err != nil {
		fmt.Fprintln(os.Stderr, "edgewise:", reason(err))
		if errors.Is(err, train.ErrStopped) {
			os.Exit(atomicfile.Interrupted)
		}
		os.Exit(1)
	}
}

// delayFirstCollection lets the heap reach 32 MB before the first collection, unless the user has set GOGC.
// Compiling a model would otherwise set off several collections, which take a fifth of a short command's time.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const percent = 800 // The first collection comes at this percentage of 4 MB.
	usual := debug.SetGCPercent(percent)
	unreachable := new([64]byte)
	runtime.AddCleanup(unreachable, func(percent int) { debug.SetGCPercent(percent) }, usual)
}

func runCommand(ctx context.Context, root *cobra.Command) (err error) {
	defer mapped.Arm().Catch(&err)
	return root.ExecuteContext(ctx)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "edgewise",
		Short: "Message passing on graphs",
		Example: `  edgewise demo
  edgewise info edges.csv
  edgewise run model.pt2 --input x=features.npy --input edge_index=edges.csv --out scores.npy
  edgewise serve model.pt2 --input x=features.npy --input edge_index=edges.csv
  edgewise reduce copy_u_mean --graph edges.csv --lhs features.csv --out means.csv
  edgewise train gcn --save gcn.safetensors`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(runModelCommand(), serveCommand(), reduceCommand(), infoCommand(), trainCommand(),
		inferCommand(), kernelsCommand(), demoCommand(), benchCommand())
	return root
}

func version() string {
	if info, known := debug.ReadBuildInfo(); known && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// asFlags turns the options that the library's messages name into the command's flags.
var asFlags = strings.NewReplacer(
	"Options.MaxBytes", "--max-bytes", "Options.MaxNodes", "--max-nodes", "the option Member", "FILE:NAME",
	"EdgeOptions.SrcColumn", "--src-col", "EdgeOptions.DstColumn", "--dst-col", "EdgeOptions.WeightColumn", "--weight-col",
	"EdgeOptions.Relabel", "--relabel", "EdgeOptions.Fill", "--fill", "EdgeOptions.Header", "--graph-header", "EdgeOptions.Axis", "--edge-per",
	"EdgeOptions.Layout", "--layout", "EdgeOptions.FirstNode", "--first-node",
	"EdgeOptions.Bipartite", "--bipartite", "Direction Undirected", "--undirected", "Direction Directed", "--directed",
	"TableOptions.IDColumn", "--id-col", "TableOptions.Columns", "--columns", "TableOptions.Fill", "--fill",
	"TableOptions.Header", "--table-header", "TableOptions.DType", "--dtype", "TextOptions.Decimal", "--decimal",
)

// reason is the error on one line, without the name of the package that it came from.
func reason(err error) string {
	text := err.Error()
	for _, prefix := range []string{"edgewise: ", "nn: ", "model: ", "formats: "} {
		text = strings.TrimPrefix(text, prefix)
	}
	return strings.Join(strings.Fields(asFlags.Replace(text)), " ")
}

// oneArgument checks that a command has its one argument, and says what that is.
func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes %s, but got %d arguments; see edgewise %[1]s --help", cmd.Name(), what, len(args))
		}
		return nil
	}
}
