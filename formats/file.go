package formats

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"os"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/sys/columnar"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/sys/opened"
)

// A File is an open file of a known format. It serves one goroutine at a time.
type File struct {
	contents
	name    string
	options Options
	// stored is the file as it lies on disk, and size its length after any decompression.
	stored      *io.SectionReader
	size        int64
	compression *compression
	// expanded holds the content of a compressed file. It is nil if there was no room for the content.
	expanded *spool
	handle   *os.File

	format  Format
	members archive
}

// contents is embedded under an unexported name, so that only package opened reaches it.
type contents = opened.Contents

// setMembers makes the named arrays of an archive, or nil, those of the file.
func (f *File) setMembers(members archive) {
	f.members = members
	var tensors *tensorfile.File
	if t, hasTensors := members.(tensorFile); hasTensors {
		tensors = t.File
	}
	readRecords := func(wanted columnar.Schema, each func(*columnar.Record) error) error {
		return f.fail(f.readRecords(wanted, each))
	}
	f.contents = opened.NewContents(f.name, tensors, readRecords)
}

// Open opens a file and recognises its format. A pipe is read to its end first.
func Open(path string, options Options) (*File, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil || !info.Mode().IsRegular() {
		data, err := options.readPipe(handle)
		if err := cmp.Or(err, handle.Close()); err != nil {
			return nil, fault.Errorf("%s: %w", path, err)
		}
		return FromBytes(path, data, options)
	}
	f := &File{name: path, options: options, stored: io.NewSectionReader(handle, 0, info.Size()), handle: handle}
	if err := f.inspect(); err != nil {
		return nil, errors.Join(f.fail(err), f.Close())
	}
	return f, nil
}

// FromBytes is [Open] for a file in memory, such as an embedded one. The name is for errors.
func FromBytes(name string, data []byte, options Options) (*File, error) {
	f := &File{name: name, options: options, stored: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}
	if err := f.inspect(); err != nil {
		return nil, errors.Join(f.fail(err), f.Close())
	}
	return f, nil
}

// Close releases the file. What was read from it stays valid.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	err := f.expanded.close()
	if f.handle != nil {
		err = cmp.Or(f.handle.Close(), err)
	}
	return err
}

// Format returns what the file holds, after any decompression.
func (f *File) Format() Format {
	if f == nil {
		return 0
	}
	return f.format
}

var errNotOpen = fault.New("formats: the file was not opened")

func (f *File) fail(err error) error {
	if err == nil {
		return nil
	}
	return fault.Errorf("%s: %w", f.name, err)
}

func (f *File) inspect() (err error) {
	if f.options.MaxBytes < 0 || f.options.MaxNodes < 0 {
		return errors.New("Options.MaxBytes and Options.MaxNodes must not be negative")
	}
	f.size = f.stored.Size()
	if f.compression, err = f.findCompression(); err != nil {
		return err
	}
	if f.compression != nil {
		if err := f.expand(); err != nil {
			return err
		}
	}
	if tensorfile.IsLegacy(f.head()) {
		f.format = PyTorch
	} else if f.format, err = f.recognise(); err != nil {
		return err
	}
	var members archive
	switch f.format {
	case Npz:
		members, err = f.openNpz()
	case Safetensors:
		members, err = f.openTensors(tensorfile.OpenSafetensors)
	case PyTorch:
		members, err = f.openTensors(openTorch)
	default:
	}
	f.setMembers(members)
	return err
}

// content returns a reader of the whole file, decompressed.
func (f *File) content() io.Reader {
	if f.expanded != nil {
		return io.NewSectionReader(f.expanded.readerAt(), 0, f.size)
	}
	r := io.NewSectionReader(f.stored, 0, f.stored.Size())
	if f.compression != nil {
		return &expander{compression: f.compression, stored: r}
	}
	return r
}

// contentAt is content for a format that is not read in order.
// A compressed file for which there was no temporary file must then fit in memory.
func (f *File) contentAt() (io.ReaderAt, error) {
	if f.compression == nil {
		return f.stored, nil
	}
	if f.expanded != nil {
		return f.expanded.readerAt(), nil
	}
	data, err := memory.Make[byte](int(min(f.size, math.MaxInt)))
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(f.content(), data); err != nil {
		return nil, err
	}
	f.expanded = &spool{data: data}
	return f.expanded.readerAt(), nil
}

// head returns the first bytes. An error in reading them comes up again later.
func (f *File) head() []byte {
	head := make([]byte, 512)
	n, _ := io.ReadFull(f.content(), head)
	return head[:n]
}
