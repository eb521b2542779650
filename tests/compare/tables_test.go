package main

import (
	"strings"
	"testing"
)

func TestAGroupsTableHasItsMeansAndNamesWhatFailed(t *testing.T) {
	g := group{
		cases:   []benchCase{{name: "a"}, {name: "b"}, {name: "c"}},
		columns: []column{{title: "Slow", contestant: us + " slow"}}, hasMean: true, alsoWithout: "New",
	}
	r := report{cells: map[string][]cell{
		"a": {{us + " slow": 1, us + " fast": 0.1, "Old": 8, "New": 8}},
		"b": {{us + " slow": 1, us + " fast": 0.1, "Old": 32, "New": 2}},
	}}
	table := r.groupTable(g)
	for _, want := range []string{
		"| b | 1000 ms, 2.00× New |", "| geometric mean | **4.00×** |", "| weakest | 2.00× (b) |",
		"| geometric mean without New | **16.00×** |", "| weakest without New | 8.00× (a) |", "c has no result",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("%q is missing from\n%s", want, table)
		}
	}
}
