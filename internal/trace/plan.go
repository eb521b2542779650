package trace

import (
	"cmp"
	"errors"
	"math"
	"slices"
)

// Schedule is a program's steps and the buffers that they write.
type Schedule struct {
	// Steps holds the nodes that compute, in order. Those from FirstDerived on run once for each shadow.
	Steps        []*Node
	FirstDerived int
	// Live marks the nodes whose values exist, and Saves those whose winners or products are read.
	Live, Saves []bool
	// Buffer holds each node's buffer, if it has one, and Overwrites the input that it shares it with.
	Buffer     map[*Node]int
	Overwrites map[*Node]*Node
	// Capacity holds the most bytes that each buffer can need.
	Capacity []int
}

// forever is the last use of a value that must outlast the run.
const forever = math.MaxInt

// PlanBuffers drops the nodes that no output needs, and lets values whose lives do not overlap share memory.
func PlanBuffers(nodes, outputs []*Node, firstDerived int, share bool) (*Schedule, error) {
	s := &Schedule{Live: make([]bool, len(nodes)), Saves: make([]bool, len(nodes))}
	s.Buffer, s.Overwrites = map[*Node]int{}, map[*Node]*Node{}
	lastUse := map[*Node]int{}
	for _, n := range outputs {
		s.Live[n.ID], lastUse[n.Root()] = true, forever
	}
	for _, n := range slices.Backward(nodes) {
		if !s.Live[n.ID] {
			continue
		}
		if is[missing](n) {
			return nil, n.Fail(errors.New("it has no tangent, which this mode needs"))
		}
		if n.After != nil {
			s.Live[n.After.ID], s.Saves[n.After.ID] = true, true
		}
		for i, in := range n.Inputs {
			if !n.Reads(i) {
				continue
			}
			root, use := in.Root(), n.ID
			if root.ID < firstDerived && n.ID >= firstDerived { // The derivative may run again and again.
				use = forever
			}
			s.Live[in.ID], lastUse[root] = true, max(lastUse[root], use)
		}
	}

	var free []int
	for _, n := range nodes {
		if !s.Live[n.ID] || n.IsView() || n.IsExternal() || is[Result](n) || is[Computed](n) {
			continue
		}
		if s.Steps = append(s.Steps, n); n.ID < firstDerived {
			s.FirstDerived++
		}
		if dying := s.dyingInput(n, lastUse); share && dying != nil {
			s.Buffer[n], s.Overwrites[n], lastUse[dying] = s.Buffer[dying], dying, -1
			s.grow(n)
		} else {
			free = s.allocate(n, free)
		}
		// A step's own result dies at once if it ran only for what it saves.
		for _, in := range append([]*Node{n}, n.Inputs...) {
			root := in.Root()
			if buffer, has := s.Buffer[root]; has && share && lastUse[root] >= 0 && lastUse[root] <= n.ID {
				free, lastUse[root] = append(free, buffer), -1
			}
		}
	}
	return s, nil
}

// dyingInput returns an input that n may overwrite, element for element, and that nothing reads afterwards.
func (s *Schedule) dyingInput(n *Node, lastUse map[*Node]int) *Node {
	var candidates []*Node
	switch n.Op.(type) {
	case Map:
		candidates = n.Inputs[:min(2, len(n.Inputs))]
	case Copy, Convert, Assign, StopGradient, AxisSoftmax:
		candidates = n.Inputs[:1]
	}
	for _, in := range candidates {
		_, owned := s.Buffer[in]
		viewed := slices.ContainsFunc(n.Inputs, func(other *Node) bool { return other != in && other.Root() == in })
		if owned && !viewed && lastUse[in] == n.ID && in.Type == n.Type && in.fills(n.Bounds) {
			return in
		}
	}
	return nil
}

// allocate gives each value that n writes the free buffer closest to its size, or a new one.
func (s *Schedule) allocate(n *Node, free []int) (stillFree []int) {
	written := n.Results
	if written == nil {
		written = []*Node{n}
	}
	for _, v := range written {
		if v == nil || !s.Live[v.ID] {
			continue
		}
		// A scalar that took a large buffer would make the next large value need another.
		const mostWaste = 8
		need := v.maxBytes()
		isTooLarge := func(buffer int) bool { return s.Capacity[buffer]/mostWaste > need }
		fitting := slices.DeleteFunc(slices.Clone(free), isTooLarge)
		if len(fitting) == 0 {
			fitting, s.Capacity = append(fitting, len(s.Capacity)), append(s.Capacity, 0)
		}
		misfit := func(buffer int) int { return max(s.Capacity[buffer]-need, need-s.Capacity[buffer]) }
		s.Buffer[v] = slices.MinFunc(fitting, func(a, b int) int { return cmp.Compare(misfit(a), misfit(b)) })
		free = slices.DeleteFunc(free, func(buffer int) bool { return buffer == s.Buffer[v] })
		s.grow(v)
	}
	return free
}

func (s *Schedule) grow(n *Node) {
	s.Capacity[s.Buffer[n]] = max(s.Capacity[s.Buffer[n]], n.maxBytes())
}

// maxBytes cannot fail, since inference has checked it.
func (n *Node) maxBytes() int {
	bytes, _ := n.MaxBytes()
	return bytes
}
