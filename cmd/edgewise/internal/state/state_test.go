//go:build !wasm

package state

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/live"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// wide is more than a chunk holds.
const wide = 300

// A process is a graph with its store, as one run of a server has them.
type process struct {
	*live.Graph
	*Store
	*Restored
}

func initialGraph() (*live.Graph, IDs) {
	users := graph.NodeSet{Kind: "user", Count: 3, Features: []graph.Features{
		graph.FeaturesOf("x", make([]float32, 3*wide), wide), graph.FeaturesOf("type", []int64{1, 2, 3}),
	}}
	buys := graph.EdgeSet{Name: "buys", Src: "user", Dst: "item"}
	buys.Features = []graph.Features{graph.FeaturesOf("w", []float64{1, 2, 3})}
	buys.Edges = expect.Must(graph.NewBipartite(3, 2, []int{0, 2, 0}, []int{1, 1, 1}))
	knows := graph.EdgeSet{Name: "knows", Src: "user", Dst: "user"}
	kinds := []graph.NodeSet{users, {Kind: "item", Count: 2}}
	g := (*live.Graph)(expect.Must(graph.NewLive(kinds, []graph.EdgeSet{buys, knows})))
	return g, IDs{g.Kinds()[0]: {"al", "bo", "cy"}}
}

func open(folder string) (p process, err error) {
	g, ids := initialGraph()
	p.Graph = g
	p.Store, err = Open(folder, OriginOf(g, ids, nil))
	if err != nil {
		return p, err
	}
	p.Restored, err = p.Restore(g)
	if err != nil {
		return p, errors.Join(err, p.Close())
	}
	return p, nil
}

// describe lists all that a client can tell apart, with the edges in the order of their age.
func (p process) describe() string {
	var text strings.Builder
	s := p.Snapshot()
	defer s.Close()
	addRows := func(set *live.Set, member int32) {
		for _, t := range set.Tables {
			fmt.Fprintf(&text, " %x", bytes.TrimRight(s.Row(t, member), "\x00"))
		}
		text.WriteString("\n")
	}
	for _, k := range p.Kinds() {
		fmt.Fprintln(&text, k.Name, p.IDs[k])
		for node := range s.Nodes(k) {
			addRows(&k.Set, node)
		}
	}
	for _, r := range p.Relations() {
		for edge := range s.Edges(r) {
			fmt.Fprint(&text, r.Name, s.Ends(r, edge))
			addRows(&r.Set, edge)
		}
	}
	return text.String()
}

func randomFeatures(random *rand.Rand, s *live.Set, rows int) (features []live.Values) {
	for _, t := range s.Tables {
		values := make([]byte, rows*t.RowBytes)
		for row := range rows {
			values[row*t.RowBytes] = byte(random.Uint32())
		}
		features = append(features, live.ValuesIn(t.Name, t.Type, values, nil))
	}
	return features
}

// randomChange may name edges that are not there.
func randomChange(random *rand.Rand, g *live.Graph) live.Change {
	c, count := live.Change{Op: live.Op(random.IntN(int(live.SetEdgeFeatures) + 1))}, 1+random.IntN(3)
	// Few nodes make many parallel edges.
	draw := func(k *live.Kind) (nodes []int) {
		for range count {
			nodes = append(nodes, k.Count()-1-random.IntN(min(k.Count(), 3)))
		}
		return nodes
	}
	switch c.Op {
	case live.AddNodes:
		c.Kind, c.Count = g.Kinds()[random.IntN(2)], count*(random.IntN(20)/19)
		count = c.Count
	case live.SetFeatures:
		c.Kind = g.Kinds()[0]
		c.Nodes = draw(c.Kind)
	default:
		c.Relation = g.Relations()[random.IntN(2)]
		c.Src, c.Dst = draw(c.Relation.Kinds[0]), draw(c.Relation.Kinds[1])
	}
	if c.Op != live.RemoveEdges {
		c.Features = randomFeatures(random, c.Set(), count)
	}
	return c
}

// commit stores and applies the changes that are possible.
func (p process) commit(t *testing.T, changes ...live.Change) {
	b, users := p.Begin(), p.Kinds()[0]
	c := &Commit{IDs: IDs{}}
	for _, change := range changes {
		if b.Add(change) != nil || change.Kind != users {
			continue
		}
		for range change.Count {
			c.IDs[users] = append(c.IDs[users], fmt.Sprint("ü", len(p.IDs[users])+len(c.IDs[users])))
		}
	}
	c.Changes = b.Planned()
	expect.NoError(t, p.Write(c))
	b.Commit()
	p.IDs[users] = append(p.IDs[users], c.IDs[users]...)
}

func (p process) commitRandom(t *testing.T, random *rand.Rand, commits int) {
	for range commits {
		var changes []live.Change
		for range 1 + random.IntN(12) {
			changes = append(changes, randomChange(random, p.Graph))
		}
		p.commit(t, changes...)
	}
}

func TestARestartHasTheSameGraph(t *testing.T) {
	for seed := range uint64(8) {
		folder, random := filepath.Join(t.TempDir(), "state"), rand.New(rand.NewPCG(seed, 0))
		p := expect.Must(open(folder))
		for restart := range 6 {
			p.commitRandom(t, random, 15)
			want := p.describe()
			expect.NoError(t, p.Close())
			p = expect.Must(open(folder))
			if got := p.describe(); got != want {
				t.Fatalf("restart %d of seed %d gives\n%s\nwant\n%s", restart, seed, got, want)
			}
		}
		expect.NoError(t, p.Close())
	}
}

func (p process) entries() (count int) {
	_ = p.db.View(func(tx *bbolt.Tx) error {
		t := newTransaction(tx)
		for name := range t.bucketNames {
			for range t.entries(name) {
				count++
			}
		}
		return nil
	})
	return count
}

func TestTheStateKeepsNoHistory(t *testing.T) {
	p, random := expect.Must(open(t.TempDir())), rand.New(rand.NewPCG(0, 0))
	defer func() { expect.NoError(t, p.Close()) }()
	users, buys, ends := p.Kinds()[0], p.Relations()[0], make([]int, 100)
	for range 50 {
		weights := randomFeatures(random, &buys.Set, len(ends))
		p.commit(t,
			live.Change{Op: live.AddEdges, Relation: buys, Src: ends, Dst: ends, Features: weights},
			live.Change{
				Op: live.SetFeatures, Kind: users, Nodes: ends[:1], Features: randomFeatures(random, &users.Set, 1),
			})
		p.commit(t, live.Change{Op: live.RemoveEdges, Relation: buys, Src: ends, Dst: ends})
	}
	if got := p.entries(); got != len(users.Tables) {
		t.Errorf("the state has %d entries, want one row of each table", got)
	}
}

func TestOnlyTheLatestReceiptsAreKept(t *testing.T) {
	const beyond = 100
	receipt := func(serial int64) Receipt {
		return Receipt{Key: [16]byte(bytes.Repeat(keyOf(serial), 2)), Size: serial}
	}
	folder := t.TempDir()
	p := expect.Must(open(folder))
	for _, count := range []int64{MostReceipts - 1, beyond + 1} {
		c := &Commit{FirstReceipt: p.Receipts.Next()}
		for i := range count {
			c.Receipts = append(c.Receipts, receipt(c.FirstReceipt+i))
			p.Receipts.Add(c.Receipts[i])
		}
		expect.NoError(t, p.Write(c))
	}
	expect.NoError(t, p.Close())

	restarted := expect.Must(open(folder))
	expect.NoError(t, restarted.Close())
	for _, r := range []Receipts{p.Receipts, restarted.Receipts} {
		isKept := map[int64]bool{0: false, beyond - 1: false, beyond: true, MostReceipts + beyond - 1: true}
		for serial, want := range isKept {
			if got, isKnown := r.Find(receipt(serial).Key); isKnown != want || want && got.Size != serial {
				t.Errorf("receipt %d is known: %v, as %v", serial, isKnown, got)
			}
		}
		if r.Next() != MostReceipts+beyond {
			t.Errorf("the next receipt gets the serial %d", r.Next())
		}
	}
}

// A damaged file must never give another graph than the one that was stored, or than the one before the last commit.
// The store falls back to that one when the last commit's own header is torn.
func TestDamageIsFound(t *testing.T) {
	folder, random := t.TempDir(), rand.New(rand.NewPCG(1, 0))
	p := expect.Must(open(folder))
	p.commitRandom(t, random, 30)
	wanted := []string{p.describe()}
	p.commitRandom(t, random, 1)
	wanted = append(wanted, p.describe())
	expect.NoError(t, p.Close())

	whole, refusals := expect.Must(os.ReadFile(filepath.Join(folder, databaseName))), 0
	for trial := range 200 {
		damaged := slices.Clone(whole)
		switch place := random.IntN(len(whole)); trial % 4 {
		case 0:
			damaged = damaged[:place*(trial%3)/2]
		case 1:
			clear(damaged[place/4096*4096:][:4096])
		default:
			damaged[place/4096*4096+random.IntN(256)] ^= 1 << random.IntN(8)
		}
		folder := t.TempDir()
		expect.NoError(t, os.WriteFile(filepath.Join(folder, databaseName), damaged, 0o600))

		p, err := open(folder)
		if err != nil {
			refusals++
			continue
		}
		if !slices.Contains(wanted, p.describe()) {
			t.Errorf("trial %d gives another graph", trial)
		}
		expect.NoError(t, p.Close())
	}
	if refusals == 0 {
		t.Error("no damage has been refused")
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	folder := t.TempDir()
	p := expect.Must(open(folder))
	p.commit(t)
	setVersion := func(tx *bbolt.Tx) error { return tx.Bucket(headerBucket).Put(versionKey, []byte("2")) }
	expect.NoError(t, p.db.Update(setVersion))
	expect.NoError(t, p.Close())
	_, err := open(folder)
	expect.Error(t, err, `the format "2"`)
}

func TestAFolderThatIsDeletedTakesNoUpdates(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "state")
	p := expect.Must(open(folder))
	p.commit(t)
	if err := os.RemoveAll(folder); err != nil {
		t.Log("this system keeps an open file in place")
	} else {
		expect.Error(t, p.Write(new(Commit)), "has been removed")
	}
	expect.NoError(t, p.Close())
}
