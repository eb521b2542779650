package tensor

import (
	"fmt"
	"iter"
	"math"
	"strconv"

	"github.com/edgewise/edgewise/internal/core/flow"
)

// attribute is a bit for a field of a node that only some ops use.
type attribute uint32

const (
	attrName attribute = 1 << iota
	attrPosition
	attrFrozen
	attrValue
	attrSize
	attrFormula
	attrFunction
	attrAxis
	attrOrder
	attrStart
	attrStride
	attrWraps
	attrFill
	attrTransposed
	attrBF16
	attrDescending
	attrComplaint
	attrLimit
	attrRate
	attrCallee
	attrResult
	attrFirstOrder
	endOfAttributes
)

// each yields the bits of a set of attributes.
func (set attribute) each() iter.Seq[attribute] {
	return func(yield func(attribute) bool) {
		for a := attrName; a < endOfAttributes; a <<= 1 {
			if set&a != 0 && !yield(a) {
				return
			}
		}
	}
}

// describe writes one of a node's attributes, exactly, and reports whether the attribute differs from its zero value.
func (n *Node) describe(a attribute, format func(Size) string) (text string, isSet bool) {
	number := func(label string, x float64) (string, bool) {
		return label + strconv.FormatFloat(x, 'g', -1, 64), math.Float64bits(x) != 0
	}
	integer := func(label string, i int) (string, bool) { return label + strconv.Itoa(i), i != 0 }

	switch a {
	case attrName:
		return n.Name, n.Name != ""
	case attrPosition:
		return integer("position ", n.Position)
	case attrFrozen:
		return "frozen", n.IsFrozen
	case attrValue:
		return number("", n.Value)
	case attrSize:
		return format(n.Size), n.Size != nil
	case attrFormula:
		if n.Formula == nil {
			return "", false
		}
		return n.Formula.String(), true
	case attrFunction:
		return n.Function.String(), n.Function != flow.Add
	case attrAxis:
		return integer("axis ", n.Axis)
	case attrOrder:
		return fmt.Sprint("order ", n.Order), n.Order != nil
	case attrStart:
		return "from " + format(n.Start), n.Start != nil
	case attrStride:
		return integer("step ", n.Stride)
	case attrWraps:
		return "wraps", n.Wraps
	case attrFill:
		return number("fill ", n.Fill)
	case attrTransposed:
		return "transposed", n.Transposed
	case attrBF16:
		return "bf16", n.IsBF16
	case attrDescending:
		return "descending", n.Descending
	case attrComplaint:
		return strconv.Quote(n.Complaint), n.Complaint != ""
	case attrLimit:
		return number("limit ", n.Limit)
	case attrRate:
		return number("rate ", n.Rate)
	case attrCallee:
		if n.Callee == nil {
			return "", false
		}
		return n.Callee.Name + " #" + strconv.Itoa(n.Callee.Number), true
	case attrResult:
		return integer("result ", n.Result)
	default:
		return "first order", n.IsFirstOrder
	}
}
