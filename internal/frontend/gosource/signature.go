package gosource

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/frontend/einsum"
)

// floats describes a float, or slices and arrays of them.
type floats struct {
	// widths has a new one for each axis.
	widths []*einsum.Width
	// isValue is true if no axis is a slice's, so that an assignment copies.
	isValue, isDouble bool
}

func floatsOf(t types.Type) (f floats, ok bool) {
	const mostAxes = 4
	for f.isValue = true; t != nil && len(f.widths) <= mostAxes; {
		if _, isGeneric := types.Unalias(t).(*types.TypeParam); isGeneric {
			return f, true
		}
		switch u := t.Underlying().(type) {
		case *types.Slice:
			t = u.Elem()
			f.widths = append(f.widths, &einsum.Width{})
			f.isValue = false
		case *types.Array:
			t = u.Elem()
			f.widths = append(f.widths, &einsum.Width{Fixed: int(u.Len())})
			if u.Len() <= 0 {
				return f, false
			}
		case *types.Basic:
			f.isDouble = u.Kind() == types.Float64
			return f, u.Info()&types.IsFloat != 0
		default:
			return f, false
		}
	}
	return f, false
}

// isOpen reports whether a type's axis is a slice's.
func isOpen(w *einsum.Width) bool { return w.Fixed == 0 }

func isFloat(t types.Type) bool {
	f, ok := floatsOf(t)
	return ok && f.widths == nil
}

// binder gives a marked function its arguments.
type binder struct {
	*interpreter
	marking
	kernel *Kernel
	// axes lists those of the parameters and then of the message, with the names that their widths would get.
	axes      []*einsum.Width
	axisNames []string
	// targets counts those so far.
	targets abi.Target
	outputs []value
}

func (p *pkg) compile(comment *ast.Comment, f *ast.FuncDecl) (k Kernel, err error) {
	if f == nil {
		return k, p.fault(comment.Pos(), "the directive marks no function",
			"put it right above one that is not a method")
	}
	m, problem := parseDirective(comment.Text, f.Name.Name)
	if problem != "" {
		return k, p.fault(comment.Pos(), problem, example)
	}
	if err := p.checkTypes(f); err != nil {
		return k, err
	}
	k = Kernel{Function: f.Name.Name, Name: m.name, Message: &einsum.Function{Builder: einsum.NewBuilder()}}
	in := &interpreter{pkg: p, Builder: k.Message.Builder, carriers: map[*einsum.Array]*storage{}}
	b := &binder{interpreter: in, marking: m, kernel: &k, targets: abi.Shared}
	parameters := slices.Collect(b.signature(f).Params().Variables())
	for _, name := range slices.Sorted(maps.Keys(m.kinds)) {
		if !slices.ContainsFunc(parameters, func(v *types.Var) bool { return v.Name() == name }) || name == "_" {
			return k, p.fault(comment.Pos(), fmt.Sprintf("%s has no parameter %s", f.Name, name), example)
		}
	}

	st := newState()
	args := make([]value, len(parameters))
	for i, v := range parameters {
		args[i], err = b.argument(v, b.signature(f).Results().Len(), st)
		if err != nil {
			return k, err
		}
	}
	results, err := b.call(f, args, st)
	if err != nil {
		return k, err
	}
	if err := b.setMessage(f, append(b.outputs, results...), st); err != nil {
		return k, err
	}
	b.nameWidths()
	k.Message.Reduce(m.reducers...)
	return k, nil
}

func (b *binder) argument(v *types.Var, results int, st *state) (value, error) {
	t, ok := floatsOf(v.Type())
	f := b.kernel.Message
	kind := b.kinds[v.Name()]
	if b.isSoftmax {
		results--
	}
	b.noteAxes(v.Name(), t.widths)
	switch {
	case !ok || v.Name() == "" || v.Name() == "_":
		return nil, b.fault(v.Pos(), fmt.Sprintf("the parameter %q has the type %v", v.Name(), v.Type()),
			"use named floats, and slices and arrays of floats")
	case kind == "" && t.widths == nil:
		f.Parameters = append(f.Parameters,
			b.Add(einsum.Array{Name: v.Name(), Op: einsum.Parameter, Target: abi.Shared}))
		return number{b.Read(f.Parameters[len(f.Parameters)-1])}, nil
	case kind == "" && (t.isValue || len(b.outputs) > 0 || results > 0):
		return nil, b.fault(v.Pos(), fmt.Sprintf("the slice %s is neither an operand nor the only result", v.Name()),
			"list it after src=, dst=, edge=, param= or lookup= in the directive")
	case kind == "":
		b.outputs = append(b.outputs, b.newStorage(v.Name(), t.widths, st))
		return b.outputs[0], nil
	case b.targets == mostTargets:
		return nil, b.fault(v.Pos(), "there are too many shared operands and tables", "join some of them")
	}

	a := einsum.Array{
		Name: v.Name(), Target: abi.Target(slices.Index(kinds, kind)), IsLookup: kind == "lookup", Widths: t.widths,
	}
	if a.Target >= abi.Shared {
		b.targets++
		a.Target = b.targets
	}
	f.Operands = append(f.Operands, b.Add(a))
	if t.isDouble {
		b.kernel.Type = dtype.F64
	}
	operand := b.newStorage(v.Name(), t.widths, st)
	operand.isOperand = true
	st.contents[operand.storage] = b.Read(f.Operands[len(f.Operands)-1], operand.formals...)
	return b.load(operand, st), nil
}

const mostTargets = 200

func (b *binder) noteAxes(name string, widths []*einsum.Width) {
	for axis, w := range widths {
		b.axes = append(b.axes, w)
		switch {
		case len(widths) == 1:
			b.axisNames = append(b.axisNames, name+"Width")
		case len(widths) == 2:
			b.axisNames = append(b.axisNames, name+[...]string{"Rows", "Columns"}[axis])
		default:
			b.axisNames = append(b.axisNames, fmt.Sprint(name, "Axis", axis))
		}
	}
}

func (b *binder) setMessage(f *ast.FuncDecl, outputs []value, st *state) error {
	m := b.kernel.Message
	if b.isSoftmax {
		var score number
		if len(outputs) == 2 {
			score, _ = outputs[1].(number)
		}
		m.Score = score.Expr
		if m.Score == nil {
			return b.fault(f.Name.Pos(), f.Name.Name+" does not have a message and a score",
				"under softmax, write to a slice parameter that the directive does not list, and return a float")
		}
		outputs = outputs[:1]
	}
	if len(outputs) == 1 {
		switch out := outputs[0].(type) {
		case number:
			m.Message = &einsum.Array{Op: einsum.Map, Term: out.Expr}
		case view:
			m.Message = &einsum.Array{
				Op: einsum.Map, Widths: out.axes(), Term: b.element(out, einsum.Counting(len(out.axes())), st),
			}
		}
	}
	if m.Message == nil {
		return b.fault(f.Name.Pos(), f.Name.Name+" does not have one result",
			"return a float, a slice or an array, or write to a slice parameter that the directive does not list")
	}
	return nil
}

// nameWidths lists those that a call must give.
func (b *binder) nameWidths() {
	m := b.kernel.Message
	m.IsPlain = b.treatsColumnsAlike()
	if m.IsPlain {
		b.axes = append(b.axes, &einsum.Width{})
		b.axisNames = append(b.axisNames, "")
		for _, w := range b.axes {
			einsum.Unify(b.axes[0], w)
		}
	}
	for i, w := range b.axes {
		if w.Root().Fixed == 0 && !slices.Contains(m.Widths, w.Root()) {
			m.Widths = append(m.Widths, w.Root())
			m.WidthNames = append(m.WidthNames, b.axisNames[i])
		}
	}
	if len(m.Widths) == 1 {
		m.WidthNames[0] = "width"
	}
}

// treatsColumnsAlike reports whether the function is one of plain rows, in which no column meets another
// but in a sum. Such a one has one width, even for slices that no index links, and even without slices.
func (b *binder) treatsColumnsAlike() bool {
	m := b.kernel.Message
	isSpecial := func(w *einsum.Width) bool { return w.Root().Fixed+w.Root().Least > 0 }
	if b.isSoftmax || len(b.reducers) > 1 || b.targets > abi.Shared ||
		slices.ContainsFunc(slices.Concat(b.axes, m.Message.Widths), isSpecial) {
		return false
	}
	return !slices.ContainsFunc(b.Needed(append(slices.Clone(m.Operands), m.Message)...), func(a *einsum.Array) bool {
		return a.Op == einsum.Position || len(a.Widths) > 1 || a.Over != nil && len(a.Widths) > 0
	})
}
