package autodiff

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// schedule is a program's steps and the buffers that they write.
type schedule struct {
	// steps holds the nodes that compute, in order. Those from firstDerived on run once for each shadow.
	steps        []*node
	firstDerived int
	// live marks the nodes whose values exist, and saves those whose winners or products are read.
	live, saves []bool
	// buffer holds each node's buffer, if it has one, and overwrites the input that it shares it with.
	buffer     map[*node]int
	overwrites map[*node]*node
	// capacity holds the most bytes that each buffer can need.
	capacity []int
}

// forever is the last use of a value that must outlast the run.
const forever = math.MaxInt

// planBuffers drops the nodes that no output needs, and lets values whose lives do not overlap share memory.
func planBuffers(nodes, outputs []*node, firstDerived int, share bool) (*schedule, error) {
	s := &schedule{live: make([]bool, len(nodes)), saves: make([]bool, len(nodes)), buffer: map[*node]int{}, overwrites: map[*node]*node{}}
	lastUse := map[*node]int{}
	for _, n := range outputs {
		s.live[n.id], lastUse[n.root()] = true, forever
	}
	for _, n := range slices.Backward(nodes) {
		if !s.live[n.id] {
			continue
		}
		if n.op.missing != "" {
			return nil, n.fail(fmt.Errorf("it has no %s, which this mode needs", n.op.missing))
		}
		if n.after != nil {
			s.live[n.after.id], s.saves[n.after.id] = true, true
		}
		for i, in := range n.inputs {
			if !n.reads(i) {
				continue
			}
			root, use := in.root(), n.id
			if root.id < firstDerived && n.id >= firstDerived { // The derivative may run again and again.
				use = forever
			}
			s.live[in.id], lastUse[root] = true, max(lastUse[root], use)
		}
	}

	var free []int
	for _, n := range nodes {
		if !s.live[n.id] || n.op.bind == nil {
			continue
		}
		if s.steps = append(s.steps, n); n.id < firstDerived {
			s.firstDerived++
		}
		if dying := s.dyingInput(n, lastUse); share && dying != nil {
			s.buffer[n], s.overwrites[n], lastUse[dying] = s.buffer[dying], dying, -1
			s.grow(n)
		} else {
			free = s.allocate(n, free)
		}
		// A step's own result dies at once if it ran only for what it saves.
		for _, in := range append([]*node{n}, n.inputs...) {
			root := in.root()
			if buffer, has := s.buffer[root]; has && share && lastUse[root] >= 0 && lastUse[root] <= n.id {
				free, lastUse[root] = append(free, buffer), -1
			}
		}
	}
	return s, nil
}

// dyingInput returns an input that n may overwrite, element for element, and that nothing reads afterwards.
func (s *schedule) dyingInput(n *node, lastUse map[*node]int) *node {
	for _, in := range n.inputs[:min(n.op.modifies, len(n.inputs))] {
		_, owned := s.buffer[in]
		viewed := slices.ContainsFunc(n.inputs, func(other *node) bool { return other != in && other.root() == in })
		if owned && !viewed && lastUse[in] == n.id && in.Type == n.Type && in.fills(n.Bounds) {
			return in
		}
	}
	return nil
}

// allocate gives each value that n writes the free buffer closest to its size, or a new one.
func (s *schedule) allocate(n *node, free []int) (stillFree []int) {
	written := n.results
	if written == nil {
		written = []*node{n}
	}
	for _, v := range written {
		if v == nil || !s.live[v.id] {
			continue
		}
		// A scalar that took a large buffer would make the next large value need another.
		const mostWaste = 8
		need := v.maxBytes()
		fitting := slices.DeleteFunc(slices.Clone(free), func(buffer int) bool { return s.capacity[buffer]/mostWaste > need })
		if len(fitting) == 0 {
			fitting, s.capacity = append(fitting, len(s.capacity)), append(s.capacity, 0)
		}
		misfit := func(buffer int) int { return max(s.capacity[buffer]-need, need-s.capacity[buffer]) }
		s.buffer[v] = slices.MinFunc(fitting, func(a, b int) int { return cmp.Compare(misfit(a), misfit(b)) })
		free = slices.DeleteFunc(free, func(buffer int) bool { return buffer == s.buffer[v] })
		s.grow(v)
	}
	return free
}

func (s *schedule) grow(n *node) {
	s.capacity[s.buffer[n]] = max(s.capacity[s.buffer[n]], n.maxBytes())
}

// maxBytes cannot fail, since inference has checked it.
func (n *node) maxBytes() int {
	bytes, _ := n.MaxBytes()
	return bytes
}
