package main

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/kernelname"
	"github.com/edgewise/edgewise/runtime"
)

// columns are the axes of the kernel space, after the kernel's name. Each has a flag that filters it.
var columns = []struct{ name, values string }{
	{"op", "copy_lhs, copy_rhs, add, sub, mul, div, dot"},
	{"lhs", "u, v, e"},
	{"rhs", "u, v, e"},
	{"reducer", "sum, mean, max, min, prod, none"},
	{"dtype", "f32, f64, f16, bf16"},
	{"index", "int32, int64"},
	{"ndim", "0 (no broadcast), 2, 4, 8"},
	{"pass", "forward, lhs, rhs, both"},
}

func kernelsCommand() *cobra.Command {
	filters := make([][]string, len(columns))
	cmd := &cobra.Command{
		Use:   "kernels [PATTERN...]",
		Short: "List the combinations, and the code that serves each",
		Example: `  edgewise kernels u_mul_e_sum --dtype f32
  edgewise kernels 'copy_u_*' --pass forward --ndim 0`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			return listKernels(cmd.OutOrStdout(), patterns, filters)
		},
	}
	for i, c := range columns {
		cmd.Flags().StringSliceVar(&filters[i], c.name, nil, "only these of "+c.values)
	}
	return cmd
}

func listKernels(w io.Writer, patterns []string, filters [][]string) error {
	catalog, err := runtime.Catalog()
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	header := []string{"kernel"}
	for _, c := range columns {
		header = append(header, c.name)
	}
	rows := [][]string{append(header, "isa", "symbols")}
	for _, data := range dtype.Floats {
		for _, index := range dtype.Indices {
			for key := range abi.Keys(len(catalog.Ops), data, index) {
				op := catalog.Ops[key.Op]
				row := []string{kernelname.Of(key, op).String(), op.Name, key.LHS.String(), key.RHS.String(),
					key.Reducer.String(), data.String(), index.String(), key.NDim.String(), key.Pass.String()}
				if selected(row, patterns, filters) {
					rows = append(rows, append(row, servedBy(catalog, key)...))
				}
			}
		}
	}
	if len(rows) == 1 {
		return errors.New("no combination matches; edgewise kernels --help lists the values")
	}
	return printTable(w, rows)
}

func selected(row, patterns []string, filters [][]string) bool {
	for i, allowed := range filters {
		if len(allowed) > 0 && !slices.Contains(allowed, row[1+i]) {
			return false
		}
	}
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, row[0]) // The patterns were checked.
		return matches
	})
}

// servedBy lists the instruction sets and the symbols of every body that the planner may
// pick for the entry. The gradient of an operand that the op ignores has none.
func servedBy(catalog abi.Catalog, key abi.Key) []string {
	var sets, names []string
	for stage := abi.Compute; stage <= abi.DeriveRHS; stage++ {
		for form := abi.VectorVector; form <= abi.ScalarVector; form++ {
			for _, code := range catalog.Lookup(key, stage, form) {
				if !slices.Contains(names, code.Name()) {
					sets, names = append(sets, code.ISA.String()), append(names, code.Name())
				}
			}
		}
	}
	if len(names) == 0 {
		return []string{catalog.ISA.String(), "-"}
	}
	slices.Sort(sets)
	return []string{strings.Join(slices.Compact(sets), ","), strings.Join(names, ",")}
}

func printTable(w io.Writer, rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		if _, err := io.WriteString(table, strings.Join(row, "\t")+"\n"); err != nil {
			return err
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.String())
	return err
}
