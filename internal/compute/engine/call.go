package engine

import (
	"cmp"
	"math"
	goruntime "runtime"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/runtime"
)

// A Call describes a one-shot operation, as far as its plan depends on more than the graph and the options.
type Call struct {
	// Op and Reducer are set for a binary reduce.
	Op      *abi.Op
	Reducer abi.Reducer
	// IsDot and Slope are those of attention's score.
	IsDot bool
	Slope float64
	// Operands are in the order of the plan's. A softmax has one, and attention three or four.
	Operands []Operand
}

// A callKey is equal for the calls that one plan can serve. It leaves out the graph, and so the operands' rows.
type callKey struct {
	op      *abi.Op
	reducer abi.Reducer
	// Floats are kept as their bits, so that NaN equals itself and -0 differs from 0.
	slope, fill, dropout   uint64
	isDot, hasFill, isWide bool
	threads                int
	isa                    abi.ISA
	caches                 abi.Caches
	operands               [mostOperands]operandKey
}

type operandKey struct {
	target abi.Target
	dtype  dtype.Type
	// isAligned is true if each row starts a cache line, which changes how a plan prefetches.
	isAligned bool
	rank      int
	rowShape  [mostRowAxes]int
}

const mostOperands, mostRowAxes = 4, 3

// setKey reports whether a kept plan may serve the call. A call with mappings, further outputs or strided rows
// gets a plan of its own. So does a call with a mistake, which planning then explains.
func (c *Call) setKey(key *callKey, g *topology.Graph, opts *Options) bool {
	cpu, err := runtime.CPU()
	hasMoreArrays := !opts.OutputMapping.Absent() || opts.Winners != nil || opts.Weights != nil
	if err != nil || hasMoreArrays || len(c.Operands) == 0 || g.Count(abi.Edge) == 0 {
		return false
	}
	*key = callKey{
		op: c.Op, reducer: c.Reducer, isDot: c.IsDot, isWide: g.Wide(),
		slope: math.Float64bits(c.Slope), dropout: math.Float64bits(opts.Dropout),
		threads: cmp.Or(opts.Threads, goruntime.GOMAXPROCS(0)), isa: cpu.ISA, caches: opts.Caches,
	}
	if opts.Fill != nil {
		key.hasFill = true
		key.fill = math.Float64bits(*opts.Fill)
	}
	for i := range c.Operands {
		if !c.Operands[i].setKey(&key.operands[i], g) {
			return false
		}
	}
	return true
}

func (o *Operand) setKey(key *operandKey, g *topology.Graph) bool {
	a := o.Array
	if !a.Valid() || !o.Mapping.Absent() {
		return false
	}
	dims := a.Dims()
	if len(dims) == 0 || len(dims) > 1+mostRowAxes || dims[0] != g.Count(o.Target) || !a.ContiguousFrom(1) {
		return false
	}
	*key = operandKey{target: o.Target, dtype: a.Type(), rank: len(dims)}
	copy(key.rowShape[:], dims[1:])
	if !isSmall(g) {
		key.isAligned = (int(uintptr(a.Base()))|a.Strides()[0]*a.Type().Size())%abi.Line == 0
	}
	return true
}
