package main

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/sys/atomicfile"
)

// This file keeps the outputs from destroying what the user has.

// A role is a file that the command reads or writes, and what it holds.
type role struct {
	path, holds string
	// format is set if the file has nothing else, so that a result that holds the same may take its place.
	format string
}

func stat(path string) (fs.FileInfo, error) {
	if path == standardOutput {
		return os.Stdout.Stat()
	}
	return os.Stat(path)
}

// isSameFile sees through links, descriptors and other spellings. Devices and pipes lose nothing.
func isSameFile(a, b string) bool {
	first, firstErr := stat(a)
	second, secondErr := stat(b)
	return firstErr == nil && secondErr == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

// checkOutputs makes sure that each output can be written, and takes the place of no other, and of no input.
func checkOutputs(outputs, inputs []role) error {
	outputs = slices.DeleteFunc(slices.Clone(outputs), func(r role) bool { return r.path == "" })
	for i, out := range outputs {
		if out.path != standardOutput {
			if err := atomicfile.Check(out.path, 0); err != nil {
				return err
			}
		}
		for _, other := range outputs[:i] {
			if out.path != os.DevNull && (atomicfile.Resolve(out.path) == atomicfile.Resolve(other.path) ||
				isSameFile(out.path, other.path) || isStandardOutput(out.path) && isStandardOutput(other.path)) {
				return fmt.Errorf("two outputs go to %s", out.path)
			}
		}
		for _, in := range inputs {
			isUpdate := in.format != "" && in.format == out.format && in.holds == out.holds && !isStream(out.path)
			if !isUpdate && isSameFile(out.path, in.path) {
				return fmt.Errorf("writing %s to %s would destroy the input %s, which holds %s; choose another path",
					out.holds, out.path, in.path, in.holds)
			}
		}
	}
	return nil
}

func isStandardOutput(path string) bool {
	return path == standardOutput || atomicfile.IsStandardOutput(path)
}

func isStream(path string) bool { return path == standardOutput || atomicfile.IsStream(path) }

// checkIsIDTable lets a table of ids take the place of an earlier one, or of an empty file, and of nothing else.
func checkIsIDTable(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 || isStream(path) || isIDTable(path) {
		return nil
	}
	return fmt.Errorf("%s is not a table of ids, and would be replaced by one; move it away, or give another --ids-out", path)
}

// isIDTable wants exactly what idTable writes, so that not even a remark in the file is lost.
func isIDTable(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // It was only read.
	var text io.Reader = file
	if _, gzipped := extension(path); gzipped {
		if text, err = gzip.NewReader(file); err != nil {
			return false
		}
	}
	rows := csv.NewReader(text)
	if header, err := rows.Read(); err != nil || !slices.Equal(header, []string{"id", "node"}) {
		return false
	}
	for node := 0; ; node++ {
		row, err := rows.Read()
		if err != nil || row[1] != strconv.Itoa(node) {
			return errors.Is(err, io.EOF)
		}
	}
}
