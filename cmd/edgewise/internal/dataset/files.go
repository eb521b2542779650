package dataset

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/edgewise/edgewise/formats"
)

// Options say how files are read. The zero value suits most.
type Options struct {
	Edges formats.EdgeOptions
	// Table is for the features of nodes. Other tables take its TextOptions, and its IDColumn if they have that column.
	Table formats.TableOptions
	// LabelColumn names the column of labels, if it has none of the usual names.
	LabelColumn string
	// Undirected adds the opposite of each edge that lacks one, in the relations within one kind.
	Undirected bool
	// Open, if set, takes the place of formats.Open with the default limits.
	Open func(path string) (*formats.File, error)
	// Note, if set, is told what was skipped or guessed.
	Note func(about string, notes ...string)
}

// Locate splits FILE:NAME, unless a file has that whole name.
func Locate(argument string) (path, member string) {
	_, err := os.Stat(argument)
	colon := strings.LastIndexByte(argument, ':')
	if errors.Is(err, fs.ErrNotExist) && colon > 1 {
		return argument[:colon], argument[colon+1:]
	}
	return argument, ""
}

// HasChosenColumns reports whether the user has listed the columns of the features.
func (c *Catalog) HasChosenColumns() bool { return c.options.Table.Columns != nil }

// Note passes on what was skipped or guessed.
func (c *Catalog) Note(about string, notes ...string) {
	if c.options.Note != nil {
		c.options.Note(about, notes...)
	}
}

// open keeps each file open until [Catalog.Close], since a pipe can be read only once, and inflating takes long.
func (c *Catalog) open(path string) (file *formats.File, err error) {
	file = c.files[path]
	if file != nil {
		return file, nil
	}
	if c.options.Open != nil {
		file, err = c.options.Open(path)
	} else {
		file, err = formats.Open(path, formats.Options{})
	}
	if err != nil {
		return nil, err
	}
	c.files[path] = file
	c.Paths = append(c.Paths, path)
	return file, nil
}

// Close releases the files. What was loaded stays valid.
func (c *Catalog) Close() (err error) {
	for _, file := range c.files {
		err = errors.Join(err, file.Close())
	}
	clear(c.files)
	return err
}
