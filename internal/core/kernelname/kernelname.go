// Package kernelname reads and writes DGL's names for kernels, such as
// copy_u_max, u_mul_e_sum and, without a reducer, u_dot_v.
package kernelname

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Name is a parsed name.
type Name struct {
	// Op is "copy" if there is one target.
	Op      string
	Targets []abi.Target
	Reducer abi.Reducer
}

// Copy is the op of a name with one target.
const Copy = "copy"

// Of returns the name of a table entry.
func Of(key abi.Key, op *abi.Op) Name {
	switch {
	case !op.UsesRHS:
		return Name{Copy, []abi.Target{key.LHS}, key.Reducer}
	case !op.UsesLHS:
		return Name{Copy, []abi.Target{key.RHS}, key.Reducer}
	}
	return Name{op.Name, []abi.Target{key.LHS, key.RHS}, key.Reducer}
}

// All returns each name once.
func All(ops []*abi.Op) []Name {
	var names []Name
	seen := map[string]bool{}
	for key := range abi.Keys(len(ops), 0, 0) {
		if key.NDim != abi.NoBroadcast || key.Pass != abi.Forward {
			continue
		}
		if name := Of(key, ops[key.Op]); !seen[name.String()] {
			seen[name.String()] = true
			names = append(names, name)
		}
	}
	return names
}

// Parse finds a name among those of the ops.
// Its error suggests the nearest of them, or of the other words that the caller takes.
func Parse(text string, ops []*abi.Op, others ...string) (Name, error) {
	for _, name := range All(ops) {
		if name.String() == text {
			return name, nil
		}
		others = append(others, name.String())
	}
	meant := synonyms.Replace(strings.ToLower(text))
	nearest := slices.MinFunc(others, func(a, b string) int { return distance(meant, a) - distance(meant, b) })
	if distance(meant, nearest) <= 3 {
		return Name{}, fmt.Errorf("unknown kernel %q; did you mean %s?", text, nearest)
	}
	return Name{}, fmt.Errorf("unknown kernel %q, want a name like copy_u_max, u_mul_e_sum or u_dot_v", text)
}

var synonyms = strings.NewReplacer(
	"average", "mean",
	"avg", "mean",
	"src", "u",
	"dst", "v",
	"copy_edge", "copy_e",
	"_edge", "_e",
	"-", "_",
)

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	before, last := make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row := append(make([]int, 0, len(b)+1), i+1)
		for j := range len(b) {
			best := min(row[j], last[j+1], last[j]) + 1
			if a[i] == b[j] {
				best = min(best, last[j])
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				best = min(best, before[j-1]+1)
			}
			row = append(row, best)
		}
		before, last = last, row
	}
	return last[len(b)]
}

func (n Name) String() string {
	words := []string{n.Op, n.Targets[0].String()}
	if len(n.Targets) == 2 {
		words = []string{n.Targets[0].String(), n.Op, n.Targets[1].String()}
	}
	if n.Reducer != abi.None {
		words = append(words, n.Reducer.String())
	}
	return strings.Join(words, "_")
}
