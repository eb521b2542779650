package passes

import (
	"slices"

	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
)

// foldScales moves constant scales and shifts of a product's columns, such as a batch norm's, into its constants.
//
//	(x @ w + b - mean) * scale + shift    becomes    x @ (w * scale) + ((b - mean) * scale + shift)
//	(x @ v + b + y @ w) * scale           becomes    x @ (v * scale) + b * scale + y @ (w * scale)
//
// Scaled weights round each term. That would cost digits where the weights as written cancel large inputs exactly,
// as 1 and -1 do with two times of day. So only shifts move into a product of the model's inputs.
func foldScales(p *program) {
	forms := map[*node]*affine{}
	carriesInput := map[*node]bool{}
	p.rewrite(func(r *rewriter, n *node) *node {
		carriesInput[n] = keepsDigitsOfInput(n, carriesInput)
		form := r.affineForm(n, forms)
		if form != nil && n.Op == tensor.OpProduct {
			form.multipliesInput = carriesInput[n.Args[0]] || r.isPinned[n.Args[0]]
		}
		forms[n] = form
		if form == nil || !form.isScaled && form.shifts < 2 {
			return nil
		}
		return form.build().Reshape(n.Dims...)
	})
}

// keepsDigitsOfInput reports whether any numbers of an argument reach a node without a product on their way.
// It takes the answers for the node's operands, and suspects any operand that has none.
func keepsDigitsOfInput(n *node, known map[*node]bool) bool {
	switch {
	case n.IsInteger() || n.DependsOn == flow.Once || n.Op == tensor.OpProduct:
		return false
	case n.Op == tensor.OpInput || n.Op == tensor.OpConvert || n.Op == tensor.OpCall:
		return true
	}
	return slices.ContainsFunc(n.ValueArgs(), func(operand *node) bool {
		carries, isKnown := known[operand]
		return carries || !isKnown && !operand.IsInteger()
	})
}

// affine is a sum of products with constant matrices, plus a constant row. The nodes are replacements.
type affine struct {
	products []scaledProduct
	// shift is nil, or has the shape [1, width].
	shift *node
	// isScaled and shifts say what the program as written does to the products.
	isScaled bool
	shifts   int
	// multipliesInput forbids a scale.
	multipliesInput bool
}

// scaledProduct has a scale of the shape [1, width], or nil.
type scaledProduct struct{ product, scale *node }

// affineForm returns nil for any other node. The forms are those of the nodes before n.
func (r *rewriter) affineForm(n *node, forms map[*node]*affine) *affine {
	formOf := func(operand *node) *affine {
		if operand == nil || r.uses[operand] != 1 {
			return nil
		}
		return forms[operand]
	}
	switch {
	case n.DependsOn == flow.Once || n.IsInteger():
		return nil
	case n.Op == tensor.OpProduct && hasConstantColumns(n):
		product := r.withOperands(n, tensor.Each(n.Args, r.of), sameSize)
		return &affine{products: []scaledProduct{{product: product}}}
	case isRowView(n):
		return formOf(n.Args[0])
	case n.Op != tensor.OpMap || len(n.Formula.Args) != 2:
		return nil
	}

	left, right := operandOf(n, n.Formula.Args[0]), operandOf(n, n.Formula.Args[1])
	op := n.Formula.Op
	switch a, b := formOf(left), formOf(right); {
	case a != nil && b != nil && op == expr.OpAdd && left != right:
		return a.plus(b)
	case a != nil && b == nil:
		return a.with(op, r.constantRow(n, n.Formula.Args[1]))
	case a == nil && b != nil && op.Commutes():
		return b.with(op, r.constantRow(n, n.Formula.Args[0]))
	}
	return nil
}

// hasConstantColumns reports whether each column of a product has a constant column of a matrix to itself.
func hasConstantColumns(n *node) bool {
	matrices := n.Args[1]
	hasMatrixForEachHead := matrices.Dims[headAxis].Equal(n.Dims[headAxis])
	return n.Index().Entries == nil && matrices.DependsOn == flow.Once && hasMatrixForEachHead
}

// operandOf returns the operand of a map that a part of its formula stands for, or nil.
func operandOf(n *node, part *expr.Expr) *node {
	for i, operand := range n.Args {
		if part.Same(tensor.Arg(i)) {
			return operand
		}
	}
	return nil
}

// constantRow returns a part of a map's formula in the shape [1, width], or nil if that part is no constant row.
func (r *rewriter) constantRow(n *node, part *expr.Expr) *node {
	var row *node
	switch operand := operandOf(n, part); {
	case part.Op == expr.OpConst:
		row = n.Float(n.Type, part.Value)
	case operand != nil && compact(operand).DependsOn == flow.Once && compact(operand).Rows().IsOne():
		row = r.of(compact(operand))
	default:
		return nil
	}
	return row.Broadcast(n.With(0, tensor.One)...).Reshape(tensor.One, width(n))
}

func (a *affine) plus(b *affine) *affine {
	sum := &affine{shift: a.shift, isScaled: a.isScaled || b.isScaled, shifts: a.shifts + b.shifts}
	sum.multipliesInput = a.multipliesInput || b.multipliesInput
	sum.products = append(append(sum.products, a.products...), b.products...)
	if b.shift != nil {
		sum.shift = add(a.shift, b.shift)
	}
	return sum
}

// with returns the form of "a op row", or nil.
func (a *affine) with(op expr.Op, row *node) *affine {
	formula := map[expr.Op]*expr.Expr{
		expr.OpAdd: addition, expr.OpSub: subtraction, expr.OpMul: multiplication, expr.OpDiv: division,
	}[op]
	if row == nil || formula == nil {
		return nil
	}
	// apply takes nil for the neutral number.
	apply := func(to *node, neutral int) *node {
		if to == nil {
			to = row.Filled(neutral, row.Dims...)
		}
		return tensor.Map(formula, to, row)
	}
	next := *a
	if op == expr.OpAdd || op == expr.OpSub {
		next.shift = apply(a.shift, 0)
		next.shifts++
		return &next
	}

	if a.multipliesInput {
		return nil
	}
	next.isScaled = true
	next.products = nil
	for _, term := range a.products {
		next.products = append(next.products, scaledProduct{term.product, apply(term.scale, 1)})
	}
	if a.shift != nil {
		next.shift = apply(a.shift, 0)
	}
	return &next
}

// build returns a node of the shape [rows, width].
func (a *affine) build() (sum *node) {
	for i, term := range a.products {
		product := term.build()
		sum = add(sum, product.Reshape(product.Rows(), width(product)))
		if i == 0 && a.shift != nil {
			sum = sum.Plus(a.shift.Packed())
		}
	}
	return sum
}

// build scales the matrices in the order in which they are stored, which needs no transposition.
func (s scaledProduct) build() *node {
	n := s.product
	if s.scale == nil {
		return n
	}
	scale := s.scale.Reshape(tensor.One, n.Dims[headAxis], tensor.One, lastDim(n))
	if n.Transposed {
		return n.Args[0].Product(n.Args[1].Times(scale.Move(depthAxis, columnAxis)).Move(depthAxis, columnAxis), nil)
	}
	return n.Args[0].Product(n.Args[1].Times(scale), nil)
}
