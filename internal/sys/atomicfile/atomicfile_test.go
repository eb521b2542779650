package atomicfile

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

func text(content string, then func() error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return errors.Join(err, then())
	}
}

func succeed() error { return nil }

func TestAFailureOrAnInterruptLeavesEveryOldFile(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := WriteAll(t.Context(), File{"a", text("old", succeed)}); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	for _, c := range []struct {
		second File
		want   string
	}{
		{File{"b", text("half", func() error { return errors.New("no space left") })}, "cannot write b: no space left"},
		{File{"missing/b", text("", succeed)}, "cannot write missing/b"},
		{File{".", text("", succeed)}, "cannot write ."},
		{File{"b", text("half", func() error { interrupt(); return nil })}, "canceled"},
	} {
		err := WriteAll(ctx, File{"a", text("new", succeed)}, c.second)
		kept, _ := os.ReadFile("a")
		files, _ := os.ReadDir(".")
		if err == nil || !strings.Contains(err.Error(), c.want) || string(kept) != "old" || len(files) != 1 {
			t.Errorf("got error %v, want %q; a holds %q, among %v", err, c.want, kept, files)
		}
	}
}

func TestLinksAndModesSurvive(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("private", nil, 0o600), os.Symlink("private", "link")); err != nil {
		t.Skip(err)
	}
	before, _ := os.Stat("private")
	err := WriteAll(t.Context(), File{"link", text("new", succeed)})
	content, _ := os.ReadFile("private")
	if after, _ := os.Stat("private"); err != nil || string(content) != "new" || after.Mode() != before.Mode() {
		t.Errorf("got %q with the mode %v, and error %v", content, after.Mode(), err)
	}
}
