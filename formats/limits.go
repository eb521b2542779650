package formats

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/memory"
)

// Options holds the limits on a file. The zero value has the defaults, which are far above real data.
// An error over a limit matches edgewise.ErrTooLarge.
type Options struct {
	// MaxBytes bounds what a compressed file, a sparse matrix or narrow indices may
	// expand to. The default is 400 times the file's size, and at least 256 MiB.
	// It also bounds a pipe, by default to an eighth of the memory, and may raise
	// the limit of 64 MiB on a line.
	MaxBytes int64
	// MaxNodes bounds the nodes of a graph. The default is 16 for each edge, and at least 2²⁶.
	MaxNodes int
	// Map makes an npy file's array a read-only view of the file, if the system
	// and the file's layout allow it. It can then be larger than RAM. The mapping
	// lasts until the process ends. If the file shrinks meanwhile, our functions
	// return an error, but a slice from ndarray.Data faults.
	Map bool
}

const (
	leastMaxNodes, nodesPerEdge = 1 << 26, 16
	longestLine                 = 64 << 20
)

func (o Options) checkBytes(expanded float64, stored int64) error {
	if limit := cmp.Or(o.MaxBytes, tensorfile.MostBytes(stored)); expanded > float64(limit) {
		return beyondMaxBytes("it expands", limit)
	}
	return nil
}

func beyondMaxBytes(what string, limit int64) error {
	return fault.TooLarge(fmt.Errorf("%s beyond the limit of %d bytes; if that is right, raise Options.MaxBytes", what, limit))
}

// checkExpansion checks count elements of the given size against the limit and the memory.
func (f *File) checkExpansion(count, size int) error {
	if err := f.options.checkBytes(float64(count)*float64(size), f.stored.Size()); err != nil {
		return err
	}
	return memory.Check(count, size)
}

// checkRows counts a byte for each row of an array without elements, since a graph needs a node for each.
func (f *File) checkRows(dims []int) error {
	if len(dims) < 2 || !slices.Contains(dims[1:], 0) {
		return nil
	}
	if err := f.options.checkBytes(float64(dims[0]), f.stored.Size()); err != nil {
		return fmt.Errorf("with %d rows of no width, %w", dims[0], err)
	}
	return nil
}

func (o Options) checkNodes(nodes, edges int) error {
	if limit := cmp.Or(o.MaxNodes, max(leastMaxNodes, nodesPerEdge*edges)); nodes > limit {
		return fault.TooLarge(fmt.Errorf("the ids ask for %d nodes, beyond the limit of %d; "+
			"use EdgeOptions.Relabel for sparse ids, or raise Options.MaxNodes", nodes, limit))
	}
	return nil
}

// readPipe reads to the end of a file that cannot be read twice.
func (o Options) readPipe(pipe io.Reader) (data []byte, err error) {
	limit := cmp.Or(max(o.MaxBytes, 0), memory.Budget()/8)
	for {
		if data, err = memory.Grow(data, 1<<16); err != nil {
			return nil, err
		}
		n, err := pipe.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case int64(len(data)) > limit:
			return nil, beyondMaxBytes("the pipe goes on", limit)
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return nil, err
		}
	}
}
