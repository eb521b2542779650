// Package atomicfile writes files so that a failure leaves the old ones whole.
package atomicfile

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// File is a path, and the function that writes its contents.
type File struct {
	Path  string
	Write func(io.Writer) error
}

// WriteAll writes every file beside its path, and only then renames them all.
// A device or a pipe is written in place.
func WriteAll(ctx context.Context, files ...File) (err error) {
	var moves []move
	defer func() {
		for _, m := range moves {
			if removal := os.Remove(m.from); !errors.Is(removal, fs.ErrNotExist) {
				err = errors.Join(err, removal)
			}
		}
	}()
	for _, f := range files {
		m, err := f.stage(ctx)
		if m.from != "" {
			moves = append(moves, m)
		}
		if err != nil {
			return failure(f.Path, err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, m := range moves {
		if err := os.Rename(m.from, m.to); err != nil {
			return failure(m.to, errors.Unwrap(err))
		}
	}
	return nil
}

type move struct{ from, to string }

// failure keeps the temporary file's name out of the message.
func failure(path string, err error) error {
	if onPath, is := errors.AsType[*fs.PathError](err); is {
		err = onPath.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

func (f File) stage(ctx context.Context) (move, error) {
	target := f.Path
	old, err := os.Stat(target)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		device, err := os.OpenFile(target, os.O_WRONLY, 0)
		if err != nil {
			return move{}, err
		}
		return move{}, cmp.Or(f.pour(ctx, device), device.Close())
	}
	if linked, err := filepath.EvalSymlinks(target); err == nil {
		target = linked
	}
	name := filepath.Join(filepath.Dir(target), "."+rand.Text()[:12]+".tmp")
	temporary, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return move{}, err
	}
	if exists {
		_ = temporary.Chmod(old.Mode().Perm()) // Some file systems have no modes.
	}
	return move{name, target}, cmp.Or(f.pour(ctx, temporary), temporary.Sync(), temporary.Close())
}

func (f File) pour(ctx context.Context, file *os.File) error {
	w := bufio.NewWriterSize(interruptible{ctx, file}, 1<<16)
	if err := f.Write(w); err != nil {
		return err
	}
	return w.Flush()
}

// interruptible looks at its context between pieces of a long write.
type interruptible struct {
	ctx  context.Context
	file *os.File
}

func (w interruptible) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, 4<<20) {
		if err := w.ctx.Err(); err != nil {
			return written, err
		}
		n, err := w.file.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
