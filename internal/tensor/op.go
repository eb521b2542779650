package tensor

// Op is the kind of a node. Each op has a constructor, which gives its meaning, and a row in the table below.
type Op uint8

// The ops.
const (
	OpInput Op = iota
	OpNumber
	OpLength
	OpIota
	OpMap
	OpCompute
	OpConvert
	OpCopy
	OpConcat
	OpReduce
	OpTake
	OpFold
	OpProduct
	OpOuter
	OpPack
	OpNonzero
	OpSort
	OpScan
	OpCheck
	OpGuard
	OpMask
	OpCall
	OpRank
	OpReshape
	OpPermute
	OpBroadcast
	OpSlice
	OpSurrogate
)

// opInfo holds what passes ask about an op.
type opInfo struct {
	name string
	// A node has from minArgs to maxArgs operands.
	minArgs, maxArgs int
	// uses has a bit for each attribute of the op. All other attributes must be zero.
	uses attribute
	// isView is true of an op that computes nothing, and lies in the memory of its first operand.
	isView bool
	// keepsElements is true of a view that has every element of its operand, and the operand's gradient.
	keepsElements bool
	// isIndexed is true if a last operand of integers says which rows the op reads or writes.
	isIndexed bool
	// isLinear is true if the op is linear in its first operand, as long as its Function is flow.Add.
	isLinear bool
	// isEffect is true of an op that has no value, and runs only to stop or redirect a run.
	isEffect bool
}

const anyNumber = 1 << 30

var ops = [...]opInfo{
	OpInput:   {name: "input", uses: attrName | attrPosition | attrFrozen},
	OpNumber:  {name: "number", uses: attrValue},
	OpLength:  {name: "length", uses: attrSize},
	OpIota:    {name: "iota"},
	OpMap:     {name: "map", minArgs: 1, maxArgs: anyNumber, uses: attrFormula},
	OpCompute: {name: "compute", minArgs: 2, maxArgs: 2, uses: attrFunction},
	OpConvert: {name: "convert", minArgs: 1, maxArgs: 1},
	OpCopy:    {name: "copy", minArgs: 1, maxArgs: 1, uses: attrResult},
	OpConcat:  {name: "concat", minArgs: 2, maxArgs: anyNumber, uses: attrAxis},
	OpReduce:  {name: "reduce", minArgs: 1, maxArgs: 1, uses: attrFunction | attrAxis, isLinear: true},
	OpTake:    {name: "take", minArgs: 2, maxArgs: 2, uses: attrWraps, isIndexed: true, isLinear: true},
	OpFold: {
		name: "fold", minArgs: 2, maxArgs: 2, uses: attrFunction | attrWraps | attrFill,
		isIndexed: true, isLinear: true,
	},
	OpProduct: {name: "product", minArgs: 2, maxArgs: 3, uses: attrTransposed | attrBF16, isIndexed: true},
	OpOuter:   {name: "outer", minArgs: 2, maxArgs: 3, isIndexed: true},
	OpPack:    {name: "pack", minArgs: 1, maxArgs: 1, uses: attrTransposed | attrBF16},
	OpNonzero: {name: "nonzero", minArgs: 1, maxArgs: 1},
	OpSort:    {name: "sort", minArgs: 1, maxArgs: 1, uses: attrAxis | attrDescending},
	OpScan:    {name: "scan", minArgs: 1, maxArgs: 1, uses: attrAxis, isLinear: true},
	OpCheck:   {name: "check", minArgs: 1, maxArgs: anyNumber, uses: attrComplaint, isEffect: true},
	OpGuard:   {name: "guard", minArgs: 2, maxArgs: 2, uses: attrLimit, isEffect: true},
	OpMask:    {name: "mask", minArgs: 1, maxArgs: 1, uses: attrRate},
	OpCall:    {name: "call", maxArgs: anyNumber, uses: attrCallee | attrResult},
	OpRank:    {name: "rank", minArgs: 1, maxArgs: 1, uses: attrSize | attrWraps, isIndexed: true},

	OpReshape:   {name: "reshape", minArgs: 1, maxArgs: 1, isView: true, keepsElements: true, isLinear: true},
	OpBroadcast: {name: "broadcast", minArgs: 1, maxArgs: 1, isView: true, keepsElements: true, isLinear: true},
	OpPermute: {
		name: "permute", minArgs: 1, maxArgs: 1, uses: attrOrder,
		isView: true, keepsElements: true, isLinear: true,
	},
	OpSlice: {
		name: "slice", minArgs: 1, maxArgs: 1, uses: attrAxis | attrStart | attrStride,
		isView: true, isLinear: true,
	},
	OpSurrogate: {name: "surrogate", minArgs: 1, maxArgs: 2, uses: attrFirstOrder, isView: true},
}

func (op Op) String() string { return ops[op].name }

// IsView reports whether the op computes nothing, and lies in the memory of its first operand.
func (op Op) IsView() bool { return ops[op].isView }

// IsEffect reports whether the op has no value, and runs only to stop or redirect a run.
func (op Op) IsEffect() bool { return ops[op].isEffect }
