package tensor

// Rebuild does what a node does with other operands, which may belong to this or another builder. The function
// gives each size's counterpart. A surrogate loses its gradient, and inputs and checks are left to the caller.
func (b *Builder) Rebuild(n *Node, args []*Node, resize func(Size) Size) *Node {
	defer b.In(n.Where)()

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
		return args[0].Take(n.indexOf(args[1]))
	case OpFold:
		return args[0].Fold(n.Function, n.indexOf(args[1]), resize(n.Rows()), n.Fill)
	case OpProduct:
		matrices := args[1]
		if n.Transposed {
			matrices = matrices.Move(2, 3)
		}
		if n.IsBF16 {
			return args[0].Product(matrices, keys).InBF16()
		}
		return args[0].Product(matrices, keys)
	case OpOuter:
		return args[0].Outer(args[1], keys, resize(n.Dims[0]), resize(n.Dims[1]))
	case OpNonzero:
		return args[0].Nonzero()
	case OpSort:
		return args[0].Sort(n.Axis, n.Descending)
	case OpScan:
		return args[0].Scan(n.Axis)
	case OpGuard:
		return Guard(args[0], args[1], n.Limit)
	case OpMask:
		return Mask(args[0], n.Storage, n.Rate, dims()...)
	case OpCall:
		return b.Call(n.Callee, n.Result, n.Types, dims(), args...)
	case OpRank:
		return n.indexOf(args[0]).Ranks(resize(n.Size), n.Storage)
	case OpReshape:
		return args[0].Reshape(dims()...)
	case OpPermute:
		return args[0].Permute(n.Order...)
	case OpBroadcast:
		return args[0].Broadcast(dims()...)
	case OpSlice:
		return args[0].Step(n.Axis, resize(n.Start), resize(n.Dims[n.Axis]), n.Stride)
	case OpSurrogate:
		return args[0]
	default:
		Fail("an input or a check cannot be rebuilt")
		return nil
	}
}

// indexOf returns the node's kind of index, with other entries.
func (n *Node) indexOf(entries *Node) Index { return Index{entries, n.Wraps} }

// WithSurrogateArgs returns a surrogate of the same kind as n, with another value and proxy.
func (n *Node) WithSurrogateArgs(args []*Node) *Node {
	var proxy *Node
	if len(args) > 1 {
		proxy = args[1]
	}
	if n.IsFirstOrder {
		return args[0].FirstOrderSurrogate(proxy)
	}
	return args[0].Surrogate(proxy)
}
