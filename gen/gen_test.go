package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestCommittedOutputIsFreshAndWithinBudget(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	d, err := compare(filepath.Join("..", outputFolder), files)
	if err != nil {
		t.Fatal(err)
	}
	if stale := d.names(); len(stale) > 0 {
		t.Errorf("changed, missing or orphaned: %v; run go generate ./...", stale)
	}

	const budget = 36_000_000
	size := 0
	for _, f := range files {
		size += len(f.content)
	}
	if size > budget {
		t.Errorf("the output has %d bytes, want at most %d", size, budget)
	}
}

func write(t *testing.T, dir string, contents map[string]string) {
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyOurOwnFilesAreChanged(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{
		"same.go": header, "changed.go": header + "old", "orphan.go": header, "theirs.go": "package x",
	})
	files := []file{{name: "same.go", content: []byte(header)}, {name: "changed.go", content: []byte(header + "new")}, {
		name: "missing.go", content: []byte(header),
	}}

	d, err := compare(dir, files)
	if want := []string{"orphan.go", "changed.go", "missing.go"}; err != nil || !slices.Equal(d.names(), want) {
		t.Fatalf("stale files are %v, %v; want %v", d.names(), err, want)
	}
	if err := d.apply(dir); err != nil {
		t.Fatal(err)
	}
	if d, err := compare(dir, files); err != nil || len(d.names()) > 0 {
		t.Errorf("after the update, stale files are %v, %v", d.names(), err)
	}
	if _, err := compare(dir, []file{{name: "theirs.go"}}); err == nil {
		t.Error("a file without the header was removed or would be overwritten")
	}
}
