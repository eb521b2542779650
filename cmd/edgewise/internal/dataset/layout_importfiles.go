package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/formats"
)

// This file finds the CSV files for Neo4j's import and Neptune's bulk loader, and reads their headers.

// An importFile is a file of nodes or of relationships.
type importFile struct {
	// paths has the file with the header, and then the files whose rows the header is for.
	paths     []string
	separator rune
	// header has the cells as they are written, and heading what they declare.
	header  []string
	heading formats.Heading
	isEdges bool
	// These are places in the header, or -1. A file of nodes has its ids in ends[0].
	ends  [2]int
	label int
}

var (
	// declaresIDs matches a header with a role that only these two formats have.
	declaresIDs = regexp.MustCompile(`(?:^|[,;|\t" ])(?:~id|~from)(?:$|[,;|\t" ])|:(?:START_)?ID(?:$|[,;|\t" ({])`)
	sourceCell  = regexp.MustCompile(`^~from$|:START_ID(?:$|[({])`)
	idCell      = regexp.MustCompile(`^~id$|:ID(?:$|[({])`)
	// Both match names in normal form.
	headerWord = regexp.MustCompile(`(^|_)headers?($|_)`)
	partSuffix = regexp.MustCompile(`^(_?(part|data|\d).*)?$`)
)

// firstLine returns "" for a file that cannot be read, since that file need not be part of the data set.
func firstLine(path string) (line string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	const longest = 1 << 17
	start, _ := formats.Peek(path, longest)
	line, _, _ = strings.Cut(string(start), "\n")
	if strings.ContainsRune(line, 0) || strings.HasPrefix(line, "#") {
		return ""
	}
	return strings.TrimSpace(line)
}

// findImportFiles returns the import files in a folder and below, and the other files that may hold rows.
func findImportFiles(folder string) (found []*importFile, others []string) {
	found, others = importFilesIn(folder)
	entries, _ := dataFiles(folder)
	// A link to a folder is not followed, since it may lead back.
	for _, entry := range slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !entry.IsDir() }) {
		inner, innerOthers := findImportFiles(filepath.Join(folder, entry.Name()))
		found = append(found, inner...)
		others = append(others, innerOthers...)
	}
	return found, others
}

// importFilesIn gives a file without a header to the header whose name fits best:
// movies-part1.csv to movies-header.csv.
func importFilesIn(folder string) (found []*importFile, others []string) {
	var plain []string
	for _, path := range filesIn(folder) {
		if declaresIDs.MatchString(firstLine(path)) {
			found = append(found, &importFile{paths: []string{path}})
		} else {
			plain = append(plain, path)
		}
	}
	for _, path := range plain {
		var best *importFile
		longest := -1
		for _, f := range found {
			prefix, isHeader := f.headerFor()
			rest, hasPrefix := strings.CutPrefix(wholeStem(path), prefix)
			if isHeader && hasPrefix && partSuffix.MatchString(rest) && len(prefix) > longest {
				best = f
				longest = len(prefix)
			}
		}
		if best == nil {
			others = append(others, path)
		} else {
			best.paths = append(best.paths, path)
		}
	}
	return found, others
}

func wholeStem(path string) string { return Normal(withoutEndings(filepath.Base(path))) }

// headerFor returns the rest of the file's name, if that name has the word header.
func (f *importFile) headerFor() (prefix string, isHeader bool) {
	name := wholeStem(f.paths[0])
	return Normal(headerWord.ReplaceAllString(name, "_")), headerWord.MatchString(name)
}

// readHeader takes the commonest separator, unless the user has chosen one.
func (f *importFile) readHeader(chosen byte) error {
	path := f.paths[0]
	line := firstLine(path)
	byCount := func(a, b byte) int { return strings.Count(line, string(a)) - strings.Count(line, string(b)) }
	if chosen == 0 {
		chosen = slices.MaxFunc([]byte(",;\t|"), byCount)
	}
	f.separator = rune(chosen)

	cells, err := newRecordReader(strings.NewReader(line), f.separator).Read()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	trimCells(cells)
	f.header = cells
	write := func() ([]byte, error) { return appendRecord(nil, cells) }
	f.heading, err = newTextReader(path, write).Heading(writtenText)
	if err != nil {
		return err
	}
	if err := f.findRoles(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (f *importFile) findRoles() error {
	columnOf := func(name string) int {
		if name == "" {
			return -1
		}
		return slices.Index(f.heading.Names, name)
	}
	f.label = columnOf(f.heading.Type)
	f.isEdges = slices.ContainsFunc(f.header, sourceCell.MatchString)
	f.ends = [2]int{columnOf(f.heading.ID), -1}
	key := idCell
	if f.isEdges {
		f.ends = [2]int{columnOf(f.heading.Src), columnOf(f.heading.Dst)}
		key = sourceCell
	}
	first := slices.IndexFunc(f.header, key.MatchString)
	switch {
	case len(f.heading.Names) != len(f.header) || f.ends[0] < 0 || f.isEdges && f.ends[1] < 0:
		return fmt.Errorf("the header is %.200q, want :ID or ~id for nodes, "+
			"and :START_ID with :END_ID or ~from with ~to for relationships", f.header)
	case slices.ContainsFunc(f.header[first+1:], key.MatchString):
		return errors.New("the ids are made of several columns; join those into one")
	}
	return nil
}

// visitRows skips the header.
func (c *Catalog) visitRows(f *importFile, visit func(cells []string) error) error {
	isHeader := true
	for _, path := range f.paths {
		err := c.readRecords(path, f.separator, func(cells []string) error {
			if isHeader {
				isHeader = false
				return nil
			}
			if err := checkWidth(cells, f.header); err != nil {
				return err
			}
			return visit(cells)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// numbering matches what tells apart the files of one kind or type.
var numbering = regexp.MustCompile(`(?i)^headers?([-_.]|$)|(^|[-_.])(headers?|part[-_.]?\d.*)$|([-_.]\d+)+$`)

// name returns what the rows are called if nothing in them says so. A file such as part-0.csv goes by its folder.
func (f *importFile) name() string {
	path := f.paths[0]
	name := numbering.ReplaceAllString(withoutEndings(filepath.Base(path)), "")
	if name == "" {
		return baseName(filepath.Dir(path))
	}
	return name
}
