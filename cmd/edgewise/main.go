// Edgewise runs graph message-passing kernels on files. See edgewise --help.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	// The first interrupt lets the command clean up. A second ends it at once.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "edgewise:", reason(err))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "edgewise",
		Short:         "Message passing on graphs",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(reduceCommand(), kernelsCommand(), demoCommand(), benchCommand())
	return root
}

// reason drops the library's prefix, which is also the command's.
func reason(err error) string { return strings.TrimPrefix(err.Error(), "edgewise: ") }
