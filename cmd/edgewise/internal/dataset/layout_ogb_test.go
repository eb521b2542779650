package dataset_test

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

var ogbNodes = download{
	"RELEASE_v1.txt":             "# Release note\n",
	"mapping/nodeidx2id.csv.gz":  "node idx,paper id\n0,9\n",
	"processed/.keep":            "empty",
	"raw/edge.csv.gz":            "1,2\n3,1\n2,3\n",
	"raw/num-node-list.csv.gz":   "5\n",
	"raw/num-edge-list.csv.gz":   "3\n",
	"raw/node-feat.csv.gz":       "0,1,2\n1,0.5,0\n2,0,0\n3,0,0\n4,0,-1\n",
	"raw/node-label.csv.gz":      "1\n\"\"\n0\n1\n\"\"\n",
	"raw/node_year.csv.gz":       "2001\n2002\n2003\n2004\n2005\n",
	"raw/edge_year.csv.gz":       "1999\n2000\n2001\n",
	"raw/edge_weight.csv.gz":     "1\n2\n1\n",
	"split/time/train.csv.gz":    "0\n1\n",
	"split/time/valid.csv.gz":    "3\n",
	"split/time/test.csv.gz":     "4\n2\n",
	"split/time/test-dev.csv.gz": "4\n",
}

var ogbNodesLines = []string{
	"5 nodes", "edge_index [1 3 2] [2 1 3]", "x 0,1,2 1,0.5,0 2,0,0 3,0,0 4,0,-1", "y 1 _ 0 1 _",
	"split [[0 1] [3] [2 4]]",
}

func TestOGBNodes(t *testing.T) {
	folder := ogbNodes.unpack(t)
	for _, inner := range []string{"", "raw", "processed", "split/time"} {
		notes := survey{}.gives(t, filepath.Join(folder, inner), ogbNodesLines...)
		checkNoted(t, notes, "--undirected", true)
		checkNoted(t, notes, "node 0", false)
	}
	s := survey{onNodes: []string{"node_year"}, onEdges: []string{"edge_time", "edge_year", "edge_weight"}}
	s.options.Undirected = true
	notes := s.gives(t, folder, "5 nodes", "edge_index [1 3 2 2 1 3] [2 1 3 1 3 2]", ogbNodesLines[2],
		"node_year 2001 2002 2003 2004 2005", ogbNodesLines[3], "edge_index edge_time 1999 2000 2001 1999 2000 2001",
		"edge_index edge_year 1999 2000 2001 1999 2000 2001", "edge_index edge_weight 1 2 1 1 2 1", ogbNodesLines[4])
	checkNoted(t, notes, "--undirected", false)

	t.Chdir(filepath.Join(folder, "raw"))
	survey{}.gives(t, ".", ogbNodesLines...)
}

func TestOGBEdgesWithAnOppositeGetNoNote(t *testing.T) {
	folder := ogbNodes.with(download{"raw/edge.csv.gz": "1,2\n2,1\n2,3\n"}).unpack(t)
	notes := survey{}.gives(t, folder,
		slices.Concat([]string{"5 nodes", "edge_index [1 2 2] [2 1 3]"}, ogbNodesLines[2:])...)
	checkNoted(t, notes, "--undirected", false)
}

func TestOGBSplitIsChosenByItsFolder(t *testing.T) {
	folder := ogbNodes.with(download{"split/random/split_dict.pt": layoutFixture("nodes_split_dict.pt")}).unpack(t)
	survey{}.refuses(t, folder, "random, time", "--data "+filepath.Join(folder, "split", "random"))
	survey{}.gives(t, filepath.Join(folder, "split", "random"), append(ogbNodesLines[:4:4], "split [[2] [0] [1]]")...)
}

var ogbGraphs = download{
	"raw/edge.csv.gz":             "0,1\n1,2\n0,1\n",
	"raw/num-node-list.csv.gz":    "3\n1\n2\n2\n",
	"raw/num-edge-list.csv.gz":    "2\n0\n1\n0\n",
	"raw/edge-feat.csv.gz":        "0,1\n1,1\n3,0\n",
	"raw/graph-label.csv.gz":      ",,1.0\n0.0,nan,1.0\n1.0,0.0,\n,,\n",
	"split/scaffold/train.csv.gz": "3\n0\n",
	"split/scaffold/valid.csv.gz": "1\n",
	"split/scaffold/test.csv.gz":  "2\n",
}

func TestOGBGraphs(t *testing.T) {
	notes := survey{hasGraphs: true}.gives(t, ogbGraphs.unpack(t), "8 nodes in [0 0 0 1 2 2 3 3]",
		"edge_index [0 1 4] [1 2 5]", "x 1 1 1 1 1 1 1 1", "graph y NaN,NaN,1 0,NaN,1 1,0,NaN _",
		"edge_index edge_attr 0,1 1,1 3,0", "graph split [[0 3] [1] [2]]")
	checkNoted(t, notes, "no features", true)
}

// Small whole numbers without a header are what could be mistaken for names, sizes or ids.
func TestOGBFilesAreNeverGuessedAt(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		files := download{}
		var src, dst, owners []int
		var x, y []string
		small := rapid.IntRange(0, 3)
		for graph := range rapid.IntRange(2, 5).Draw(r, "graphs") {
			nodes := rapid.IntRange(1, 4).Draw(r, "nodes")
			edges := rapid.IntRange(1, 3).Draw(r, "edges")
			for range edges {
				ends := rapid.SliceOfN(rapid.IntRange(0, nodes-1), 2, 2).Draw(r, "ends")
				files["raw/edge.csv.gz"] += fmt.Sprintf("%d,%d\n", ends[0], ends[1])
				src = append(src, len(owners)+ends[0])
				dst = append(dst, len(owners)+ends[1])
			}
			for range nodes {
				owners = append(owners, graph)
				x = append(x, fmt.Sprint(small.Draw(r, "x"), ",", small.Draw(r, "x"), ",", small.Draw(r, "x")))
			}
			cells := rapid.SliceOfN(rapid.SampledFrom([]string{"NaN", "0", "1"}), 4, 4).Draw(r, "y")
			labels := strings.Join(cells, ",")
			files["raw/graph-label.csv.gz"] += strings.ReplaceAll(labels, "NaN", "") + "\n"
			y = append(y, strings.ReplaceAll(labels, "NaN,NaN,NaN,NaN", "_"))
			files["raw/num-node-list.csv.gz"] += fmt.Sprintln(nodes)
			files["raw/num-edge-list.csv.gz"] += fmt.Sprintln(edges)
		}
		files["raw/node-feat.csv.gz"] = strings.Join(x, "\n")
		got, _, err := survey{hasGraphs: true}.describe(files.unpack(t))
		want := []string{
			fmt.Sprint(len(owners), " nodes in ", owners), fmt.Sprint("edge_index ", src, " ", dst),
			"x " + strings.Join(x, " "), "graph y " + strings.Join(y, " "),
		}
		if err != nil || !slices.Equal(got, want) {
			r.Fatalf("%q gives %v and %q, want %q", files, err, got, want)
		}
	})
}

func TestOGBArchives(t *testing.T) {
	data := npzMembers{
		"edge_index":     inRows[int64](2, 0, 1, 1, 0),
		"num_nodes_list": inRows[int64](0, 2, 3),
		"num_edges_list": inRows[int64](0, 1, 1),
		"node_feat":      inRows[float32](5, 1, 2, 3, 4, 5),
	}
	folder := download{
		"raw/data.npz":        data.content(t),
		"raw/graph-label.npz": npzMembers{"graph_label": inRows(2, float32(math.NaN()), 1)}.content(t),
	}.unpack(t)
	lines := []string{"5 nodes in [0 0 1 1 1]", "edge_index [0 3] [1 2]", "x 1 2 3 4 5", "graph y _ 1"}
	survey{hasGraphs: true}.gives(t, folder, lines...)
	survey{hasGraphs: true}.gives(t, filepath.Join(folder, "raw", "data.npz"), lines[:3]...)
}

var ogbKindsLines = []string{
	"author 3 nodes", "paper 3 nodes", "author__writes__paper [1 0] [2 1]", "paper__cites__paper [1] [0]",
	"paper x 0.5 1.5 2.5", "paper y 4 5 6", "writes edge_type 0 0", "paper split [[2] [0] [1]]",
}

var ogbKinds = download{
	"raw/num-node-dict.csv.gz":                                   "author,paper\n3,3\n",
	"raw/triplet-type-list.csv.gz":                               "author,writes,paper\npaper,cites,paper\n",
	"raw/nodetype-has-label.csv.gz":                              "author,paper\nFalse,True\n",
	"raw/node-feat/paper/node-feat.csv.gz":                       "0.5\n1.5\n2.5\n",
	"raw/node-label/paper/node-label.csv.gz":                     "4\n5\n6\n",
	"raw/relations/author___writes___paper/edge.csv.gz":          "1,2\n0,1\n",
	"raw/relations/author___writes___paper/edge_reltype.csv.gz":  "0\n0\n",
	"raw/relations/author___writes___paper/num-edge-list.csv.gz": "2\n",
	"raw/relations/paper___cites___paper/edge.csv.gz":            "1,0\n",
	"raw/relations/paper___cites___paper/num-edge-list.csv.gz":   "1\n",
	"split/time/nodetype-has-split.csv.gz":                       "author,paper\nFalse,True\n",
	"split/time/paper/train.csv.gz":                              "2\n",
	"split/time/paper/valid.csv.gz":                              "0\n",
	"split/time/paper/test.csv.gz":                               "1\n",
}

func TestOGBKinds(t *testing.T) {
	const writes, cites = "author___writes___paper", "paper___cites___paper"
	archives := download{"split/time/split_dict.pt": layoutFixture("kinds_split_dict.pt")}
	for name, members := range map[string]npzMembers{
		"num_nodes_dict":  {"author": inRows[int64](0, 3), "paper": inRows[int64](0, 3)},
		"num_edges_dict":  {writes: inRows[int64](0, 2), cites: inRows[int64](0, 1)},
		"edge_index_dict": {writes: inRows[int64](2, 1, 0, 2, 1), cites: inRows[int64](2, 1, 0)},
		"node_feat_dict":  {"paper": inRows[float32](3, 0.5, 1.5, 2.5)},
		"edge_reltype":    {writes: inRows[int64](2, 0, 0)},
		"node-label":      {"paper": inRows[int64](3, 4, 5, 6)},
	} {
		archives["raw/"+name+".npz"] = members.content(t)
	}
	for _, files := range []download{ogbKinds, archives} {
		survey{onEdges: []string{"edge_type"}}.gives(t, files.unpack(t), ogbKindsLines...)
	}
}

func TestOGBLinks(t *testing.T) {
	graph := download{
		"raw/edge.csv.gz":          "0,1\n1,2\n0,3\n",
		"raw/num-node-list.csv.gz": "4\n",
		"raw/num-edge-list.csv.gz": "3\n",
	}
	lines := []string{"4 nodes", "edge_index [0 1 0] [1 2 3]", "train_edge [0 1 0] [1 2 3]"}
	s := survey{pairs: []string{"train_edge", "valid_edge", "valid_edge_neg"}}

	collab := graph.with(download{
		"split/time/train.pt": layoutFixture("collab_train.pt"),
		"split/time/valid.pt": layoutFixture("collab_valid.pt"),
	})
	inOneFile := graph.with(download{"split/a/split_dict.pt": layoutFixture("links_split_dict.pt")})
	for _, files := range []download{collab, inOneFile} {
		s.gives(t, files.unpack(t), append(lines, "valid_edge [2] [3]", "valid_edge_neg [3] [1]")...)
	}
	c, err := dataset.Open(collab.unpack(t), dataset.Options{})
	if err != nil || !slices.ContainsFunc(c.Items, func(it *dataset.Item) bool { return it.Name == "train_year" }) {
		t.Fatalf("the catalog is %v with the error %v, want train_year in it", c, err)
	}
	_ = c.Close()

	citations := collab.with(download{"split/time/valid.pt": layoutFixture("citation_valid.pt")})
	s.gives(t, citations.unpack(t), append(lines, "valid_edge [3 2] [1 0]", "valid_edge_neg [3 3 2 2] [0 2 1 3]")...)

	triples := collab.with(download{"split/time/train.pt": layoutFixture("triples.pt")}).unpack(t)
	s.refuses(t, triples, "train.pt", "knowledge graph")
	survey{pairs: []string{}}.gives(t, triples, lines[:2]...)
}

func TestOGBLinksHaveNoWeights(t *testing.T) {
	valid := npzMembers{"edge": inRows[int64](2, 0, 1, 2, 3), "weight": inRows[int64](0, 2, 5)}
	folder := download{"edges.csv": "src,dst\n0,3\n", "valid.npz": valid.content(t)}.unpack(t)
	c := expect.Must(dataset.Open(folder, dataset.Options{}))
	defer func() { expect.NoError(t, c.Close()) }()
	set := expect.Must(c.Load(dataset.Request{
		Kinds: []dataset.KindRequest{{}},
		Lists: []dataset.ListRequest{{Names: []string{"valid_edge"}, IsPairs: true}},
		Columns: []dataset.ColumnRequest{{
			Names: []string{"valid_label"}, Rows: dataset.Rows{Place: dataset.Edges},
			Fallback: dataset.Weights, IsOptional: true,
		}},
	}))
	if links := set.Lists[0]; fmt.Sprint(links.Src, links.Dst) != "[0 2] [1 3]" || set.Columns[0] != nil {
		t.Errorf("the links are %v with the labels %v", links, set.Columns[0])
	}
}

func TestBrokenOGBIsRefused(t *testing.T) {
	const writes = "raw/relations/author___writes___paper/"
	for want, files := range map[string]download{
		"the data set counts 3":          ogbNodes.with(download{"raw/edge.csv.gz": "1,2\n0,1\n"}),
		"its graph has only 5 nodes":     ogbNodes.with(download{"raw/edge.csv.gz": "1,2\n0,1\n5,0\n"}),
		"has 6 rows, want 5":             ogbNodes.with(download{"raw/node-feat.csv.gz": "1\n1\n1\n1\n1\n1\n"}),
		"lacks one of the edges":         ogbNodes.with(download{"raw/num-edge-list.csv.gz": ""}),
		"has the size -5":                ogbNodes.with(download{"raw/num-node-list.csv.gz": "-5\n"}),
		"ask for 9000000000000000 nodes": ogbNodes.with(download{"raw/num-node-list.csv.gz": "9e15\n"}),
		"train and val overlap":          ogbNodes.with(download{"split/time/valid.csv.gz": "1\n"}),
		"its graph has only 3 nodes":     ogbKinds.with(download{writes + "edge.csv.gz": "1,3\n0,1\n"}),
		"lacks edge.csv.gz":              ogbKinds.with(download{writes + "edge.csv.gz": ""}),
		"with two of the kinds":          ogbKinds.with(download{"raw/relations/a___b___c/edge.csv": "0,0\n"}),
	} {
		survey{}.refuses(t, files.unpack(t), want)
	}
	folder := ogbNodes.with(download{"split/other/notes.txt": "none"}).unpack(t)
	survey{}.refuses(t, filepath.Join(folder, "split", "other"), "has none of train.csv.gz")
}
