package space

import (
	"fmt"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
)

// formula is a kernel before its types are chosen. Its variables are roles.
type formula struct {
	// name is used if no earlier formula has the same code.
	name  string
	fold  abi.Fold
	value *expr.Expr
	// contracts is true if the kernel writes one element for each run.
	contracts bool
	// wide lists the inputs that have the accumulation type, not the data's.
	wide []abi.Role
	// access holds the inputs that are not Gathered.
	access accesses
	// narrow is true if the output has the data's type, not the accumulation type.
	narrow bool
	// scatter is true if a map finds its output rows in a stream.
	scatter bool
	// form and flat belong to element-wise helpers. A flat one gets few tiles.
	form abi.Form
	flat bool
	// isHelper marks a step of the executor, of softmax or of attention.
	isHelper bool
	// takesHeads gives a formula that is not hot the tiles that take several heads at once.
	takesHeads bool
	// factor is abi.Variant.Factor.
	factor int
}

type accesses map[abi.Role]abi.Access

// with returns the formula specialised for the given accesses.
func (f formula) with(access accesses) formula {
	f.access = access
	return f
}

// canonical is the one function that decides which combinations share code.
// It orders the arguments of commutative nodes, then renames the inputs a, b,
// c, ... as they appear, and returns the role that each letter stands for.
// Targets, mappings and outer broadcast axes have no part in the result,
// because the planner turns them into streams and offsets.
func (f formula) canonical() (*expr.Expr, []abi.Role) {
	// outlines holds each node with accesses in place of names. Vectors sort before scalars, and otherwise by those.
	outlines := map[string]*expr.Expr{}
	key := func(e *expr.Expr) string { return fmt.Sprint(e.Uniform, outlines[e.String()]) }
	ordered := f.value.Lower().Rewrite(func(n *expr.Expr) *expr.Expr {
		if n.Commutes() && key(n.Args[1]) < key(n.Args[0]) {
			n = n.Swapped()
		}
		if n.Op == expr.OpVar {
			outlines[n.String()] = n.Rename(func(name string) string { return fmt.Sprint(f.access[abi.Role(name)]) })
		} else {
			outlines[n.String()] = n.Map(func(arg *expr.Expr) *expr.Expr { return outlines[arg.String()] })
		}
		return n
	})
	var roles []abi.Role
	for _, v := range ordered.Find(expr.OpVar) {
		roles = append(roles, abi.Role(v.Name))
	}
	return ordered.Rename(func(name string) string { return letter(slices.Index(roles, abi.Role(name))) }), roles
}

// letter stops short of i, which counts the columns.
func letter(i int) string {
	if i < 'i'-'a' {
		return string(rune('a' + i))
	}
	return fmt.Sprint("x", i)
}

// signature is equal for two formulas if their code is, for the same types.
func (f formula) signature() string {
	value, roles := f.canonical()
	return fmt.Sprint(f.fold, f.contracts, f.scatter, value, f.accessCode(roles))
}

// accessCode has a letter for each input's access, as in a kernel's symbol.
func (f formula) accessCode(roles []abi.Role) string {
	code := make([]byte, len(roles))
	for i, role := range roles {
		code[i] = "gos"[f.access[role]]
	}
	return string(code)
}

// wideInputs reports, for each input, whether it has the accumulation type.
func (f formula) wideInputs(roles []abi.Role) []bool {
	wide := make([]bool, len(roles))
	for i, role := range roles {
		wide[i] = slices.Contains(f.wide, role)
	}
	return wide
}

// scalarsInOrder returns the accesses after the planner has lined up the uniform inputs.
func (f formula) scalarsInOrder() accesses {
	access := accesses{}
	for _, v := range f.value.Find(expr.OpVar) {
		if v.Uniform {
			access[abi.Role(v.Name)] = abi.Sequential
		}
	}
	return access
}
