package formats

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
)

// Options holds the limits on a file. The zero value has the defaults, which are far above real data.
type Options struct {
	// MaxBytes bounds what a compressed file or a sparse matrix may expand to.
	// The default is 400 times the file's size, and at least 256 MiB.
	MaxBytes int64
	// MaxNodes bounds the nodes of a graph. The default is 16 for each edge, and at least 2²⁶.
	MaxNodes int
	// Map makes an npy file's array a read-only view of the file, if the system
	// and the file's layout allow it. It can then be larger than RAM. The mapping
	// lasts until the process ends, and the file must not shrink meanwhile.
	Map bool
}

const (
	leastMaxBytes, mostExpansion = 256 << 20, 400
	leastMaxNodes, nodesPerEdge  = 1 << 26, 16
)

func (o Options) checkBytes(expanded float64, stored int64) error {
	if limit := cmp.Or(o.MaxBytes, max(leastMaxBytes, mostExpansion*stored)); expanded > float64(limit) {
		return fmt.Errorf("it expands beyond the limit of %d bytes; if that is right, raise Options.MaxBytes", limit)
	}
	return nil
}

func (o Options) maxNodes(edges int) int {
	return cmp.Or(o.MaxNodes, max(leastMaxNodes, nodesPerEdge*edges))
}

// A File is an open file of a known format. It serves one goroutine at a time.
type File struct {
	name    string
	options Options
	// stored is the file as it lies on disk, and size its length after any decompression.
	stored  *io.SectionReader
	size    int64
	gzipped bool
	handle  *os.File

	format  Format
	members archive
}

// Open opens a file and recognises its format. A pipe is read to its end first.
func Open(path string, options Options) (*File, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil || !info.Mode().IsRegular() {
		data, err := io.ReadAll(handle)
		if err := cmp.Or(err, handle.Close()); err != nil {
			return nil, err
		}
		return FromBytes(path, data, options)
	}
	f := &File{name: path, options: options, stored: io.NewSectionReader(handle, 0, info.Size()), handle: handle}
	if err := f.inspect(); err != nil {
		return nil, errors.Join(f.fail(err), handle.Close())
	}
	return f, nil
}

// FromBytes is [Open] for a file in memory, such as an embedded one. The name is for errors.
func FromBytes(name string, data []byte, options Options) (*File, error) {
	f := &File{name: name, options: options, stored: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}
	if err := f.inspect(); err != nil {
		return nil, f.fail(err)
	}
	return f, nil
}

// Close releases the file. What was read from it stays valid.
func (f *File) Close() error {
	if f == nil || f.handle == nil {
		return nil
	}
	return f.handle.Close()
}

// Format returns what the file holds, after any decompression.
func (f *File) Format() Format {
	if f == nil {
		return 0
	}
	return f.format
}

var errNotOpen = errors.New("formats: the file was not opened")

func (f *File) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

func (f *File) inspect() (err error) {
	if f.options.MaxBytes < 0 || f.options.MaxNodes < 0 {
		return errors.New("Options.MaxBytes and Options.MaxNodes must not be negative")
	}
	if f.size = f.stored.Size(); bytes.HasPrefix(f.head(), []byte(gzipMagic)) {
		if f.size, err = f.expandedSize(); err != nil {
			return err
		}
		f.gzipped = true
	}
	switch f.format, err = f.recognise(); f.format {
	case Npz:
		f.members, err = f.openNpz()
	case Safetensors:
		f.members, err = f.openSafetensors()
	default:
	}
	return err
}

// content returns a reader of the whole file, decompressed.
func (f *File) content() io.Reader {
	r := io.NewSectionReader(f.stored, 0, f.stored.Size())
	if f.gzipped {
		return &lazyGzip{compressed: bufio.NewReader(r)}
	}
	return r
}

// head returns the first bytes. An error in reading them comes up again later.
func (f *File) head() []byte {
	head := make([]byte, 512)
	n, _ := io.ReadFull(f.content(), head)
	return head[:n]
}
