package autodiff

import (
	"unsafe"

	"github.com/edgewise/edgewise/generated"
	"github.com/edgewise/edgewise/internal/compute/dense"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/exec"
	"github.com/edgewise/edgewise/internal/trace"
)

// step computes a node, in the arrays of one binding.
type step func() error

// step prepares the node's.
func (s *site) step() (step, error) {
	switch op := s.node.Op.(type) {
	case trace.Kernel, trace.KernelGradient, trace.KernelTangent:
		return s.kernel()
	case trace.Softmax, trace.SoftmaxDerivative:
		return s.softmax()
	case trace.Attention, trace.AttentionGradient, trace.AttentionTangent:
		return s.attention()
	case trace.Custom:
		return s.custom(op)
	case *trace.Fused:
		return s.fused()
	}
	return s.denseStep(), nil
}

func (s *site) denseStep() step {
	switch op := s.node.Op.(type) {
	case trace.Map:
		return s.elementwise(op)
	case trace.Number:
		return s.fill(op.Value)
	case trace.Full:
		return s.fill(op.Value)
	case trace.Length:
		return s.fill(float64(s.in[1].Dims()[op.Axis]))
	case trace.Concat:
		return s.concat(trace.Wrap(op.Axis, len(s.out.Dims())), 0, s.in...)
	case trace.Embed:
		return s.fill(0).then(s.concat(op.Axis, op.Start, s.in[0]))
	case trace.OneHot:
		return s.fill(0).then(func() error { return s.markIndices(op.Axis) })
	case trace.Along:
		reducer := [...]dense.Reducer{dense.Sum, dense.Mean, dense.Max, dense.ArgMax}[op.Fold]
		return func() error { return s.dense.Reduce(reducer, s.out, s.in[0], trace.Wrap(op.Axis, len(s.out.Dims()))) }
	case trace.AxisSoftmax:
		return func() error { return s.dense.Softmax(s.out, s.in[0], trace.Wrap(op.Axis, len(s.out.Dims())), op.IsLog) }
	case trace.Select:
		return func() error {
			return s.dense.Where(s.out, s.in[2], dense.Input{Array: s.in[0]}, dense.Input{Array: s.in[1]})
		}
	case trace.MatMul:
		return func() error { return s.dense.MatMul(s.out, s.in[0], s.in[1]) }
	case trace.Gather:
		return func() error { return s.dense.Gather(s.out, s.in[0], s.in[1]) }
	case trace.Scatter:
		return func() error { return s.dense.Scatter(s.out, s.in[0], s.in[1]) }
	case trace.DropoutMask:
		if s.out.Type() == dtype.F64 {
			return func() error { return drawMask[float64](s.out, op.Rate, s.vary(op.Seed)) }
		}
		return func() error { return drawMask[float32](s.out, op.Rate, s.vary(op.Seed)) }
	default: // These are Copy, Convert, Assign and StopGradient.
		return func() error { return s.dense.Copy(s.out, dense.Input{Array: s.in[0]}) }
	}
}

func (first step) then(second step) step {
	return func() error {
		if err := first(); err != nil {
			return err
		}
		return second()
	}
}

var functions = [trace.NumFunctions]*abi.Function{
	trace.Add: &generated.ArrayAdd, trace.Sub: &generated.ArraySub, trace.Mul: &generated.ArrayMul,
	trace.Div: &generated.ArrayDiv, trace.Mod: &generated.ArrayMod, trace.Hypot: &generated.ArrayHypot,
	trace.Minimum: &generated.ArrayMin, trace.Maximum: &generated.ArrayMax,
	trace.ScaledAdd: &generated.ArrayScaledAdd, trace.Where: &generated.ArrayWhere,
	trace.ReLU: &generated.ArrayReLU, trace.LeakyReLU: &generated.ArrayLeakyReLU, trace.ELU: &generated.ArrayELU,
	trace.Sigmoid: &generated.ArraySigmoid, trace.Tanh: &generated.ArrayTanh,
	trace.Exp: &generated.ArrayExp, trace.Log: &generated.ArrayLog, trace.Sqrt: &generated.ArraySqrt,
	trace.Abs: &generated.ArrayAbs, trace.Sin: &generated.ArraySin, trace.Cos: &generated.ArrayCos,
	trace.Log1p: &generated.ArrayLog1p, trace.Expm1: &generated.ArrayExpm1, trace.Erf: &generated.ArrayErf,
	trace.Acosh: &generated.ArrayAcosh, trace.Floor: &generated.ArrayFloor, trace.Round: &generated.ArrayRound,
	trace.Softplus: &generated.ArraySoftplus, trace.GELU: &generated.ArrayGELU, trace.Atan2: &generated.ArrayAtan2,
	trace.Pow: &generated.ArrayPow,
}

func (s *site) elementwise(op trace.Map) step {
	var arrays []dense.Input
	for _, in := range s.in[:min(len(s.in), 2)] {
		arrays = append(arrays, dense.Input{Array: in})
	}
	return func() error {
		parameters := [2]float64{op.Parameter}
		for i, scale := range s.in[len(arrays):] {
			parameters[i] = strided.LoadFloat(scale.Base(), scale.Type())
		}
		return s.dense.Map(functions[op.Function], s.out, parameters, arrays...)
	}
}

func (s *site) fill(value float64) step {
	return func() error { return s.dense.Copy(s.out, dense.Input{Number: value}) }
}

// concat copies the arrays side by side into the result, from start on along an axis.
func (s *site) concat(axis, start int, arrays ...*strided.Array) step {
	var parts []*strided.Array
	for _, a := range arrays {
		parts = append(parts, s.out.View(start*s.out.Strides()[axis], a.Dims(), s.out.Strides()))
		start += a.Dims()[axis]
	}
	return func() (err error) {
		for i := 0; i < len(parts) && err == nil; i++ {
			err = s.dense.Copy(parts[i], dense.Input{Array: arrays[i]})
		}
		return err
	}
}

func (s *site) markIndices(axis int) error {
	length, inner := s.out.Dims()[axis], strided.Product(s.out.Dims()[axis+1:])
	for i := range s.in[0].Size() {
		winner := int(*(*int64)(s.in[0].Element(i)))
		strided.StoreFloat(s.out.Element((i/inner*length+winner)*inner+i%inner), s.out.Type(), 1)
	}
	return nil
}

func drawMask[T abi.Wide](mask *strided.Array, rate float64, seed uint64) error {
	factors, dims := unsafe.Slice((*T)(mask.Base()), mask.Size()), mask.Dims()
	abi.Set(factors, 1)
	exec.DropoutMask(factors, strided.Product(dims[min(1, len(dims)):]), rate, seed)
	return nil
}

// vary mixes the session's seed in with a large odd factor, so that neighbouring steps get unrelated masks.
func (s *Session) vary(seed uint64) uint64 { return seed + s.runSeed*0x9e3779b97f4a7c15 }
