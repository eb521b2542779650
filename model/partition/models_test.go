package partition_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/model/partition"
	"github.com/edgewise/edgewise/ndarray"
)

func cutFile(path string, g partition.Graph) (*partition.Plan, error) {
	file := expect.Must(formats.Open(path, formats.Options{}))
	p, err := partition.Cut(file, "", g)
	return p, errors.Join(err, file.Close())
}

// recorded returns the inputs and PyTorch's output on one of a fixture's graphs.
func recorded(path, prefix string) (inputs map[string]*ndarray.Array, out *ndarray.Array) {
	file := expect.Must(formats.Open(strings.TrimSuffix(path, ".pt2")+".safetensors", formats.Options{}))
	inputs = map[string]*ndarray.Array{}
	for _, member := range file.Members() {
		if name, isInput := strings.CutPrefix(member, prefix+".in."); isInput {
			inputs[name] = expect.Must(file.Array(member))
		} else if member == prefix+".out" {
			out = expect.Must(file.Array(member))
		}
	}
	return inputs, expect.Must(out, file.Close())
}

const cuttable = "appnp arma chebyshev crystal deeper_gcn edge_conv equivariant film gat gat_edges gated gatv2 gcn " +
	"gcn_jumping gcn_unnormalised gcn_weighted gin graph_conv light_gcn nn_conv pna res_gated rgcn sage " +
	"sage_layer_norm sage_max_normalised sgc tag transformer map_coordinates timestamps"

// EDGEWISE_EXPORTED names a folder of further models, of which those that are refused are skipped.
func TestModelsMatchPyTorch(t *testing.T) {
	paths := expect.Must(filepath.Glob("testdata/*.pt2"))
	others := os.Getenv("EDGEWISE_EXPORTED")
	for name := range strings.FieldsSeq(cuttable) {
		paths = append(paths, "../testdata/torch2.8/"+name+".pt2")
	}
	if others != "" {
		paths = expect.Must(filepath.Glob(filepath.Join(others, "*.pt2")))
	}

	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".pt2"), func(t *testing.T) {
			for _, partitions := range []int{1, 3, 16} {
				p, err := cutFile(path, shards{make([]string, 3), make([]string, 3)}.graph(partitions))
				if err != nil && others != "" {
					t.Skip(err)
				}
				for _, prefix := range []string{"graph", "bare"} {
					inputs, want := recorded(path, prefix)
					if want == nil || prefix == "bare" && partitions != 3 {
						continue
					}
					inputs["edge_index"] = cmp.Or(inputs["edge_index"], expect.Must(ndarray.Zeros(ndarray.I64, 2, 0)))
					e := engine{plan: p, partitions: partitions, failsOnce: partitions == 3}
					got, runErr := e.run(t.Context(), shardsOf(inputs))
					if err := cmp.Or(err, runErr); err != nil {
						t.Fatal(partitions, prefix, err)
					}
					compare(t, got, want)
				}
			}
		})
	}
}

func TestSendsTheNarrowestRows(t *testing.T) {
	for path, want := range map[string][]int{
		// The widths count f32. A product of the model's inputs that goes before their sum is in f64.
		"testdata/narrowing": {2 * 4, 2}, "testdata/concatenated": {2 * 3},
		// A source's degree goes with its row, and attention's scores follow from that.
		"testdata/widening": {0, 0, 8 + 1},

		"../testdata/torch2.8/gat": {8, 8}, "../testdata/torch2.8/transformer": {8, 8},
	} {
		description := expect.Must(cutFile(path+".pt2", partition.Graph{Partitions: 2})).String()
		var got []int
		for _, match := range regexp.MustCompile(`(\d+) for each source`).FindAllStringSubmatch(description, -1) {
			got = append(got, expect.Must(strconv.Atoi(match[1]))/4)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s sends rows of the widths %v, want %v", path, got, want)
		}
	}
}

func TestRefusesWhatCannotBeCut(t *testing.T) {
	for name, reason := range map[string]string{
		"torch2.8/links": "edge lists edge_index and pairs", "torch2.8/shop": "edge lists edge_index and buys",
		"torch2.8/molecule": "no row for each node", "cases/fixed": "dynamic", "torch2.8/indexing": "whole graph",
	} {
		_, err := cutFile("../testdata/"+name+".pt2", partition.Graph{Partitions: 2})
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
