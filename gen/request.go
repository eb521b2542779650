package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// request is the command line.
type request struct {
	space.Choices
	folder, pkg string
	names       []string
	check       bool
	// weights is the file that a model embeds.
	weights []byte
}

const usage = `Usage: gen -o DIR [flags] [KERNEL...]
       gen -o DIR [flags] MODEL.pt2

Writes a self-contained Go package, of kernels or of a model from torch.export.save.
A KERNEL is a name like u_mul_e_sum, copy_u_max
or u_dot_v, or edge_softmax, additive_attention or dot_attention. Functions marked
//edgewise:kernel, here or in DIR, are compiled too: all of them, unless some are named.

`

func parseRequest(args []string, help io.Writer) (r request, err error) {
	flags := flag.NewFlagSet("gen", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&r.folder, "o", "", "`folder` of the package")
	flags.StringVar(&r.pkg, "package", "", "its `name` (default: that of the files in it, or of the folder)")
	flags.Func("dtype", "`list` of f32, f64, f16 and bf16 (default: f32, and f64 if a marked function takes it)",
		typeList(&r.Types, dtype.Floats[:]))
	flags.Func("index", "`list` of int32 and int64 (default: int32)", typeList(&r.Indices, dtype.Indices[:]))
	flags.Func("width", "`list` of widths that get fully unrolled loops; any other width still works", r.addWidths)
	flags.BoolVar(&r.ForwardOnly, "forward-only", false, "leave out the gradients")
	flags.BoolVar(&r.Autodiff, "autodiff", false,
		"also make each marked function an op of Edgewise's autodiff, which the package then imports")
	flags.BoolVar(&r.BF16, "bf16", false,
		"let a model round to bf16 the features that it gathers, and the factors of its wide products")
	flags.Func("isa", "`list` of avx2, avx512 and neon to write assembly for (default: all); avx512 brings avx2",
		r.addISAs)
	portable := flags.Bool("portable", false, "write only Go, and no assembly")
	flags.BoolVar(&r.check, "check", false, "write nothing, and fail if the package is stale")
	// Flags may follow kernels.
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		r.names = append(r.names, flags.Arg(0))
	}
	if errors.Is(err, flag.ErrHelp) {
		flags.SetOutput(help)
		_, _ = io.WriteString(help, usage) // There is nowhere else to say it.
		flags.PrintDefaults()
	}
	// The output does not depend on the order of the arguments.
	r.names = slices.Compact(slices.Sorted(slices.Values(r.names)))
	r.Widths = slices.Compact(slices.Sorted(slices.Values(r.Widths)))
	if r.Indices == nil {
		r.Indices = []dtype.Type{dtype.I32}
	}
	if r.BF16 && !r.hasModel() {
		err = cmp.Or(err, errors.New("-bf16 is for a model; kernels take -dtype bf16"))
	}
	switch {
	case *portable && slices.ContainsFunc(r.ISAs, func(isa abi.ISA) bool { return isa != abi.Generic }):
		err = cmp.Or(err, errors.New("-portable writes no assembly, but -isa asks for some"))
	case *portable:
		r.ISAs = []abi.ISA{abi.Generic}
	case r.ISAs == nil:
		r.ISAs = everyISA
	}
	return r, err
}

func (r *request) addISAs(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		asked := abi.ParseISA(name)
		if asked == abi.NumISAs {
			return errors.New("want some of generic, avx2, avx512 and neon")
		}
		r.ISAs = append(r.ISAs, asked)
		if asked == abi.AVX512 {
			r.ISAs = append(r.ISAs, abi.AVX2) // It takes the narrow rows.
		}
	}
	r.ISAs = slices.Compact(slices.Sorted(slices.Values(r.ISAs)))
	return nil
}

func typeList(list *[]dtype.Type, allowed []dtype.Type) func(string) error {
	return func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			t, known := dtype.Parse(strings.Replace(name, "float", "f", 1))
			if !known || !slices.Contains(allowed, t) {
				return fmt.Errorf("want some of %v", allowed)
			}
			*list = slices.Compact(slices.Sorted(slices.Values(append(*list, t))))
		}
		return nil
	}
}

func (r *request) addWidths(text string) error {
	const widest = 4096
	for field := range strings.SplitSeq(text, ",") {
		width, err := strconv.Atoi(field)
		r.Widths = append(r.Widths, width)
		if err != nil || width < 1 || width > widest {
			return fmt.Errorf("want numbers from 1 to %d", widest)
		}
	}
	return nil
}

// packageName keeps to the files that the user has in the folder.
func (r *request) packageName() (string, error) {
	absolute, err := filepath.Abs(r.folder)
	name := strings.ReplaceAll(filepath.Base(absolute), "-", "")
	for _, f := range usersFiles(r.folder, parser.PackageClauseOnly) {
		name = strings.TrimSuffix(f.Name.Name, "_test")
	}
	name = cmp.Or(r.pkg, name)
	if err == nil && !token.IsIdentifier(name) {
		err = fmt.Errorf("%q cannot name a package; give -package", name)
	}
	return name, err
}
