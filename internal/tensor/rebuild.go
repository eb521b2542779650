package tensor

// Rebuild does what a node does with other operands, which may belong to this or another builder. The function
// gives each size's counterpart. A surrogate loses its gradient, and inputs and checks are left to the caller.
func (b *Builder) Rebuild(n *Node, args []*Node, resize func(Size) Size) *Node {
	defer func(module string) { b.Module = module }(b.Module)
	b.Module = n.Where

	dims := func() (resized []Size) {
		for _, length := range n.Dims {
			resized = append(resized, resize(length))
		}
		return resized
	}
	var keys *Node
	if len(args) == 3 {
		keys = args[2]
	}

	switch n.Op {
	case OpNumber:
		return b.Float(n.Type, n.Value)
	case OpLength:
		return b.Length(resize(n.Size))
	case OpIota:
		return b.Iota(resize(n.Rows()))
	case OpMap:
		if n.isWidening() {
			return args[0].Widened()
		}
		return Map(n.Formula, args...)
	case OpCompute:
		return args[0].Compute(n.Function, args[1])
	case OpConvert:
		if n.IsInteger() {
			return args[0].Convert(n.Type).ToInteger()
		}
		return args[0].Convert(n.Storage)
	case OpCopy:
		if n.IsHalf() {
			return args[0].StoredAs(n.Storage)
		}
		return args[0].Copy()
	case OpConcat:
		return Concat(n.Axis, args...)
	case OpReduce:
		return args[0].Reduce(n.Function, n.Axis)
	case OpTake:
		return args[0].Take(Index{args[1], n.Flag})
	case OpFold:
		return args[0].Fold(n.Function, Index{args[1], n.Flag}, resize(n.Rows()), n.Value)
	case OpProduct:
		if n.Flag {
			return args[0].Product(args[1].Move(2, 3), keys)
		}
		return args[0].Product(args[1], keys)
	case OpOuter:
		return args[0].Outer(args[1], keys, resize(n.Dims[0]), resize(n.Dims[1])).View.Base
	case OpNonzero:
		return args[0].Nonzero()
	case OpSort:
		return args[0].Sort(n.Axis, n.Flag)
	case OpScan:
		return args[0].Scan(n.Axis)
	case OpGuard:
		return guard(args[0], args[1], n.Value)
	case OpReshape:
		return args[0].Reshape(dims()...)
	case OpPermute:
		return args[0].Permute(n.Order...)
	case OpBroadcast:
		return args[0].Broadcast(dims()...)
	case OpSlice:
		return args[0].Step(n.Axis, resize(n.Size), resize(n.Dims[n.Axis]), n.Stride)
	case OpSurrogate:
		return args[0]
	default:
		Fail("an input or a check cannot be rebuilt")
		return nil
	}
}
