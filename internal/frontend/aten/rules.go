package aten

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// family holds the rules of some ops. A key has their names, a colon, and the parameters that the rule honours.
// A name stands for all of an op's overloads, and for its in-place form.
type family map[string]lowering

// lowering returns the one result, or gives the call its results and returns nil.
type lowering func(*call) *node

type rule struct {
	parameters []string
	lower      lowering
	// copies is true of a view's twin, such as view_copy.
	copies bool
}

var rules = sync.OnceValue(func() map[string]rule {
	all := map[string]rule{}
	add := func(families ...family) {
		for _, f := range families {
			for key, lower := range f {
				names, parameters, _ := strings.Cut(key, ":")
				for _, name := range strings.Fields(names) {
					all[name] = rule{parameters: strings.Fields(parameters), lower: lower}
				}
			}
		}
	}
	add(forwardFamilies()...)
	add(backwards(all))
	return all
})

func forwardFamilies() []family {
	return []family{
		tabulated(), arithmetic(), activations(), logic(), creation(), views(), joins(), reductions(), ordering(),
		indexing(), scatters(), norms(), products(), matrices(), windows(), poolings(), recurrences(),
		losses(), dropouts(),
	}
}

// general lists the attributes that any op may have.
// The last two say which type the result has and where it goes. The others change no value.
var general = []string{"device", "layout", "pin_memory", "memory_format", "non_blocking", "dtype", "out"}

func (o *operation) name() string { return Printable(strings.TrimPrefix(o.Target, "torch.ops.")) }

// rule looks up the operation's rule, which has no lowering if the op is unknown.
// Python's operators on sizes take their arguments by position.
func (o *operation) rule() (r rule, isInPlace, isPython bool) {
	parts := strings.Split(o.name(), ".")
	switch {
	case len(parts) == 2 && slices.Contains([]string{"_operator", "math", "torch"}, parts[0]):
		return rules()[parts[1]], false, true
	case len(parts) != 3 || parts[0] != "aten" && parts[0] != "prims" || parts[1] == "view" && parts[2] == "dtype":
		return rule{}, false, false
	case rules()[parts[1]].lower != nil:
		return rules()[parts[1]], false, false
	case strings.HasPrefix(parts[1], "__i"):
		return rules()["__"+parts[1][3:]], true, false
	}
	if view, copies := strings.CutSuffix(parts[1], "_copy"); copies {
		r = rules()[view]
		r.copies = true
		return r, false, false
	}
	name, isInPlace := strings.CutSuffix(parts[1], "_")
	return rules()[name], isInPlace, false
}

// parameter returns the rule's name for an argument. An in-place op calls its first argument self,
// whatever the plain op calls it.
func (r rule) parameter(name string, position int, isInPlace, isPython bool) string {
	if position < len(r.parameters) && (isPython || isInPlace && position == 0 && name == "self") {
		return r.parameters[position]
	}
	return name
}

// findUnknown lists each op and attribute that no rule covers, once for each module.
func findUnknown(g *graph) (unknown []string) {
	seen := map[string]bool{}
	add := func(lines ...string) {
		for _, sharedIndex := range lines {
			if !seen[sharedIndex] {
				seen[sharedIndex] = true
				unknown = append(unknown, sharedIndex)
			}
		}
	}
	for i := range g.Nodes {
		o := &g.Nodes[i]
		r, isInPlace, isPython := o.rule()
		if r.lower == nil && o.Target != gradientBlock {
			add(o.describe(""))
		}
		for position, in := range o.Inputs {
			name := r.parameter(in.Name, position, isInPlace, isPython)
			isKnown := slices.Contains(r.parameters, name) || slices.Contains(general, name)
			switch {
			case in.Arg.Graph != nil:
				add(findUnknown(&in.Arg.Graph.Graph)...)
			case r.lower != nil && !isKnown:
				add(o.describe(fmt.Sprintf(" with the attribute %s", Printable(in.Name))))
			}
		}
	}
	return unknown
}
