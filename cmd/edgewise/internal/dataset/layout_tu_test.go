package dataset_test

import "testing"

// PyG has written the folder processed from the folder raw.
func TestTUDatasetIsWhatPyGMakesOfIt(t *testing.T) {
	for _, inner := range []string{"TOY", "TOY/raw", "TOY/processed"} {
		notes := survey{hasGraphs: true}.gives(t, layoutPath(inner), "5 nodes in [0 0 1 1 1]",
			"edge_index [0 1 2 3] [1 0 3 2]", "x 0.5,1,1,0,0 1.5,2,0,0,1 2.5,3,1,0,0 3.5,4,1,0,0 4.5,5,0,0,1",
			"graph y 1 0", "edge_index edge_attr 2,0,1 1,1,0 16,1,0 40,0,2")
		checkNoted(t, notes, "2 loops and repeated edges", inner != "TOY/processed")
	}
}

var tuBare = download{
	"README.txt":                      "About the data\n",
	"IMDB-BINARY_A.txt":               "1, 2\r\n2, 1\r\n",
	"IMDB-BINARY_graph_indicator.txt": "1\r\n1\r\n2\r\n3\r\n",
	"IMDB-BINARY_graph_labels.txt":    "2\r\n1\r\n2\r\n",
}

func TestTUDatasetWithFewerFiles(t *testing.T) {
	s := survey{hasGraphs: true}
	const nodes, edges = "4 nodes in [0 0 1 2]", "edge_index [0 1] [1 0]"
	checkNoted(t, s.gives(t, tuBare.unpack(t), nodes, edges, "x 1 1 1 1", "graph y 1 0 1"), "no features", true)

	regression := tuBare.with(download{
		"IMDB-BINARY_graph_attributes.txt": "0.5, -1\n1.5, -2\n2.5, -3\n",
		"IMDB-BINARY_node_labels.txt":      "0, 5\n1, 5\n0, 6\n1, 6\n",
	})
	s.gives(t, regression.unpack(t), nodes, edges, "x 1,0,1,0 0,1,1,0 1,0,0,1 0,1,0,1", "graph y 0.5,-1 1.5,-2 2.5,-3")
}

func TestBrokenTUDatasetIsRefused(t *testing.T) {
	for want, changes := range map[string]download{
		"graph_indicator.txt is missing":         {"IMDB-BINARY_graph_indicator.txt": ""},
		"has 0 in line 1":                        {"IMDB-BINARY_graph_indicator.txt": "0\n0\n1\n2\n"},
		"has the edge 0, 1, want nodes from 1":   {"IMDB-BINARY_A.txt": "0, 1\n"},
		"has the edge 1, 5, want nodes from 1":   {"IMDB-BINARY_A.txt": "1, 5\n"},
		"joins the graphs":                       {"IMDB-BINARY_A.txt": "1, 3\n"},
		"has rows for 2":                         {"IMDB-BINARY_graph_labels.txt": "1\n2\n"},
		"node_labels.txt has 2 rows, want 4":     {"IMDB-BINARY_node_labels.txt": "1\n2\n"},
		"edge_labels.txt has 1 rows, want 2":     {"IMDB-BINARY_edge_labels.txt": "1\n"},
		"one-hot vectors for 900000000000001":    {"IMDB-BINARY_node_labels.txt": "0\n0\n0\n9e14\n"},
		"several data sets, with IMDB-BINARY_A.": {"OTHER_A.txt": "1, 2\n"},
	} {
		survey{hasGraphs: true}.refuses(t, tuBare.with(changes).unpack(t), want)
	}
}
