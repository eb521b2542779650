package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

var descriptorPath = regexp.MustCompile(`^/(?:dev|proc/\d+(?:/task/\d+)?)/fd/(\d+)$`)

// Resolve returns the absolute path that writing to the given one reaches, which need not exist.
// It follows links as far as a descriptor, such as /dev/fd/1.
func Resolve(path string) string {
	const mostLinks = 40
	if !filepath.IsAbs(path) {
		if here, err := os.Getwd(); err == nil {
			path = here + string(filepath.Separator) + path // Cleaning would misread .. after a link.
		}
	}
	for range mostLinks {
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder)
		if err != nil {
			return path
		}
		path = filepath.Join(folder, name)
		link, err := os.Readlink(path)
		if err != nil || descriptorPath.MatchString(path) {
			return path
		}
		path = link
		if !filepath.IsAbs(link) {
			path = folder + string(filepath.Separator) + link
		}
	}
	return path
}

// descriptor returns the number of the open file that a path stands for, or "".
func descriptor(path string) string {
	if match := descriptorPath.FindStringSubmatch(Resolve(path)); match != nil {
		return match[1]
	}
	return ""
}

// IsStream reports whether a path is a device, a pipe or a descriptor, which is added to and never replaced.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() || descriptor(path) != ""
}

// IsStandardOutput reports whether a path is /dev/stdout, under any name.
func IsStandardOutput(path string) bool { return descriptor(path) == "1" }

// Check returns the error that writing so many bytes to the path would meet, as far as that can be known.
func Check(path string, bytes int64) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir(), os.IsPathSeparator(path[len(path)-1]):
		return failure(path, errors.New("it is a folder"))
	case err != nil && (!errors.Is(err, fs.ErrNotExist) || descriptor(path) != ""):
		return failure(path, err)
	case IsStream(path):
		return nil
	}
	probe, err := createScratch(Resolve(path))
	if err != nil {
		return failure(path, err)
	}
	free := freeBytes(probe)
	if err := cmp.Or(probe.Close(), removeScratch(probe.Name())); err != nil {
		return failure(path, err)
	}
	if bytes > free {
		return failure(path, fmt.Errorf("the results need %d bytes of disk, and there is space for %d", bytes, free))
	}
	return nil
}
