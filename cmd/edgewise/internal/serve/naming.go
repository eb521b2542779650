package serve

// Naming says what users call the parts of a live graph. Its keys are the names that the graph has for those parts,
// which users may write too. The zero Naming has no others.
type Naming struct {
	Kinds     map[string]KindNaming
	Relations map[string]RelationNaming
	// Columns is for the features of nodes, of edges and of pairs.
	Columns map[string]ColumnNaming
	// Merged is nil unless the model takes the data's kinds and relations as one.
	Merged *MergedNaming
}

// KindNaming is for one kind of node. Name may be empty, and IDs nil.
type KindNaming struct {
	Name string
	IDs  []string
}

// RelationNaming is for one relation.
type RelationNaming struct {
	// Names starts with the name to show. A name counts where it means no other relation.
	Names []string
	// Table is the relation's name in a data set.
	Table string
	// IsDerived is true of the reverse of a data set's relation. Forward is that relation, if the graph has it too.
	IsDerived bool
	Forward   string
	// IsUnused is true if no output depends on the edges.
	IsUnused bool
}

// ColumnNaming is for one table of features.
type ColumnNaming struct {
	// Names starts with the name to show. A name counts where it means no other column of the same rows.
	Names []string
	// Heading is the column's name in a data set.
	Heading string
	// Forward, if set, is the forward relation's column that this column of a derived relation repeats.
	Forward string
}
