package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/ndarray"
)

func areClose(got, want []float64) bool {
	return len(want) > 0 && slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-4 })
}

func TestServeTakesEachKindsOwnIDs(t *testing.T) {
	c := inCinema(t)
	s := startServer(t, "models/hetero_encoder.pt2 --data d --output movie")

	const user, movie = 3, 4
	s.ask("POST /features", fmt.Sprintf(`{"kind": "user", "nodes": [%d], "features": {"x": [[9,9,9,9,9,9,9,9]]}}`, c.ids[0][user]))
	s.ask("POST /edges", fmt.Sprintf(`{"relation": "rates", "src": [%d], "dst": [%d]}`, c.ids[0][user], c.ids[1][movie]))
	copy(c.features[0][user*cinemaWidth:], []float32{9, 9, 9, 9, 9, 9, 9, 9})
	c.src, c.dst = append(c.src, user), append(c.dst, movie)

	const width = 32
	want := outputs(t, "hetero_encoder", c.arrays()...)
	for ask, want := range map[string][]float64{
		fmt.Sprintf(`{"nodes": [%d]}`, c.ids[1][movie]):                expect.Floats(want[1])[movie*width:][:width],
		fmt.Sprintf(`{"kind": "user", "nodes": [%d]}`, c.ids[0][user]): expect.Floats(want[0])[user*width:][:width],
	} {
		if got := s.numbers("POST /predict", ask); !areClose(got, want) {
			t.Errorf("%s gives %v, want %v", ask, got, want)
		}
	}
	status, answer := s.send("POST /edges", `{"relation": "rev_rates", "src": [1], "dst": [2]}`)
	if status != http.StatusBadRequest || !strings.Contains(string(answer), "follows rates") {
		t.Errorf("an edge of the derived relation gets %d %s", status, answer)
	}
	s.stop()
}

// scoresOf runs the recommender on the whole graph, for one user and each movie.
func (c *cinema) scoresOf(t *testing.T, user int64) []float64 {
	pairs := slices.Repeat([]int64{user}, cinemaNodes)
	for movie := range int64(cinemaNodes) {
		pairs = append(pairs, movie)
	}
	arrays := c.arrays()
	arrays[4] = expect.Must(ndarray.From(pairs, 2, cinemaNodes))
	return expect.Floats(outputs(t, "recommender", arrays...)[0])
}

func (c *cinema) hasRated(user, movie int) bool {
	for edge, src := range c.src {
		if src == int64(user) && c.dst[edge] == int64(movie) {
			return true
		}
	}
	return false
}

func TestServeRanksAsTheWholeGraphDoes(t *testing.T) {
	c := inCinema(t)
	s := startServer(t, "models/recommender.pt2 --data d")
	const user, k = 3, 5
	for range 3 {
		scores := c.scoresOf(t, user)
		var unseen []int
		for movie := range cinemaNodes {
			if !c.hasRated(user, movie) {
				unseen = append(unseen, movie)
			}
		}
		slices.SortFunc(unseen, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })

		var best struct {
			Nodes  []string
			Scores []float64
		}
		answer := s.ask("POST /rank", fmt.Sprintf(`{"src": %d, "k": %d, "except": "rates"}`, c.ids[0][user], k))
		expect.NoError(t, json.Unmarshal(answer, &best))
		if len(best.Nodes) != k {
			t.Fatalf("the ranking is %s, want %d nodes", answer, k)
		}
		for place, movie := range unseen[:k] {
			hasItsScore := math.Abs(best.Scores[place]-scores[movie]) <= 1e-5
			if best.Nodes[place] != strconv.Itoa(c.ids[1][movie]) || !hasItsScore {
				t.Fatalf("the ranking is %s, want %d with %v at place %d", answer, c.ids[1][movie], scores[movie], place)
			}
		}

		pair := fmt.Sprintf(`{"src": [%d], "dst": [%q]}`, c.ids[0][user], best.Nodes[0])
		if got := s.numbers("POST /score", pair); !areClose(got, best.Scores[:1]) {
			t.Errorf("%s gets the score %v, want %v", pair, got, best.Scores[0])
		}
		s.ask("POST /edges", pair)
		c.src, c.dst = append(c.src, user), append(c.dst, int64(unseen[0]))
	}
}

// A roundTrip is a model on some data, with updates to it and a question.
type roundTrip struct {
	model, data string
	// updates are paths and bodies in turn.
	updates []string
	// route and question must give what run writes with the further flags.
	route, question, flags string
}

func roundTrips() []roundTrip {
	const (
		row2, row4, row8 = `[[1,-2]]`, `[[1,-2,3,0.5]]`, `[[1,-2,3,0.5,1,1,0,2]]`
		pairs            = `{"src": ["ann", "new, \"one\""], "dst": ["007", "7"]}`
		numbered         = `{"src": [0, 2], "dst": [1, 3]}`
		newUser          = `{"kind": "user", "ids": ["new, \"one\""], "features": `
		rating           = `{"src": ["new, \"one\"", "ann"], "dst": ["007", "7"]`
		removal          = `{"src": ["ann"], "dst": ["007"]}`
	)
	return []roundTrip{
		{"recommender", "--data wide", []string{"/nodes", newUser + row8 + "}", "/edges", rating + "}", "/edges/remove", removal},
			"/score", pairs, "--input edge_label_index=pairs.csv"},
		{"starred", "--data wide", []string{
			"/nodes", newUser + row8 + "}", "/edges", rating + `, "features": {"stars": [4, 2]}}`,
			"/features", `{"src": ["ann"], "dst": ["007"], "features": [0.5]}`,
		}, "/score", pairs, "--input edge_label_index=pairs.csv"},
		{"starred", "--data wide --input rev_rates.stars=back.npy", []string{
			"/nodes", newUser + row8 + "}", "/edges", rating + `, "features": {"rates.stars": [4, 2], "rev_rates.stars": [7, 9]}}`,
			"/features", `{"src": ["ann"], "dst": ["007"], "features": {"rev_rates.stars": [0.5]}}`,
		}, "/score", pairs, "--input edge_label_index=pairs.csv"},
		{"movies_only", "--data narrow", []string{"/nodes", newUser + row2 + "}", "/edges", rating + "}"},
			"/predict", `{"nodes": ["7", "007"]}`, "--input rates.edge_attr=ignored.npy --input rev_rates.edge_attr=ignored.npy"},
		{"payments", "--data flat", []string{
			"/nodes", `{"features": ` + row4 + "}", "/edges", `{"src": [3], "dst": [1], "features": {"amount": [2], "hour": [3]}}`,
			"/edges/remove", `{"src": [0], "dst": [1]}`,
		}, "/predict", `{"nodes": [0, 1, 2, 3]}`, ""},
		{"two_vectors", "--data flat", []string{"/nodes", `{"features": ` + row4 + "}", "/edges", `{"src": [3], "dst": [1]}`},
			"/score", `{"src": [0, 2], "dst": [1, 3], "features": {"age": [1, 2]}}`,
			"--input a=numbered.csv --input b=numbered.csv --input age=numbered.csv"},
		{"embedding", "--input edge_index=flat/edges.csv", []string{
			"/nodes", `{"features": [77]}`, "/edges", `{"src": [3], "dst": [1]}`,
		}, "/score", numbered, "--input edge_label_index=numbered.csv"},
		{"shop", "--input x=users.npy --input items=items.npy --input buys=flat/edges.csv", []string{
			"/edges", `{"relation": "buys", "src": [0], "dst": [3]}`,
		}, "/score", numbered, "--input edge_label_index=numbered.csv"},
		{"decoder", "--data wide", []string{"/nodes", newUser + row8 + "}", "/edges", rating + "}", "/edges/remove", removal},
			"/score", pairs, "--input edge_label_index=pairs.csv"},
		{"whole_weight", "--input edge_index=flat/edges.csv", []string{"/edges", `{"src": [3], "dst": [1]}`},
			"/score", numbered, "--input wanted=numbered.csv"},
	}
}

func inRoundTripData(t *testing.T) {
	starred := read("../../model/testdata/serving/starred.pt2")
	inCinema(t)
	const ratings = "src,dst,%s\nann,007,%s\nbo,007,%s\nann,007,%s\nbo,7,%s\n"
	expect.Files(t, map[string]string{
		"models/starred.pt2":                  starred,
		"wide/nodes/user.csv":                 "id,a,b,c,d,e,f,g,h\nbo,1,2,3,4,5,6,7,8\nann,0,1,0,2,0,3,0,-1\n",
		"wide/nodes/movie.csv":                "id,a,b,c,d,e,f,g,h\n7,2,2,1,1,0,0,1,1\n007,-1,0,1,2,3,2,1,0\n",
		"wide/edges/user__rates__movie.csv":   fmt.Sprintf(ratings, "stars", "1", "2", "3", "5"),
		"narrow/nodes/user.csv":               "id,a,b\nbo,1,2\nann,0,1\n",
		"narrow/nodes/movie.csv":              "id,a,b\n7,2,2\n007,-1,0\n",
		"narrow/edges/user__rates__movie.csv": fmt.Sprintf(ratings, "p,q", "1,1", "2,1", "3,0", "5,2"),
		"back.npy":                            npy([]float32{9, 8, 7, 6}),
		"users.npy":                           npy(slices.Repeat([]float32{1, -2, 0.5}, 32), 3, 32),
		"items.npy":                           npy(slices.Repeat([]float32{0.1, 3, -1, 2, 0, 1, 0.5, 1}, 16), 4, 32),
		"ignored.npy":                         npy(make([]float32, 12), 6, 2),
		"pairs.csv":                           "src,dst\nann,007\n\"new, \"\"one\"\"\",7\n",
		"flat/x.csv":                          "1,2,3,4\n0.5,1,0,2\n3,1,1,1\n",
		"flat/edges.csv":                      "src,dst,amount,hour\n0,1,0.5,5\n2,1,1.5,7\n1,2,2,1\n",
		"numbered.csv":                        "src,dst,age\n0,1,1\n2,3,2\n",
	})
}

// An export must hold all that the answers depend on, and so must the state.
func TestServeExportsWhatRunReads(t *testing.T) {
	inRoundTripData(t)
	for i, c := range roundTrips() {
		model, folder := "models/"+c.model+".pt2 ", fmt.Sprint("export", i)
		line := fmt.Sprint(model, c.data, " --state state", i)
		s := startServer(t, line)
		for update := range slices.Chunk(c.updates, 2) {
			s.ask("POST "+update[0], update[1])
		}
		served := s.numbers("POST "+c.route, c.question)
		s.kill()

		s = startServer(t, line)
		if restarted := s.numbers("POST "+c.route, c.question); !areClose(restarted, served) {
			t.Errorf("%s gives %v after a restart, want %v", line, restarted, served)
		}
		archive := s.ask("GET /export", "")
		s.kill()
		expect.NoError(t, os.CopyFS(folder, expect.Must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))))

		succeed(t, "run "+model+c.flags+" --out y.npy --data "+folder)
		if ran := expect.Floats(load("y.npy")); !areClose(served, ran) {
			t.Errorf("%s gives %v, and run on its export %v", line, served, ran)
		}
		s = startServer(t, model+c.flags+" --state none --data "+folder)
		if again := s.numbers("POST "+c.route, c.question); !areClose(again, served) {
			t.Errorf("%s gives %v, and a server on its export %v", line, served, again)
		}
		s.kill()
	}
}

// The fixture is what the first release with a state has stored for the second round trip.
// It must never be written again.
func TestServeContinuesAStateOfFormat1(t *testing.T) {
	stored := read("testdata/state1/state.db")
	inRoundTripData(t)
	c := roundTrips()[1]
	s := startServer(t, "models/starred.pt2 --state none "+c.data)
	for update := range slices.Chunk(c.updates, 2) {
		s.ask("POST "+update[0], update[1])
	}
	want := s.numbers("POST "+c.route, c.question)

	expect.Files(t, map[string]string{"models/starred.pt2.state/state.db": stored})
	if got := startServer(t, "models/starred.pt2 "+c.data).numbers("POST "+c.route, c.question); !areClose(got, want) {
		t.Errorf("the scores are %v, want %v", got, want)
	}
}

// inMergedData has two relations between the same kinds, before and after the updates of updateMerged.
func inMergedData(t *testing.T) {
	rgcn := read("../../model/testdata/torch2.8/rgcn.pt2")
	inRoundTripData(t)
	users, movies := read("wide/nodes/user.csv"), read("wide/nodes/movie.csv")
	expect.Files(t, map[string]string{
		"models/rgcn.pt2":                     rgcn,
		"before/nodes/user.csv":               users,
		"before/nodes/movie.csv":              movies,
		"before/edges/user__likes__movie.csv": "src,dst\nann,7\n",
		"before/edges/user__sees__movie.csv":  "src,dst\nann,7\nann,007\n",
		"after/nodes/user.csv":                users + "7,9,9,9,9,9,9,9,9\n",
		"after/nodes/movie.csv":               movies + "ann,1,1,2,2,3,3,4,4\n",
		"after/edges/user__likes__movie.csv":  "src,dst\nann,7\n7,ann\n",
		"after/edges/user__sees__movie.csv":   "src,dst\nann,007\n",
		"candidates.csv":                      "src,dst\nann,7\nann,007\nann,ann\n",
	})
}

func updateMerged(t *testing.T, s *server) {
	s.ask("POST /nodes", `{"kind": "movie", "ids": ["ann"], "features": [[1,1,2,2,3,3,4,4]]}`)
	s.ask("POST /nodes", `{"kind": "user", "ids": [7], "features": [[9,9,9,9,9,9,9,9]]}`)
	s.ask("POST /edges", `{"relation": "likes", "src": [7], "dst": ["ann"]}`)
	for _, removal := range []struct {
		relation, key string
		want          int
	}{
		{"sees", "first", http.StatusOK},
		{"sees", "second", http.StatusNotFound},
		{"likes", "first", http.StatusUnprocessableEntity},
	} {
		body := fmt.Sprintf(`{"relation": %q, "src": ["ann"], "dst": [7]}`, removal.relation)
		status, answer := s.send("POST /edges/remove", body, "Idempotency-Key", removal.key)
		if status != removal.want {
			t.Errorf("%s gets %d %s, want %d", body, status, answer, removal.want)
		}
	}
}

func TestServeNamesThePiecesOfAMergedGraph(t *testing.T) {
	inMergedData(t)
	s := startServer(t, "models/rgcn.pt2 --data before")
	updateMerged(t, s)
	succeed(t, "run models/rgcn.pt2 --data after --out y.npy")
	got := slices.Concat(
		s.numbers("POST /predict", `{"kind": "movie", "nodes": [7, "007", "ann"]}`),
		s.numbers("POST /predict", `{"nodes": ["user:bo", "user:ann", "user:7"]}`))
	if want := expect.Floats(load("y.npy")); !areClose(got, want) {
		t.Errorf("the outputs are %v, want %v", got, want)
	}
}

func TestServeRanksOneKindOfAMergedGraph(t *testing.T) {
	inMergedData(t)
	s := startServer(t, "models/decoder.pt2 --data before")
	updateMerged(t, s)
	succeed(t, "run models/decoder.pt2 --data after --input edge_label_index=candidates.csv --out y.npy")
	scores := expect.Floats(load("y.npy"))
	for except, want := range map[string][]float64{"": scores, "likes": scores[1:], "sees": {scores[0], scores[2]}} {
		got := s.numbers("POST /rank", fmt.Sprintf(`{"src": "ann", "except": %q}`, except))
		slices.Reverse(got)
		if want = slices.Sorted(slices.Values(want)); !areClose(got, want) {
			t.Errorf("without %q the scores are %v, want %v", except, got, want)
		}
	}
}
