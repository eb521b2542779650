// Package opened holds what Edgewise's other packages read from a formats.File, and users do not.
package opened

import (
	"errors"

	"github.com/edgewise/edgewise/internal/core/tensorfile"
	"github.com/edgewise/edgewise/internal/sys/columnar"
)

// Contents is embedded in formats.File. It exports no field or method, so it adds nothing to that type's API.
type Contents struct {
	name    string
	tensors *tensorfile.File
	records RecordReader
}

// A RecordReader calls each with one row after another. A row lasts only for that call.
type RecordReader func(wanted columnar.Schema, each func(*columnar.Record) error) error

// NewContents returns the contents of a file. The tensors are nil for a format that has none.
func NewContents(name string, tensors *tensorfile.File, records RecordReader) Contents {
	return Contents{name, tensors, records}
}

func (c *Contents) contents() *Contents { return c }

// File is a *formats.File.
type File interface{ contents() *Contents }

// Tensors returns the name of a file and its tensors, which are nil for a format that has none.
func Tensors(file File) (name string, tensors *tensorfile.File) {
	c := file.contents()
	return c.name, c.tensors
}

// Records reads the rows of a text or Parquet file. Its errors name the file and the row.
func Records(file File, wanted columnar.Schema, each func(*columnar.Record) error) error {
	read := file.contents().records
	if read == nil {
		return errors.New("the file was not opened")
	}
	return read(wanted, each)
}
