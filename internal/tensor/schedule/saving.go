package schedule

import (
	"slices"

	"github.com/edgewise/edgewise/internal/tensor"
)

// This file decides between saving and recomputing. A score is a value on the edges that is far narrower than the
// messages which go with it, as attention's weights are. A sweep loads a score that an earlier sweep has computed,
// if that costs less than computing the score again:
//
//	by dst: compute w = softmax(dot(q[dst], k[src]))          by dst: store w = softmax(dot(q[dst], k[src]))
//	        store out = sum(w * v[src])                 =>            store out = sum(w * v[src])
//	by src: compute w = softmax(dot(q[dst], k[src]))          by src: store dv = sum(w * g[dst])
//	        store dv = sum(w * g[dst])

// The unit of these costs is the time to gather one cache line from memory.
const (
	// streamedLine is for a line that follows the one before.
	streamedLine = 0.5
	// nodeLine is for gathering a node's few numbers, which the last-level cache holds.
	nodeLine = 0.75
	// stageCost is what any stage takes for an edge, and instructionCost what it takes for each vector instruction.
	stageCost, instructionCost = 0.25, 0.05
	lineBytes                  = 64
)

// narrowness is how many times as wide as a score the widest message must be. It bounds the memory of scores.
const narrowness = 8

// saver goes through the steps in their order.
type saver struct {
	*Schedule
	// firstStep has the earliest step that computes each score.
	firstStep map[*tensor.Node]*Step
	// step is the step that is deciding, and recomputing holds its cost of computing each node.
	step        *Step
	recomputing map[*tensor.Node]float64
}

func (s *Schedule) saveScores() {
	v := &saver{Schedule: s, firstStep: map[*tensor.Node]*Step{}}
	isScore := s.findScores()
	if len(isScore) == 0 {
		return
	}
	for _, step := range s.Steps {
		if step.IsSweep() {
			v.step = step
			v.recomputing = map[*tensor.Node]float64{}
			v.saveOperands(step.Stored, map[*tensor.Node]bool{})
			s.findReads(step)
		}
		for _, r := range step.Reads {
			// All that a step stores must run on the same changes.
			mayStore := r.IsComputed && isScore[r.Node] && r.Node.DependsOn == step.First().DependsOn
			if mayStore && v.firstStep[r.Node] == nil {
				v.firstStep[r.Node] = step
			}
		}
	}
	v.storeWhatIsLoaded()
}

// findScores marks the scores. It leaves out those that a sweep computes at an index, and so cannot store.
func (s *Schedule) findScores() map[*tensor.Node]bool {
	var messages []Read
	widest := map[string]float64{}
	for _, step := range s.Steps {
		for _, r := range step.Reads {
			if r.IsComputed && s.IsMessage(r.Node) {
				messages = append(messages, r)
				rows := r.Node.Rows().String()
				widest[rows] = max(widest[rows], s.width(r.Node))
			}
		}
	}

	isScore := map[*tensor.Node]bool{}
	for _, r := range messages {
		n := r.Node
		isArithmetic := n.Op == tensor.OpMap || n.Op == tensor.OpReduce || n.Op == tensor.OpProduct
		if isArithmetic && narrowness*s.width(n) <= widest[n.Rows().String()] {
			isScore[n] = true
		}
	}
	for _, r := range messages {
		if r.Entries != nil {
			delete(isScore, r.Node)
		}
	}
	return isScore
}

func (s *storage) width(n *tensor.Node) float64 { return s.sizes.Estimate(tensor.Count(n.Inner())) }

// lines returns the cache lines of one row, which may be less than one.
func (s *storage) lines(n *tensor.Node) float64 {
	return s.width(n) * float64(n.Storage.Size()) / lineBytes
}

// saveOperands goes back from some nodes of the step, as far as the scores that are cheaper to load.
func (v *saver) saveOperands(nodes []*tensor.Node, seen map[*tensor.Node]bool) {
	for _, n := range nodes {
		for _, base := range bases(n) {
			switch {
			case seen[base] || v.isSaved[base] || !v.step.Computes(base, inOrder):
			case v.firstStep[base] != nil && v.savingCost(base) < v.recomputingCost(base):
				v.isSaved[base] = true
			default:
				seen[base] = true
				v.saveOperands([]*tensor.Node{base}, seen)
			}
		}
	}
}

// savingCost is what it takes to store a score, unless that is decided already, and to load it in the step.
func (v *saver) savingCost(n *tensor.Node) float64 {
	streaming := streamedLine * v.lines(n)
	loading := max(v.lines(n), 1)
	if first := v.firstStep[n]; v.sortsBy(first.Group) {
		loading = streaming
	}
	if v.isSaved[n] {
		return loading
	}
	// Storing takes two stages, of which the second reads each line before it writes the line.
	return 2*stageCost + 2*streaming + loading
}

// sortsBy reports whether the step's rows come in the order of a node's index. Nil stands for their own order.
func (v *saver) sortsBy(indexed *tensor.Node) bool {
	if indexed == nil || v.step.Group == nil {
		return indexed == v.step.Group
	}
	return v.Canonical(indexed.Index()) == v.Canonical(v.step.Group.Index())
}

// recomputingCost takes the cheaper way to each operand. It counts a node once for each path that leads to the node.
func (v *saver) recomputingCost(n *tensor.Node) float64 {
	if known, isKnown := v.recomputing[n]; isKnown {
		return known
	}
	cost := v.ownCost(n)
	for _, base := range bases(n) {
		switch {
		case n.Op == tensor.OpTake:
		case v.isSaved[base]:
			cost += v.savingCost(base)
		case !v.step.Computes(base, inOrder):
		case v.firstStep[base] != nil:
			cost += min(v.savingCost(base), v.recomputingCost(base))
		default:
			cost += v.recomputingCost(base)
		}
	}
	v.recomputing[n] = cost
	return cost
}

// ownCost is what a node costs once its operands are at hand.
func (v *saver) ownCost(n *tensor.Node) float64 {
	switch n.Op {
	case tensor.OpTake:
		if v.sortsBy(n) {
			return 0
		}
		return max(v.lines(n), nodeLine)
	case tensor.OpMap:
		return stageCost + instructionCost*float64(n.Formula.Cost())*v.lines(n)
	case tensor.OpProduct:
		return stageCost + instructionCost*v.width(n.Args[0])*max(v.lines(n), 1)
	default:
		return stageCost + instructionCost*v.lines(n.Args[0])
	}
}

// storeWhatIsLoaded has the first step of each saved score store it. A later choice may have left a score unread.
func (v *saver) storeWhatIsLoaded() {
	isLoaded := map[*tensor.Node]bool{}
	for _, step := range slices.Backward(v.Steps) {
		for n, first := range v.firstStep {
			if first != step || !v.isSaved[n] {
				continue
			}
			v.isSaved[n] = isLoaded[n]
			if isLoaded[n] {
				step.Stored = append(step.Stored, n)
			}
		}
		slices.SortFunc(step.Stored, tensor.ByID)
		v.findReads(step)
		for _, n := range step.Loads() {
			isLoaded[n] = true
		}
	}
}
