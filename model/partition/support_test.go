package partition_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model/partition"
	"github.com/edgewise/edgewise/ndarray"
)

// shards holds the text of each.
type shards struct{ nodes, edges []string }

func (s shards) graph(partitions int) partition.Graph {
	g := partition.Graph{Partitions: partitions}
	for i := range s.nodes {
		g.NodeShards = append(g.NodeShards, fmt.Sprintf("nodes-%d.csv", i))
	}
	for i := range s.edges {
		g.EdgeShards = append(g.EdgeShards, fmt.Sprintf("edges-%d.csv", i))
	}
	return g
}

// shardsOf deals a model's inputs out to three shards of each kind, and shuffles the nodes. Node i has the id 7i-20.
func shardsOf(inputs map[string]*ndarray.Array) (s shards) {
	ends := expect.Floats(inputs["edge_index"])
	nodeRows := []string(nil)
	edgeRows := make([]string, len(ends)/2)
	nodeHeader, edgeHeader := "id", "src,dst"
	for i := range edgeRows {
		edgeRows[i] = fmt.Sprint(7*ends[i]-20, ",", 7*ends[len(edgeRows)+i]-20)
	}
	for name, a := range inputs {
		rows, header := &nodeRows, &nodeHeader
		switch {
		case name == "edge_index":
			continue
		case strings.HasPrefix(name, "edge_"):
			rows, header = &edgeRows, &edgeHeader
		case nodeRows == nil:
			for i := range a.Shape()[0] {
				nodeRows = append(nodeRows, strconv.Itoa(7*i-20))
			}
		}
		*header += "," + name
		values := expect.Floats(a)
		for i := range *rows {
			width := len(values) / len(*rows)
			(*rows)[i] += fmt.Sprintf(`,"%v"`, values[i*width:][:width])
		}
	}

	random := rand.New(rand.NewPCG(1, 2))
	random.Shuffle(len(nodeRows), func(i, j int) { nodeRows[i], nodeRows[j] = nodeRows[j], nodeRows[i] })
	third := func(header string, rows []string, i int) string {
		return header + "\n" + strings.Join(rows[i*len(rows)/3:(i+1)*len(rows)/3], "\n")
	}
	for i := range 3 {
		s.nodes = append(s.nodes, third(nodeHeader, nodeRows, i))
		s.edges = append(s.edges, third(edgeHeader, edgeRows, i))
	}
	return s
}

// engine delivers blocks in a random order.
type engine struct {
	plan       *partition.Plan
	partitions int
	// failsOnce stops each call at one of its blocks, keeps those before, and calls again.
	failsOnce bool
	// meddle may change a task's blocks.
	meddle func(blocks []partition.Block) []partition.Block

	random *rand.Rand
	mail   map[[2]int][]partition.Block
	bytes  map[partition.Kind]int
}

func (e *engine) send(b partition.Block) error {
	address := [2]int{b.Step, b.Partition}
	e.mail[address] = append(e.mail[address], b)
	e.bytes[b.Kind] += len(b.Data)
	return nil
}

func (e *engine) call(do func(send func(partition.Block) error) error) error {
	if e.failsOnce {
		errLost := errors.New("the worker was lost")
		left := e.random.IntN(12)
		err := do(func(b partition.Block) error {
			left--
			if left < 0 {
				return errLost
			}
			return e.send(b)
		})
		if left < 0 && !errors.Is(err, errLost) {
			return fmt.Errorf("a failure to send was reported as %w", err)
		}
	}
	return do(e.send)
}

func (e *engine) task(step, number int) partition.Task {
	blocks := e.mail[[2]int{step, number}]
	e.random.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	if e.meddle != nil {
		blocks = e.meddle(slices.Clone(blocks))
	}
	var held, rows [][]byte
	for _, b := range blocks {
		if b.Kind == partition.Rows {
			rows = append(rows, b.Data)
		} else {
			held = append(held, b.Data)
		}
	}
	return partition.Task{Step: step, Partition: number, Held: slices.Values(held), Rows: slices.Values(rows)}
}

type splitFunc func(context.Context, int, *formats.File, func(partition.Block) error) error

func (e *engine) split(ctx context.Context, split splitFunc, names, texts []string) error {
	for i, text := range texts {
		file, err := formats.FromBytes(names[i], []byte(text), formats.Options{})
		if err == nil {
			err = e.call(func(send func(partition.Block) error) error { return split(ctx, i, file, send) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// run returns each node's output by its id. An id that is a string is quoted.
func (e *engine) run(ctx context.Context, s shards) (map[string][]float64, error) {
	e.random = rand.New(rand.NewPCG(3, 4))
	e.mail = map[[2]int][]partition.Block{}
	e.bytes = map[partition.Kind]int{}
	g := s.graph(e.partitions)
	err := e.split(ctx, e.plan.SplitNodes, g.NodeShards, s.nodes)
	err = errors.Join(err, e.split(ctx, e.plan.SplitEdges, g.EdgeShards, s.edges))

	outputs := map[string][]float64{}
	for i := 0; i < e.plan.Steps()*e.partitions && err == nil; i++ {
		var result *partition.Result
		err = e.call(func(send func(partition.Block) error) (err error) {
			step := i / e.partitions
			result, err = e.plan.Run(ctx, e.task(step, i%e.partitions), func(b partition.Block) error {
				if !slices.Contains(e.plan.Senders(b.Step), step) || b.Kind == partition.Rows && b.Step != step+1 {
					return fmt.Errorf("step %d sends to step %d", step, b.Step)
				}
				return send(b)
			})
			return err
		})
		if result == nil {
			continue
		}
		values := expect.Floats(result.Output)
		width := result.Output.Shape()[1]
		for row, id := range result.Integers {
			outputs[fmt.Sprint(id)] = values[row*width:][:width]
		}
		for row, id := range result.Strings {
			outputs[strconv.Quote(id)] = values[row*width:][:width]
		}
	}
	return outputs, err
}

// compare takes the rows of all nodes of shardsOf.
func compare(t *testing.T, got map[string][]float64, want *ndarray.Array) {
	t.Helper()
	nodes := want.Shape()[0]
	values := expect.Floats(want)
	if len(got) != nodes {
		t.Fatalf("there are %d rows, want %d", len(got), nodes)
	}
	isNear := func(x, y float64) bool {
		return x == y || math.Abs(x-y) <= 1e-4*max(1, math.Abs(y)) || math.IsNaN(x) && math.IsNaN(y)
	}
	for i := range nodes {
		row, wanted := got[strconv.Itoa(7*i-20)], values[i*len(values)/nodes:][:len(values)/nodes]
		if !slices.EqualFunc(row, wanted, isNear) {
			t.Fatalf("node %d has %v, want %v", i, row, wanted)
		}
	}
}
