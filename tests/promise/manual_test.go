package promise

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

var (
	// codePattern matches a fenced block, an indented line, or a span.
	codePattern  = regexp.MustCompile("(?ms)^```.*?^```|^    [^\n]*|`[^`]+`")
	namePattern  = regexp.MustCompile(`\w+`)
	flagPattern  = regexp.MustCompile(`\B--?[a-z][\w-]*`)
	routePattern = regexp.MustCompile(`(GET|POST|DELETE) /[\w/]+`)
)

// A manual is the code in the pages for users.
type manual string

func readManual(checkout string) manual {
	pages := expect.Must(filepath.Glob(filepath.Join(checkout, "docs", "*.md")))
	pages = append(pages, filepath.Join(checkout, "README.md"))
	var code []string
	for _, page := range pages {
		if filepath.Base(page) != "architecture.md" {
			code = append(code, codePattern.FindAllString(string(expect.Must(os.ReadFile(page))), -1)...)
		}
	}
	return manual(strings.Join(code, "\n"))
}

// find returns the distinct matches of a pattern, sorted.
func (m manual) find(pattern *regexp.Regexp) []string {
	return slices.Compact(slices.Sorted(slices.Values(pattern.FindAllString(string(m), -1))))
}

// shownNames keeps the declarations whose name the manual shows. A field or a method counts by its own name alone,
// since the manual seldom spells out the type.
func (m manual) shownNames(declarations []string) []string {
	shown := m.find(namePattern)
	return slices.DeleteFunc(declarations, func(declaration string) bool {
		qualified, _, _ := strings.Cut(declaration, " ")
		return !slices.Contains(shown, qualified[strings.LastIndex(qualified, ".")+1:])
	})
}

// shownFlags keeps the lines of listFlags whose flag the manual shows.
func (m manual) shownFlags(flags []string) []string {
	shown := m.find(flagPattern)
	return slices.DeleteFunc(flags, func(line string) bool { return !slices.Contains(shown, strings.Fields(line)[1]) })
}

func TestOnlyWhatTheManualShowsIsPromised(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.Files(t, map[string]string{
		"README.md":            "Open a file with `Load` and `--fast`. Save is prose.\n\n    curl GET /healthz\n",
		"docs/page.md":         "```go\nm.Run(ctx)\n```\n",
		"docs/architecture.md": "`Inner`, `--debug` and `GET /inner`\n",
	})
	m := readManual(".")
	names := m.shownNames([]string{"p.Inner type", "p.Load func()", "p.Model.Run func()", "p.Save func()"})
	got := slices.Concat(names, m.shownFlags([]string{"run --debug", "run --fast"}), m.find(routePattern))
	want := []string{"p.Load func()", "p.Model.Run func()", "run --fast", "GET /healthz"}
	if !slices.Equal(got, want) {
		t.Errorf("the promise is %q, want %q", got, want)
	}
}
