// Gen writes a package of graph kernels that needs nothing but the standard library.
//
//	//go:generate go run github.com/edgewise/edgewise/gen@VERSION -o kernels u_mul_e_sum copy_u_max
//
// It takes DGL's names, edge_softmax, additive_attention and dot_attention. It
// also compiles the functions that are marked with an edgewise:kernel directive,
// in the current package and in the one that it writes. Run it with -h for its flags.
//
// Given a file of torch.export.save, it writes a package that runs that model:
//
//	go run github.com/edgewise/edgewise/gen@VERSION -o ranker model.pt2
//
// Without arguments, in Edgewise's own root, it writes the folder generated.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/edgewise/edgewise/internal/sys/atomicfile"
)

func main() {
	// The emitters make short-lived garbage at a great rate.
	debug.SetGCPercent(400)
	atomicfile.ExitOnSignal("gen")
	if err := run(os.Args[1:], os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func run(args []string, help io.Writer) error {
	r, err := parseRequest(args, help)
	if err != nil {
		return err
	}
	var files []file
	switch {
	case r.folder != "":
		files, err = r.generate()
	case len(r.names) == 0 && inOwnRoot():
		r.folder = outputFolder
		files, err = generate()
	default:
		err = errors.New("want -o and a folder, and then kernels such as u_mul_e_sum; see -h")
	}
	if err != nil {
		return err
	}
	d, err := compare(r.folder, files)
	switch stale := d.names(); {
	case err != nil:
		return err
	case !r.check:
		return d.apply(r.folder)
	case len(stale) > 0:
		return fmt.Errorf("%s is stale (%s); run go generate", r.folder, strings.Join(stale, ", "))
	}
	return nil
}

func inOwnRoot() bool {
	text, err := os.ReadFile("go.mod")
	return err == nil && modfile.ModulePath(text) == module
}
