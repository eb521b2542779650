package dataset_test

import (
	"strings"
	"testing"
)

const dglPlainMeta = "dataset_name: toy\nedge_data:\n- file_name: edges.csv\nnode_data:\n- file_name: nodes.csv\n"

var dglPlain = download{
	"meta.yaml": dglPlainMeta,
	"nodes.csv": "\ufeff,node_id,label,train_mask,val_mask,test_mask,feat\r\n" +
		"0,2,1,True,False,False,\"1,234\"\r\n" +
		"1,0,0,False,True,False,\"0.5, -1\"\r\n2,1,1,False,False,True,\"[3,4]\"\r\n",
	"edges.csv": "src_id,dst_id,label,feat\n0,1,7,\"1,2\"\n2,0,8,\"3,4\"\n",
}

func TestDGLsSingleGraph(t *testing.T) {
	survey{}.gives(t, dglPlain.unpack(t), "node 3 nodes [2 0 1]", "node__edge__node [1 0] [2 1]",
		"node x 1,234 0.5,-1 3,4", "node y 1 0 1", "edge edge_attr 1,2 3,4", "node split [[0] [1] [2]]")
}

func TestDGLsKindsAndOwnNames(t *testing.T) {
	files := download{
		"meta.yaml": `
version: 1.0.0
dataset_name: shop
separator: "|"
node_data:
- {file_name: tables/u.csv, ntype: user, node_id_field: who}
- {file_name: tables/i.csv.gz, ntype: item}
edge_data:
- file_name: likes.csv
  etype: [user, likes, item]
  src_id_field: to
  dst_id_field: from
- file_name: follows.csv
  etype: [user, follows, user]
`,
		"tables/u.csv":    "age|who\n30|1\n40|0\n",
		"tables/i.csv.gz": "node_id|price\n0|2.5\n1|3.5\n#2|4.5\n",
		"likes.csv":       "from|to\n#2|0\n0|1\n",
		"follows.csv":     "src_id|dst_id\n",
	}
	survey{}.gives(t, files.unpack(t), "item 3 nodes [0 1 #2]", "user 2 nodes [1 0]", "user__likes__item [1 0] [2 0]",
		"user__follows__user [] []", "item x 2.5 3.5 4.5", "user x 30 40")
}

var dglGraphs = download{
	"meta.yaml":  dglPlainMeta + "graph_data:\n  file_name: graphs.csv\n  graph_id_field: molecule\n",
	"graphs.csv": "molecule,label\n07,1\n3,0\n",
	"nodes.csv":  "graph_id,node_id,feat\n3,0,1\n07,0,2\n3,1,3\n07,1,4\n",
	"edges.csv":  "graph_id,src_id,dst_id\n07,1,0\n3,0,1\n",
}

func TestDGLsGraphsEachCountTheirNodes(t *testing.T) {
	const nodes, edges = "node 4 nodes [07:0 07:1 3:0 3:1] in [0 0 1 1]", "node__edge__node [1 2] [0 3]"
	survey{hasGraphs: true}.gives(t, dglGraphs.unpack(t), nodes, edges, "node x 2 4 1 3", "graph y 1 0")
}

func TestBrokenDGLIsRefused(t *testing.T) {
	replaced := func(old, text string) download {
		return download{"meta.yaml": strings.Replace(dglPlainMeta, old, text, 1)}
	}
	for want, changes := range map[string]download{
		`"../nodes.csv", want the name of a file inside`: replaced("nodes.csv", "../nodes.csv"),
		`"/nodes.csv", want the name of a file inside`:   replaced("nodes.csv", "/nodes.csv"),
		"the folder has no such file":                    {"edges.csv": ""},
		"meta.yaml: yaml: line":                          replaced("toy", "[toy"),
		`the version is "2.0.0"`:                         replaced("toy", "toy\nversion: 2.0.0"),
		"want a single character":                        replaced("toy", "toy\nseparator: '::'"),
		"want at least one file":                         replaced("edge_data", "edges"),
		"want three names":                               replaced("edges.csv", "edges.csv\n  etype: [a, b]"),
		"has only the ntypes node":                       replaced("edges.csv", "edges.csv\n  etype: [a, b, c]"),
		"two files have the ntype":                       replaced("nodes.csv", "nodes.csv\n- file_name: nodes.csv"),
		"two files have the etype":                       replaced("edges.csv", "edges.csv\n- file_name: edges.csv"),
		`meta.yaml asks for "src_id"`:                    {"edges.csv": "a,b\n0,1\n"},
		"line 3 has 1 columns, want 2":                   {"edges.csv": "src_id,dst_id\n0,1\n2\n"},
		`has no row for the node "9"`:                    {"edges.csv": "src_id,dst_id\n0,9\n"},
		"meta.yaml needs graph_data":                     {"nodes.csv": dglGraphs["nodes.csv"]},
		`graph "07", which the file of graph_data does`:  dglGraphs.with(download{"graphs.csv": "molecule\n3\n"}),
	} {
		survey{}.refuses(t, dglPlain.with(changes).unpack(t), want)
	}
}
