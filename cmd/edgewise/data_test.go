package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// cinema is the folder d, and the same data as arrays. Users and movies have the same ids, in different orders.
type cinema struct {
	features [2][]float32
	ids      [2][]int
	src, dst []int64
}

const cinemaWidth, cinemaNodes = 8, 30

func inCinema(t *testing.T) *cinema {
	models := expect.Must(filepath.Abs("internal/signature/testdata"))
	t.Chdir(t.TempDir())
	expect.NoError(t, os.CopyFS("models", os.DirFS(models)))

	c, random, files := new(cinema), rand.New(rand.NewPCG(5, 6)), map[string]string{}
	for k, kind := range []string{"user", "movie"} {
		c.ids[k] = random.Perm(cinemaNodes)
		table := "a,b,c,d,label,e,f,g,h,id\n"
		for _, id := range c.ids[k] {
			for column := range cinemaWidth {
				if column == cinemaWidth/2 {
					table += fmt.Sprint([...]string{"old", "new", ""}[id%3], ",")
				}
				x := float32(random.NormFloat64())
				c.features[k] = append(c.features[k], x)
				table += fmt.Sprint(x, ",")
			}
			table += fmt.Sprintln(id)
		}
		files["d/nodes/"+kind+".csv"] = table
	}
	edges := "movie_id,stars,user_id\n"
	for range 4 * cinemaNodes {
		u, v := random.IntN(cinemaNodes), random.IntN(cinemaNodes)
		c.src, c.dst = append(c.src, int64(u)), append(c.dst, int64(v))
		edges += fmt.Sprintf("%d,%d,%d\n", c.ids[1][v], 1+u%5, c.ids[0][u])
	}
	files["d/edges/user__rates__movie.csv"] = edges
	files["pairs.csv"] = fmt.Sprintf("src,dst\n%d,%d\n%d,%d\n", c.ids[0][3], c.ids[1][4], c.ids[0][0], c.ids[1][9])
	expect.Files(t, files)
	return c
}

// outputs runs a model in the library, on inputs in the order of its arguments.
func outputs(t *testing.T, name string, arrays ...*ndarray.Array) []*ndarray.Array {
	m := expect.Must(model.Load("models/" + name + ".pt2"))
	var inputs []model.Input
	for i, port := range m.Inputs() {
		inputs = append(inputs, model.Array(port.Name, arrays[i]))
	}
	return expect.Must(m.NewSession().Run(t.Context(), inputs...))
}

func (c *cinema) arrays() []*ndarray.Array {
	return []*ndarray.Array{
		expect.Must(ndarray.From(c.features[0], cinemaNodes, cinemaWidth)),
		expect.Must(ndarray.From(c.features[1], cinemaNodes, cinemaWidth)),
		expect.Must(ndarray.From(slices.Concat(c.src, c.dst), 2, len(c.src))),
		expect.Must(ndarray.From(slices.Concat(c.dst, c.src), 2, len(c.src))),
		expect.Must(ndarray.From([]int64{3, 0, 4, 9}, 2, 2)),
	}
}

func rowsOf(text string) [][]string {
	return expect.Must(csv.NewReader(strings.NewReader(text)).ReadAll())
}

func TestRunScoresPairsByTheirIDs(t *testing.T) {
	c := inCinema(t)
	want := outputs(t, "recommender", c.arrays()...)[0]
	const run = "run models/recommender.pt2 --input edge_label_index=pairs.csv "
	for _, inputs := range []string{
		"--data d",
		"--data d --input movie=d/nodes/movie.csv --input user__rates__movie=d/edges/user__rates__movie.csv",
		"--input x_dict_user=d/nodes/user.csv --input movie.x=d/nodes/movie.csv --input rates=d/edges/user__rates__movie.csv",
	} {
		succeed(t, run+inputs+" --out y.npy")
		expect.Close(t, inputs, load("y.npy"), want, 1e-6)
	}

	rows, pairs := rowsOf(succeed(t, run+"--data d --out -")), rowsOf(read("pairs.csv"))
	for i, row := range rows {
		if !slices.Equal(row[:2], pairs[i]) || len(rows) != len(pairs) || rows[0][2] != "score" {
			t.Errorf("the scores are %q for the pairs %q", rows, pairs)
		}
	}
}

func TestRunNamesTheRowsOfEachKind(t *testing.T) {
	c := inCinema(t)
	for k, want := range outputs(t, "hetero_encoder", c.arrays()...) {
		kind := [...]string{"user", "movie"}[k]
		for node, row := range rowsOf(succeed(t, "run models/hetero_encoder.pt2 --data d --out - --output "+kind))[1:] {
			first := expect.Floats(want)[node*want.Shape()[1]]
			if row[0] != strconv.Itoa(c.ids[k][node]) || math.Abs(expect.Must(strconv.ParseFloat(row[1], 64))-first) > 1e-6 {
				t.Fatalf("%s %d has the row %q, want the id %d and then %v", kind, node, row[:2], c.ids[k][node], first)
			}
		}
	}
}

func TestEachInputTakesTheColumnOfItsName(t *testing.T) {
	inCinema(t)
	writeFiles(t, map[string]string{
		"x.csv":       "1,2,3,4\n0.5,1,0,2\n3,1,1,1\n",
		"e.csv":       "hour,src,weight,dst,amount\n5,0,9,1,0.5\n7,2,9,1,1.5\n1,1,9,0,2\n",
		"unnamed.csv": "src,dst,weight\n0,1,9\n",
	})
	want := outputs(t, "payments", load("x.csv"), expect.Must(ndarray.From([]int64{0, 2, 1, 1, 1, 0}, 2, 3)),
		expect.Must(ndarray.From([]float32{0.5, 1.5, 2})), expect.Must(ndarray.From([]float32{5, 7, 1})))[0]
	const run = "run models/payments.pt2 --out y.npy --input x=x.csv "
	for _, inputs := range []string{"", "--input amount=e.csv --input hour=e.csv"} {
		succeed(t, run+"--input edge_index=e.csv "+inputs)
		expect.Close(t, inputs, load("y.npy"), want, 1e-6)
	}
	_, failure := execute(t, run+"--input edge_index=unnamed.csv --input amount=unnamed.csv --input hour=unnamed.csv")
	if !strings.Contains(failure, "no column called amount or hour") {
		t.Errorf("two inputs without columns give %q", failure)
	}
}

func TestReduceTakesADataSet(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.Files(t, map[string]string{
		"d/nodes/user.csv":               "id,size,label\n1,1,7\n2,10,8\n3,100,9\n",
		"d/edges/user__rates__movie.csv": "src,dst,stars\n1,1,4\n1,3,2\n2,1,5\n3,7,3\n",
		"d/edges/user__knows__user.csv":  "src,dst\n1,2\n",
		"ratings.csv":                    "userId,movieId\n1,1\n1,3\n2,1\n3,7\n",
	})
	for line, want := range map[string]string{
		"copy_u_sum --data d --relation rates":                                                       "id,size\n1,11\n3,1\n7,100\n",
		"u_mul_e_sum --data d --relation rates --lhs size --rhs stars":                               "id,size\n1,54\n3,2\n7,300\n",
		"copy_u_max --data d --relation rates --lhs label":                                           "id,label\n1,8\n3,7\n7,9\n",
		"copy_e_sum --data d --relation rev_rates --lhs stars":                                       "id,stars\n1,6\n2,5\n3,3\n",
		"copy_u_sum --data d --relation knows --undirected":                                          "id,size\n1,10\n2,1\n3,0\n",
		"copy_u_sum --graph ratings.csv --lhs d/nodes/user.csv --columns size --bipartite --relabel": "id,size\n1,11\n3,1\n7,100\n",
		"copy_u_sum --data d":                 "both user__knows__user and user__rates__movie may be meant",
		"copy_u_sum --data d --relation buys": "no relation buys",
	} {
		if out, failure := execute(t, "reduce "+line+" --out -"); !strings.Contains(out+failure, want) {
			t.Errorf("%s: got %q, want %q", line, out+failure, want)
		}
	}
}

func TestAStackTrainsAndInfersOnSeveralKinds(t *testing.T) {
	inCinema(t)
	if out := succeed(t, "train sage --data d --epochs 2 --save w"); !strings.Contains(out, "2 classes (new, old), 20 labels missing") {
		t.Errorf("it prints %s", out)
	}
	rows := rowsOf(succeed(t, "infer sage --data d --weights w --out -"))
	if len(rows) != 1+2*cinemaNodes || !strings.HasPrefix(rows[1][0], "movie:") || !strings.HasPrefix(rows[len(rows)-1][0], "user:") {
		t.Errorf("the logits are %q", rows)
	}
}

func TestInfoShowsADataSetAndWhatAModelTakes(t *testing.T) {
	inCinema(t)
	got := strings.Join(strings.Fields(succeed(t, "info d models/recommender.pt2")), " ")
	for _, want := range []string{
		"user 30 nodes, with ids", "width 8 (a, b, c, d, e, f, g, h)", "2 words (new, old), 10 missing",
		"rates 120 edges from user to movie", "--input rev_rates the ends of each edge from movie to user",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("it prints %s\nwithout %q", got, want)
		}
	}
}

func TestMistakesWithADataSetAreNamed(t *testing.T) {
	inCinema(t)
	leaky := "id,a,b,c,outcome,label\n"
	for node := range 40 {
		leaky += fmt.Sprintf("%d,0.5,%d.5,1,%d,%[3]d\n", node, node, node%2)
	}
	expect.Files(t, map[string]string{
		"unknown.csv": "src,dst\n1,zoe\n", "state": "an old run",
		"nan/nodes.csv": "id,a,label\np,1,0\nq,NaN,1\nr,2,1\n", "nan/edges.csv": "src,dst\np,q\nq,r\nq,p\n",
		"leaky/nodes.csv": leaky, "leaky/edges.csv": "src,dst\n0,1\n",
	})
	const run, train = "run models/recommender.pt2 --data d --out y.csv ", "train models/recommender.pt2 --data d --epochs 1 "
	for line, want := range map[string]string{
		run: "the input edge_label_index is missing",
		run + "--input edge_label_index=unknown.csv":                      `row 1 has "zoe", which is the id of no movie`,
		run + "--input actor=pairs.csv":                                   `the model has ["user" "movie" "rates" "rev_rates"`,
		run + "--input edge_label_index=pairs.csv --out d/nodes/user.csv": "a part of the data set",
		train + "--fanouts 5":                                             "2 hops away",
		train + "--label-col stras":                                       "no table has such a column",
		train + "--time-col when":                                         "no list of edges has such a column",
		train + "--relation buys":                                         "no relation buys",
		train + "--label-col stars --loss bpr":                            "takes no labels but 0 and 1",
		train + "--checkpoint state":                                      "give --resume state",
		train + "--input notes=pairs.csv":                                 `there is no input "notes"`,
		"train models/shop.pt2 --data d":                                  "the input buys is missing",
		"train sage --data leaky":                                         "the column outcome of leaky/nodes.csv repeats the labels",
		"train sage --data nan":                                           `nan/nodes.csv has NaN for the node "q"`,
		"train sage --data d --loss bpr":                                  "is for --task link",
	} {
		if _, failure := execute(t, line); !strings.Contains(failure, want) {
			t.Errorf("%s: got %q, want %q", line, failure, want)
		}
	}
	if read("state") != "an old run" {
		t.Error("the old checkpoint is replaced")
	}
}

func TestAModelWithAMaskOfMinusInfinityIsSaved(t *testing.T) {
	inCinema(t)
	const data = " --data d --columns a,b,c,d --input edge_index=loops.csv --input x=d/nodes/user.csv "
	writeFiles(t, map[string]string{"loops.csv": "src,dst\n0,0\n1,2\n"})
	expect.NoError(t, errors.Join(os.RemoveAll("d/edges"), os.Remove("d/nodes/movie.csv")))
	for _, weights := range []string{"w.pt", "w.safetensors"} {
		succeed(t, "train models/masked.pt2 --epochs 3 --patience 2 --save "+weights+data)
		if row := rowsOf(succeed(t, "run models/masked.pt2 --out - --weights "+weights+data))[1]; row[3] != "-Inf" {
			t.Errorf("with %s, the first row is %q", weights, row)
		}
	}
}
