package dataset_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

var neo4jAccounts = download{
	"n.csv": "accountId:ID,name,size:float,label,:LABEL\n" +
		"v1,R2D2,1,fraud,Account;Old\nv2,Bo,10,,Account\nv3,Cy,100,fine,Account\n",
	"r.csv": ":START_ID,weight:float,:END_ID,:TYPE\nv1,2,v2,PAYS\nv3,3,v2,PAYS\n",
}

func TestNeo4jsOneKind(t *testing.T) {
	lines := []string{
		"Account 3 nodes [v1 v2 v3]", "Account__PAYS__Account [0 2] [1 1]",
		"Account x 1 10 100", "Account y fraud _ fine", "PAYS edge_attr 2 3",
	}
	survey{}.gives(t, neo4jAccounts.unpack(t), lines...)

	beside := download{"split.csv": "id,split\nv3,train\nv1,test\n"}
	survey{}.gives(t, neo4jAccounts.with(beside).unpack(t), append(lines, "Account split [[2] [] [0]]")...)
}

func TestNeo4jsIDSpacesAndHeaderFiles(t *testing.T) {
	files := download{
		"import/movies-header.csv":  "movieId:ID(Movie-ID);title;year:int;old:IGNORE;:LABEL\n",
		"import/movies-part1.csv":   "1;\"2001; A Film\";1968;5;Film\n",
		"import/movies-part2.csv":   "2;Heat;1995;6;Film|Sequel\n",
		"import/actors.csv.gz":      ":ID(Actor),id:int,vector:float[]\n2,71,0.5;1\n1,72,2;3\n",
		"import/ACTS_IN_header.csv": ":START_ID(Actor)\t:END_ID(Movie-ID)\n",
		"import/ACTS_IN.csv":        "1\t1\n2\t1\n",
		"import/notes.csv":          "a,b\n",
	}
	notes := survey{}.gives(t, files.unpack(t), "Actor 2 nodes [2 1]", "Movie 2 nodes [1 2]",
		"Actor__ACTS_IN__Movie [1 0] [0 0]", "Actor x 0.5,1 2,3", "Movie x 1968 1995")
	checkNoted(t, notes, "skipped: notes.csv", true)
}

func TestNeptunesKindsInOneFile(t *testing.T) {
	files := download{
		"vertices/a.csv": "~id, ~label, name:String, age:Int, stars:Double(single)\n" +
			"v1, person, \"marko, jr\", 29,\nv2, software, lop,, 4.5\n",
		"vertices/b.csv": "age:Int,~id,~label\n32,v3,person\n",
		"edges/all.csv": "~id,~from,~to,~label,weight:Double\n1,v1,v2,likes,0.5\n2,v1,v3,likes,\n" +
			"3,v3,v2,likes,1.5\n4,v3,v1,knows,2\n",
	}
	survey{}.gives(t, files.unpack(t), "person 2 nodes [v1 v3]", "software 1 nodes [v2]",
		"person__likes__software [0 1] [0 0]", "person__likes__person [0] [1]", "person__knows__person [1] [0]",
		"person x 29 32", "software x 4.5", "likes edge_attr 0.5 1.5", "knows edge_attr 2")
}

func TestImportFilesWithoutLabelsGoByTheirNames(t *testing.T) {
	files := download{
		"user_0.csv":                   "~id,a:Int\nu,1\n",
		"user_1.csv":                   "~id,a:Int\nv,2\n",
		"follows/part-00000-c000.csv":  "~from,~to\nv,u\n",
		"follows/.part-00000.csv.crc":  "~from,~to\nu,u\n",
		"follows/_temporary/part1.csv": "~from,~to\nu,u\n",
	}
	survey{}.gives(t, files.unpack(t), "user 2 nodes [u v]", "user__follows__user [1] [0]", "user x 1 2")
}

func TestImportRowsMayLieInAnyFile(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		kinds := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 8).Draw(r, "kinds")
		node := rapid.IntRange(0, len(kinds)-1)
		var edges [][2]int
		for range rapid.IntRange(1, 8).Draw(r, "edges") {
			edges = append(edges, [2]int{node.Draw(r, "src"), node.Draw(r, "dst")})
		}
		cut := node.Draw(r, "cut")

		mixed := download{
			"n1.csv": ":ID,:LABEL,f:int\n",
			"n2.csv": "f:int,:LABEL,:ID\n",
			"r.csv":  ":END_ID,:START_ID\n",
		}
		apart := download{}
		add := func(name, header, row string) { apart[name] = cmp.Or(apart[name], header) + row }
		for i, kind := range kinds {
			if i < cut {
				mixed["n1.csv"] += fmt.Sprintf("n%d,%s,%d\n", i, kind, 7*i)
			} else {
				mixed["n2.csv"] += fmt.Sprintf("%d,%s,n%d\n", 7*i, kind, i)
			}
			add("nodes/"+kind+".csv", "id,f\n", fmt.Sprintf("n%d,%d\n", i, 7*i))
		}
		for _, e := range edges {
			mixed["r.csv"] += fmt.Sprintf("n%d,n%d\n", e[1], e[0])
			add("edges/"+kinds[e[0]]+"__r__"+kinds[e[1]]+".csv", "src,dst\n", fmt.Sprintf("n%d,n%d\n", e[0], e[1]))
		}

		got, _, gotErr := survey{}.describe(mixed.unpack(t))
		want, _, wantErr := survey{}.describe(apart.unpack(t))
		slices.Sort(got)
		slices.Sort(want)
		if gotErr != nil || wantErr != nil || !slices.Equal(got, want) {
			r.Fatalf("%q gives %v and %q, want %v and %q", mixed, gotErr, got, wantErr, want)
		}
	})
}

func BenchmarkImport(b *testing.B) {
	const nodes, edges = 50_000, 500_000
	var n, r strings.Builder
	random := rand.New(rand.NewPCG(1, 1))
	for node := range nodes {
		fmt.Fprintf(&n, "acct-%d,Account,%d\n", node, node%7)
	}
	for range edges {
		fmt.Fprintf(&r, "acct-%d,acct-%d,PAYS,0.25\n", random.IntN(nodes), random.IntN(nodes))
	}
	folder := download{
		"n.csv": ":ID,:LABEL,size:int\n" + n.String(),
		"r.csv": ":START_ID,:END_ID,:TYPE,amount:float\n" + r.String(),
	}.unpack(b)
	for b.Loop() {
		c := expect.Must(dataset.Open(folder, dataset.Options{}))
		expect.Must(c.Load(c.Everything()))
		expect.NoError(b, c.Close())
	}
}

func TestBrokenImportIsRefused(t *testing.T) {
	for want, changes := range map[string]download{
		`r.csv: line 2 has "v9", which is the id of no node`: {"r.csv": ":START_ID,:END_ID\nv1,v9\n"},
		`o.csv: line 2 has the id "v1" a second time`:        {"o.csv": ":ID\nv1\n"},
		"o.csv: line 2 has no id":                            {"o.csv": ":ID,a\n,1\n"},
		`the ID space "User", which no file of nodes has`:    {"r.csv": ":START_ID(User),:END_ID\nv1,v2\n"},
		"without an ID space":                                {"n.csv": ":ID(User)\nv1\n"},
		"no file of nodes with :ID":                          {"n.csv": ""},
		"want :ID or ~id for nodes":                          {"r.csv": ":START_ID,other\nv1,v2\n"},
		"made of several columns":                            {"o.csv": "a:ID(S),b:ID(S)\n1,2\n"},
		"line 2 has 3 columns, want 2":                       {"r.csv": ":START_ID,:END_ID\nv1,v2,v3\n"},
		`missing " in quoted-field`:                          {"o.csv": ":ID,name\nv7,\"open\nv8,b\n"},
		"such as more.csv or more-part1.csv":                 {"more-header.csv": ":ID\n"},
		"the rows of Account in":                             {"o.csv": ":ID,:LABEL\nv7,Account\n"},
	} {
		survey{}.refuses(t, neo4jAccounts.with(changes).unpack(t), want)
	}
}
