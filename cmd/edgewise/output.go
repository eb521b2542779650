package main

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/atomicfile"
	"github.com/edgewise/edgewise/internal/dtype"
	"github.com/edgewise/edgewise/internal/mapped"
	"github.com/edgewise/edgewise/internal/memory"
	"github.com/edgewise/edgewise/internal/strided"
	"github.com/edgewise/edgewise/ndarray"
)

// standardOutput is the path that stands for it.
const standardOutput = "-"

// writer holds the flags that say where results go.
type writer struct{ out, format, idsOut string }

// output is a table and the file that it goes to. Its name is for safetensors.
type output struct {
	path, name string
	table      *formats.Table
}

func (w *writer) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&w.out, "out", "", "file for the result, or - for standard output")
	addChoice(cmd, &w.format, "format", "format of the results (default: by the extension, else npy)", "npy", "csv", "safetensors")
	cmd.Flags().StringVar(&w.idsOut, "ids-out", "", "file for the table of ids and node numbers (default: beside --out, ending in .ids.csv)")
}

// extension returns the one that says the format, and whether .gz follows it.
func extension(path string) (ext string, gzipped bool) {
	stem, gzipped := strings.CutSuffix(strings.ToLower(path), ".gz")
	return filepath.Ext(stem), gzipped
}

func (w *writer) formatOf(path string) string {
	ext, _ := extension(path)
	if path == standardOutput {
		ext = ".csv"
	}
	return cmp.Or(w.format, map[string]string{".csv": "csv", ".txt": "csv", ".safetensors": "safetensors"}[ext], "npy")
}

// check finds faults in the outputs' paths before any work is done.
func (w *writer) check(others ...string) error {
	for _, path := range append(others, w.out) {
		if ext, _ := extension(path); w.format == "" && slices.Contains([]string{".npz", ".tsv", ".mtx", ".json", ".parquet", ".xlsx", ".pt"}, ext) {
			return fmt.Errorf("%s: results are written as .npy, .csv or .safetensors", path)
		}
	}
	return checkPaths(append(others, w.out, w.idsOut)...)
}

func checkPaths(paths ...string) error {
	taken := map[string]bool{}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "" }) {
		absolute, err := filepath.Abs(path)
		if err == nil {
			_, err = os.Stat(filepath.Dir(path))
		}
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
		}
		if taken[absolute] {
			return fmt.Errorf("two outputs go to %s", path)
		}
		taken[absolute] = true
	}
	return nil
}

// write replaces all the files or none. It adds the table of ids where the result cannot hold them, or it was asked for.
func (w *writer) write(cmd *cobra.Command, p *problem, outputs ...output) error {
	p.begin("writing "+w.out, unknownSteps)
	var files []atomicfile.File
	for _, o := range outputs {
		files = append(files, o.file(w.formatOf(o.path)))
	}
	path := w.idsOut
	info, err := os.Stat(w.out)
	isFile := w.out != standardOutput && (err != nil || info.Mode().IsRegular())
	if path == "" && isFile && p.ids != nil && (p.given("relabel") || w.formatOf(w.out) != "csv") {
		path = strings.TrimSuffix(w.out, filepath.Ext(w.out)) + ".ids.csv"
		defer p.note(path, "this table gives each id's row")
	}
	if path != "" {
		ids, err := idTable(p.ids)
		if err != nil {
			return err
		}
		files = append(files, output{path: path, table: ids}.file("csv"))
	}
	if i := slices.IndexFunc(files, func(f atomicfile.File) bool { return f.Path == standardOutput }); i >= 0 {
		p.end()
		if err := files[i].Write(cmd.OutOrStdout()); err != nil {
			return err
		}
		files = slices.Delete(files, i, i+1)
	}
	return atomicfile.WriteAll(cmd.Context(), files...)
}

func idTable(ids []string) (*formats.Table, error) {
	if ids == nil {
		return nil, errors.New("--ids-out needs --relabel, or features with ids")
	}
	nodes := make([]int64, len(ids))
	for node := range nodes {
		nodes[node] = int64(node)
	}
	values, err := ndarray.From(nodes)
	return &formats.Table{Values: values, IDs: ids, Columns: []string{"node"}}, err
}

func (o output) file(format string) atomicfile.File {
	encode := func(w io.Writer) error {
		switch format {
		case "csv":
			return formats.WriteCSV(w, o.table)
		case "safetensors":
			return formats.WriteSafetensors(w, map[string]*ndarray.Array{o.name: o.table.Values}, nil)
		default:
			return formats.WriteNpy(w, o.table.Values)
		}
	}
	if _, gzipped := extension(o.path); !gzipped {
		return atomicfile.File{Path: o.path, Write: encode}
	}
	return atomicfile.File{Path: o.path, Write: func(w io.Writer) error {
		compressed := gzip.NewWriter(w)
		return cmp.Or(encode(compressed), compressed.Close())
	}}
}

// isHuge reports whether an array of that many bytes belongs in a file, not in memory.
func isHuge(bytes int64) bool { return bytes > memory.Budget()/4 }

// allocate returns zeros. A huge array lies in a nameless file beside the output.
func (w *writer) allocate(t ndarray.DType, dims ...int) (*ndarray.Array, error) {
	count, err := strided.Count(dims)
	if bytes := count * t.Size(); err == nil && bytes/t.Size() == count && isHuge(int64(bytes)) {
		data, err := mapped.Scratch(filepath.Dir(w.out), bytes)
		if err == nil {
			return (*ndarray.Array)(strided.Wrap(unsafe.Pointer(&data[0]), dtype.Type(t), dims)), nil
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return nil, fmt.Errorf("making room on disk for %d bytes of results: %w", bytes, err)
		}
	}
	return ndarray.Zeros(t, dims...)
}
