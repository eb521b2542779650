package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file lists folders in our own two layouts: one with tables for each kind, and a flat one.

// otherEndings are the endings of files that often lie beside data, and hold no data.
var otherEndings = []string{".py", ".ipynb", ".md", ".log", ".sh", ".yaml", ".yml", ".pdf", ".bak", ".tmp", ".crc"}

// dataFiles returns the entries of a folder, without hidden files or the scratch files of editors and spreadsheets.
func dataFiles(folder string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(folder)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		name := entry.Name()
		isHidden := strings.ContainsAny(name[:1], "._~") || strings.HasSuffix(name, "~")
		return isHidden || slices.Contains(otherEndings, strings.ToLower(filepath.Ext(name)))
	}), err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// withoutEndings takes off the endings of the format and of any compression.
func withoutEndings(name string) string {
	if slices.Contains([]string{".gz", ".bz2", ".zip"}, strings.ToLower(filepath.Ext(name))) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	name = strings.TrimSuffix(name, filepath.Ext(name))
	return strings.TrimSuffix(name, ".snappy")
}

// listKinds adds nodes/KIND.csv and edges/SRC__NAME__DST.csv, and further items such as nodes/KIND.labels.csv.
func (c *Catalog) listKinds(folder string) error {
	for _, place := range []Place{Nodes, Edges} {
		inner := filepath.Join(folder, map[Place]string{Nodes: "nodes", Edges: "edges"}[place])
		if !isFolder(inner) {
			continue
		}
		entries, err := dataFiles(inner)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := c.addOwned(place, filepath.Join(inner, entry.Name())); err != nil {
				return err
			}
		}
	}
	return c.nameOnlyKind()
}

func (c *Catalog) addOwned(place Place, path string) error {
	if isFolder(path) {
		return fmt.Errorf("%s is a folder, want one file for each kind and each relation; join its parts", path)
	}
	owner, name, _ := strings.Cut(withoutEndings(filepath.Base(path)), ".")
	it := &Item{Name: Normal(name), Path: path, Owner: Owner{Place: place}}
	if place == Nodes {
		it.Owner.Kind = owner
	} else {
		relation, err := parseRelation(owner)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		it.Owner.Relation = relation
	}
	c.Items = append(c.Items, it)
	return nil
}

func parseRelation(name string) (Relation, error) {
	switch parts := strings.Split(name, "__"); {
	case len(parts) == 1:
		return Relation{Name: name}, nil
	case len(parts) == 3 && !slices.Contains(parts, ""):
		return Relation{parts[0], parts[1], parts[2]}, nil
	}
	return Relation{}, errors.New("want a name like user__rates__movie, with two underscores around the relation's")
}

// nameOnlyKind completes the relations that have only a name, such as edges/follows.csv.
func (c *Catalog) nameOnlyKind() error {
	kinds := c.KindNames()
	for _, it := range c.Items {
		r := &it.Owner.Relation
		if it.Owner.Place != Edges || r.Src != "" || len(kinds) == 0 {
			continue
		}
		if len(kinds) > 1 {
			return fmt.Errorf("%s does not say which of the kinds %s it joins; call it SRC__%s__DST",
				it.Path, strings.Join(kinds, ", "), r.Name)
		}
		r.Src, r.Dst = kinds[0], kinds[0]
	}
	return nil
}

// archiveNames are the names of a file that holds a whole data set, such as PyG's Data.to_dict().
var archiveNames = []string{"data", "dataset"}

// listFlat adds each file under its name, and the members of the files that hold several items.
func (c *Catalog) listFlat(folder string) error {
	entries, err := dataFiles(folder)
	if err != nil {
		return err
	}
	var files []*Item
	for _, entry := range entries {
		stem, _, hasEnding := strings.Cut(entry.Name(), ".")
		path := filepath.Join(folder, entry.Name())
		if hasEnding && !isFolder(path) {
			files = append(files, flatItem(Normal(stem), path))
		}
	}
	c.Items = append(c.Items, files...)

	// Beside edges, that name may be taken by anything, such as the table that the files came from.
	hasEdges := c.has(EdgeNames...) || len(c.Relations()) > 0
	for _, it := range files {
		if slices.Contains(archiveNames, it.Name) && !hasEdges {
			err = c.listArchive(it.Path)
		} else {
			err = c.Unpack(it)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func flatItem(name, path string) *Item {
	if name == "graphs" {
		return &Item{Path: path, Owner: Owner{Place: Graphs}}
	}
	return &Item{Name: name, Path: path}
}
