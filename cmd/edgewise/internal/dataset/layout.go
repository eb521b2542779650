package dataset

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A layout adds the items of a folder, if the folder is laid out in its way.
type layout func(c *Catalog, folder string) (isFound bool, err error)

// layouts are tried in order, before the folder is taken for one of our own.
var layouts = []layout{
	(*Catalog).listDGL,
	(*Catalog).listOGB,
	(*Catalog).listTU,
	(*Catalog).listPyG,
	(*Catalog).listImport,
}

// PyG and OGB keep a download in the folder raw, and what they have made of it in the folder processed beside it.
const (
	rawFolder       = "raw"
	processedFolder = "processed"
)

// baseName also knows the name of a folder that is given as a dot.
func baseName(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return filepath.Base(path)
}

// outerFolder returns the folder above raw or processed. Any other folder is itself the outer folder.
func outerFolder(folder string) string {
	if name := baseName(folder); name == rawFolder || name == processedFolder {
		return filepath.Join(folder, "..")
	}
	return folder
}

// findRaw returns the folder that passes a test: the given folder, or the folder raw that belongs to it.
// It returns "" if neither does.
func findRaw(folder string, isRaw func(folder string) bool) string {
	if isRaw(folder) {
		return folder
	}
	raw := filepath.Join(outerFolder(folder), rawFolder)
	if len(ownFiles(folder)) == 0 && isRaw(raw) {
		return raw
	}
	return ""
}

// ownFiles returns the edges, the nodes and the archives that a folder has in our own layouts.
// Those come before any download that lies beside them.
func ownFiles(folder string) (paths []string) {
	names := slices.Concat(EdgeNames, FeatureNames, archiveNames, []string{"nodes"})
	for _, path := range filesIn(folder) {
		if slices.Contains(names, stemOf(path)) {
			paths = append(paths, path)
		}
	}
	return append(paths, filesIn(filepath.Join(folder, "edges"))...)
}

// stemOf returns a file's name up to the first dot, in normal form.
func stemOf(path string) string {
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	return Normal(stem)
}

// entriesIn returns nothing for a folder that cannot be read, since most layouts have optional folders.
func entriesIn(folder string) (paths []string) {
	entries, _ := dataFiles(folder)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(folder, entry.Name()))
	}
	return paths
}

func filesIn(folder string) []string { return slices.DeleteFunc(entriesIn(folder), isFolder) }

func foldersIn(folder string) []string {
	return slices.DeleteFunc(entriesIn(folder), func(path string) bool { return !isFolder(path) })
}

// firstFile returns the path of the first of some names that is a regular file in a folder, or "".
func firstFile(folder string, names ...string) string {
	for _, name := range names {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// listNames joins the last parts of some paths for a message.
func listNames(paths []string) string {
	const mostListed = 8
	var names []string
	for _, path := range paths[:min(len(paths), mostListed)] {
		names = append(names, filepath.Base(path))
	}
	if len(paths) > mostListed {
		names = append(names, "and more")
	}
	return strings.Join(names, ", ")
}

// nodesOf returns the owner of a kind's items. The only kind of a data set may have no name, and then owns none.
func nodesOf(kind string) Owner {
	if kind == "" {
		return Owner{}
	}
	return Owner{Place: Nodes, Kind: kind}
}
