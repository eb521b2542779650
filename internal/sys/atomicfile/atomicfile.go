// Package atomicfile writes files so that a failure or a signal leaves the old ones whole, and nothing else behind.
package atomicfile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/edgewise/edgewise/internal/sys/fault"
)

// File is a path, and the function that writes its contents.
type File struct {
	Path  string
	Write func(io.Writer) error
}

// WriteAll writes every file beside its path, and only then renames them all.
// A stream is written in place, and first: a closed pipe can end the process.
func WriteAll(ctx context.Context, files ...File) (err error) {
	var moves []move
	defer func() {
		for _, m := range moves {
			err = errors.Join(err, removeScratch(m.from))
		}
	}()
	for _, f := range files {
		if IsStream(f.Path) {
			if err := f.stream(ctx); err != nil {
				return failure(f.Path, err)
			}
		}
	}
	for _, f := range files {
		if IsStream(f.Path) {
			continue
		}
		target := Resolve(f.Path)
		scratch, err := createScratch(target)
		if err != nil {
			return failure(f.Path, err)
		}
		moves = append(moves, move{scratch.Name(), target})
		if err := cmp.Or(f.writeTo(ctx, scratch), scratch.Sync(), scratch.Close()); err != nil {
			return failure(f.Path, err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return renameAll(moves)
}

type move struct{ from, to string }

// failure keeps the scratch file's name out of the message.
func failure(path string, err error) error {
	if onPath, is := errors.AsType[*fs.PathError](err); is {
		err = onPath.Err
	}
	return fault.Foreign(fmt.Errorf("cannot write %s: %w", path, err))
}

// stream adds to what a descriptor's file has, as the shell's >> has asked.
func (f File) stream(ctx context.Context) error {
	if standard := map[string]*os.File{"1": os.Stdout, "2": os.Stderr}[descriptor(f.Path)]; standard != nil {
		return f.writeTo(ctx, standard)
	}
	device, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return cmp.Or(f.writeTo(ctx, device), device.Close())
}

func (f File) writeTo(ctx context.Context, file *os.File) error {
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
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
