package train

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/testutil/race"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/nn"
)

type (
	files = map[string]string
	pair  struct{ src, dst int }
)

var fixtures = expect.Must(filepath.Abs("../signature/testdata"))

// prepareFiles takes a fixture's name, or "" for a stack. It returns the notes, or the error's text.
func prepareFiles(t *testing.T, name string, contents files, c Config) (p *Problem, said string) {
	t.Chdir(t.TempDir())
	expect.Files(t, contents)
	var m *model.Trainable
	if name != "" {
		file := expect.Must(formats.Open(filepath.Join(fixtures, name+".pt2"), formats.Options{}))
		m = expect.Must(model.LoadTrainable(file))
		expect.NoError(t, file.Close())
	}
	note := func(_ string, notes ...string) { said += strings.Join(notes, " ") }
	catalog := expect.Must(dataset.Open(".", dataset.Options{Note: note}))
	p, err := Prepare(m, catalog, c)
	expect.NoError(t, catalog.Close())
	if err != nil {
		return nil, err.Error()
	}
	return p, said
}

func mustPrepare(t *testing.T, name string, contents files, c Config) *Problem {
	p, said := prepareFiles(t, name, contents, c)
	if p == nil {
		t.Fatal(said)
	}
	return p
}

// randomLinks makes files in which no link follows from any other, or from the features.
type randomLinks struct{ *rand.Rand }

// features shows in its first column whether a node passes a test, so that a model can tell kinds.
func (r randomLinks) features(nodes, width int, isOfKind func(node int) bool) string {
	var text strings.Builder
	text.WriteString("id")
	for column := range width {
		fmt.Fprint(&text, ",f", column)
	}
	for node := range nodes {
		fmt.Fprintf(&text, "\n%d,%v", node, oneIf(isOfKind(node)))
		for range width - 1 {
			fmt.Fprintf(&text, ",%.3f", r.NormFloat64())
		}
	}
	return text.String() + "\n"
}

// pairs returns distinct ones, of which none is a loop or the opposite of another.
func (r randomLinks) pairs(count int, src, dst []int) (pairs []pair) {
	for isTaken := map[pair]bool{}; len(pairs) < count; {
		p := pair{src[r.IntN(len(src))], dst[r.IntN(len(dst))]}
		if p.src != p.dst && !isTaken[p] {
			isTaken[p], isTaken[pair{p.dst, p.src}] = true, true
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func opposites(pairs []pair) (turned []pair) {
	for _, p := range pairs {
		turned = append(turned, pair{p.dst, p.src})
	}
	return turned
}

func bothWays(pairs []pair) []pair { return slices.Concat(pairs, opposites(pairs)) }

func sorted(pairs []pair) []pair {
	return slices.SortedFunc(slices.Values(pairs), func(a, b pair) int { return (a.src-b.src)<<20 + a.dst - b.dst })
}

// listed takes the heading of any further columns, and a function that writes them.
func listed(pairs []pair, heading string, cells func(row int) string) string {
	var text strings.Builder
	text.WriteString("src,dst" + heading + "\n")
	for row, p := range pairs {
		fmt.Fprintf(&text, "%d,%d", p.src, p.dst)
		if cells != nil {
			text.WriteString("," + cells(row))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func plain(pairs []pair) string { return listed(pairs, "", nil) }

type linkLayout struct {
	model string
	files files
	Config
	fanouts []int
}

func linkLayouts(seed uint64) map[string]linkLayout {
	const nodes, count = 1000, 4000
	r := randomLinks{rand.New(rand.NewPCG(seed, 0))}
	all := dataset.UpTo(nodes)
	links := r.pairs(2*count, all, all)
	links, unlinked := links[:count], links[count:]
	isLow := func(node int) bool { return node < nodes/2 }
	flat := func(more files) files {
		more["x.csv"] = r.features(nodes, 8, isLow)
		return more
	}
	kinds := func(more files) files {
		more["nodes/user.csv"] = r.features(nodes, 8, isLow)
		more["nodes/movie.csv"] = r.features(nodes, 8, isLow)
		return more
	}
	const rates, rated = "edges/user__rates__movie.csv", "edges/movie__rev_rates__user.csv"
	anyPart := func(int) string { return [...]string{"val", "test", "train", "train", "train", "train"}[r.IntN(6)] }
	anyTime := func(int) string { return fmt.Sprint(1_700_000_000 + r.IntN(1e6)) }
	isFirstHalf := func(row int) string { return fmt.Sprint(oneIf(row < count)) }
	val, test, rest := links[:500], links[500:1000], links[1000:]

	ascending := slices.Clone(links)
	for i, p := range ascending {
		ascending[i] = pair{min(p.src, p.dst), max(p.src, p.dst)}
	}
	mixed := r.Perm(nodes)
	users, items := mixed[:nodes*3/4], mixed[nodes*3/4:]
	purchases := r.pairs(count, users, items)
	shop := func(edges []pair) files {
		return files{"edges.csv": plain(edges), "x.csv": r.features(nodes, 8, func(n int) bool {
			return slices.Contains(users, n)
		})}
	}

	social := shop(bothWays(slices.Concat(purchases, r.pairs(count/10, items, items))))
	social["node_type.csv"] = "id,node_type\n"
	for place, node := range mixed {
		social["node_type.csv"] += fmt.Sprintf("%d,%s\n",
			node, map[bool]string{true: "user", false: "item"}[place < len(users)])
	}

	asLinks := Config{Task: Links}
	return map[string]linkLayout{
		"directed":   {files: flat(files{"edges.csv": plain(links)}), Config: asLinks},
		"undirected": {files: flat(files{"edges.csv": plain(bothWays(links))}), Config: asLinks},
		"half with opposites": {
			files: flat(files{"edges.csv": plain(bothWays(links)[:count*3/2])}), Config: asLinks,
		},
		"repeated": {
			files: flat(files{"edges.csv": plain(slices.Concat(links, links))}), Config: asLinks,
		},
		"undirected and sorted":    {model: "decoder", files: flat(files{"edges.csv": plain(sorted(bothWays(links)))})},
		"with the lower end first": {model: "decoder", files: flat(files{"edges.csv": plain(ascending)})},
		"embeddings":               {model: "embedding", files: files{"edges.csv": plain(bothWays(links))}},
		"a split by row": {
			files: flat(files{"edges.csv": listed(bothWays(links), ",split", anyPart)}), Config: asLinks,
		},
		"times by row": {
			files: flat(files{"edges.csv": listed(bothWays(links), ",time", anyTime)}), Config: asLinks,
		},
		"held-out lists": {
			files: flat(files{
				"edges.csv": plain(bothWays(links)), "val_edges.csv": plain(val), "test_edges.csv": plain(test),
			}),
			Config: asLinks,
		},
		"lists with opposites in training": {
			files: flat(files{
				"edges.csv": plain(bothWays(links)), "train.csv": plain(slices.Concat(rest, opposites(links))),
				"valid.csv": plain(val), "test.csv": plain(test), "test_neg.csv": plain(unlinked[:500]),
			}),
			Config: asLinks,
		},
		"labelled pairs": {
			files: flat(files{
				"edges.csv": plain(bothWays(links)),
				"pairs.csv": listed(slices.Concat(links, unlinked), ",label", isFirstHalf),
			}),
			Config: asLinks,
		},
		"one numbering":            {model: "decoder", files: shop(sorted(bothWays(purchases)))},
		"one numbering, directed":  {model: "decoder", files: shop(purchases)},
		"one numbering, few links": {model: "decoder", files: shop(sorted(bothWays(purchases[:1200])))},
		"one numbering, with a stray": {
			model: "decoder", files: shop(bothWays(slices.Concat([]pair{{users[0], users[1]}}, purchases))),
		},
		"one numbering, with types": {model: "decoder", files: social},
		"kinds":                     {model: "recommender", files: kinds(files{rates: plain(links)})},
		"kinds, sampled": {
			model: "recommender", files: kinds(files{rates: plain(links)}), fanouts: []int{5, 5},
		},
		"kinds, with a file of rev_": {
			model: "recommender", files: kinds(files{rates: plain(links), rated: plain(opposites(links))}),
		},
		"kinds, sampled by time": {
			model: "recommender", files: kinds(files{rates: listed(links, ",time", anyTime)}), fanouts: []int{5, 5},
		},
		"kinds, an encoder with BPR": {
			model: "hetero_encoder", files: kinds(files{rates: plain(links)}), Config: Config{
				Task: Links, Loss: model.BPR,
			},
		},
		"kinds, as one graph in a gcn": {files: kinds(files{rates: plain(links)}), Config: asLinks},
	}
}

func (l linkLayout) newTrainer(p *Problem) *Trainer {
	o := Options{Rate: 0.01, Fanouts: l.fanouts}
	if l.model != "" {
		return expect.Must(p.NewTrainer(o))
	}
	recipe := Usual(nn.KindGCN)
	recipe.Hidden = 32
	recipe.Dropout = 0
	recipe.Options = o
	return expect.Must(p.NewStackTrainer(recipe))
}

func TestRandomLinksGiveAnAUCNearChanceInEveryLayout(t *testing.T) {
	for name, layout := range linkLayouts(1) {
		t.Run(name, func(t *testing.T) {
			trainer := layout.newTrainer(mustPrepare(t, layout.model, layout.files, layout.Config))
			epochs := 40
			if layout.fanouts != nil {
				epochs = 10
			}
			if race.Enabled {
				epochs = 1
			}
			for range epochs {
				expect.Must(trainer.Epoch(t.Context()))
			}
			metrics := expect.Must(trainer.Evaluate(t.Context(), Test))

			// The test has a tenth of the links, so the AUC of chance has a deviation of 0.02, or 0.04 with few links.
			limit := 4 * math.Sqrt(1/(3*float64(len(trainer.problem.Parts[Test]))))
			if auc := metrics[len(metrics)-1]; auc.Name != areaUnderCurve || math.Abs(auc.Value-0.5) > limit {
				t.Errorf("the test has the %v, want within %.2f of 0.5", auc, limit)
			}
		})
	}
}

func (p *Problem) pairsIn(part Part, label float64) (pairs []pair) {
	for _, example := range p.Parts[part] {
		if p.links.label(example) == label {
			pairs = append(pairs, pair{p.links.src[example], p.links.dst[example]})
		}
	}
	return pairs
}

// reached returns the pairs of the predicted kinds that a batch has as edges, or in training also as examples.
func (p *Problem) reached(b *batch, part Part) map[uint64]bool {
	l := p.links
	keys := map[uint64]bool{}
	add := func(from, to int, src, dst []int) {
		if b.Nodes[from] != nil {
			src, dst = dataset.Pick(b.Nodes[from], src), dataset.Pick(b.Nodes[to], dst)
		}
		for i := range src {
			if from == l.from {
				keys[l.key(src[i], dst[i])] = true
			} else {
				keys[l.key(dst[i], src[i])] = true
			}
		}
	}
	for r, g := range b.Graphs {
		src, dst := g.Edges()
		add(p.data.Relations[r].Src, p.data.Relations[r].Dst, src, dst)
	}
	if part == Training {
		add(l.from, l.to, b.Src, b.Dst)
	}
	return keys
}

func TestNoHeldOutLinkReachesTheModel(t *testing.T) {
	for name, layout := range linkLayouts(2) {
		t.Run(name, func(t *testing.T) {
			p := mustPrepare(t, layout.model, layout.files, layout.Config)
			batcher := layout.newTrainer(p).feeders[0]
			for part := range numParts {
				reached := p.reached(expect.Must(batcher.batch(part, p.Parts[part], 7)), part)
				for hidden := max(part, Validation); hidden < numParts; hidden++ {
					links := p.pairsIn(hidden, 1)
					i := slices.IndexFunc(links, func(link pair) bool {
						return reached[p.links.key(link.src, link.dst)]
					})
					if i >= 0 || len(links) == 0 || len(reached) == 0 {
						t.Fatalf("a batch of %s has %d pairs, and link %d of the %d of %s",
							part, len(reached), i, len(links), hidden)
					}
				}
			}
		})
	}
}

func TestASampleHoldsOnlyEdgesBeforeItsPair(t *testing.T) {
	layout := linkLayouts(3)["kinds, sampled by time"]
	p := mustPrepare(t, layout.model, layout.files, layout.Config)
	batcher, l := layout.newTrainer(p).feeders[0], p.links
	timeOf := map[uint64]int64{}
	for example, src := range l.src {
		timeOf[l.key(src, l.dst[example])] = l.times[example]
	}
	edges := 0
	for _, example := range p.Parts[Training][:200] {
		b := expect.Must(batcher.batch(Training, []int{example}, 0))
		for edge := range p.reached(b, Validation) { // That part leaves out the examples themselves.
			edges++
			if time, isKnown := timeOf[edge]; !isKnown || time >= l.times[example] {
				t.Fatalf("the sample for a link at %d has an edge at %d", l.times[example], time)
			}
		}
	}

	times := func(part Part) []int64 {
		return slices.DeleteFunc(dataset.Pick(l.times, p.Parts[part]), func(time int64) bool { return time == noTime })
	}
	if edges == 0 || slices.Max(times(Training)) >= slices.Min(times(Validation)) ||
		slices.Max(times(Validation)) >= slices.Min(times(Test)) {
		t.Errorf("the samples have %d edges, or the parts do not follow each other", edges)
	}
}

func TestLayoutsOfLinks(t *testing.T) {
	const ring, x = "0 1\n1 2\n2 3\n3 4\n4 5\n5 6\n6 0\n", "1.5\n2\n3\n4\n5\n6\n7\n"
	for want, contents := range map[string]files{
		"bce [{0 1} {3 4} {4 5} {5 6} {6 0}] [{1 2}] [{0 3}] true": {
			"val_edges.txt": "1 2\n", "val_neg.txt": "0 3\n", "test_pos_edge_index.txt": "2 3\n",
		},
		"bce [{0 1}] [{1 2}] [{2 4}] false": {
			"edge_label_index.txt": "0 1\n0 2\n1 2\n2 4\n2 3\n3 0\n", "edge_label.txt": "1\n0\n1\n0\n1\n0\n",
			"split.csv": "train,val,test\n1,0,0\n1,0,0\n0,1,0\n0,1,0\n0,0,1\n0,0,1\n",
		},
		"mse [{0 1}] [] [] false": {
			"train_pairs.txt": "0 1 1\n0 2 4.5\n", "val_pairs.txt": "1 2 3\n", "test_pairs.txt": "2 3 2\n",
		},
		"bce [{0 1} {3 4}] [{1 2}]": {
			"edges.txt": "src,dst,split\n0,1,train\n2,1,train\n1,2,val\n2,3,test\n3,4,train\n5,6,\n",
		},
		"train and test overlap: both have the link 2 -> 3": {
			"train_edges.txt": "0 1\n2 3\n", "val_edges.txt": "1 2\n", "test_edges.txt": "2 3\n",
		},
		"val and test overlap":     {"val_edges.txt": "1 2\n", "test_edges.txt": "1 2\n2 3\n"},
		"only one of val and test": {"val_edges.txt": "1 2\n"},
		"dst[0] is 9":              {"val_edges.txt": "1 9\n", "test_edges.txt": "2 3\n"},
		"too few different times":  {"edges.txt": "src,dst,time\n0,1,5\n1,2,5\n2,3,5\n3,4,6\n"},
		"has no time in row 2":     {"edges.txt": "src,dst,time\n0,1,5\n1,2,\n2,3,7\n3,4,8\n"},
		"bce [{3 4} {1 2}] [{0 1}]": {
			"edges.txt": "src,dst,time\n2,3,2024-03-01\n3,4,2023-12-31\n0,1,2024-02-01\n1,2,2024-01-01\n",
		},
	} {
		contents["features.txt"] = x
		if contents["edges.txt"] == "" {
			contents["edges.txt"] = ring
		}
		p, got := prepareFiles(t, "", contents, Config{Task: Links})
		if p != nil {
			got = fmt.Sprintf("%s %v %v %v %v",
				p.Loss, p.pairsIn(Training, 1), p.pairsIn(Validation, 1), p.pairsIn(Validation, 0), p.drawsNegatives())
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRanksCountTheUnlinkedAbove(t *testing.T) {
	q := query{linked: map[int]bool{0: true, 1: true, 2: true}}
	// In order: a link, an unlinked one, a link tied with an unlinked one, and the last link after all.
	recall, reciprocals := q.measure([]float64{-1, 9, 5, 7, 5, 0}, 3)
	if math.Abs(recall-2.0/3) > 1e-12 || !slices.Equal(reciprocals, []float64{1, 1 / 2.5, 1 / 4.0}) {
		t.Errorf("the recall is %v, and the reciprocal ranks are %v", recall, reciprocals)
	}
}

func TestBPRLearnsTastesAndRanksByThem(t *testing.T) {
	const users, movies, tastes = 600, 200, 8
	r := randomLinks{rand.New(rand.NewPCG(4, 0))}
	table := func(count int) string {
		text := "id,a,b,c,d,e,f,g,h\n"
		for node := range count {
			text += fmt.Sprintf("%d%s,1%s\n",
				node, strings.Repeat(",0", node%tastes), strings.Repeat(",0", tastes-1-node%tastes))
		}
		return text
	}
	var ratings []pair
	for range 5 * users {
		user := r.IntN(users)
		ratings = append(ratings, pair{user, r.IntN(movies/tastes)*tastes + user%tastes})
	}
	p := mustPrepare(t, "hetero_encoder", files{
		"nodes/user.csv":               table(users),
		"nodes/movie.csv":              table(movies),
		"edges/user__rates__movie.csv": plain(ratings),
	}, Config{Task: Links, Loss: model.BPR})
	trainer := expect.Must(p.NewTrainer(Options{Rate: 0.01, Fanouts: []int{3, 3}, TopK: movies / tastes}))
	before := expect.Must(trainer.Rank(t.Context(), Test))
	for range 10 {
		expect.Must(trainer.Epoch(t.Context()))
	}

	// A user's own taste has just as many movies as the list.
	after := expect.Must(trainer.Rank(t.Context(), Test))
	if before[0].Value > 0.5 || after[0].Value < 0.99 || after[0].Name != "recall@25" {
		t.Errorf("the ranks go from %v to %v", before, after)
	}
}

func TestASampleHasTheColumnsOfItsOwnEdges(t *testing.T) {
	const nodes = 200
	r := randomLinks{rand.New(rand.NewPCG(4, 0))}
	links := r.pairs(2000, dataset.UpTo(nodes), dataset.UpTo(nodes))
	weightOf := func(link pair) float64 { return float64(link.src*nodes + link.dst) }
	p := mustPrepare(t, "weighted", files{
		"x.csv":     r.features(nodes, 4, func(int) bool { return true }),
		"edges.csv": listed(links, ",weight", func(row int) string { return fmt.Sprint(weightOf(links[row])) }),
	}, Config{Task: Links})
	trainer := expect.Must(p.NewTrainer(Options{Rate: 0.01, Fanouts: []int{3}}))

	b := expect.Must(trainer.feeders[0].batch(Training, p.Parts[Training][:10], 0))
	arguments := expect.Must(p.data.Arguments(&b.Batch))
	i := slices.IndexFunc(arguments, func(a workload.Argument) bool { return a.Name == "weight" })
	var want []float64
	src, dst := b.Graphs[0].Edges()
	for edge := range src {
		want = append(want, weightOf(pair{b.Nodes[0][src[edge]], b.Nodes[0][dst[edge]]}))
	}
	if got := expect.Floats(arguments[i].Array); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the sample has the weights %v, want %v", got, want)
	}
}
