package dataset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

type contents = map[string]string

// loadContents returns the error's text in place of the set's, if there is one.
func loadContents(t *testing.T, files contents, o Options, r Request) (set *Set, text string) {
	t.Chdir(t.TempDir())
	expect.Files(t, files)
	catalog, err := Open(".", o)
	if err == nil {
		set, err = catalog.Load(r)
		expect.NoError(t, catalog.Close())
	}
	if err != nil {
		return nil, err.Error()
	}
	return set, textOf(set)
}

func textOf(set *Set) string {
	var parts []string
	for _, kind := range set.Kinds {
		parts = append(parts, fmt.Sprint(kind.Count, kind.IDs))
	}
	for _, list := range set.Lists {
		if list != nil {
			parts = append(parts, fmt.Sprint(list.Src, "->", list.Dst))
		}
	}
	for _, c := range set.Columns {
		if c != nil {
			parts = append(parts, columnText(c))
		}
	}
	for _, split := range set.Splits {
		if split != nil {
			parts = append(parts, fmt.Sprint(split.Parts))
		}
	}
	return strings.Join(parts, "; ")
}

// columnText has a bar between the rows, and a dash for a blank one.
func columnText(c *Column) string {
	var rows []string
	values, isBlank := expect.Floats(c.Values), c.BlankMask()
	for row := range c.NumRows() {
		var cells []string
		for _, x := range values[row*c.Width():][:c.Width()] {
			if isBlank[row] {
				cells = []string{"-"}
			} else {
				cells = append(cells, c.Text(x))
			}
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return strings.Join(rows, "|")
}

func overlaid(base, more contents) contents {
	all := maps.Clone(base)
	maps.Copy(all, more)
	maps.DeleteFunc(all, func(_, content string) bool { return content == "" })
	return all
}

type loadCase struct {
	files   contents
	options Options
	want    string
}

func checkLoads(t *testing.T, base contents, r Request, cases map[string]loadCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if _, got := loadContents(t, overlaid(base, c.files), c.options, r); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func featuresRequest(kind int) ColumnRequest {
	return ColumnRequest{Names: FeatureNames, Rows: Rows{Nodes, kind}, DType: ndarray.F32, Fallback: Features}
}

func labelsRequest(rows Rows) ColumnRequest {
	return ColumnRequest{Names: LabelNames, Rows: rows, DType: ndarray.F64, IsPartial: true, IsOptional: true}
}

var oneKind = Request{
	Kinds:   []KindRequest{{}},
	Lists:   []ListRequest{{Names: EdgeNames, TakesAny: true}},
	Columns: []ColumnRequest{featuresRequest(0), labelsRequest(Rows{Nodes, 0})},
	Splits:  []SplitRequest{{Rows: Rows{Nodes, 0}}},
}

var cinema = contents{
	"nodes/user.csv":               "id,age\n2,20\n1,10\n",
	"nodes/movie.csv":              "movieId,title,year\n1,Up,5\n7,Big,6\n2,It,7\n",
	"edges/user__rates__movie.csv": "src,dst,stars\n1,1,4\n2,7,3\n1,2,5\n",
}

func TestKindsHaveTheirOwnIDs(t *testing.T) {
	r := Request{
		Kinds: []KindRequest{{Name: "user"}, {Name: "movie"}},
		Lists: []ListRequest{
			{Names: []string{"rates"}, From: 0, To: 1},
			{Names: []string{"rev_rates"}, From: 1, To: 0},
		},
		Columns: []ColumnRequest{
			featuresRequest(0), featuresRequest(1), {Names: []string{"stars"}, Rows: Rows{Edges, 1}},
		},
	}
	const joined = "2 [2 1]; 3 [1 7 2]; [1 0 1]->[0 1 2]; [0 1 2]->[1 0 1]; 20|10; 5|6|7; 4|3|5"
	checkLoads(t, cinema, r, map[string]loadCase{
		"plain": {want: joined},
		"beside hidden files": {
			files: contents{"nodes/.DS_Store": "x", "nodes/~$user.csv": "x", "edges/_SUCCESS": "x"}, want: joined,
		},
		"ends in another order": {
			files: contents{"edges/user__rates__movie.csv": "stars,dst,src\n4,1,1\n3,7,2\n5,2,1\n"}, want: joined,
		},
		"ends named by their kinds": {
			files: contents{"edges/user__rates__movie.csv": "movieId,stars,userId\n1,4,1\n7,3,2\n2,5,1\n"},
			want:  joined,
		},
		"a reverse with its own file": {
			files: contents{"edges/movie__rev_rates__user.csv": "src,dst,stars\n7,1,9\n"},
			want:  "[1]->[1]; 20|10; 5|6|7; 9",
		},
		"an id of the other kind": {
			files: contents{"edges/user__rates__movie.csv": "src,dst,stars\n7,1,4\n1,1,4\n"},
			want:  `nodes/user.csv has no row for the node "7"`,
		},
		"a fill": {
			files:   contents{"edges/user__rates__movie.csv": "src,dst,stars\n7,1,4\n1,1,\n"},
			options: Options{Table: formats.TableOptions{Fill: new(-1.0)}},
			want:    "3 [2 1 7]; 3 [1 7 2]; [2 1]->[0 0]; [0 0]->[2 1]; 20|10|-1; 5|6|7; 4|-1",
		},
		"no such relation": {
			files: contents{"edges/user__rates__movie.csv": "", "edges/user__likes__movie.csv": "src,dst\n1,1\n"},
			want:  "no relation rates from user to movie, only user__likes__movie",
		},
		"no table":          {files: contents{"nodes/movie.csv": ""}, want: "no features for the kind movie"},
		"two tables":        {files: contents{"nodes/user.txt": "id,a\n1,1\n"}, want: "are the table of the same rows"},
		"a name of 2 parts": {files: contents{"edges/user__movie.csv": "0 1\n"}, want: "like user__rates__movie"},
	})
}

func TestKindsWithoutNamesAreFoundThroughTheirRelations(t *testing.T) {
	r := Request{
		Kinds:   make([]KindRequest, 2),
		Lists:   []ListRequest{{Names: []string{"edge_index"}, From: 1, To: 0, TakesAny: true}},
		Columns: []ColumnRequest{featuresRequest(0), featuresRequest(1)},
	}
	checkLoads(t, cinema, r, map[string]loadCase{"plain": {want: "3 [1 7 2]; 2 [2 1]; [1 0 1]->[0 1 2]; 5|6|7; 20|10"}})
}

func TestAModelWithOneKindGetsAllAsOneGraph(t *testing.T) {
	checkLoads(t, cinema, oneKind, map[string]loadCase{
		"features side by side": {
			want: "5 [movie:1 movie:7 movie:2 user:2 user:1]; [4 3 4 0 1 2]->[0 1 2 4 3 4]; 5 0|6 0|7 0|0 20|0 10",
		},
		"labels of one kind": {
			files: contents{"nodes/user.csv": "id,age,label,split\n2,20,old,test\n1,10,young,train\n"},
			want:  "0 20|0 10; -|-|-|old|young; [[4] [] [3]]",
		},
	})
}

func TestMergedRowsKeepTheirTypes(t *testing.T) {
	r := oneKind
	r.Columns = []ColumnRequest{
		{Names: []string{"node_type"}, Rows: Rows{Nodes, 0}}, {Names: []string{"edge_type"}, Rows: Rows{Edges, 0}},
	}
	checkLoads(t, cinema, r, map[string]loadCase{"plain": {want: "; 0|0|0|1|1; 0|0|0|1|1|1"}})
}

func TestXAndYAreCoordinatesIfTheModelNeedsBoth(t *testing.T) {
	r := oneKind
	r.Columns = []ColumnRequest{featuresRequest(0)}
	for width, want := range map[int]string{1: "; 1.5|3", 2: "; 1.5 2|3 4"} {
		r.Columns[0].Width = width
		_, got := loadContents(t, contents{"edges.txt": "0 1\n", "x.csv": "x,y\n1.5,2\n3,4\n"}, Options{}, r)
		if !strings.HasSuffix(got, want) {
			t.Errorf("at width %d, got %s, want %s", width, got, want)
		}
	}
}

func TestLabelsAndSplitsJoinByID(t *testing.T) {
	base := contents{"edges.csv": "src,dst\nb,a\nc,b\n", "features.csv": "id,p\na,1\nb,2\nc,3\n"}
	const graph = "3 [a b c]; [1 2]->[0 1]; 1|2|3; "
	checkLoads(t, base, oneKind, map[string]loadCase{
		"in another order":       {files: contents{"labels.csv": "id,label\nc,0\na,1\nb,2\n"}, want: graph + "1|2|0"},
		"words without a header": {files: contents{"labels.csv": "c,cat\na,dog\nb,cat\n"}, want: graph + "dog|cat|cat"},
		"partial words":          {files: contents{"labels.csv": "id,label\nc,fraud\nb,\n"}, want: graph + "-|-|fraud"},
		"under other names": {
			files: contents{"labels.csv": "account,class\nc,1\na,0\n"}, want: graph + "0|-|1",
		},
		"in the features' table": {
			files: contents{"features.csv": "id,label,p,split\na,1,1,train\nb,,2,\nc,0,3,Valid\n"},
			want:  graph + "1|-|0; [[0] [2] []]",
		},
		"in both tables": {
			files: contents{
				"features.csv": "id,is_bad,p\na,1,1\nb,1,2\nc,0,3\n",
				"labels.csv":   "id,is_bad\na,1\nb,1\nc,0\n",
			},
			want: graph + "1|1|0",
		},
		"in a column of the user's choice": {
			files:   contents{"features.csv": "id,Is Bad,p\na,1,1\nb,1,2\nc,0,3\n"},
			options: Options{LabelColumn: "Is Bad"},
			want:    "3 [a b c]; [1 2]->[0 1]; 1|2|3",
		},
		"numbered columns in another order": {
			files: contents{"features.csv": "x_10,id,x_2\n7,a,1\n8,b,2\n9,c,3\n"}, want: "1 7|2 8|3 9",
		},
		"y between x and z": {
			files: contents{"features.csv": "id,x,y,z\na,1,2,3\nb,4,5,6\nc,7,8,9\n"}, want: "1 2 3|4 5 6|7 8 9",
		},
		"masks among the features": {
			files: contents{
				"features.csv": "id,p,train_mask,test_mask\na,1,True,False\nb,2,False,True\nc,3,True,False\n",
			},
			want: graph + "[[0 2] [] [1]]",
		},
		"a table of parts": {files: contents{"split.csv": "id,split\nc,train\na,test\n"}, want: graph + "[[2] [] [0]]"},
		"lists of ids": {
			files: contents{"train.txt": "c\n", "val.csv": "id\nb\n", "test.txt": "a\n"}, want: graph + "[[2] [1] [0]]",
		},
		"lists that overlap": {
			files: contents{"train.csv": "id\nc\na\n", "test.csv": "id\na\n"},
			want:  "train and test overlap: both have the node a",
		},
		"an unknown part": {
			files: contents{"split.csv": "id,split\nc,holdout\n"},
			want:  `"holdout" for the node "c"`,
		},
		"a label of no node": {files: contents{"labels.csv": "id,label\nz,0\na,1\n"}, want: `no row for the node "z"`},
	})
}

func TestNodesWithoutIDs(t *testing.T) {
	base := contents{"edges.txt": "0 1\n4 3\n", "features.txt": "5\n4\n3\n2\n1\n"}
	const graph = "5 []; [0 4]->[1 3]; 5|4|3|2|1; "
	const parts = "[[0 3 4] [1] [2]]"
	masks := map[string][]float64{
		"train_mask": {1, 0, 0, 1, 1}, "val_mask": {0, 1, 0, 0, 0}, "test_mask": {0, 0, 1, 0, 0},
	}
	split := func(dtype ndarray.DType, arrays map[string][]float64) contents {
		tensors := map[string]*ndarray.Array{}
		for name, values := range arrays {
			tensors[name] = expect.Must(expect.Must(ndarray.From(values)).Convert(dtype))
		}
		var file strings.Builder
		return contents{"split.any": expect.Must(&file, formats.WriteSafetensors(&file, tensors, nil)).String()}
	}
	with := func(train ...float64) contents {
		return split(ndarray.I64, map[string][]float64{"train": train, "valid": {1}, "idx_test": {2}})
	}
	checkLoads(t, base, oneKind, map[string]loadCase{
		"labels by number":   {files: contents{"labels.csv": "id,label\n4,1\n0,2\n"}, want: graph + "2|-|-|-|1"},
		"blank lines":        {files: contents{"y.txt": "1\n\n0\n0\n1\n"}, want: graph + "1|-|0|0|1"},
		"blank lines, named": {files: contents{"y.txt": "label\n1\n\n0\n0\n1\n"}, want: graph + "1|-|0|0|1"},
		"words, unnamed": {
			files: contents{"y.txt": "cat\ndog\ncat\ndog\ndog\n"},
			want:  graph + "cat|dog|cat|dog|dog",
		},
		"words, named": {
			files: contents{"y.txt": "animal\ncat\ndog\ncat\ndog\ndog\n"},
			want:  graph + "cat|dog|cat|dog|dog",
		},
		"parts, unnamed": {files: contents{"split.txt": "train\nval\ntest\ntrain\ntrain\n"}, want: parts},
		"labels beyond": {
			files: contents{"labels.csv": "id,label\n5,1\n"},
			want:  "want a node's number from 0 to 4",
		},
		"masks of truth":    {files: split(ndarray.Bool, masks), want: parts},
		"masks of integers": {files: split(ndarray.I64, masks), want: parts},
		"masks of floats":   {files: split(ndarray.F32, masks), want: parts},
		"numbers":           {files: with(0, 3, 4), want: parts},
		"a table of masks": {
			files: contents{"split.csv": "test,Validation,train\n0,0,1\n0,1,0\n1,0,0\nFalse,False,True\n0,0,1\n"},
			want:  parts,
		},
		"numbers that repeat": {files: with(3, 3), want: "train has node 3 twice"},
		"overlap":             {files: with(0, 1), want: "train and val overlap"},
		"a short mask": {
			files: with(1, 0, 0, 1),
			want:  "a mask of shape (4), want one entry for each of the 5 nodes",
		},
		"a number beyond": {files: with(5), want: "train[0] is 5"},
		"undirected":      {options: Options{Undirected: true}, want: "[0 4 1 3]->[1 3 0 4]"},
		"bipartite": {
			files:   contents{"edges.txt": "0 1\n2 0\n"},
			options: Options{Edges: formats.EdgeOptions{Bipartite: true}},
			want:    "5 []; [0 2]->[4 3]",
		},
		"labels in a doubtful order": {
			files: contents{"features.txt": "id,p\n1,5\n0,4\n2,3\n3,2\n4,1\n", "y.txt": "1\n0\n0\n0\n1\n"},
			want:  "y.txt has no ids",
		},
	})
}

func TestTablesOfEdgesJoinInAnyOrder(t *testing.T) {
	base := contents{"edges.csv": "id,src,dst\ne1,a,b\ne2,b,c\ne3,a,b\n", "x.csv": "id,p\na,1\nb,2\nc,3\n"}
	r := oneKind
	r.Columns = []ColumnRequest{featuresRequest(0), {Names: []string{"amount"}, Rows: Rows{Edges, 0}, Width: 1}}
	checkLoads(t, base, r, map[string]loadCase{
		"by ends":     {files: contents{"amount.csv": "src,dst,amount\nb,c,20\na,b,10\na,b,30\n"}, want: "; 10|20|30"},
		"by ids":      {files: contents{"amount.csv": "id,amount\ne3,30\ne1,10\ne2,20\n"}, want: "; 10|20|30"},
		"by order":    {files: contents{"amount.csv": "amount\n10\n20\n30\n"}, want: "; 10|20|30"},
		"in the list": {files: contents{"edges.csv": "src,weight,dst,amount\na,7,b,10\nb,7,c,20\n"}, want: "; 10|20"},
		"with opposites": {
			files:   contents{"amount.csv": "src,dst,amount\nb,c,20\na,b,10\na,b,30\n"},
			options: Options{Undirected: true},
			want:    "[0 1 0 1 2 1]->[1 2 1 0 1 0]; 1|2|3; 10|20|30|10|20|30",
		},
		"a row too few": {
			files: contents{"amount.csv": "src,dst,amount\nb,c,20\na,b,10\n"},
			want:  `no row for the edge "a" -> "b"`,
		},
		"a row of no edge": {
			files: contents{"amount.csv": "src,dst,amount\nc,a,20\n"},
			want:  `"c" -> "a", which is no edge`,
		},
		"an unknown id": {files: contents{"amount.csv": "id,amount\ne9,1\n"}, want: `the id "e9", which no edge`},
		"a blank":       {files: contents{"edges.csv": "src,dst,amount\na,b,1\nb,c,\n"}, want: "is blank in row 2"},
		"words": {
			files: contents{"edges.csv": "src,dst,amount\na,b,1\nb,c,much\n"},
			want:  `words such as "much"`,
		},
		"nothing": {want: "0 files named amount.*"},
	})
}

func TestLargeIntegersStayExact(t *testing.T) {
	const large = int64(1)<<62 + 1
	r := oneKind
	r.Columns = []ColumnRequest{
		{Names: []string{"key"}, Rows: Rows{Nodes, 0}, DType: ndarray.I64},
		{Names: []string{"time"}, Rows: Rows{Edges, 0}, DType: ndarray.I64},
	}
	set, text := loadContents(t, contents{
		"nodes/n.csv":    fmt.Sprintf("id,key\n%d,%d\n%d,3\n", large, large+2, large+1),
		"edges/near.csv": fmt.Sprintf("src,dst,time\n%d,%d,%d\n", large+1, large, large+4),
	}, Options{}, r)
	if set == nil {
		t.Fatal(text)
	}
	keys, times := expect.Must(Integers(set.Columns[0].Values)), expect.Must(Integers(set.Columns[1].Values))
	if keys[0] != large+2 || times[0] != large+4 || !strings.Contains(text, "[1]->[0]") {
		t.Errorf("the keys are %v, the times %v, and the set %s", keys, times, text)
	}
}

func TestSmallGraphs(t *testing.T) {
	r := oneKind
	r.Kinds = []KindRequest{{OwnerNames: []string{}}}
	r.Columns = []ColumnRequest{featuresRequest(0), labelsRequest(Rows{Place: Graphs})}
	r.Splits = nil
	base := contents{"edge_index.txt": "0 1\n4 3\n", "x.txt": "7\n1\n9\n2\n3\n", "y.txt": "0.5\n1\n2\n"}
	const owners = "0.5|1|2 [0 0 1 2 2]"
	for name, c := range map[string]loadCase{
		"batch":  {files: contents{"batch.txt": "0\n0\n1\n2\n2\n"}, want: owners},
		"from 1": {files: contents{"graph_indicator.txt": "1\n1\n2\n3\n3\n"}, want: owners},
		"ptr":    {files: contents{"ptr.txt": "0\n2\n3\n5\n"}, want: owners},
		"by ids": {
			files: contents{
				"x.txt": "p,graph_id\n7,m1\n1,m1\n9,m2\n2,m3\n3,m3\n", "y.txt": "",
				"graphs.csv": "graph_id,label\nm3,2\nm1,0.5\nm2,1\n",
			},
			want: "7|1|9|2|3; 2|0.5|1 [1 1 2 0 0]",
		},
		"an edge between two": {
			files: contents{"batch.txt": "0\n1\n1\n2\n2\n"},
			want:  "edge 0 joins the graphs 0 and 1",
		},
		"a label too many": {files: contents{"batch.txt": "0\n0\n1\n1\n1\n"}, want: "has rows for 3"},
		"a node too few":   {files: contents{"batch.txt": "0\n0\n1\n2\n"}, want: "has 4 rows, want 5"},
		"each from 0": {
			files: contents{"batch.txt": "0\n0\n1\n2\n2\n", "edge_index.txt": "0 1\n1 0\n0 0\n"},
			want:  "if each were to count from 0",
		},
		"none": {want: "0 files named batch.*"},
	} {
		set, got := loadContents(t, overlaid(base, c.files), Options{}, r)
		if set != nil {
			got += fmt.Sprint(" ", set.Kinds[0].Owners)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// Each value is a function of its ids, so that any row that goes astray shows.
func TestTheOrderOfRowsNeverMatters(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		format := []string{"%d", "n%d", "90000000%d"}[seed%3]
		shuffled := func(header string, rows []string) string {
			rows = slices.Clone(rows)
			random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			return header + "\n" + strings.Join(rows, "\n") + "\n"
		}
		var users, items, labels, edges, amounts []string
		for n := range 20 {
			users = append(users, fmt.Sprintf(format+",%d.5", n, n))
			items = append(items, fmt.Sprintf(format+",%d.25", n, n))
			if n%3 > 0 {
				labels = append(labels, fmt.Sprintf(format+",%d", n, n))
			}
		}
		for range 60 {
			u, v := random.IntN(20), random.IntN(20)
			edges = append(edges, fmt.Sprintf(format+","+format, u, v))
			amounts = append(amounts, fmt.Sprintf(format+","+format+",%d", u, v, 100*u+v))
		}

		set, text := loadContents(t, contents{
			"nodes/user.csv":                    shuffled("id,p", users),
			"nodes/user.labels.csv":             shuffled("id,label", labels),
			"nodes/item.csv":                    shuffled("id,p", items),
			"edges/user__buys__item.csv":        shuffled("src,dst", edges),
			"edges/user__buys__item.amount.csv": shuffled("src,dst,amount", amounts),
		}, Options{}, Request{
			Kinds: []KindRequest{{Name: "user"}, {Name: "item"}},
			Lists: []ListRequest{{Names: []string{"rev_buys"}, From: 1, To: 0}},
			Columns: []ColumnRequest{
				featuresRequest(0), featuresRequest(1), labelsRequest(Rows{Nodes, 0}),
				{Names: []string{"amount"}, Rows: Rows{Edges, 0}},
			},
		})
		if set == nil {
			t.Fatalf("seed %d: %s", seed, text)
		}
		user, item := expect.Floats(set.Columns[0].Values), expect.Floats(set.Columns[1].Values)
		label, amount := expect.Floats(set.Columns[2].Values), expect.Floats(set.Columns[3].Values)
		for edge, v := range set.Lists[0].Src {
			u := set.Lists[0].Dst[edge]
			isBlank := slices.Contains(set.Columns[2].Blank, u)
			hasItsAmount := amount[edge] == 100*(user[u]-0.5)+item[v]-0.25
			hasItsLabel := isBlank == (int(user[u])%3 == 0) && (isBlank || label[u] == user[u]-0.5)
			if !hasItsAmount || !hasItsLabel {
				t.Fatalf("seed %d: edge %d is wrong in %s", seed, edge, text)
			}
		}
	}
}
