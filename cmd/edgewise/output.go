package main

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/spf13/cobra"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/sys/atomicfile"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// standardOutput is the path that stands for it.
const standardOutput = "-"

// writer holds the flags that say where results go.
type writer struct {
	out, format, idsOut string
	// ids are those that go to idsOut.
	ids []string
	// reserved holds the bytes that are promised to results in each folder.
	reserved map[string]int64
}

// output is a table and the file that it goes to. Its name is for safetensors.
type output struct {
	path, name string
	table      *formats.Table
	// label, if set, names the table's rows for CSV.
	label func(*formats.Table) error
	// archive, if set, takes the table's place, and is always written as safetensors.
	archive map[string]*ndarray.Array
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

// result is the role of an output in the chosen format.
func (w *writer) result(path, holds string) role { return role{path, holds, w.formatOf(path)} }

// checkPaths finds faults in the outputs' paths before anything is read.
func (w *writer) checkPaths(others ...string) error {
	outputs := []role{{path: w.idsOut}}
	unwritten := []string{".npz", ".tsv", ".mtx", ".json", ".parquet", ".graphml", ".xlsx", ".pt", ".zip", ".bz2"}
	for _, path := range append([]string{w.out}, others...) {
		if ext, _ := extension(path); w.format == "" && slices.Contains(unwritten, ext) {
			return fmt.Errorf("%s: results are written as .npy, .csv or .safetensors", path)
		}
		outputs = append(outputs, role{path: path})
	}
	return checkOutputs(outputs, nil)
}

// protect comes once the inputs are read, and before the work. It adds the table of ids where the result cannot hold them.
func (w *writer) protect(r *reader, ids []string, outputs, inputs []role) error {
	w.ids = ids
	if w.idsOut != "" && ids == nil {
		return errors.New("--ids-out needs --relabel, or features with ids")
	}
	if w.idsOut == "" && w.out != "" && !isStream(w.out) && ids != nil && (r.given("relabel") || w.formatOf(w.out) != "csv") {
		w.idsOut = strings.TrimSuffix(w.out, filepath.Ext(w.out)) + ".ids.csv"
	}
	outputs = append(outputs, role{path: w.idsOut, holds: "the table of ids"})
	return cmp.Or(checkOutputs(outputs, inputs), checkIsIDTable(w.idsOut))
}

// reserve makes sure, before the work, that a result will find its format and its room.
func (w *writer) reserve(path string, t ndarray.DType, dims []int) error {
	format := w.formatOf(path)
	if format == "npy" && t == ndarray.BF16 {
		return fmt.Errorf("cannot write %s: npy has no type for %v", path, t)
	}
	count, err := strided.Count(dims)
	if _, gzipped := extension(path); err != nil || gzipped || isStream(path) {
		return err
	}
	size := t.Size()
	if format == "csv" {
		size = len("0,")
	}
	if w.reserved == nil {
		w.reserved = map[string]int64{}
	}
	folder := filepath.Dir(atomicfile.Resolve(path))
	w.reserved[folder] += int64(min(count, math.MaxInt>>6) * size)
	return atomicfile.Check(path, w.reserved[folder])
}

// write replaces all the files or none.
func (w *writer) write(cmd *cobra.Command, r *reader, outputs ...output) error {
	if err := r.checkMappedFiles(); err != nil {
		return err
	}
	r.begin("writing "+w.out, unknownSteps)
	var files []atomicfile.File
	for _, o := range outputs {
		format := w.formatOf(o.path)
		if format == "csv" && o.label != nil {
			if err := o.label(o.table); err != nil {
				return err
			}
		}
		files = append(files, o.file(format))
	}
	if w.idsOut != "" {
		ids, err := idTable(w.ids)
		if err != nil {
			return err
		}
		files = append(files, output{path: w.idsOut, table: ids}.file("csv"))
	}
	if i := slices.IndexFunc(files, func(f atomicfile.File) bool { return f.Path == standardOutput }); i >= 0 {
		r.end()
		if err := files[i].Write(cmd.OutOrStdout()); err != nil {
			return err
		}
		files = slices.Delete(files, i, i+1)
	}
	if err := atomicfile.WriteAll(cmd.Context(), files...); err != nil {
		return err
	}
	if w.idsOut != "" && !r.given("ids-out") {
		r.note(w.idsOut, "this table gives each id's row")
	}
	return nil
}

// byIDs names the rows of a result that has one for each member of a kind, if those have ids.
func byIDs(kind *dataset.Kind) func(*formats.Table) error {
	return func(t *formats.Table) error {
		if dims := t.Values.Shape(); len(dims) > 0 && dims[0] == len(kind.IDs) {
			t.IDs, t.IDColumn = kind.IDs, kind.IDColumn
		}
		return nil
	}
}

func idTable(ids []string) (*formats.Table, error) {
	nodes := make([]int64, len(ids))
	for node := range nodes {
		nodes[node] = int64(node)
	}
	values, err := ndarray.From(nodes)
	return &formats.Table{Values: values, IDs: ids, Columns: []string{"node"}}, err
}

func (o output) file(format string) atomicfile.File {
	encode := func(w io.Writer) error {
		switch {
		case o.archive != nil:
			return formats.WriteSafetensors(w, o.archive, nil)
		case format == "csv":
			return formats.WriteCSV(w, o.table)
		case format == "safetensors":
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
		beside := w.out
		if isStream(w.out) {
			beside = filepath.Join(os.TempDir(), "edgewise")
		}
		if err := atomicfile.Check(beside, int64(bytes)+w.reserved[filepath.Dir(atomicfile.Resolve(beside))]); err != nil {
			return nil, err
		}
		data, err := mapped.Scratch(filepath.Dir(atomicfile.Resolve(beside)), bytes)
		if err == nil {
			return (*ndarray.Array)(strided.Wrap(unsafe.Pointer(&data[0]), dtype.Type(t), dims)), nil
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return nil, fmt.Errorf("making room on disk for %d bytes of results: %w", bytes, err)
		}
	}
	return ndarray.Zeros(t, dims...)
}
