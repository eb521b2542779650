package distributed

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local" // It serves the paths without a scheme.

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/formats"
	_ "github.com/edgewise/edgewise/formats/parquet" // Shards may be Parquet.
)

// invalidError matches edgewise.ErrInvalid, and adds nothing to its text.
type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == edgewise.ErrInvalid }

func invalid(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

func isLocal(name string) bool { return !strings.Contains(name, "://") }

// absolute makes a path mean the same in a worker's folder.
func absolute(name string) (string, error) {
	if isLocal(name) {
		return filepath.Abs(name)
	}
	return strings.TrimSuffix(name, "/"), nil
}

func withFileSystem(ctx context.Context, name string, use func(filesystem.Interface) error) error {
	fs, err := filesystem.New(ctx, name)
	if err != nil {
		return err
	}
	return errors.Join(use(fs), fs.Close())
}

func readFile(ctx context.Context, name string) (data []byte, err error) {
	err = withFileSystem(ctx, name, func(fs filesystem.Interface) error {
		data, err = filesystem.Read(ctx, fs, name)
		return err
	})
	return data, err
}

// withShard reads a remote one into memory, since Beam's files cannot seek.
func withShard(ctx context.Context, name string, use func(*formats.File) error) (err error) {
	var file *formats.File
	var data []byte
	if isLocal(name) {
		file, err = formats.Open(name, formats.Options{})
	} else if data, err = readFile(ctx, name); err == nil {
		file, err = formats.FromBytes(name, data, formats.Options{})
	}
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

// literal turns a name into a pattern for only itself.
var literal = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace

// listShards takes a folder or a pattern. It leaves out the marks and checksums that engines write beside shards.
func listShards(ctx context.Context, kind, pattern string) (shards []string, err error) {
	if pattern == "" {
		return nil, invalid("the shards of %s are not given", kind)
	}
	err = withFileSystem(ctx, pattern, func(fs filesystem.Interface) error {
		if shards, err = fs.List(ctx, literal(strings.TrimSuffix(pattern, "/"))+"/*"); err == nil && len(shards) == 0 {
			shards, err = fs.List(ctx, pattern)
		}
		return err
	})
	shards = slices.DeleteFunc(shards, func(name string) bool {
		return name != pattern && strings.IndexAny(path.Base(filepath.ToSlash(name)), "._") == 0
	})
	for i := 0; i < len(shards) && err == nil; i++ {
		shards[i], err = absolute(shards[i])
	}

	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", pattern, err)
	case len(shards) == 0:
		return nil, invalid("no shard of %s matches %s", kind, pattern)
	}
	slices.Sort(shards)
	return shards, nil
}
