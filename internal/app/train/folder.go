package train

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/ndarray"
)

// An item is a named array: a file, a member of an archive, or a column of a table.
type item struct {
	name, path, member string
	column             *ndarray.Array
}

func (it item) String() string {
	if it.member == "" {
		return it.path
	}
	return it.path + ":" + it.member
}

// itemName joins the words with one underscore, of which PyTorch makes many for the keys of a dictionary.
func itemName(written string) string {
	isGap := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(written), isGap), "_")
}

// These are the stems of files that hold several items: the parts of a split, or all of PyG's Data.to_dict().
var (
	splitFiles = []string{"split", "splits", "masks"}
	dataFiles  = []string{"data", "dataset"}
)

// list finds the items of a folder, or of one archive.
func (l *Loader) list(source string) error {
	l.source = source
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		return l.listMembers(item{path: source})
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		stem, _, hasExtension := strings.Cut(entry.Name(), ".")
		if hasExtension && !entry.IsDir() {
			l.items = append(l.items, item{name: itemName(stem), path: filepath.Join(source, entry.Name())})
		}
	}
	containers := splitFiles
	if !l.has(edgeNames...) { // Otherwise that name may be taken by anything, such as the table that the files came from.
		containers = slices.Concat(splitFiles, dataFiles)
	}
	for _, stem := range containers {
		if !l.has(stem) {
			continue
		}
		it, err := l.find(stem)
		if err == nil {
			err = l.listMembers(it)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Loader) listMembers(container item) error {
	return l.open(container, func(file *formats.File) error {
		var members []item
		for _, member := range file.Members() {
			members = append(members, item{name: itemName(member), path: container.path, member: member})
		}
		if file.Format().HasColumns() && slices.Contains(splitFiles, container.name) {
			table, err := l.readRows(container, file, l.plainTable())
			for i := 0; err == nil && i < len(table.Columns); i++ {
				it := item{name: itemName(table.Columns[i]), path: container.path, member: table.Columns[i]}
				it.column, err = table.Values.Index(1, i)
				members = append(members, it)
			}
			if err != nil {
				return err
			}
		}
		l.items = append(l.items, members...)
		return nil
	})
}

func (l *Loader) has(names ...string) bool {
	return slices.ContainsFunc(l.items, func(it item) bool { return slices.Contains(names, it.name) })
}

func (l *Loader) matching(matches func(name string) bool) []item {
	return slices.DeleteFunc(slices.Clone(l.items), func(it item) bool { return !matches(it.name) })
}

// find returns the item of the first name that any has.
func (l *Loader) find(names ...string) (item, error) {
	for _, wanted := range names {
		switch found := l.matching(func(name string) bool { return name == wanted }); len(found) {
		case 0:
		case 1:
			return found[0], nil
		default:
			return item{}, fmt.Errorf("%s has %d files named %s.*, want one", l.source, len(found), wanted)
		}
	}
	return item{}, fmt.Errorf("%s has 0 files named %s.*, and no such member in a data.*",
		l.source, strings.Join(slices.Compact(slices.Clone(names)), ".* or "))
}

func (l *Loader) open(it item, read func(*formats.File) error) error {
	file, err := formats.Open(it.path, l.Limits)
	if err != nil && strings.Contains(err.Error(), "torch_geometric.data") {
		return fmt.Errorf("%s holds an object of PyG's, and no code is run from a file; save its to_dict()", it.path)
	}
	if err != nil {
		return err
	}
	l.Paths = append(l.Paths, it.path)
	return errors.Join(read(file), file.Close())
}

// array reads an item as a plain table.
func (l *Loader) array(it item) (*ndarray.Array, error) { return l.arrayWith(it, l.plainTable()) }

func (l *Loader) arrayWith(it item, o formats.TableOptions) (a *ndarray.Array, err error) {
	if it.column != nil {
		return it.column, nil
	}
	err = l.open(it, func(file *formats.File) error {
		table, err := l.readRows(it, file, o)
		if err == nil {
			a = table.Values
		}
		return err
	})
	return a, err
}

func (l *Loader) readIntegers(it item) ([]int64, error) {
	a, err := l.array(it)
	if err != nil {
		return nil, err
	}
	values, err := integers(a)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", it, err)
	}
	return values, nil
}

func floats(a *ndarray.Array) ([]float64, error) {
	wide, err := a.Convert(ndarray.F64)
	if err != nil {
		return nil, err
	}
	return ndarray.Data[float64](wide)
}

func integers(a *ndarray.Array) (values []int64, err error) {
	wide, err := floats(a)
	if err == nil {
		values, err = memory.Make[int64](len(wide))
	}
	if err != nil {
		return nil, err
	}
	for i, x := range wide {
		values[i] = int64(x)
		if float64(values[i]) != x {
			return nil, fmt.Errorf("entry %d is %v, want a whole number", i, x)
		}
	}
	return values, nil
}
