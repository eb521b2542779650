package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/edgewise/edgewise/tests/reference"
)

// Golden holds values computed by DGL; see tests/testdata/make_golden.py.
type Golden struct {
	Name     string                      `json:"name"`
	NumSrc   int                         `json:"num_src"`
	NumDst   int                         `json:"num_dst"`
	Src, Dst []int                       `json:",omitempty"`
	Arrays   map[string]reference.Tensor `json:"arrays"`
}

// Problem also returns the names of the operands.
func (c Golden) Problem() (Problem, []string) {
	g := reference.Graph{NumSrc: c.NumSrc, NumDst: c.NumDst, Src: c.Src, Dst: c.Dst}
	attention := func(names ...string) (Problem, []string) {
		a := reference.Attention{Graph: g, Dot: names[0] == "key", Slope: 0.2}
		for _, name := range names {
			a.Operands = append(a.Operands, c.Arrays[name])
		}
		return AttentionProblem(a), names
	}
	switch c.Name {
	case "edge_softmax":
		return SoftmaxProblem(g, c.Arrays["lhs"]), []string{"lhs"}
	case "additive_attention":
		return attention("src_score", "dst_score", "value")
	case "dot_attention":
		return attention("key", "query", "value")
	}
	words := append(strings.Split(c.Name, "_"), "none")
	if words[0] == "copy" {
		x := reference.Operand{Tensor: c.Arrays["lhs"], Target: words[1]}
		return ReduceProblem(reference.Reduce{Graph: g, Op: "copy_lhs", Reducer: words[2], LHS: x,
			RHS: x}), []string{"lhs"}
	}
	return ReduceProblem(reference.Reduce{Graph: g, Op: words[1], Reducer: words[3],
		LHS: reference.Operand{Tensor: c.Arrays["lhs"], Target: words[0]},
		RHS: reference.Operand{Tensor: c.Arrays["rhs"], Target: words[2]},
	}), []string{"lhs", "rhs"}
}

// ReadGolden returns all the cases of a file, and fails unless there are 709.
func ReadGolden(path string) (cases []Golden, err error) {
	const count = 709
	compressed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(text); decoder.More(); {
		var c Golden
		if err := decoder.Decode(&c); err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	if len(cases) != count {
		return nil, fmt.Errorf("read %d cases, want %d", len(cases), count)
	}
	return cases, nil
}
