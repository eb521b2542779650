package expr

import (
	"strconv"
	"strings"
)

// String returns the formula, with a[i] for an input that varies by column. A long formula is printed as a hash.
func (e *Expr) String() string { return e.text }

// Operator returns the Go operator of an infix node, and "" for any other.
func (e *Expr) Operator() string {
	if ops[e.Op].precedence > 0 {
		return e.Op.String()
	}
	return ""
}

// NeedsParens reports whether argument i of an infix node must be bracketed to
// keep the order of evaluation.
func (e *Expr) NeedsParens(i int) bool {
	inner := ops[e.Args[i].Op].precedence
	return inner > 0 && inner < ops[e.Op].precedence+i
}

func format(e *Expr) string {
	switch {
	case e.Op == OpConst:
		return strconv.FormatFloat(e.Value, 'g', -1, 64)
	case e.Op == OpVar && e.Uniform:
		return e.Name
	case e.Op == OpVar:
		return e.Name + "[i]"
	}
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.text
		if e.NeedsParens(i) {
			args[i] = "(" + arg.text + ")"
		}
	}
	if operator := e.Operator(); operator != "" {
		return strings.Join(args, " "+operator+" ")
	}
	return e.Op.String() + "(" + strings.Join(args, ", ") + ")"
}
