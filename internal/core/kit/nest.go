package kit

import (
	"strings"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/program"
)

// parseElement takes w[i][j] apart.
func parseElement(element string) (name string, indices []string) {
	words := strings.Split(strings.ReplaceAll(element, "]", ""), "[")
	return words[0], words[1:]
}

// nest is the loops around a step's runs: one over the heads, and one for each outer index.
type nest struct {
	*performance
	heads, length int
	outer         []string
	ranges        map[string]int
}

func (p *performance) newNest(step Step, out string, roles []abi.Role) nest {
	n := nest{performance: p, heads: p.layout.Heads, ranges: map[string]int{"": 1, AcrossHeads: p.layout.Heads}}
	for _, element := range append([]abi.Role{abi.Role(out)}, roles...) {
		name, indices := parseElement(string(element))
		for axis, i := range indices {
			if _, isKnown := n.ranges[i]; !isKnown && isName(i) {
				if n.ranges[i] = p.layout.Widths[p.arrays[name].Array.Axes[axis]]; i != step.Inner && step.Factors == nil {
					n.outer = append(n.outer, i)
				}
			}
		}
	}
	switch n.length = n.ranges[step.Inner]; {
	case step.Inner == AcrossHeads:
		n.heads = 1
	case n.length == 0 && !step.Variants[0].Contracts:
		n.heads = 0
	}
	return n
}

func isName(index string) bool { return index[0] > '9' }

// parseColumn does without strconv.Atoi, whose errors would add 20 KB to a user's binary.
func parseColumn(digits string) (number int) {
	for _, digit := range digits {
		number = 10*number + int(digit-'0')
	}
	return number
}

// offsets returns where each run starts in a row of the element's array.
func (n nest) offsets(element string) []int {
	name, indices := parseElement(element)
	strides, steps, first := n.strides(n.arrays[name]), map[string]int{}, 0
	for axis, i := range indices {
		if isName(i) {
			steps[i] += strides[axis+1]
		} else {
			first += parseColumn(i) * strides[axis+1]
		}
	}
	if !n.hasHeads(n.arrays[name]) {
		strides[0] = 0
	}
	offsets := program.Multiples(n.heads, strides[0])
	for i := range offsets {
		offsets[i] += first
	}
	for _, i := range n.outer {
		inner := make([]int, 0, len(offsets)*n.ranges[i])
		for _, offset := range offsets {
			for at := range n.ranges[i] {
				inner = append(inner, offset+at*steps[i])
			}
		}
		offsets = inner
	}
	return offsets
}
