package program

// Op is what a stage does with its edges.
// Ask an op's methods what it is like; the order of the constants means nothing.
type Op uint8

// The ops. Each has a row in the table below.
const (
	// Map computes a row for each edge.
	Map Op = iota
	// Fold combines the edges of each row of its output.
	Fold
	// Scatter is a sum in which only the winners of a maximum count. Where rows
	// have many edges, the executor goes from the winners in place of visiting all edges.
	Scatter
	// Softmax normalises each column over the edges of each destination.
	Softmax
	// Dropout zeroes some elements, and scales up the others.
	Dropout
	// Winners turns the ranks of a maximum's winners into the numbers of their edges.
	Winners
	// Flat is a Map of scalars that lie side by side, so that a vector holds the scalars of several edges.
	Flat
	// Accumulate is a Map whose runs go on from what earlier runs left, starting from Stage.Fill.
	Accumulate
	// Send adds each edge's row of its one input to the row of the edge's source, in the order of the sweep.
	Send
	// Total adds each edge's term to the row of a shared value, or of a table, that the edge leads to.
	Total
	// Product multiplies a matrix by a vector. Each run is a head.
	Product
	// BackProduct multiplies the transpose of a matrix by a vector.
	BackProduct
	// Outer is the Total of two vectors' outer product.
	Outer

	// NumOps is the length of a table with an entry for each op.
	NumOps
)

// opRow holds the properties of an op. The methods of [Op] explain them.
type opRow struct {
	name string
	// inputs is the number of values that the op reads, or 0 if its kernel decides.
	inputs int

	hasKernel, readsOutput, writesNodes, isTotal, isProduct bool
}

var ops = [NumOps]opRow{
	Map:         {name: "map", hasKernel: true},
	Fold:        {name: "fold", hasKernel: true, writesNodes: true},
	Scatter:     {name: "scatter", hasKernel: true, writesNodes: true},
	Softmax:     {name: "softmax", inputs: 1},
	Dropout:     {name: "dropout", inputs: 1},
	Winners:     {name: "winners", inputs: 1, writesNodes: true},
	Flat:        {name: "flat", hasKernel: true},
	Accumulate:  {name: "accumulate", hasKernel: true, readsOutput: true},
	Send:        {name: "send", inputs: 1, hasKernel: true, readsOutput: true},
	Total:       {name: "total", hasKernel: true, readsOutput: true, isTotal: true},
	Product:     {name: "product", inputs: 2, isProduct: true},
	BackProduct: {name: "backProduct", inputs: 2, isProduct: true},
	Outer:       {name: "outer", inputs: 2, isProduct: true, isTotal: true},
}

// String returns the op's constant with a small first letter.
func (o Op) String() string {
	if o >= NumOps {
		return "unknown"
	}
	return ops[o].name
}

// HasKernel reports whether a stage names its own kernel, by a helper or by variants.
func (o Op) HasKernel() bool { return ops[o].hasKernel }

// ReadsOutput reports whether the op's kernel reads what the output holds already, in the role abi.Old.
func (o Op) ReadsOutput() bool { return ops[o].readsOutput }

// WritesNodes reports whether the op writes one row for each group of the sweep's edges.
func (o Op) WritesNodes() bool { return ops[o].writesNodes }

// IsTotal reports whether the op adds to rows of a shared value or a table, which all tasks add to.
func (o Op) IsTotal() bool { return ops[o].isTotal }

// IsProduct reports whether the op runs MatMul's inner loop.
func (o Op) IsProduct() bool { return ops[o].isProduct }
