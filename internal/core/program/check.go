package program

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/abi"
)

// Check returns the first breach of the rules that the executor relies on, followed by the printed program.
func (p *Program) Check() error {
	c := checker{holder: map[*Value]*Value{}, writtenIn: map[*Value]int{}}
	for i, sweep := range p.Sweeps {
		where := "sweep " + strconv.Itoa(i)
		if len(sweep) == 0 {
			return errors.New(where + " has no stage\n" + p.String())
		}
		for j, s := range sweep {
			if problem := c.checkStage(i, sweep[:j], s); problem != "" {
				return errors.New(where + ", stage " + strconv.Itoa(j) + ": " + problem + "\n" + p.String())
			}
			c.holder[s.Written().Memory()] = s.Written()
			c.writtenIn[s.Written()] = i
		}
	}
	return nil
}

// checker follows what the stages have written so far. Its methods return a problem, or "" if there is none.
type checker struct {
	// holder maps a value that owns memory to the value that the memory holds now.
	holder map[*Value]*Value
	// writtenIn maps a value to the number of the sweep that wrote it.
	writtenIn map[*Value]int
}

// checkStage takes the number of the stage's sweep, and the stages before it in that sweep.
func (c *checker) checkStage(sweep int, before Sweep, s *Stage) string {
	// The other rules can be tested only on a stage that has all its parts.
	if problem := checkParts(s); problem != "" {
		return problem
	}
	return cmp.Or(
		checkOutput(s), checkRows(s), checkRuns(s), checkProduct(s),
		checkOrder(before, s), c.checkReads(sweep, s), c.checkWrites(sweep, before, s),
	)
}

func checkParts(s *Stage) string {
	hasHelper := s.Helper != abi.NoHelper
	hasVariants := len(s.Variants) > 0
	switch {
	case s.Op >= NumOps:
		return "the op is unknown"
	case s.Written() == nil:
		return "the stage writes nothing"
	case slices.ContainsFunc(s.In, func(use Use) bool { return use.Value == nil }):
		return "an input is nil"
	case ops[s.Op].inputs != 0 && len(s.In) != ops[s.Op].inputs+s.Product.operands():
		return "the op takes " + strconv.Itoa(ops[s.Op].inputs) + " inputs"
	case s.Op.HasKernel() && hasHelper == hasVariants:
		return "the op needs either a helper or variants"
	case !s.Op.HasKernel() && (hasHelper || hasVariants):
		return "the op takes no kernel"
	}
	for _, v := range s.Variants {
		for _, role := range v.Roles {
			isOutput := role == abi.Old && s.Op.ReadsOutput()
			if !isOutput && s.use(role) == nil {
				return "the kernel reads " + string(role) + ", which is no input"
			}
		}
	}
	return ""
}

// use returns the input with the given role, or nil.
func (s *Stage) use(role abi.Role) *Use {
	for i := range s.In {
		if s.In[i].Role == role {
			return &s.In[i]
		}
	}
	return nil
}

func checkOutput(s *Stage) string {
	out := s.Written()
	switch {
	case !slices.Contains([]Kind{Argument, Temporary, Scratch, State}, out.Kind):
		return "the output is of a kind that no stage may write"
	case out.Home != nil && (out.Home.Kind != out.Kind || out.Home.Width != out.Width || out.Home.Home != nil):
		return "the output does not fit its home"
	case out.Kind == Scratch && !s.IsLocal():
		return "only a stage that computes a row for each edge may write scratch"
	case s.States[1] != nil && s.Op != Fold:
		return "only a fold has states"
	}
	return ""
}

// checkRows makes sure that no two tasks write the same row, unless the op is made for that.
func checkRows(s *Stage) string {
	out := s.Written()
	isMapped := !out.Mapping.Absent()
	switch {
	case s.By == abi.Shared:
		return "edges are sorted by source, by destination or by their numbers"
	case out.Axis == abi.Shared && out.Kind != Argument:
		return "a shared output must be an argument"
	case s.Op.IsTotal():
		if out.Axis != abi.Shared && !isMapped {
			return "a total needs a shared value or a table"
		}
	case s.Op == Send:
		if out.Axis != abi.Src || s.By == abi.Src || s.In[0].Value.Kind != Scratch {
			return "a send goes from scratch to the sources, in a sweep that is not by source"
		}
	case s.Op == Softmax && s.By != abi.Dst:
		return "a softmax needs a sweep by destination"
	case s.Op.WritesNodes():
		if out.Axis != s.By {
			return "the output's rows are not what the edges are sorted by"
		}
	case out.Axis != abi.Edge:
		return "the output needs a row for each edge"
	case out.Kind == Temporary && s.By != abi.Dst:
		return "a temporary of edges must be in the order of the destinations"
	}
	return ""
}

// checkRuns makes sure that all arrays have the same runs, and that those lie within the rows of the plan's own memory.
// The caller answers for the arguments, whose rows may be views of longer ones.
func checkRuns(s *Stage) string {
	for _, use := range s.In {
		if use.Offsets != nil && s.Runs.Offsets != nil && len(use.Offsets) != len(s.Runs.Offsets) {
			return "the input " + string(use.Role) + " has other runs than the output"
		}
	}
	kernel := anyKernel(s)
	if kernel == nil || s.Op == Flat {
		return ""
	}
	if overruns(s.Written(), s.Runs.Offsets, s.runLength(kernel.Output)) {
		return "a run ends beyond the output's row"
	}
	for i, role := range s.Variants[0].Roles {
		use := s.use(role)
		if use != nil && overruns(use.Value, use.Offsets, s.runLength(kernel.Inputs[i])) {
			return "a run ends beyond the row of the input " + string(role)
		}
	}
	return ""
}

// anyKernel returns the stage's first variant for any types, which all have the same ports, or else nil.
func anyKernel(s *Stage) *abi.Kernel {
	if len(s.Variants) == 0 || s.Variants[0].Family == nil {
		return nil
	}
	for _, kernels := range s.Variants[0].Family {
		if kernel := cmp.Or(kernels[:]...); kernel != nil {
			return kernel
		}
	}
	return nil
}

// runLength returns how many elements of a row the port touches in one run.
func (s *Stage) runLength(port abi.Port) int {
	if port.Uniform {
		return min(s.Runs.Length, 1)
	}
	return s.Runs.Length
}

func overruns(v *Value, offsets []int, length int) bool {
	isOutside := func(offset int) bool { return offset < 0 || offset+length > v.Width }
	return v.Kind != Argument && length > 0 && slices.ContainsFunc(offsets, isOutside)
}

func checkProduct(s *Stage) string {
	if !s.Op.IsProduct() {
		return ""
	}
	heads := len(s.Runs.Offsets)
	first, second := s.In[0].Value, s.In[1].Value
	if heads == 0 || second.Width%heads != 0 {
		return "the vector does not divide into the product's heads"
	}
	matrices := first
	columns := s.Out.Width / heads
	if panel := abi.PanelBytes / s.Out.Type.Size(); s.Product.IsPacked {
		columns = (columns + panel - 1) / panel * panel
	}
	oneMatrix := second.Width / heads * columns
	if s.Op == Outer {
		matrices = s.Out
		oneMatrix = first.Width / heads * (second.Width / heads)
	}
	if matrices.Width != oneMatrix && matrices.Width != heads*oneMatrix {
		return "the matrix does not fit the vectors"
	}
	if slices.ContainsFunc(s.In[2:], func(use Use) bool { return use.Value.Width != s.Out.Width }) {
		return "an operand of the epilogue does not fit the result"
	}
	return ""
}

// checkOrder tests the stage against those before it in its sweep.
func checkOrder(before Sweep, s *Stage) string {
	for _, earlier := range before {
		isCompleteAtEnd := earlier.Op.IsTotal() || earlier.Op == Send
		switch {
		case earlier.By != s.By:
			return "the stages of a sweep must sort the edges alike"
		case isCompleteAtEnd && s.Reads(earlier.Written()):
			return "an input is not complete until the sweep ends"
		case s.Op == Softmax && (!earlier.IsLocal() || earlier.Op == Softmax):
			return "only local stages, and no other softmax, may come before a softmax"
		case s.Op == Scatter || earlier.Op == Scatter:
			return "a scatter needs a sweep of its own"
		}
	}
	return ""
}

func (c *checker) checkReads(sweep int, s *Stage) string {
	for _, use := range s.In {
		v := use.Value
		switch {
		case v.Kind != Temporary && v.Kind != Scratch || v.Width == 0:
		case c.holder[v.Memory()] != v:
			return "the input " + string(use.Role) + " is not written yet, or overwritten"
		case v.Kind == Scratch && c.writtenIn[v] != sweep:
			return "the input " + string(use.Role) + " is scratch of another sweep"
		}
	}
	return ""
}

// checkWrites lets several stages of one sweep write a value, if each has columns of its own.
func (c *checker) checkWrites(sweep int, before Sweep, s *Stage) string {
	out := s.Written()
	if first, isWritten := c.writtenIn[out]; isWritten && first != sweep {
		return "the output is written twice"
	}
	for _, earlier := range before {
		if earlier.Written() == out && overlap(earlier, s) {
			return "columns of the output are written twice"
		}
	}
	return ""
}

func overlap(a, b *Stage) bool {
	written := map[int]bool{}
	for _, column := range a.writtenColumns() {
		written[column] = true
	}
	return slices.ContainsFunc(b.writtenColumns(), func(column int) bool { return written[column] })
}

func (s *Stage) writtenColumns() (columns []int) {
	kernel := anyKernel(s)
	if kernel == nil {
		return Multiples(s.Written().Width, 1)
	}
	for _, offset := range s.Runs.Offsets {
		for i := range s.runLength(kernel.Output) {
			columns = append(columns, offset+i)
		}
	}
	return columns
}
