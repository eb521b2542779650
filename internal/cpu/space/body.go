package space

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// Body is all that an emitter needs to write one kernel.
type Body struct {
	abi.Kernel
	// Data is the dtype that first asked for the body, and Index the type of its streams.
	Data, Index dtype.Type
	// Value is the expression at one edge. Vars holds its variables, in the order of Inputs.
	Value *expr.Expr
	Vars  []*expr.Expr
	// Steps holds the next value of each state, and Identity the first state's start.
	Steps    []*expr.Expr
	Identity float64
	// Units holds the vector code for each instruction set that the body has it for.
	Units []*Unit
	// Rounded is the body of Kernel.Rounding.
	Rounded *Body
	// IsHot marks where real models spend their time.
	IsHot bool

	flat, isHelper, takesHeads bool
}

// Wide returns the type in which the body computes.
func (b *Body) Wide() dtype.Type { return b.Data.Wide() }

// RoundsFold reports whether the body is a fold that writes a 16-bit type itself.
func (b *Body) RoundsFold() bool { return b.Fold != abi.NoFold && b.Output.Type != b.Wide() }

// StateType returns the type in which state i is stored.
func (b *Body) StateType(i int) dtype.Type {
	if b.Steps[i].Integer {
		return b.Data.Rank()
	}
	return b.Output.Type
}

// CountsEdges reports whether the steps read EdgeRank.
func (b *Body) CountsEdges() bool {
	return slices.ContainsFunc(b.Steps, func(s *expr.Expr) bool { return s.Reads(EdgeRank.Name) })
}

// Formula states what the body computes.
func (b *Body) Formula() string {
	out := expr.Var(StateNames[0], b.Output.Uniform)
	if b.Fold == abi.NoFold {
		return fmt.Sprintf("%v = %v, for each edge", out, b.Value)
	}
	return fmt.Sprintf("%v = %s of %v, over each row's edges", out, folds[b.Fold].name, b.Value)
}

// instantiate gives the formula its types.
//
// Symbols read fold_what[_accesses]_dtype[_index], as in sum_mul_vs_gs_f32_int32.
func (f formula) instantiate(data, index dtype.Type, hot bool, has func(*Body, abi.ISA) bool) *Body {
	value, roles := f.canonical()
	b := &Body{
		Data: data, Index: index,
		Value: value, Vars: value.Find(expr.OpVar),
		Steps: folds[f.fold].step(value), Identity: folds[f.fold].identity,
		IsHot: hot, flat: f.flat, isHelper: f.isHelper, takesHeads: f.takesHeads && data == dtype.F32,
	}
	b.Fold = f.fold
	b.Output = abi.Port{Type: data.Wide(), Uniform: f.contracts, Access: abi.Sequential}
	if f.narrow {
		b.Output.Type = data
	}
	if f.scatter {
		b.Output.Access = abi.Gathered
	}
	for i, role := range roles {
		port := abi.Port{Type: data, Uniform: b.Vars[i].Uniform, Access: f.access[role]}
		switch {
		case b.Vars[i].Integer:
			port.Type = data.Rank()
		case slices.Contains(f.wide, role):
			port.Type = data.Wide()
		}
		b.Inputs = append(b.Inputs, port)
	}
	for isa := abi.AVX2; isa < abi.NumISAs; isa++ {
		if has(b, isa) {
			b.addUnit(isa)
		}
	}
	b.Symbol = f.stem(roles) + "_" + data.String()
	if b.readsIndices() {
		b.Symbol += "_" + index.String()
	}
	return b
}

// stem is a symbol without its types.
func (f formula) stem(roles []abi.Role) string {
	stem := folds[f.fold].name + "_" + f.name
	code := f.accessCode(roles)
	if strings.Trim(code, "g") == "" {
		return stem
	}
	return stem + "_" + code
}

func (b *Body) readsIndices() bool {
	streamed := func(p abi.Port) bool { return p.Access != abi.Sequential }
	return b.Fold != abi.NoFold || streamed(b.Output) || slices.ContainsFunc(b.Inputs, streamed)
}

// identity is equal for two bodies if their code is.
func (b *Body) identity() string {
	id := fmt.Sprint(b.Fold, b.Value, b.Inputs, b.Output)
	if b.readsIndices() {
		id += b.Index.String()
	}
	return id
}
