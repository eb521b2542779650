package flow

import (
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/program"
)

// stage returns nil for one with nothing to write.
func (r *Runner) stage(b *boundSweep, s *Stage) *program.Stage {
	stage := &program.Stage{Op: s.Op, Fill: s.Fill, Out: b.values[s.Out.Value].value}
	if stage.Out.Width == 0 {
		return nil
	}
	if s.Op.IsProduct() {
		return r.product(b, s, stage)
	}
	if s.Averages {
		stage.Mode = abi.Average
	}
	if s.Op == program.Fold && !stage.Out.Type.IsFloat() {
		stage.States[1] = stage.Out
		stage.Out = nil
	}
	stage.Variants = r.program.Kernels[s.Kernel]
	last := len(s.Dims) - 1
	stage.Runs = program.Runs{Length: r.length(s.Dims[last]), Offsets: r.offsets(b, s, &s.Out)}
	for i := range s.In {
		use := program.Use{Role: Role(i), Value: b.values[s.In[i].Value].value, Offsets: r.offsets(b, s, &s.In[i])}
		stage.In = append(stage.In, use)
	}
	isEmpty := len(stage.Runs.Offsets) == 0 || stage.Runs.Length == 0 && !stage.Variants[0].Contracts
	switch {
	case !isEmpty:
	case s.Op == program.Accumulate:
		stage.Runs = program.Runs{}
	default:
		return nil
	}
	return stage
}

// offsets returns where each run starts.
func (r *Runner) offsets(b *boundSweep, s *Stage, use *Use) []int {
	offsets, reach, err := RunOffsets(r.length(use.Offset), r.lengths(s.Dims), r.lengths(use.Strides))
	r.fail(err)
	v := &b.values[use.Value]
	v.reach = max(v.reach, reach)
	return offsets
}

func (r *Runner) lengths(sizes []Size) []int {
	lengths := make([]int, len(sizes))
	for i, size := range sizes {
		lengths[i] = r.length(size)
	}
	return lengths
}

// product takes whole rows: matrices, vectors and the operands of the epilogue, or else two rows of vectors.
func (r *Runner) product(b *boundSweep, s *Stage, stage *program.Stage) *program.Stage {
	heads, matrices := r.length(s.Dims[0]), r.length(s.Dims[1])
	if !r.demand(heads > 0 && (matrices == 1 || matrices == heads)) {
		return nil
	}
	stage.Product = s.Product
	stage.Runs = program.Runs{Length: 1, Offsets: make([]int, heads)}
	for i, use := range append([]Use{s.Out}, s.In...) {
		v := &b.values[use.Value]
		v.reach = max(v.reach, v.value.Width)
		if i > 0 {
			stage.In = append(stage.In, program.Use{Role: Role(i), Value: v.value, Offsets: stage.Runs.Offsets})
		}
	}
	first := stage.In[0].Value.Width
	second := stage.In[1].Value.Width / heads
	if s.Op == program.Outer {
		r.demand(stage.Out.Width == matrices*r.times(first/heads, second))
		return stage
	}

	columns := stage.Out.Width / heads
	if s.Product.IsPacked {
		panel := matmul.PanelColumns(b.floats)
		columns = (columns + panel - 1) / panel * panel
	}
	r.demand(first == matrices*r.times(second, columns))
	for _, operand := range stage.In[2:] {
		r.demand(operand.Value.Width == stage.Out.Width)
	}
	if matrices > 1 {
		stage.In[0].Offsets = program.Multiples(heads, first/heads)
	}
	return stage
}

// ProductCode implements exec.Multiplier.
func (b *boundSweep) ProductCode() *abi.ProductCode { return b.productCode }
