package manual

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
	link        = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	fenced      = regexp.MustCompile("(?ms)^```.*?^```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	// ourPath matches a path from the top of the checkout, in a span of code.
	ourPath = regexp.MustCompile("`((?:internal|cmd|tests|templates|model|cuda|autodiff|formats)/[\\w./]+)`")
)

// anchors returns the names by which links lead to a page's headings.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestLinksAndPathsLeadSomewhere(t *testing.T) {
	pages := expect.Must(filepath.Glob(filepath.Join(checkout, "docs", "*.md")))
	for _, path := range append(pages, filepath.Join(checkout, "README.md"), filepath.Join(checkout, "CHANGELOG.md")) {
		page := string(expect.Must(os.ReadFile(path)))
		for _, match := range ourPath.FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(checkout, match[1])); err != nil {
				t.Errorf("%s names %s, which does not exist", filepath.Base(path), match[1])
			}
		}
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			anchor := match[2]
			if err != nil || anchor != "" && !slices.Contains(anchors(string(expect.Must(os.ReadFile(target)))), anchor) {
				t.Errorf("%s has the broken link %s", filepath.Base(path), match[0])
			}
		}
	}
}
