package kit

// The generator replaces these declarations with those of the package that it writes.

// hasNarrow and hasWide say which types of index there are kernels for.
const hasNarrow, hasWide = true, true

func hasVectorUnit() bool { return false }
