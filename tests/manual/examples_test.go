package manual

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

var (
	checkout = expect.Must(filepath.Abs(filepath.Join("..", "..")))
	decimal  = regexp.MustCompile(`-?\d+\.\d+`)
)

func readPage(name string) string {
	return string(expect.Must(os.ReadFile(filepath.Join(checkout, "docs", name))))
}

// blocks returns the contents of a page's fenced blocks of one kind.
func blocks(page, kind string) (all []string) {
	pattern := regexp.MustCompile("(?ms)^```" + kind + "\n(.*?)^```")
	for _, match := range pattern.FindAllStringSubmatch(page, -1) {
		all = append(all, match[1])
	}
	return all
}

// matches reports whether a text is what the manual shows.
func matches(got, shown string) bool {
	pieces := decimal.Split(strings.TrimSpace(shown), -1)
	for i, piece := range pieces {
		pieces[i] = strings.ReplaceAll(regexp.QuoteMeta(piece), `\.\.\.`, ".*?")
	}
	pattern := regexp.MustCompile("(?s)^" + strings.Join(pieces, "("+decimal.String()+")") + "$")
	numbers := pattern.FindStringSubmatch(strings.TrimSpace(got))
	if numbers == nil {
		return false
	}
	for i, text := range decimal.FindAllString(shown, -1) {
		want := expect.Must(strconv.ParseFloat(text, 64))
		if math.Abs(expect.Must(strconv.ParseFloat(numbers[i+1], 64))-want) > 1e-4*math.Abs(want) {
			return false
		}
	}
	return true
}

func TestMatches(t *testing.T) {
	for got, want := range map[string]bool{
		"a 1.50001 b\nc\nend": true, "a 1.51 b\nend": false, "a 1.5 b\nend\nmore": false, "A 1.5 end": false,
	} {
		if matches(got, "a 1.5 ...end") != want {
			t.Errorf("%q matches: %v", got, !want)
		}
	}
}

func run(t *testing.T, folder string, environment []string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = folder
	cmd.Env = append(os.Environ(), environment...)
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", words, err, printed)
	}
	return string(printed)
}

// An example is a command, with the output that its page shows.
type example struct{ command, shown string }

func consoleExamples(page string) (all []example) {
	for _, block := range blocks(page, "console") {
		for _, text := range strings.Split("\n"+strings.ReplaceAll(block, "\\\n", ""), "\n$ ")[1:] {
			command, shown, _ := strings.Cut(text, "\n")
			all = append(all, example{command, shown})
		}
	}
	return all
}

// writePrograms gives each complete program of a page a folder in a module, and returns those that show an output.
func writePrograms(t *testing.T, module, name, page string) (all []example) {
	for i, code := range blocks(page, "go") {
		if !strings.HasPrefix(code, "package main\n") {
			continue
		}
		program := fmt.Sprint("example-", strings.TrimSuffix(name, ".md"), i)
		expect.Files(t, map[string]string{filepath.Join(module, program, "main.go"): code})
		if _, comment, hasOutput := strings.Cut(code, "\t// Output:\n"); hasOutput {
			all = append(all, example{program, strings.TrimSuffix(strings.ReplaceAll(comment, "\t// ", ""), "}\n")})
		}
	}
	return all
}

func TestExamplesPrintWhatThePagesShow(t *testing.T) {
	for _, tool := range []string{"go", "sh"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	module := t.TempDir()
	expect.Files(t, map[string]string{
		filepath.Join(module, "go.mod"):  "module example.com/user\n\ngo 1.26.0\n",
		filepath.Join(module, "go.work"): "go 1.26.0\n\nuse .\nuse " + checkout + "\n",
	})
	examples := map[string][]example{}
	for _, path := range expect.Must(filepath.Glob(filepath.Join(checkout, "docs", "*.md"))) {
		name := filepath.Base(path)
		page := readPage(name)
		examples[name] = append(consoleExamples(page), writePrograms(t, module, name, page)...)
	}
	if len(examples["exported-models.md"]) < 2 {
		t.Fatal("the first page's examples were not found")
	}
	tools := t.TempDir()
	run(t, module, nil, "go", "build", "-o", tools, "./...", filepath.Join(checkout, "cmd", "edgewise"))
	path := []string{"PATH=" + tools + string(os.PathListSeparator) + os.Getenv("PATH")}

	for name, all := range examples {
		if len(all) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			expect.NoError(t, os.CopyFS(folder, os.DirFS("testdata")))
			for _, e := range all {
				if got := run(t, folder, path, "sh", "-c", e.command); !matches(got, e.shown) {
					t.Errorf("%s prints\n%s\nwant\n%s", e.command, got, e.shown)
				}
			}
		})
	}
}
