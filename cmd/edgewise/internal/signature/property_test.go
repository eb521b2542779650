package signature_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// rowCount returns the length of the axis that an input's Rows describes.
func rowCount(in signature.Input, dims []int) int {
	if in.Role == signature.List {
		return dims[1]
	}
	return dims[0]
}

// fixedCount returns -1 for rows whose number may vary.
func fixedCount(s *signature.Signature, rows signature.Rows) int {
	switch rows.Place {
	case signature.Nodes:
		return s.Kinds[rows.Of].Fixed
	case signature.Edges, signature.Pairs:
		return listOf(s, rows).Fixed
	case signature.Graphs:
		return s.FixedGraphs
	default:
		return -1
	}
}

func listOf(s *signature.Signature, rows signature.Rows) signature.Relation {
	if rows.Place == signature.Pairs {
		return s.Pairs[rows.Of]
	}
	return s.Relations[rows.Of]
}

func TestSignaturesAgreeWithTheExamplesShapes(t *testing.T) {
	checked := 0
	for _, path := range expect.Must(filepath.Glob("../../../../model/testdata/torch*/*.pt2")) {
		s := expect.Must(signature.Of(expect.Must(model.Load(path))))
		file := expect.Must(formats.Open(strings.TrimSuffix(path, "pt2")+"safetensors", formats.Options{}))
		counts := map[signature.Rows]int{}
		check := func(name string, rows signature.Rows, count int) {
			counts[rows] = cmp.Or(counts[rows], max(fixedCount(s, rows), 0), count)
			if rows.Place != signature.Shared && counts[rows] != count {
				t.Errorf("%s: %s has %d rows, but there are %d in %s", path, name, count, counts[rows], describe(s))
			}
			checked++
		}
		for _, in := range s.Inputs {
			check(in.Name, in.Rows, rowCount(in, expect.Must(file.Array("graph.in."+in.Name)).Shape()))
		}
		check("the output", s.Outputs[0].Rows, expect.Must(file.Array("graph.out")).Shape()[0])
		expect.NoError(t, file.Close())
	}
	if checked < 300 {
		t.Errorf("only %d arrays were checked", checked)
	}
}

// A sample has random values for the inputs of a model. It knows nothing about the model but its signature.
type sample struct {
	*signature.Signature
	values [][]float64
}

// count differs among kinds and lists, and leaves the graph so sparse that a few hops reach only a part of it.
func (s sample) count(rows signature.Rows) int {
	if fixed := fixedCount(s.Signature, rows); fixed >= 0 {
		return fixed
	}
	counts := [...]int{
		signature.Shared: 3, signature.Nodes: 40, signature.Edges: 70, signature.Pairs: 12, signature.Graphs: 4,
	}
	return counts[rows.Place] + rows.Of
}

func (s sample) nodes(kind int) int { return s.count(signature.Rows{Place: signature.Nodes, Of: kind}) }

func newSample(of *signature.Signature, random *rand.Rand) sample {
	s := sample{Signature: of}
	for _, in := range s.Inputs {
		s.values = append(s.values, s.draw(in, random))
	}
	return s
}

func (s sample) draw(in signature.Input, random *rand.Rand) (values []float64) {
	rows, graphs := s.count(in.Rows), s.count(signature.Rows{Place: signature.Graphs})
	add := func(count int, value func(i int) int) {
		for i := range count {
			values = append(values, float64(value(i)))
		}
	}
	below := func(limit int) func(int) int { return func(int) int { return random.IntN(limit) } }

	switch in.Role {
	case signature.List, signature.Sources, signature.Destinations:
		if in.Role != signature.Destinations {
			add(rows, below(s.nodes(listOf(s.Signature, in.Rows).Src)))
		}
		if in.Role != signature.Sources {
			add(rows, below(s.nodes(listOf(s.Signature, in.Rows).Dst)))
		}
	case signature.Owners:
		add(rows, func(i int) int { return i * graphs / rows })
	case signature.Offsets:
		add(graphs+1, func(i int) int { return i * rows / graphs })
	case signature.Count:
		add(1, func(int) int { return rows })
	case signature.Column:
		for _, length := range in.Dims[1:] {
			rows *= length
		}
		if in.DType == ndarray.I64 {
			add(rows, below(cmp.Or(in.TableRows, 2)))
		}
		for len(values) < rows {
			values = append(values, 0.1+random.Float64())
		}
	}
	return values
}

func (s sample) run(t *testing.T, m *model.Model) []*ndarray.Array {
	var inputs []model.Input
	for i, in := range s.Inputs {
		dims := slices.Clone(in.Dims)
		if open := slices.Index(dims, -1); open >= 0 {
			dims[open] = len(s.values[i])
			for _, length := range slices.Delete(slices.Clone(dims), open, open+1) {
				dims[open] /= length
			}
		}
		array := expect.Must(expect.Must(ndarray.From(s.values[i], len(s.values[i]))).Reshape(dims...))
		inputs = append(inputs, model.Array(in.Name, expect.Must(array.Convert(in.DType))))
	}
	outputs, err := m.NewSession().Run(t.Context(), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

type node struct{ kind, number int }

// ends returns the source and the destination of an edge or a pair, and then any further ends.
func (s sample) ends(rows signature.Rows, row int) (ends []node) {
	list := listOf(s.Signature, rows)
	for i, in := range s.Inputs {
		switch values := s.values[i]; {
		case in.Rows != rows:
		case in.Role == signature.List:
			ends = []node{{list.Src, int(values[row])}, {list.Dst, int(values[len(values)/2+row])}}
		case in.Role == signature.Sources:
			ends = slices.Insert(ends, 0, node{list.Src, int(values[row])})
		case in.Role == signature.Destinations:
			ends = append(ends, node{list.Dst, int(values[row])})
		}
	}
	return ends
}

type edge struct{ relation, number int }

// neighbourhood returns the edges that the hops ask for, and the distance of each node that they reach.
func (s sample) neighbourhood(seeds []node, hops [][2]int) (map[edge]bool, map[node]int) {
	edges, distances := map[edge]bool{}, map[node]int{}
	for _, seed := range seeds {
		distances[seed] = 0
	}
	for queue := slices.Clone(seeds); len(queue) > 0; queue = queue[1:] {
		near := queue[0]
		for relation := range s.Relations {
			rows := signature.Rows{Place: signature.Edges, Of: relation}
			for number := range s.count(rows) {
				ends := s.ends(rows, number)
				for side, end := range ends {
					if end != near || distances[near] >= hops[relation][side] {
						continue
					}
					edges[edge{relation, number}] = true
					if _, isReached := distances[ends[1-side]]; !isReached {
						distances[ends[1-side]] = distances[near] + 1
						queue = append(queue, ends[1-side])
					}
				}
			}
		}
	}
	return edges, distances
}

// around keeps what the reach says that row 0 of an output needs. It drops all other edges, and changes the features
// of all other nodes.
func (s sample) around(output int) sample {
	rows, reach := s.Outputs[output].Rows, s.Reach(output)
	seeds := []node{{rows.Of, 0}}
	if rows.Place != signature.Nodes {
		seeds = s.ends(rows, 0)
	}
	edges, distances := s.neighbourhood(seeds, reach.Hops)
	if rows.Place == signature.Edges {
		edges[edge{rows.Of, 0}] = true
	}

	part := sample{Signature: s.Signature, values: make([][]float64, len(s.Inputs))}
	for i, in := range s.Inputs {
		count := s.count(in.Rows)
		for j, value := range s.values[i] {
			row := j * count / len(s.values[i])
			if in.Role == signature.List {
				row = j % count
			}
			distance, isReached := distances[node{in.Rows.Of, row}]
			isFar := !isReached || distance > reach.Layers
			if in.Rows.Place == signature.Nodes && in.DType != ndarray.I64 && isFar {
				value += 3
			}
			mayDrop := in.Rows.Place == signature.Edges && fixedCount(s.Signature, in.Rows) < 0
			if !mayDrop || edges[edge{in.Rows.Of, row}] {
				part.values[i] = append(part.values[i], value)
			}
		}
	}
	return part
}

func TestModelsRunOnWhatTheirSignaturesAskFor(t *testing.T) {
	paths := expect.Must(filepath.Glob("testdata/*.pt2"))
	for name := range strings.FieldsSeq("gat_edges gcn_weighted chebyshev pna rgcn shop links equivariant molecule") {
		paths = append(paths, "testdata/"+zoo+"torch2.8/"+name+".pt2")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			m := expect.Must(model.Load(path))
			s := expect.Must(signature.Of(m))
			for seed := range uint64(4) {
				checkSample(t, m, newSample(s, rand.New(rand.NewPCG(seed, 0))))
			}
		})
	}
}

func checkSample(t *testing.T, m *model.Model, s sample) {
	for i, whole := range s.run(t, m) {
		out := s.Outputs[i]
		if out.Rows.Place != signature.Shared && whole.Shape()[0] != s.count(out.Rows) {
			t.Fatalf("%s has the shape %v, want %d rows", out.Name, whole.Shape(), s.count(out.Rows))
		}
		if !s.Reach(i).IsLocal {
			continue
		}
		got := expect.Floats(s.around(i).run(t, m)[i])
		for j, want := range expect.Floats(whole)[:whole.Size()/whole.Shape()[0]] {
			tolerance := 1e-4 * max(min(math.Abs(got[j]), math.Abs(want)), 1)
			isClose := got[j] == want || math.Abs(got[j]-want) <= tolerance
			if !isClose {
				t.Fatalf("element %d of %s is %v on the neighbourhood, want %v", j, out.Name, got[j], want)
			}
		}
	}
}
