package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
)

type report struct {
	settings
	// cells holds each case's results, in the order of the graphs.
	cells             map[string][]cell
	versions, remarks map[string]string
}

func milliseconds(seconds float64) string {
	ms := seconds * 1e3
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(ms)))), ms)
}

func (c cell) String() string {
	text := ""
	if peer := c.fastestPeer(); peer != "" {
		text = fmt.Sprintf("%5.2fx", c[peer]/c[c.fastest(true)])
	}
	for _, name := range slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Compare(c[a], c[b]) }) {
		text += fmt.Sprintf("  %s %s", name, milliseconds(c[name]))
	}
	return text
}

// speedUps returns the speed-up in each cell of the cases, over the named peer or else the fastest.
func (r *report) speedUps(peer string, cases ...benchCase) (all []float64) {
	for _, c := range cases {
		for _, result := range r.cells[c.name] {
			all = append(all, result.speedUp(cmp.Or(peer, result.fastestPeer())))
		}
	}
	return all
}

func (r *report) mean(peer string, cases ...benchCase) float64 {
	return stat.GeometricMean(r.speedUps(peer, cases...), nil)
}

func (r *report) selected(extra bool) []benchCase {
	return slices.DeleteFunc(slices.Clone(r.cases), func(c benchCase) bool { return c.extra != extra })
}

func (r *report) table(cases []benchCase) string {
	header := []string{"Case"}
	for _, spec := range r.graphs {
		header = append(header, spec.Name)
	}
	header = append(header, "Mean", "Over DGL")
	var rows [][]string
	for _, c := range cases {
		row := []string{c.name}
		for _, result := range r.cells[c.name] {
			row = append(row, usualColumn.summary(result))
		}
		overDGL := ""
		if slices.Contains(c.peers, dgl) {
			overDGL = fmt.Sprintf("%.1f×", r.mean(dgl.name, c))
		}
		rows = append(rows, append(row, fmt.Sprintf("**%.2f×**", r.mean("", c)), overDGL))
	}
	return markdownTable(header, rows)
}

func markdownTable(header []string, rows [][]string) string {
	var text strings.Builder
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return text.String()
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Other systems go without the name.
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return runtime.GOARCH
}

func (r *report) write() error {
	text := fmt.Sprintf("%s, %d threads, %s; %s.\n", processor(), r.threads, runtime.Version(),
		strings.Join(slices.Sorted(maps.Values(r.versions)), "; "))
	if r.without.String() != "^$" {
		text += fmt.Sprintf("Outside the table of kernels, the peers that match `%s` are left out.\n", r.without)
	}
	suite, extras := r.selected(false), r.selected(true)
	if all := r.speedUps("", suite...); len(all) > 0 {
		text += fmt.Sprintf("\nOver %d cells: **%.2f× the fastest peer** and **%.1f× DGL**, as geometric means. The weakest cell is %.2f×.\n\n%s",
			len(all), r.mean("", suite...), r.mean(dgl.name, suite...), slices.Min(all), r.table(suite))
	}
	if len(r.speedUps("", extras...)) > 0 {
		text += "\nFurther cases, outside those means:\n\n" + r.table(extras)
	}
	for _, g := range r.groups {
		text += r.groupTable(g)
	}
	fmt.Print(text)
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.out, "comparison.md"), []byte(text), 0o644); err != nil || len(suite) == 0 {
		return err
	}
	return r.chart(suite, filepath.Join(r.out, "comparison.svg"))
}
