// Package kernelname reads and writes DGL's names for kernels, such as
// copy_u_max, u_mul_e_sum and, without a reducer, u_dot_v.
package kernelname

import (
	"fmt"
	"strings"

	"github.com/edgewise/edgewise/internal/abi"
)

// Name is a parsed name.
type Name struct {
	// Op is "copy" if there is one target.
	Op      string
	Targets []abi.Target
	Reducer abi.Reducer
}

// Copy is the op of a name with one target.
const Copy = "copy"

// Of returns the name of a table entry.
func Of(key abi.Key, op abi.Op) Name {
	switch {
	case !op.UsesRHS:
		return Name{Copy, []abi.Target{key.LHS}, key.Reducer}
	case !op.UsesLHS:
		return Name{Copy, []abi.Target{key.RHS}, key.Reducer}
	}
	return Name{op.Name, []abi.Target{key.LHS, key.RHS}, key.Reducer}
}

// All returns each name once.
func All(ops []abi.Op) []Name {
	var names []Name
	seen := map[string]bool{}
	for key := range abi.Keys(len(ops), 0, 0) {
		if name := Of(key, ops[key.Op]); key.NDim == abi.NoBroadcast && key.Pass == abi.Forward && !seen[name.String()] {
			names, seen[name.String()] = append(names, name), true
		}
	}
	return names
}

// Parse finds a name among those of the ops.
func Parse(text string, ops []abi.Op) (Name, error) {
	for _, name := range All(ops) {
		if name.String() == text {
			return name, nil
		}
	}
	return Name{}, fmt.Errorf("unknown kernel %q, want a name like copy_u_max, u_mul_e_sum or u_dot_v", text)
}

func (n Name) String() string {
	words := []string{n.Op, n.Targets[0].String()}
	if len(n.Targets) == 2 {
		words = []string{n.Targets[0].String(), n.Op, n.Targets[1].String()}
	}
	if n.Reducer != abi.None {
		words = append(words, n.Reducer.String())
	}
	return strings.Join(words, "_")
}
