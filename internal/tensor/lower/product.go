package lower

import (
	"fmt"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/tensor"
)

// This file adds the stage of a matrix product on the CPU.

func (cpu) addProduct(s *sweep, n *tensor.Node, at tensor.Index, out place) {
	s.addFusedProduct(&fusedProduct{product: n}, at, out)
}

func (s *sweep) addFusedProduct(f *fusedProduct, at tensor.Index, out place) {
	n := f.product
	stage := flow.Stage{
		Op:   program.BackProduct,
		Dims: s.sizes([]tensor.Size{n.Dims[1], n.Args[1].Dims[1]}),
		In:   make([]flow.Use, 2),
		Out:  flow.Use{Value: out.value},
	}
	if n.Transposed {
		stage.Op = program.Product
	}
	form := &stage.Product
	form.Activation = f.activation
	form.Slope = f.slope
	form.BF16 = n.IsBF16

	// addOperand returns the operand's place among the stage's inputs, or 0.
	addOperand := func(operand *tensor.Node) int {
		if operand == nil {
			return 0
		}
		stage.In = append(stage.In, s.wholeRows(operand, at))
		return len(stage.In) - 1
	}
	form.Bias = addOperand(f.bias)
	form.Addend = addOperand(f.addend)
	form.Gate = addOperand(f.gate)
	form.Residual = addOperand(f.residual)

	table := n.Args[1]
	if s.packsAhead(n) {
		form.IsPacked = true
		s.array(table.View.Base) // The packed matrices are known by that array's name.
		table = n.PackedMatrices()
	}
	stage.In[1] = s.wholeRows(n.Args[0], at)
	stage.In[0] = s.matrices(s.shared(table), table, n.Index(), at)
	s.addStage(stage, s.describeProduct(&stage))
}

// packsAhead reports whether a product's matrices are packed in a step of their own, which other products may share
// and later runs may skip. Otherwise the stage packs those matrices that its rows use, on all threads.
func (s *sweep) packsAhead(product *tensor.Node) bool {
	const mostTableElements = 1 << 22
	_, isGenerator := s.target.(generator)
	switch table := product.Args[1]; {
	case s.isKernel(): // Only sweeps may touch a kernel's operands.
		return false
	case isGenerator || product.Index().Entries == nil:
		return true
	default:
		return table.DependsOn == flow.Once && table.Count().AtMost(tensor.Fixed(mostTableElements))
	}
}

// wholeRows returns an operand of a product. The inner loop reads it in place, unless a copy would be faster.
func (s *sweep) wholeRows(n *tensor.Node, at tensor.Index) flow.Use {
	p := s.operand(n, at)
	if s.isWhole(p, n.Inner()) && s.isCheapToPick(p) {
		return flow.Use{Value: p.value}
	}
	return cpu{}.vectors(s, n, at)
}

// isCheapToPick reports whether rows that come out of order can do without a gather, which prefetches all their lines.
func (s *sweep) isCheapToPick(p place) bool {
	v := s.Values[p.value]
	if s.isKernel() || v.Place != flow.Own && v.Place != flow.Picked || s.isHalf(p) {
		return false
	}
	array := s.Nodes[v.Array]
	return s.widths[p.value].AtMost(tensor.Fixed(abi.Line/array.Storage.Size())) || staysInCache(array)
}

// staysInCache reports whether an array is small on any graph, as an embedding of atoms is.
func staysInCache(array *tensor.Node) bool {
	const mostElements = 1 << 16
	return array.Count().AtMost(tensor.Fixed(mostElements))
}

func (s *sweep) describeProduct(stage *flow.Stage) string {
	name := func(input int) string { return s.name(stage.In[input].Value) }
	form := &stage.Product
	text := fmt.Sprintf("matmul(%s, %s)", name(1), name(0))
	if form.BF16 {
		text = fmt.Sprintf("matmul_bf16(%s, %s)", name(1), name(0))
	}
	for _, term := range []int{form.Bias, form.Addend} {
		if term != 0 {
			text += " + " + name(term)
		}
	}
	switch form.Activation {
	case abi.ReLU:
		text = fmt.Sprintf("max(%s, 0)", text)
	case abi.LeakyReLU:
		text = fmt.Sprintf("leaky(%s, %.6g)", text, form.Slope)
	case abi.NoActivation:
	}
	if form.Gate != 0 {
		text = fmt.Sprintf("leaky(%s, %s, 0)", name(form.Gate), text)
	}
	if form.Residual != 0 {
		text += " + " + name(form.Residual)
	}
	return text
}
