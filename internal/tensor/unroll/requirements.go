package unroll

import (
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/reach"
)

// A Requirement is a program that fails for the rows of a table on which the model would, such as a category that an
// embedding has no row for. It has a feed of Data for the table.
type Requirement struct {
	Table *tensor.Node
	*Program
	// Outputs are only there to be computed.
	Outputs []*tensor.Node
}

// findRequirements takes the lookups and the checks that depend on one table and on nothing else of the graph.
func (s *Schema) findRequirements(checks []*tensor.Node) {
	r := requirements{Schema: s, only: map[*tensor.Node]*tensor.Node{}, programs: map[*tensor.Node]*requirement{}}
	for _, n := range tensor.Needed(s.onNodes(), reach.Operands) {
		if rows := fixedRows(n); rows != nil {
			r.addLookup(n, rows)
		}
	}
	for _, check := range checks {
		holds := check.Args[0]
		if v := s.analysis.Of(holds); v.Err == nil && v.Whole == nil && v.Rows != nil {
			if p := r.programFor(holds); p != nil {
				p.Node(holds).Check(check.Complaint)
			}
		}
	}

	for _, t := range s.Tables {
		if p := r.programs[t.Input]; p != nil {
			s.Requirements = append(s.Requirements, p.Requirement)
		}
	}
}

// fixedRows returns the number of rows that a node's index chooses among, or nil unless there is a fixed one.
func fixedRows(n *tensor.Node) (rows tensor.Size) {
	switch {
	case n.Op == tensor.OpTake:
		rows = n.Args[0].Rows()
	case n.Op == tensor.OpProduct && len(n.Args) == 3:
		rows = n.Args[1].Rows()
	}
	if rows.IsOpen() {
		return nil
	}
	return rows
}

type requirements struct {
	*Schema
	// only holds the results of onlyTable.
	only     map[*tensor.Node]*tensor.Node
	programs map[*tensor.Node]*requirement
}

type requirement struct {
	Requirement
	*tensor.Substitution
}

func (r requirements) addLookup(n *tensor.Node, rows tensor.Size) {
	index := n.Index()
	// Keys that have been sent along edges are still those of the table.
	for index.Entries.Op == tensor.OpTake && index.Entries.Args[0].Rows().IsOpen() {
		index.Entries = index.Entries.Args[0]
	}
	if p := r.programFor(index.Entries); p != nil {
		index.Entries = p.Node(index.Entries)
		p.Module = n.Where
		p.Outputs = append(p.Outputs, index.Within(rows))
	}
}

// programFor returns the program of the only table which a node depends on, or nil.
func (r requirements) programFor(n *tensor.Node) *requirement {
	table := r.onlyTable(n)
	if table == nil || r.tableOf(table) < 0 {
		return nil
	}
	if r.programs[table] == nil {
		program, substitution := newRowwise(table.Rows(), map[*tensor.Node]bool{table: false})
		r.programs[table] = &requirement{Requirement{Table: table, Program: program}, substitution}
	}
	return r.programs[table]
}

// onlyTable returns the one input with open rows that a node depends on, or nil if there is none.
// It returns the node itself, which is no table, if there are several or if it needs the size of another.
func (r requirements) onlyTable(n *tensor.Node) *tensor.Node {
	if table, isKnown := r.only[n]; isKnown {
		return table
	}
	var table *tensor.Node
	if n.Op == tensor.OpInput && reach.OpenAxis(n) >= 0 {
		table = n
	}
	for _, operand := range reach.Operands(n) {
		switch own := r.onlyTable(operand); {
		case table == nil:
			table = own
		case own != nil && own != table:
			table = n
		}
	}
	if rows := r.analysis.Of(n).Rows; table != nil && rows != nil && !rows.Size.Equal(table.Rows()) {
		table = n
	}
	r.only[n] = table
	return table
}
