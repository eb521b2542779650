package sweep

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/tiling"
)

// Layout says how a loop goes over one row of each of its operands.
type Layout struct {
	Loop []abi.Variant
	Type dtype.Type
	// Shape has the runs of a row, and last their length.
	Shape []int
	// Strides has the output's, and then each input's. It is nil for one run.
	Strides [][]int
	// Fill is the result of a fold without terms, or what an accumulation starts from. Averages makes a sum a mean.
	Fill     float64
	Averages bool
}

// Stage is a loop with the calls that cover a row on this CPU. It is immutable.
type Stage struct {
	layout Layout
	// variants lists the loop's kernels, the most specialised first.
	variants []variant
	length   int
	fill     float64
	mode     abi.Mode
	// reaches counts the elements of a row that the loop touches, for the output and then each input.
	reaches [1 + abi.MaxInputs]int
}

// variant is one kernel of a stage.
type variant struct {
	code abi.Code
	// operands has the operand of each of the kernel's inputs. The output is operand 0.
	operands    []int
	calls       []tiling.Call
	prefetching tiling.Prefetching
	// flat takes the place of the calls in [Task.Flat].
	flat tiling.Flat
}

// Cover chooses a loop's code, and covers the layout with its tiles.
func (s *State) Cover(stage *Stage, l Layout) {
	last := len(l.Shape) - 1
	*stage = Stage{layout: l, length: l.Shape[last], fill: l.Fill}
	if l.Averages {
		stage.mode = abi.Average
	}
	if !s.demand(slices.Min(l.Shape) >= 0) {
		return
	}
	var offsets [1 + abi.MaxInputs][]int
	for i := range offsets {
		offsets[i] = []int{0}
	}
	for i, strides := range l.Strides {
		var err error
		offsets[i], stage.reaches[i], err = flow.RunOffsets(0, l.Shape, strides)
		s.Check(err)
	}
	for i := 0; i < len(l.Loop) && s.err == nil; i++ {
		code := l.Loop[i].Code(l.Type, dtype.I32, s.cpu.ISA).For(stage.length * l.Type.Size())
		stage.addVariant(code, &offsets, l.Strides == nil)
	}
}

func (stage *Stage) addVariant(code abi.Code, offsets *[1 + abi.MaxInputs][]int, isOneRun bool) {
	v := variant{code: code}
	runs := tiling.Runs{Length: stage.length, Out: offsets[0]}
	for i, role := range code.Roles {
		operand := 0
		for role != abi.Old && role != flow.Role(operand-1) {
			operand++
		}
		v.operands = append(v.operands, operand)
		runs.In[i] = offsets[operand]
		if isOneRun {
			stage.reaches[operand] = reachOf(code.Inputs[i], stage.length)
		}
	}
	if isOneRun {
		stage.reaches[0] = reachOf(code.Output, stage.length)
	}
	// A sum over no columns still writes its result.
	if stage.length > 0 || code.Output.Uniform {
		v.calls = tiling.Cover(&v.code, &runs)
	}
	if !code.Output.Uniform {
		v.flat = tiling.NewFlat(&v.code)
	}
	if code.IsVector() {
		v.prefetching = tiling.NewPrefetching(&v.code, v.calls, true)
	}
	stage.variants = append(stage.variants, v)
}

// reachOf returns the number of elements that a port touches in one run.
func reachOf(port abi.Port, length int) int {
	if port.Uniform {
		return 1
	}
	return length
}

// variantFor returns the first variant whose kernel the order of the inputs' rows suits. The last suits all.
func (stage *Stage) variantFor(in []Rows) *variant {
	last := len(stage.variants) - 1
	for i := range stage.variants[:last] {
		if v := &stage.variants[i]; v.allows(in) {
			return v
		}
	}
	return &stage.variants[last]
}

func (v *variant) allows(in []Rows) bool {
	for i, port := range v.code.Inputs {
		if operand := v.operands[i]; operand > 0 && !in[operand-1].access.Satisfies(port.Access) {
			return false
		}
	}
	return true
}
