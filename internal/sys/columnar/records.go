package columnar

// Schema names the columns of a shard of nodes or of edges.
type Schema struct {
	// AreEdges asks for the ids src and dst, in place of id.
	AreEdges bool
	Fields   []Field
}

// Field is a column of numbers or of lists, or the columns NAME_0, NAME_1 and so on.
// The only field of nodes may also be all other columns.
type Field struct {
	Name string
	// Width is 0 to take any.
	Width int
}

// Record is a row.
type Record struct {
	// Number is the row's in Parquet, and the line's in text. Both count from 1.
	Number int
	IDs    [][]byte
	// AreStrings is true if Parquet has the ids as strings, which may still look like numbers.
	AreStrings bool
	Fields     [][]float64
	// Unnamed lists the columns that only their order has put into a field.
	Unnamed string
}
