// Edgewise runs graph message-passing kernels and models on files. See edgewise --help.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	done := make(chan error, 1)
	go func() { done <- rootCommand().ExecuteContext(ctx) }()
	// Kernels and writers see an interrupt at once, and clean up. A reader does not, but leaves nothing behind.
	context.AfterFunc(ctx, func() {
		stop()
		time.Sleep(2 * time.Second)
		done <- ctx.Err()
	})
	switch err := <-done; {
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "edgewise: interrupted")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "edgewise:", reason(err))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "edgewise",
		Short: "Message passing on graphs",
		Example: `  edgewise demo
  edgewise info edges.csv
  edgewise reduce copy_u_mean --graph edges.csv --lhs features.csv --out means.csv
  edgewise train gcn --save gcn.safetensors`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(reduceCommand(), infoCommand(), trainCommand(), inferCommand(), kernelsCommand(), demoCommand(), benchCommand())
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
	"TableOptions.IDColumn", "--id-col", "TableOptions.Columns", "--columns", "TableOptions.Fill", "--fill",
	"TableOptions.Header", "--table-header", "TableOptions.DType", "--dtype", "TextOptions.Decimal", "--decimal",
)

// reason is the error on one line, without the name of the package that it came from.
func reason(err error) string {
	text := err.Error()
	for _, prefix := range []string{"edgewise: ", "nn: ", "formats: "} {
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
