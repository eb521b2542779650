package main

import (
	"os"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func checkInfo(t *testing.T, arguments string, wanted ...string) {
	t.Helper()
	out := strings.Join(strings.Fields(succeed(t, "info "+arguments)), " ")
	for _, want := range wanted {
		if !strings.Contains(out, want) {
			t.Errorf("info %s prints %q, want %q in it", arguments, out, want)
		}
	}
}

func TestInfo(t *testing.T) {
	inFixtures(t)
	expect.NoError(t, os.WriteFile("multi.txt", []byte("0 4\n0 4\n4 0\n4 4\n0 4\n1 4"), 0o644))
	checkInfo(t, "multi.txt", "nodes 5 edges 6 nodes with edges 3 isolated nodes 2 self-loops 1 duplicate edges 2 weights none highest in-degree 5 (node 4)",
		"nodes out 0 3 2 1 1 1 2-3 0 2 4-7 1 0")
	checkInfo(t, "wide.mtx x.npy", "sources 4 destinations 2 edges 2 isolated nodes 3", "shape (4) dtype f32")
	checkInfo(t, "square.npy", "dtype int64", "--edge-per")
	checkInfo(t, "payments.csv --src-col payer --dst-col payee", "nodes 3 edges 3", "sum 45, from 5 to 30", "in-degree 2 (node 7)")
	checkInfo(t, "accounts.csv --id-col account", "shape (4, 2)", "columns age, risk")
}

func TestInfoOnPublicFiles(t *testing.T) {
	checkInfo(t, expect.Shared(t, "data/files/wiki-Vote.txt"), "nodes 8298 edges 103689 nodes with edges 7115", "in-degree 457 (node 4037)")
	checkInfo(t, expect.Shared(t, "data/files/west0067.mtx"), "edges 294", "sum 34.3087486,")
	checkInfo(t, expect.Shared(t, "data/cora/features.npz"), "x f32 (2708, 1433)")
}

func TestInfoTakesNoTableForAGraph(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{
		"people.csv": "age,height,weight\n31,170,70\n45,180,80\n20,160,55\n",
		"ids.csv":    "id,age\n0,31\n1,45\n",
		"words.csv":  strings.Repeat("0,0,1,0,1\n1,0,0,0,0\n0,0,0,1,0\n", 4),
		"edges.csv":  "source,target,kind\n0,1,2\n",
	})
	checkInfo(t, "people.csv ids.csv words.csv", "shape (3, 3)", "shape (2, 1)", "shape (12, 5)")
	checkInfo(t, "people.csv --as graph", "edges 3")
	checkInfo(t, "edges.csv", "nodes 2 edges 1", "weights none")
}
