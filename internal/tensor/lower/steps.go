package lower

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// lowering adds arrays, indices and steps to a program.
type lowering struct {
	*Compiled
	builder *tensor.Builder
	target  backend
	arrays  map[*tensor.Node]int
	indices map[*tensor.Node]int
	// stepOf holds the schedule's step for each stored node, and isLowered marks the nodes whose step is done.
	stepOf    map[*tensor.Node]*schedule.Step
	isLowered map[*tensor.Node]bool
	// current is the step that is being lowered.
	current *step
}

// step is a flow.Step, with the step of the schedule that it comes from.
type step struct {
	flow.Step
	scheduled *schedule.Step
	notes     []string
	// loads lists the stored nodes that the step reads, and lengths the arrays that its sizes are made of.
	loads   []*tensor.Node
	lengths []int
}

func newLowering(b *tensor.Builder, c *Compiled, target backend) *lowering {
	l := &lowering{
		Compiled:  c,
		builder:   b,
		target:    target,
		arrays:    map[*tensor.Node]int{},
		indices:   map[*tensor.Node]int{},
		stepOf:    map[*tensor.Node]*schedule.Step{},
		isLowered: map[*tensor.Node]bool{},
		current:   new(step),
	}
	// The inputs are the first arrays. A shape may name a later input, or an array that a step writes.
	for _, in := range b.Inputs {
		l.addArray(in)
		c.Inputs = append(c.Inputs, describeInput(in))
	}
	for i, in := range b.Inputs {
		dims := l.sizes(in.Dims)
		c.Arrays[i].Dims = dims
	}
	return l
}

// lowerAll returns the steps in the order in which they run, with the derivative's last.
func (l *lowering) lowerAll() (steps []*step) {
	for _, scheduled := range l.Schedule.Steps {
		for _, n := range scheduled.Stored {
			l.stepOf[n] = scheduled
		}
	}
	for _, scheduled := range l.Schedule.Steps {
		if !l.isLowered[scheduled.First()] {
			s := l.lower(scheduled)
			steps = append(l.provideLoads(steps, s), s)
		}
	}

	isDerivative := func(s *step) flow.Changes { return s.DependsOn & flow.Seeded }
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(isDerivative(a), isDerivative(b)) })
	return steps
}

// provideLoads adds a step for each node that s reads without the schedule's knowledge, such as a row of constants.
// Such a step comes as early as it can, so that it does not part a layer.
func (l *lowering) provideLoads(steps []*step, s *step) []*step {
	for _, n := range s.loads {
		if l.isLowered[n] || n.Op == tensor.OpInput {
			continue
		}
		added := l.lower(cmp.Or(l.stepOf[n], l.Schedule.Alone(n)))
		steps = l.provideLoads(steps, added)

		place := len(steps)
		for place > 0 && !added.loadsFrom(steps[place-1]) {
			place--
		}
		steps = slices.Insert(steps, place, added)
	}
	return steps
}

func (s *step) loadsFrom(other *step) bool {
	return slices.ContainsFunc(s.loads, func(n *tensor.Node) bool { return slices.Contains(other.scheduled.Stored, n) })
}

func (l *lowering) lower(scheduled *schedule.Step) *step {
	s := &step{scheduled: scheduled}
	l.current = s
	s.DependsOn = scheduled.First().DependsOn
	s.Where = scheduled.Stored[len(scheduled.Stored)-1].Where
	for _, n := range scheduled.Stored {
		l.isLowered[n] = true
		if !n.Op.IsEffect() {
			s.Out = append(s.Out, l.array(n))
			l.sizes(n.Dims)
		}
	}
	if scheduled.IsSweep() {
		s.Type = scheduled.Type()
		s.Sweep = l.sweep(scheduled)
	} else {
		l.plain(s)
	}
	return s
}

// array returns the number of a stored node's array.
func (l *lowering) array(n *tensor.Node) int {
	number, isKnown := l.arrays[n]
	if !isKnown {
		number = l.addArray(n)
		dims := l.sizes(n.Dims)
		l.Arrays[number].Dims = dims
	}
	return number
}

func (l *lowering) addArray(n *tensor.Node) int {
	n.Count() // A count that overflows is refused at load, not when the model is described.
	l.arrays[n] = len(l.Arrays)
	l.Nodes = append(l.Nodes, n)
	l.Arrays = append(l.Arrays, flow.Array{Type: n.Storage})
	return l.arrays[n]
}

// load is array for a node that the current step reads.
func (l *lowering) load(n *tensor.Node) int {
	if !slices.Contains(l.current.loads, n) {
		l.current.loads = append(l.current.loads, n)
	}
	return l.array(n)
}

func (l *lowering) size(s tensor.Size) (size flow.Size) {
	for _, t := range s {
		term := flow.Term{Factor: t.Factor}
		for _, atom := range t.Of {
			number := l.load(atom)
			term.Of = append(term.Of, number)
			if !slices.Contains(l.current.lengths, number) {
				l.current.lengths = append(l.current.lengths, number)
			}
		}
		size = append(size, term)
	}
	return size
}

func (l *lowering) sizes(all []tensor.Size) (sizes []flow.Size) {
	for _, s := range all {
		sizes = append(sizes, l.size(s))
	}
	return sizes
}

// view returns a contiguous node's elements, in the given shape.
func (l *lowering) view(n *tensor.Node, dims ...tensor.Size) flow.View {
	return flow.View{Array: l.load(n.View.Base), Offset: l.size(n.View.Offset), Dims: l.sizes(dims)}
}

// index returns the number of a canonical index.
func (l *lowering) index(entries *tensor.Node) int {
	view := l.view(entries, entries.Dims...)
	if _, isKnown := l.indices[entries]; !isKnown {
		l.indices[entries] = len(l.Indices)
		l.Indices = append(l.Indices, flow.Index{Entries: view, Origin: l.origin(entries)})
	}
	return l.indices[entries]
}

// origin names the arguments that an index comes from.
func (l *lowering) origin(entries *tensor.Node) string {
	var names []string
	for i, in := range l.builder.Inputs {
		if in.IsInteger() && !in.IsSymbol() && entries.DependsOn&flow.ChangeOf(i) != 0 {
			names = append(names, in.Name)
		}
	}
	return strings.Join(names, " and ")
}
