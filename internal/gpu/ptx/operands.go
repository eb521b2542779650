package ptx

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
)

// This file finds the elements that a stage reads and writes. A thread works on a column: a vector of neighbouring
// elements of a row.

// vectorLength returns the elements in a column of a stage's result. No vector crosses the end of an axis.
func (k *kernel) vectorLength(s *Stage) int {
	uses := []Use{s.Out}
	if s.Epilogue != nil {
		uses = slices.Concat(uses, s.Epilogue.In, []Use{s.Epilogue.Out})
	}
	length := vectorBytes / k.Type.Size()
	switch {
	case s.Op == Product:
		length = gcd(length, s.Out.Dims[1])
	case s.Op == Reduce && k.isAlongRow(s):
		length = 1
	default:
		uses = append(uses, s.In...)
		length = k.longestVector(s.In)
	}
	for _, u := range uses {
		dims := u.merged().Dims
		length = gcd(length, dims[len(dims)-1])
	}
	return length
}

// longestVector returns the number of elements that fills a load of the narrowest input.
func (k *kernel) longestVector(inputs []Use) int {
	size := k.Type.Size()
	for _, in := range inputs {
		size = min(size, k.Values[in.Value].Type.Size())
	}
	return vectorBytes / size
}

// cursor is a position of the sweep, with the rows that have been looked up for it.
type cursor struct {
	position operand
	// groupRow is the row of the position's group, if the stage goes by groups.
	groupRow operand
	listed   map[int]operand
}

// at returns the cursor of a position that is counted from the task's first.
func (k *kernel) at(local operand) *cursor { return &cursor{position: k.add(k.begin, local)} }

// firstRow returns the address of a value's row 0.
func (k *kernel) firstRow(number int) pointer {
	v := k.Values[number]
	p := pointer{space: global, typ: v.Type, alignment: v.Alignment}
	switch {
	case v.Place != Scratch:
		p.base = k.addressParameter(k.ValueParameters[number])
		if !v.IsUpdated && !k.writes(number) {
			p.space = readOnly
		}
		return p
	case k.isSpilled[number]:
		p.base = k.addressParameter(SpillParameter)
		p = k.advance(p, k.worker, k.SpillBytes/v.Type.Size())
	default:
		p.space = sharedMemory
		p.base = k.compute(b32, "mov.u32", "scratch")
	}
	return p.plus(k.regions[number].offset * k.TaskRows / v.Type.Size())
}

// inRow moves an address from row 0 to the cursor's row.
func (k *kernel) inRow(p pointer, number int, c *cursor) pointer {
	v := k.Values[number]
	switch {
	case v.Place == Shared:
		return p
	case v.Place == Scratch:
		return k.advance(p, k.subtract(c.position, k.begin), v.Stride)
	case v.Place == InOrder:
		return k.advance(p, c.position, v.Stride)
	case v.Place == ByGroup && c.groupRow != "":
		return k.advance(p, c.groupRow, v.Stride)
	}
	if c.listed == nil {
		c.listed = map[int]operand{}
	}
	if c.listed[v.List] == "" {
		c.listed[v.List] = k.loadRaw(k.advance(k.integers(k.ListParameters[v.List]), c.position, 1), 1)[0]
	}
	return k.advance(p, c.listed[v.List], v.Stride)
}

// access is a column of a use, in any row.
type access struct {
	Use
	first pointer
	// stride lies between the column's elements, of which there are length.
	stride, length int
	// held has the elements, if they are the same in all rows that the thread is about to visit.
	held []operand
}

func (k *kernel) access(u Use, column operand, length int) access {
	u = u.merged()
	last := len(u.Dims) - 1
	a := access{Use: u, first: k.firstRow(u.Value).plus(u.Offset), stride: u.Strides[last], length: length}
	rest := column
	for axis := last; axis >= 0; axis-- {
		count, stride := u.Dims[axis], u.Strides[axis]
		if axis == last {
			count /= length
			stride *= length
		}
		if count == 1 {
			continue
		}
		index := rest
		if axis > 0 {
			rest, index = k.divide(rest, count)
		}
		a.first = k.advance(a.first, index, stride)
	}
	return a
}

func (k *kernel) accesses(uses []Use, column operand, length int) (all []access) {
	for _, u := range uses {
		all = append(all, k.access(u, column, length))
	}
	return all
}

// hold loads ahead what the positions have in common: a shared row, and their group's row if the cursor has a group.
func (k *kernel) hold(a *access, c *cursor) {
	if place := k.Values[a.Value].Place; place == Shared || place == ByGroup && c.groupRow != "" {
		a.held = k.read(*a, c)
	}
}

func (k *kernel) read(a access, c *cursor) []operand {
	if a.held != nil {
		return a.held
	}
	return k.load(k.inRow(a.first, a.Value, c), a.stride, a.length, k.class)
}

// columns holds the elements of each input of a formula.
type columns [][]operand

func (k *kernel) readAll(accesses []access, c *cursor) (in columns) {
	for _, a := range accesses {
		in = append(in, k.read(a, c))
	}
	return in
}

// variables names one element of each input.
func (in columns) variables(element int) map[string]operand {
	variables := map[string]operand{}
	for i, column := range in {
		variables[string(flow.Role(i))] = column[element]
	}
	return variables
}

// apply evaluates an expanded formula for each element of a column.
func (k *kernel) apply(formula *expr.Expr, in columns, length int) []operand {
	v := k.newEvaluator(k.class)
	results := make([]operand, length)
	for i := range results {
		results[i] = v.evaluate(formula, in.variables(i))
	}
	return results
}

// writer stores a column of a stage's result in any row, after the epilogue.
type writer struct {
	*kernel
	stage *Stage
	out   access
	// These belong to the epilogue.
	formula *expr.Expr
	in      []access
}

func (k *kernel) newWriter(s *Stage, column operand, length int) *writer {
	w := &writer{kernel: k, stage: s}
	if s.Epilogue == nil {
		w.out = k.access(s.Out, column, length)
		return w
	}
	w.out = k.access(s.Epilogue.Out, column, length)
	w.formula = expand(s.Epilogue.Formula, k.Type)
	for _, u := range s.Epilogue.In {
		a := access{Use: u}
		if u.Value != s.Out.Value {
			a = k.access(u, column, length)
			k.hold(&a, new(cursor))
		}
		w.in = append(w.in, a)
	}
	return w
}

func (w *writer) write(guard operand, c *cursor, results []operand) {
	if guard != always && w.formula != nil && w.updates(w.stage.Epilogue) {
		w.when(guard, func() { w.write(always, c, results) })
		return
	}
	if w.formula != nil {
		for i := range w.in {
			if w.in[i].Value == w.stage.Out.Value {
				w.in[i].held = results
			}
		}
		results = w.apply(w.formula, w.readAll(w.in, c), len(results))
	}
	w.store(guard, w.inRow(w.out.first, w.out.Value, c), w.out.stride, results, w.class)
}

// updates reports whether a stage reads the memory that it writes.
// Only the thread that writes an element may then load it.
func (k *kernel) updates(s *Stage) bool {
	return slices.ContainsFunc(s.In, func(u Use) bool { return k.Values[u.Value].IsUpdated })
}

var accumulator = expr.Var("accumulator", false)

// combining returns the formula that takes one more term into the accumulator.
func combining(how abi.Fold, term *expr.Expr) *expr.Expr {
	switch {
	case how == abi.FoldMax:
		return expr.Max(accumulator, term)
	case how == abi.FoldMin:
		return expr.Min(accumulator, term)
	case how == abi.FoldProd:
		return expr.Mul(accumulator, term)
	case term.Op == expr.OpMul:
		return expr.AddProduct(accumulator, term.Args[0], term.Args[1])
	}
	return expr.Add(accumulator, term)
}

// accumulate takes each element of a column into its accumulator, or all elements into a single accumulator.
func (k *kernel) accumulate(guard operand, step *expr.Expr, in columns, length int, accumulators []operand) {
	v := k.newEvaluator(k.class)
	next := slices.Clone(accumulators)
	for i := range length {
		own := &next[i%len(next)]
		variables := in.variables(i)
		variables[accumulator.Name] = *own
		*own = v.evaluate(step, variables)
	}
	for i, sum := range accumulators {
		k.emitIf(guard, "mov"+k.class.suffix(), sum, next[i])
	}
}

// unrolling returns how many columns a thread loads at once. Many inputs need the registers, and a long formula
// hides the latency by itself.
func (k *kernel) unrolling(formula *expr.Expr, inputs []access) int {
	const mostNodes, otherRegisters = 400, 24
	registers, length := 0, 1
	for _, a := range inputs {
		length = max(length, a.length)
		switch {
		case a.held != nil:
		case a.stride == 0:
			registers += k.Type.Size() / 4
		default:
			registers += a.length * k.Type.Size() / 4
		}
	}
	fitting := (k.tuning.Registers - otherRegisters) / max(registers, 1)
	return max(min(k.tuning.Unroll, fitting, mostNodes/(length*len(expr.Nodes(formula)))), 1)
}
