// Gen writes Edgewise's kernels and their table into the folder generated.
// Run it with go generate in the module's root.
package main

import (
	"fmt"
	"os"
	"runtime/debug"
)

const outputFolder = "generated"

func main() {
	// The emitters make short-lived garbage at a great rate.
	debug.SetGCPercent(400)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) > 1 {
		return fmt.Errorf("unexpected argument %q", os.Args[1])
	}
	files, err := generate()
	if err != nil {
		return err
	}
	d, err := compare(outputFolder, files)
	if err != nil {
		return err
	}
	return d.apply(outputFolder)
}
