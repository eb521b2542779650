package partition_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model/partition"
	"github.com/edgewise/edgewise/ndarray"
)

func propagating(o partition.Propagation, s shards, partitions int) *engine {
	o.Hops = max(o.Hops, 1)
	o.Width = max(o.Width, 1)
	o.DType = ndarray.F64
	return &engine{plan: expect.Must(partition.Propagate(o, s.graph(partitions))), partitions: partitions}
}

func TestPropagation(t *testing.T) {
	// Node c has two loops, and d no edge.
	s := shards{[]string{"id,x\na,1\nb,-10\nc,100\nd,7"}, []string{"src,dst\na,b\nc,b\nc,c\nc,c\nb,a"}}
	root := math.Sqrt
	for o, want := range map[partition.Propagation][4]float64{
		{}:                 {-10, 101, 200, 0},
		{Hops: 2}:          {101, 190, 400, 0},
		{Reduce: "mean"}:   {-10, 50.5, 100, 0},
		{Reduce: "max"}:    {-10, 100, 100, 0},
		{Reduce: "min"}:    {-10, 1, 100, 0},
		{SelfLoops: true}:  {-9, 91, 200, 7},
		{Normalize: "row"}: {-10, 50.5, 100, 0},
		{Normalize: "sym"}: {-10 / root(2), 1/root(2) + 50, 100, 0},

		{Normalize: "sym", SelfLoops: true}: {0.5 - 10/root(6), 1/root(6) - 10.0/3 + 100/root(3), 100, 7},
	} {
		for _, partitions := range []int{1, 2, 7} {
			got := expect.Must(propagating(o, s, partitions).run(t.Context(), s))
			for i, id := range []string{`"a"`, `"b"`, `"c"`, `"d"`} {
				if math.Abs(got[id][0]-want[i]) > 1e-12 {
					t.Errorf("%+v on %d partitions gives %v, want %v", o, partitions, got, want)
				}
			}
		}
	}
}

func TestShardsAsUsersSaveThem(t *testing.T) {
	numbered := map[string][]float64{"1": {0, 0}, "2": {3, 4}}
	for name, c := range map[string]struct {
		nodes, edges []string
		want         map[string][]float64
	}{
		"lists":     {[]string{"id,x\n1,\"[3, 4]\"\n2,[5 6]"}, []string{"src,dst\n1,2"}, numbered},
		"NumPy":     {[]string{",id,x\n0,1,\"[ 3.\n 4. ]\"\n1,2,\"[ 5.\n 6. ]\""}, []string{"src,dst\n1,2"}, numbered},
		"numbered":  {[]string{"x_1,note,id,x_0\n4,a,1,3\n6,b,2,5"}, []string{"dst,when,src\n2,now,1"}, numbered},
		"any names": {[]string{",id,age,size\n0,1,3,4\n1,2,5,6"}, []string{"source,target\n1,2"}, numbered},
		"Excel":     {[]string{"\ufeffid;a;b\r\n1;3,0;4\r\n\r\n2;5;6\r\n"}, []string{"src;dst\r\n1;2\r\n"}, numbered},
		"floats":    {[]string{"id,a,b\n1,3,4\n2,5,6"}, []string{"src,dst\n1.0,2.0"}, numbered},
		"no header": {[]string{"id,a,b\n1,3,4\n2,5,6"}, []string{"# edges\n1\t2"}, numbered},
		"no rows":   {[]string{"id,a,b\n", "id,a,b\n1,3,4\n2,5,6"}, []string{"src,dst\n", "src,dst\n1,2"}, numbered},
		"extremes": {
			[]string{"id,a,b\n9223372036854775807,3,4\n-9223372036854775808,5,6"},
			[]string{"src,dst\n9223372036854775807,-9223372036854775808"},
			map[string][]float64{"9223372036854775807": {0, 0}, "-9223372036854775808": {3, 4}},
		},
		"zeros": {
			[]string{"id,a,b\n7,3,4", "id,a,b\n007,5,6\nNA,0,0\n-0,0,0"}, []string{"src,dst\n7,007"},
			map[string][]float64{`"7"`: {0, 0}, `"007"`: {3, 4}, `"NA"`: {0, 0}, `"-0"`: {0, 0}},
		},
	} {
		s := shards{c.nodes, c.edges}
		got, err := propagating(partition.Propagation{Width: 2}, s, 5).run(t.Context(), s)
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v and %v", name, got, err)
		}
	}
}

func TestFaultsNameTheirFileAndRow(t *testing.T) {
	const nodes, edges = "id,x\n1,[1 2]\n2,[3 4]\n3,[5 6]", "src,dst\n1,2\n2,3"
	for want, s := range map[string]shards{
		`edges-1.csv: row 3: dst is "9"`:     {[]string{nodes}, []string{edges, "src,dst\n1,2\n1,9"}},
		`dst is "hub"`:                       {[]string{nodes}, []string{"src,dst\n1,hub\n2,hub\n3,hub"}},
		`edges-0.csv: row 4: src is "x y"`:   {[]string{nodes}, []string{edges + "\nx y,1"}},
		`edges-0.csv: line 4: column "dst"`:  {[]string{nodes}, []string{edges + "\n1,"}},
		`edges-0.csv: line 4 has 1 columns`:  {[]string{nodes}, []string{edges + "\n1"}},
		`edges-0.csv: line 2 has 1 columns`:  {[]string{nodes}, []string{"src,dst\n1\n1,2\n2,3"}},
		`edges-0.csv: it lacks src and dst`:  {[]string{nodes}, []string{"payer,payee\n1,2\n2,3"}},
		`nodes-0.csv: line 5: x has 1`:       {[]string{nodes + "\n4,[1]"}, []string{edges}},
		`nodes-0.csv: line 5: column "x" is`: {[]string{nodes + "\n4,[1 two]"}, []string{edges}},
		`nodes-0.csv: it has no header`:      {[]string{"1,2,3\n2,3,4"}, []string{edges}},

		`nodes-1.csv: row 2: the id "3" is there already, in nodes-0.csv: row 4`: {
			[]string{nodes, "id,x\n3,[0 0]"}, []string{edges},
		},
		`nodes-1.csv: row 2: the columns are not those of nodes-0.csv`: {
			[]string{"id,a,b\n1,1,2", "id,b,a\n1,1,2"}, nil,
		},
	} {
		for _, partitions := range []int{1, 2, 16} {
			_, err := propagating(partition.Propagation{Width: 2}, s, partitions).run(t.Context(), s)
			if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("on %d partitions the error is %v, want %s", partitions, err, want)
			}
		}
	}
}

// wide has rows of ones.
func wide(nodes, width int, edges func(add func(src, dst int))) shards {
	var nodeText, edgeText strings.Builder
	for i := range nodes {
		fmt.Fprintf(&nodeText, "\n%d,[%s]", i, strings.Repeat("1 ", width))
	}
	edges(func(src, dst int) { fmt.Fprintf(&edgeText, "\n%d,%d", src, dst) })
	return shards{[]string{"id,x" + nodeText.String()}, []string{"src,dst" + edgeText.String()}}
}

func TestHubsSendOneRowForEachPartition(t *testing.T) {
	const nodes, width, partitions = 400, 64, 4
	for name, edge := range map[string]func(i int) (src, dst int){
		"into a hub":    func(i int) (int, int) { return i % nodes, 0 },
		"into two hubs": func(i int) (int, int) { return i % nodes, i / nodes },
		"out of a hub":  func(i int) (int, int) { return 0, i % nodes },
	} {
		degrees := map[string]float64{}
		s := wide(nodes, width, func(add func(int, int)) {
			for i := range 2 * nodes {
				src, dst := edge(i)
				add(src, dst)
				degrees[fmt.Sprint(dst)]++
			}
		})
		e := propagating(partition.Propagation{Width: width}, s, partitions)
		for id, row := range expect.Must(e.run(t.Context(), s)) {
			if row[width-1] != degrees[id] {
				t.Fatalf("%s: node %s has %v, want %v", name, id, row[width-1], degrees[id])
			}
		}
		if rows := e.bytes[partition.Rows] / (8 * width); rows != (partitions-1)*(1+strings.Count(name, "two")) {
			t.Errorf("%s: %d rows were sent", name, rows)
		}
	}
}

// The rows are so wide that messages take several blocks, and each pair of partitions several tiles.
func TestLargeMessagesAreCutIntoBlocks(t *testing.T) {
	const nodes, width = 160, 1 << 12
	s := wide(nodes, width, func(add func(int, int)) {
		for i := range nodes {
			add(i, (i+1)%nodes)
			add(i, (i+7)%nodes)
		}
	})
	e := propagating(partition.Propagation{Width: width, Hops: 2}, s, 2)
	for id, row := range expect.Must(e.run(t.Context(), s)) {
		if slices.Min(row) != 4 || slices.Max(row) != 4 {
			t.Fatalf("node %s has from %v to %v, want 4", id, slices.Min(row), slices.Max(row))
		}
	}
	for blocks := range maps.Values(e.mail) {
		for _, b := range blocks {
			if len(b.Data) > 1<<20+64 {
				t.Fatalf("a block has %d bytes", len(b.Data))
			}
		}
	}
}

func TestOrderAndRetriesChangeNoBit(t *testing.T) {
	const path = "../testdata/torch2.8/gcn_weighted.pt2"
	inputs, _ := recorded(path, "graph")
	s := shardsOf(inputs)
	p := expect.Must(cutFile(path, s.graph(5)))
	want := expect.Must((&engine{plan: p, partitions: 5}).run(t.Context(), s))
	got := expect.Must((&engine{plan: p, partitions: 5, failsOnce: true}).run(t.Context(), s))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLostOrDamagedBlocksAreErrors(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	s := wide(30, 1, func(add func(int, int)) {
		for range 90 {
			add(random.IntN(30), random.IntN(30))
		}
	})
	for _, kind := range []partition.Kind{partition.State, partition.Rows} {
		for want, change := range map[string]func([]partition.Block, int) []partition.Block{
			"missing": func(blocks []partition.Block, i int) []partition.Block { return slices.Delete(blocks, i, i+1) },
			"damaged": func(blocks []partition.Block, i int) []partition.Block {
				blocks[i].Data = blocks[i].Data[1:]
				return blocks
			},
		} {
			e := propagating(partition.Propagation{}, s, 3)
			e.meddle = func(blocks []partition.Block) []partition.Block {
				if i := slices.IndexFunc(blocks, func(b partition.Block) bool { return b.Kind == kind }); i >= 0 {
					return change(blocks, i)
				}
				return blocks
			}
			if _, err := e.run(t.Context(), s); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("a %s block of the kind %d gives %v", want, kind, err)
			}
		}
	}
}

func TestBadArguments(t *testing.T) {
	g := partition.Graph{Partitions: 2, NodeShards: []string{"a"}}
	good := partition.Propagation{Hops: 1, Width: 1, DType: ndarray.F32}
	p := expect.Must(partition.Propagate(good, g))
	send := func(partition.Block) error { return nil }
	second := func(_ any, err error) error { return err }
	for i, err := range []error{
		second(partition.Cut(nil, "", g)),
		second(partition.Cut(expect.Must(formats.FromBytes("a", []byte("1,2"), formats.Options{})), "", g)),
		second(partition.Width(nil)),
		second(partition.Propagate(partition.Propagation{}, g)),
		second(partition.Propagate(good, partition.Graph{})),
		second(partition.Propagate(good, partition.Graph{Partitions: partition.MaxPartitions + 1})),
		second(new(partition.Plan).Run(t.Context(), partition.Task{}, send)),
		second(p.Run(t.Context(), partition.Task{Step: 2}, send)),
		second(p.Run(t.Context(), partition.Task{Step: 1}, send)),
		second(p.Run(t.Context(), partition.Task{}, nil)),
		(*partition.Plan)(nil).SplitEdges(t.Context(), 0, nil, send),
		p.SplitNodes(t.Context(), 0, nil, send),
		p.SplitNodes(t.Context(), 1, nil, send),
	} {
		if !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("call %d returns %v", i, err)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Run(ctx, partition.Task{}, send); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run returns %v", err)
	}
}
