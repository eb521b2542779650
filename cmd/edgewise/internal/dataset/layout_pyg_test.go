package dataset_test

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

func TestPyGsSingleGraph(t *testing.T) {
	for _, inner := range []string{"Web", "Web/raw", "Web/processed", "Web/processed/data.pt"} {
		notes := survey{}.gives(t, layoutPath(inner),
			"4 nodes", "edge_index [0 1 2] [1 2 3]", "x 0 1 2 3", "split [[0] [1] [3]]")
		checkNoted(t, notes, "2 splits, of which the first", true)
	}
}

func TestPyGsCollatedGraphsAreNumberedAsInItsBatch(t *testing.T) {
	const nodes, edges, labels = "6 nodes in [0 0 1 2 2 2]", "edge_index [0 3 4] [1 4 5]", "graph y 2 1 3"
	survey{hasGraphs: true}.gives(t, layoutPath("chains.pt"), nodes, edges, "x 1 1 1 1 1 1", labels)
	survey{hasGraphs: true}.gives(t, layoutPath("batch.pt"), nodes, edges, labels)

	for _, name := range []string{"chains.pt", "batch.pt"} {
		c := expect.Must(dataset.Open(layoutPath(name), dataset.Options{}))
		roots := expect.Must(c.Numbers(expect.Must(c.Find(dataset.Owner{}, "root_index"))))
		if !slices.Equal(roots, []int{1, 2, 5}) {
			t.Errorf("the roots in %s are %v", name, roots)
		}
		expect.NoError(t, c.Close())
	}
}

func TestPyGsKinds(t *testing.T) {
	survey{}.gives(t, layoutPath("shop.pt"), "item 2 nodes", "user 3 nodes", "user__buys__item [1] [1]", "item x 30 1")
	survey{hasGraphs: true}.gives(t, layoutPath("shops.pt"), "item 4 nodes in [0 0 1 1]", "user 5 nodes in [0 0 1 1 1]",
		"user__buys__item [0 3] [1 3]", "item x 20 1 30 1")
}

func TestPyGsArchiveUnderAnotherName(t *testing.T) {
	files := download{"processed/data_v3.pt": layoutFixture("shop.pt"), "processed/pre_filter.pt": "not opened"}
	survey{}.gives(t, files.unpack(t), "item 2 nodes", "user 3 nodes", "user__buys__item [1] [1]", "item x 30 1")

	folder := files.with(download{"processed/val.pt": layoutFixture("shop.pt")}).unpack(t)
	survey{}.refuses(t, folder, "data_v3.pt, val.pt", "--data "+filepath.Join(folder, "processed", "data_v3.pt"))
}

func TestPyGsCopyOfOGBHasOGBsSplit(t *testing.T) {
	folder := ogbGraphs.with(download{
		"processed/geometric_data_processed.pt": layoutFixture("chains.pt"),
		"processed/pre_transform.pt":            "not opened",
		"split/scaffold/train.csv.gz":           "0\n",
	}).unpack(t)
	survey{hasGraphs: true}.gives(t, filepath.Join(folder, "processed"), "6 nodes in [0 0 1 2 2 2]",
		"edge_index [0 3 4] [1 4 5]", "x 1 1 1 1 1 1", "graph y 2 1 3", "graph split [[0] [1] [2]]")
}

func TestPyGsArchivesThatAreRefused(t *testing.T) {
	survey{}.refuses(t, layoutPath("list.pt"), "a list of graphs", "InMemoryDataset.save")
	survey{}.refuses(t, layoutPath("uncounted.pt"), "how many nodes", "num_nodes")

	for want, changes := range map[string]npzMembers{
		"slices.x does not rise from 0":                  {"slices.x": inRows[int64](0, 0, 3, 2)},
		"has the node 2, and its graph has only 2 nodes": {"edge_index": inRows[int64](2, 0, 0, 1, 2)},
		"counts the edges of 1 graphs":                   {"slices.edge_index": inRows[int64](0, 0, 2)},
	} {
		members := npzMembers{
			"x":                 inRows[float32](4, 1, 2, 3, 4),
			"edge_index":        inRows[int64](2, 0, 0, 1, 1),
			"slices.x":          inRows[int64](0, 0, 2, 4),
			"slices.edge_index": inRows[int64](0, 0, 1, 2),
		}
		maps.Copy(members, changes)
		survey{}.refuses(t, download{"data.npz": members.content(t)}.unpack(t), want)
	}
}
