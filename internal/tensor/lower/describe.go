package lower

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/schedule"
)

// This file says in words what a program does.

// addStage adds a stage, with a text that says what it computes.
func (s *sweep) addStage(stage flow.Stage, text string) {
	s.Stages = append(s.Stages, stage)
	s.current.notes = append(s.current.notes, s.name(stage.Out.Value)+" = "+text)
}

// name has brackets for a value that is looked up or folded into.
func (s *sweep) name(value int) string {
	switch v := s.Values[value]; v.Place {
	case flow.Scratch:
		return fmt.Sprint("t", value)
	case flow.Ranked:
		return "rank"
	case flow.Own, flow.Shared, flow.Sorted:
		return s.arrayName(v.Array)
	default:
		return fmt.Sprintf("%s[i%d]", s.arrayName(v.Array), v.Index)
	}
}

func (c *Compiled) arrayName(number int) string {
	n := c.Nodes[number]
	source := n
	if n.Op == tensor.OpCopy {
		source = n.Args[0]
	}
	if value, isConstant := source.Constant(); isConstant {
		return fmt.Sprintf("%.6g", value)
	}
	switch n.Op {
	case tensor.OpInput:
		return n.Name
	case tensor.OpPack: // Packed matrices keep their name.
		matrices := n.Args[0].View.Base
		if source := slices.Index(c.Nodes, matrices); source >= 0 {
			return c.arrayName(source)
		}
	default:
	}
	return fmt.Sprint("a", number)
}

// Shape writes a shape with the names of its symbols.
func (c *Compiled) Shape(dims []tensor.Size) string {
	words := make([]string, len(dims))
	for axis, size := range dims {
		words[axis] = c.format(size)
	}
	return "[" + strings.Join(words, ", ") + "]"
}

// format calls the lengths that the data decide K1, K2 and so on.
func (c *Compiled) format(s tensor.Size) string {
	return s.Format(func(atom *tensor.Node) string {
		if atom.IsSymbol() {
			return atom.Name
		}
		if !slices.Contains(c.counts, atom) {
			c.counts = append(c.counts, atom)
		}
		return fmt.Sprint("K", slices.Index(c.counts, atom)+1)
	})
}

// Describe lists the sweeps of each run with their stages, and then the memory.
func (c *Compiled) Describe() string {
	var text, ofWeights strings.Builder
	prepared := 0
	for i, s := range c.Steps {
		if s.DependsOn == flow.Seeded && (i == 0 || c.Steps[i-1].DependsOn != flow.Seeded) {
			text.WriteString("derivative:\n")
		}
		switch {
		case s.DependsOn == flow.Once && s.Sweep != nil && c.Nodes[s.Out[0]].ReadsFrozen():
			c.describeSweep(&ofWeights, s, c.Notes[i])
		case !s.DependsOn.IsEachRun():
			prepared++
		case s.Op == flow.Guard:
			terms, results := c.arrayName(s.In[0].Array), c.arrayName(s.In[1].Array)
			fmt.Fprintf(&text, "guard%s\n", inModule(s))
			fmt.Fprintf(&text, "    starts again without some rewrites if %s far exceeds %s\n", terms, results)
		case s.Op == flow.Call:
			fmt.Fprintf(&text, "call of %s%s\n    stores %s\n", s.Text, inModule(s), c.describeArrays(s.Out))
		case s.Sweep != nil:
			c.describeSweep(&text, s, c.Notes[i])
		case len(s.Out) > 0 && c.Nodes[s.Out[0]].Rank() > 0:
			fmt.Fprintf(&text, "%s%s\n    stores %s\n", plainNames[s.Op], inModule(s), c.describeArrays(s.Out))
		}
	}
	if ofWeights.Len() > 0 {
		text.WriteString("beforehand, and again only if a weight changes:\n" + ofWeights.String())
	}
	fmt.Fprintf(&text, "%d more steps work out constants and indices, and run again only if the graph changes\n",
		prepared)
	fmt.Fprintf(&text, "memory beyond weights, inputs and sorted edges: %s bytes\n", c.memory())
	return text.String()
}

var plainNames = map[flow.Op]string{
	flow.Convert:  "conversion",
	flow.Concat:   "concatenation",
	flow.Scan:     "running sum",
	flow.Sort:     "sort",
	flow.Copy:     "copy of integers",
	flow.Iota:     "range",
	flow.Compute:  "arithmetic on integers",
	flow.Take:     "lookup of integers",
	flow.Fold:     "fold of integers",
	flow.Reduce:   "reduction of integers",
	flow.Nonzero:  "selection by a mask",
	flow.Mask:     "dropout mask",
	flow.Check:    "check",
	flow.Constant: "constant",
	flow.Call:     "call",
	flow.Pack:     "packing of matrices",
}

// StepName says in words what a step does that is no sweep.
func StepName(op flow.Op) string { return plainNames[op] }

func inModule(s flow.Step) string {
	if s.Where == "" {
		return ""
	}
	return ", in " + s.Where
}

func (c *Compiled) rowsOf(s flow.Step) tensor.Size {
	scheduled := schedule.Step{Stored: c.Nodes[s.Out[0]:]}
	return scheduled.Rows()
}

func (c *Compiled) describeSweep(text *strings.Builder, s flow.Step, stages []string) {
	fmt.Fprintf(text, "sweep over %s rows%s\n", c.format(c.rowsOf(s)), inModule(s))
	for _, stage := range stages {
		fmt.Fprintf(text, "    %s\n", stage)
	}
	isLink := func(array int) bool { return slices.Contains(s.Sweep.Links, array) }
	if stored := slices.DeleteFunc(slices.Clone(s.Out), isLink); len(stored) > 0 {
		fmt.Fprintf(text, "    stores %s\n", c.describeArrays(stored))
	}
	if s.Sweep.Links != nil {
		fmt.Fprintf(text, "    hands on %s\n", c.describeArrays(s.Sweep.Links))
	}
}

func (c *Compiled) describeArrays(numbers []int) string {
	var words []string
	for _, number := range numbers {
		word := c.arrayName(number) + " " + c.Shape(c.Nodes[number].Dims)
		if c.Nodes[number].IsHalf() {
			word += " in " + c.Nodes[number].Storage.String()
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

// memory is a bound on the bytes.
// A slot gets the largest factor that any of its arrays has for each product of lengths.
func (c *Compiled) memory() string {
	type part struct {
		slot    int
		lengths string
	}
	largest := map[part]float64{}
	total := map[string]float64{}
	for number, n := range c.Nodes[len(c.Inputs):] {
		for _, t := range n.Count() {
			p := part{c.Arrays[number+len(c.Inputs)].Slot, c.format(tensor.Size{{Factor: 1, Of: t.Of}})}
			growth := max(float64(t.Factor)*float64(n.Storage.Size())-largest[p], 0)
			largest[p] += growth
			total[p.lengths] += growth
		}
	}
	var terms []string
	for _, lengths := range slices.Sorted(maps.Keys(total)) {
		terms = append(terms, strings.TrimSuffix(fmt.Sprintf("%.0f*%s", total[lengths], lengths), "*1"))
	}
	return cmp.Or(strings.Join(terms, " + "), "0")
}
