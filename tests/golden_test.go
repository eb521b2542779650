package tests

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/tests/reference"
)

// goldenCase holds values computed by DGL; see testdata/make_golden.py.
type goldenCase struct {
	Name     string                      `json:"name"`
	NumSrc   int                         `json:"num_src"`
	NumDst   int                         `json:"num_dst"`
	Src, Dst []int                       `json:",omitempty"`
	Arrays   map[string]reference.Tensor `json:"arrays"`
}

func readGolden(t *testing.T) []goldenCase {
	file := must(os.Open("testdata/kernels.jsonl.gz"))
	defer func() { check(t, file.Close()) }()
	var cases []goldenCase
	for decoder := json.NewDecoder(must(gzip.NewReader(file))); decoder.More(); {
		var c goldenCase
		check(t, decoder.Decode(&c))
		cases = append(cases, c)
	}
	return cases
}

// problem also returns the names of the operands.
func (c goldenCase) problem() (problem, []string) {
	g := reference.Graph{NumSrc: c.NumSrc, NumDst: c.NumDst, Src: c.Src, Dst: c.Dst}
	attention := func(names ...string) (problem, []string) {
		a := reference.Attention{Graph: g, Dot: names[0] == "key", Slope: 0.2}
		for _, name := range names {
			a.Operands = append(a.Operands, c.Arrays[name])
		}
		return attentionProblem(a), names
	}
	switch c.Name {
	case "edge_softmax":
		return softmaxProblem(g, c.Arrays["lhs"]), []string{"lhs"}
	case "additive_attention":
		return attention("src_score", "dst_score", "value")
	case "dot_attention":
		return attention("key", "query", "value")
	}
	words := append(strings.Split(c.Name, "_"), "none")
	if words[0] == "copy" {
		x := reference.Operand{Tensor: c.Arrays["lhs"], Target: words[1]}
		return reduceProblem(reference.Reduce{Graph: g, Op: "copy_lhs", Reducer: words[2], LHS: x, RHS: x}), []string{"lhs"}
	}
	return reduceProblem(reference.Reduce{Graph: g, Op: words[1], Reducer: words[3],
		LHS: reference.Operand{Tensor: c.Arrays["lhs"], Target: words[0]},
		RHS: reference.Operand{Tensor: c.Arrays["rhs"], Target: words[2]},
	}), []string{"lhs", "rhs"}
}

func TestValuesAndGradientsMatchDGL(t *testing.T) {
	cases := readGolden(t)
	if len(cases) != 709 {
		t.Fatalf("read %d cases, want 709", len(cases))
	}
	onBothPaths(t, func(t *testing.T) {
		for _, c := range cases {
			p, operands := c.problem()
			for _, data := range []ndarray.DType{ndarray.F64, ndarray.F32} {
				for _, wide := range []bool{false, true} {
					got := p.run(t, setting{dtype: data, wide: wide}, c.Arrays["grad_out"])
					expect(t, p.name, got[0], c.Arrays["out"])
					for i, name := range operands {
						expect(t, fmt.Sprint(p.name, ", gradient of ", name), got[1+i], c.Arrays["grad_"+name])
					}
				}
			}
		}
	})
}
