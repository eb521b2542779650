package main

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/ndarray"
)

func readFile[T *ndarray.Array | formats.EdgeList](path string, read func(io.Reader) (T, error)) (result T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if result, err = read(bufio.NewReader(file)); err != nil {
		return result, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// nodesIn returns the least number of nodes that has all the given ones.
func nodesIn(nodes []int64) int {
	if len(nodes) == 0 {
		return 0
	}
	return int(slices.Max(nodes)) + 1
}

// output is an array and the file that it goes to.
type output struct {
	path  string
	array *ndarray.Array
}

// writeAll writes every output beside its file, and only then renames them, so
// that a failure leaves the old files whole.
func writeAll(outputs []output) (err error) {
	var written []string
	defer func() {
		for _, temporary := range written {
			if removal := os.Remove(temporary); !errors.Is(removal, os.ErrNotExist) {
				err = errors.Join(err, removal)
			}
		}
	}()
	for _, o := range outputs {
		file, err := os.OpenFile(o.path+"."+rand.Text()[:8]+".tmp", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", o.path, errors.Unwrap(err))
		}
		written = append(written, file.Name())
		if err := cmp.Or(formats.WriteNpy(file, o.array), file.Sync(), file.Close()); err != nil {
			return fmt.Errorf("cannot write %s: %w", o.path, err)
		}
	}
	for i, o := range outputs {
		if err := os.Rename(written[i], o.path); err != nil {
			return fmt.Errorf("cannot write %s: %w", o.path, errors.Unwrap(err))
		}
	}
	return nil
}
