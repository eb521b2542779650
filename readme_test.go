package edgewise_test

import (
	"os"
	"strings"
	"testing"
)

// The README's code for kernels is compiled and run as the package's example.
func TestReadmeShowsTheExample(t *testing.T) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("README.md"))), "## Kernels\n")
	_, rest, _ = strings.Cut(rest, "```go\n")
	code, _, _ := strings.Cut(rest, "```")
	code = strings.Replace(code, "fmt.Println(values) //", "fmt.Println(values) // Output:", 1)
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if code == "" || !strings.Contains(squeeze(string(must(os.ReadFile("example_test.go")))), squeeze(code)) {
		t.Errorf("example_test.go does not have the README's code:\n%s", code)
	}
}
