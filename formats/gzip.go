package formats

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

const gzipMagic = "\x1f\x8b"

// lazyGzip is a gzip.Reader that reports a bad header on its first read.
type lazyGzip struct {
	compressed io.Reader
	expanded   *gzip.Reader
}

func (r *lazyGzip) Read(p []byte) (n int, err error) {
	if r.expanded == nil {
		if r.expanded, err = gzip.NewReader(r.compressed); err != nil {
			return 0, err
		}
	}
	return r.expanded.Read(p)
}

// expandedSize decompresses the file once and keeps nothing, so that a bomb or
// a damaged file is refused before any memory is spent on it. The limit follows
// the bytes read so far, which catches a large bomb at its start.
func (f *File) expandedSize() (size int64, err error) {
	compressed := io.NewSectionReader(f.stored, 0, f.stored.Size())
	r := &lazyGzip{compressed: bufio.NewReader(compressed)}
	for err == nil {
		var n int64
		n, err = io.CopyN(io.Discard, r, 1<<20)
		size += n
		read, _ := compressed.Seek(0, io.SeekCurrent) // It cannot fail.
		if err := f.options.checkBytes(float64(size), read); err != nil {
			return 0, err
		}
	}
	if !errors.Is(err, io.EOF) {
		return 0, fmt.Errorf("the gzip data is damaged or cut short: %w", err)
	}
	return size, nil
}
