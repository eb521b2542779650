package kit

import (
	"math"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/half"
	"github.com/edgewise/edgewise/internal/core/index"
)

// Marked describes a function that a user has marked. Its Function has one form.
//
// Its programs take these inputs in order: a symbol for each target and for each width that a call gives, the graph,
// the settings, the index of each table, the operands, and the gradient of each result.
type Marked struct {
	Function Function
	Axes     []Axis
	// Tables holds the targets that a lookup leads to.
	Tables   []abi.Target
	Reducers []abi.Reducer

	// The programs serve every type of float. Gradient is nil for a function without one.
	Forward, Gradient *flow.Program
	// Overwriting, if set, is a faster Gradient that reads some gradients back. All must be wanted, and none rounded.
	Overwriting *flow.Program
}

// Axis says which lengths an axis may have. The axes whose widths a call gives come first.
type Axis struct {
	Name string
	// Fixed is the length of a Go array, and otherwise 0. Least covers the constant indices.
	Fixed, Least int
}

// markedPlan runs one program of a marked function on one graph.
type markedPlan struct {
	*flow.Runner
	symbols []int
	// settings has room for each in either type of float.
	settings []float64
	// lookups holds the checked index of each table, until the runner has them.
	lookups []index.List
}

func (p *markedPlan) release() { p.Release() }

// RunMarked is [Run] for a marked function. The widths are those that are not fixed, and the lookups follow m.Tables.
func RunMarked[T Element](
	m *Marked, g *Graph, widths []int, lookups []Lookup, options []Option, settings []float64, slices ...[]T,
) error {
	c := newCall(&m.Function, g, options, slices)
	if err := c.checkMarked(m, widths, lookups); err != nil {
		return c.blame(err)
	}
	program := c.chooseProgram(m)
	p := g.takePlan(&c.key)
	if p == nil {
		checked, err := c.checkLookups(m, lookups)
		if err != nil {
			return c.blame(err)
		}
		p = &plan{key: c.key, marked: c.newMarkedPlan(program, widths, len(settings), checked)}
	}
	defer g.returnPlan(p)

	run := p.marked.(*markedPlan)
	defer run.release()
	c.setArguments(m, run, settings)
	if err := run.Run(c.ctx, c.key.threads); err != nil {
		if c.ctx.Err() != nil {
			return c.ctx.Err()
		}
		return c.blame(err)
	}
	for i := 0; c.gradients == 0 && i < c.results; i++ {
		fillEmptyRows(&c, m.Reducers[i], slices[i], &c.slices[i])
	}
	return nil
}

// chooseProgram also notes in the key what the choice depends on.
func (c *call) chooseProgram(m *Marked) *flow.Program {
	if c.gradients == 0 {
		return m.Forward
	}
	c.key.isGradient = true
	c.key.adds = c.adds
	for i, s := range c.slices[:c.gradients] {
		c.key.skipped[i] = s.length < 0
	}
	wantsAll := !slices.Contains(c.key.skipped[:m.differentiated()], true)
	if data := c.key.layout.Type; m.Overwriting != nil && wantsAll && !c.adds && data == data.Wide() {
		return m.Overwriting
	}
	return m.Gradient
}

// differentiated counts the operands that have a gradient. The changes that a tangent takes have none.
func (m *Marked) differentiated() int { return len(m.Gradient.Outputs) }

func (c *call) newMarkedPlan(program *flow.Program, widths []int, settings int, lookups []index.List) *markedPlan {
	layout := &c.key.layout
	products := flow.Products{ProductCode(dtype.F32, c.key.isa), ProductCode(dtype.F64, c.key.isa)}
	isWide := c.graph.edges.Wide()
	p := &markedPlan{
		Runner:   flow.NewKernelRunner(program, c.host(), products, layout.Type, isWide, c.key.skipped[:]),
		settings: make([]float64, settings),
		lookups:  lookups,
	}
	p.symbols = append(p.symbols, layout.Rows[:abi.Shared]...)
	p.symbols = append(p.symbols, layout.Heads)
	for _, o := range c.key.form.Operands {
		// A tangent's changes have the targets of its operands again.
		if int(o.Target) == len(p.symbols) {
			p.symbols = append(p.symbols, c.leadingLength(o.Target))
		}
	}
	p.symbols = append(p.symbols, widths...)
	return p
}

// leadingLength returns the rows of a table, or the heads for which a shared operand has numbers.
func (c *call) leadingLength(t abi.Target) int {
	if l := &c.key.layout; c.isTable[t] || l.IsHeadless[t] {
		return l.Rows[t]
	}
	return c.key.layout.Heads
}

func (c *call) setArguments(m *Marked, p *markedPlan, settings []float64) {
	for i := range p.symbols {
		flow.SetIntegers(p.Runner, i, p.symbols[i:i+1], nil)
	}
	input := len(p.symbols)
	p.SetGraph(input, c.graph.edges)
	input++

	for i, value := range settings {
		room := unsafe.Pointer(&p.settings[i])
		if c.key.layout.Type == dtype.F64 {
			*(*float64)(room) = value
		} else {
			*(*float32)(room) = float32(value)
		}
		p.SetFloats(input, room, nil)
		input++
	}
	for i := range m.Tables {
		if p.lookups != nil {
			p.SetList(input, p.lookups[i])
		}
		p.KeepIntegers(input)
		input++
	}
	p.lookups = nil

	firstOperand := c.gradients + c.results
	for i := firstOperand; i < c.count; i++ {
		p.SetRows(input, c.slices[i].base, c.rowStride(i))
		input++
	}
	outputs := c.results
	if c.gradients > 0 {
		outputs = m.differentiated()
		for i := c.gradients; i < firstOperand; i++ {
			p.SetRows(input, c.slices[i].base, c.rowStride(i))
			input++
		}
	}
	for i := range outputs {
		p.SetOutputRows(i, c.slices[i].base, c.rowStride(i), c.adds)
	}
}

// rowStride is 0 for a slice without gaps.
func (c *call) rowStride(i int) int {
	if s := &c.slices[i]; s.stride != s.width {
		return s.stride
	}
	return 0
}

// fillEmptyRows adds the fill to the zeros that a program leaves in the destinations without edges.
func fillEmptyRows[T Element](c *call, r abi.Reducer, out []T, s *slice) {
	layout := &c.key.layout
	fill := math.Float64frombits(layout.Fill)
	switch {
	case r == abi.None || !layout.HasFill && r != abi.Prod:
		return
	case !layout.HasFill:
		fill = 1
	}
	groups := c.graph.edges.By(abi.Dst)
	for row := range groups.Rows {
		for column := 0; column < s.width && groups.Degree(row) == 0; column++ {
			element := &out[row*s.stride+column]
			*element = filled(*element, fill, c.adds)
		}
	}
}

// filled rounds only once.
func filled[T Element](old T, fill float64, adds bool) T {
	t := TypeOf[T]()
	switch {
	case !adds:
	case t == dtype.F16:
		fill += float64(half.F16(old).Float32())
	case t == dtype.BF16:
		fill += float64(half.BF16(old).Float32())
	default:
		fill += float64(old)
	}
	switch t {
	case dtype.F16:
		return T(half.ToF16(half.RoundToOdd(fill)))
	case dtype.BF16:
		return T(half.ToBF16(half.RoundToOdd(fill)))
	default:
		return T(fill)
	}
}
