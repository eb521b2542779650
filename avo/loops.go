package avo

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/space"
)

// states holds, for each register of the tile, the register of each state.
type states [][]reg.VecPhysical

func (k *kernel) takeStates() states {
	all := make(states, len(k.resultColumns()))
	for i := range all {
		for range k.body.Steps {
			all[i] = append(all[i], k.vectors.take())
		}
	}
	return all
}

// mapLoop emits
//
//	for ; p < end; p++ { out[p] = value(p) }
//
// All loads of an edge come before its stores, so the output may be an input.
func (k *kernel) mapLoop() {
	tile, edge := k.takeStates(), k.newLabel("edge")
	k.place(edge)
	k.seek(k.outputs[0], k.resultBytes())
	k.step(tile)
	next := k.newLabel("next")
	k.storeStates(tile, next)
	k.advance(k.outputs...)
	k.nextEdge(edge)
	k.leave()
}

// foldLoop emits
//
//	for _, end := range ends {
//		state := identity
//		for ; p < end; p++ { state = step(state, value(p)) }
//		out[row] = state
//	}
//
// The rare paths lie after the return, out of the loop's way.
func (k *kernel) foldLoop() {
	var (
		row, start, edge = k.newLabel("row"), k.newLabel("start"), k.newLabel("edge")
		store, next      = k.newLabel("store"), k.newLabel("next")
		empty, modes     = k.newLabel("empty"), k.newLabel("modes")
		average          = k.newLabel("average")
		tile, isSum      = k.takeStates(), k.body.Fold == abi.FoldSum
		resumes          = k.body.Fold.Resumes()
	)
	k.place(row)
	k.loadIndex(operand.Mem{Base: k.ends}, k.end)
	k.CMPQ(k.position, k.end)
	k.JEQ(empty)
	if isSum {
		k.jumpIfMode(abi.Resume|abi.Average, modes)
	} else if resumes {
		k.jumpIfMode(abi.Resume, modes)
	}
	k.place(start)
	k.VMOVUPS(k.number(k.body.Identity), tile[0][0])
	k.spread(tile)
	k.foldEdges(tile, edge)
	if isSum {
		k.jumpIfMode(abi.Average, average)
	}
	k.place(store)
	k.storeStates(tile, next)
	k.advance(k.outputs...)
	k.ADDQ(operand.Imm(uint64(k.body.Index.Size())), k.ends)
	k.CMPQ(k.ends, k.endsLimit)
	k.JNE(row)
	k.leave()

	k.place(empty)
	if resumes {
		k.jumpIfMode(abi.Resume, next)
	}
	k.float.broadcast(k.arg(k.float.fill), tile[0][0])
	k.spread(tile)
	k.JMP(store)

	if !resumes {
		return
	}
	if k.place(modes); isSum {
		k.noteDegree(tile[0][0])
		k.TESTB(operand.Imm(uint64(abi.Resume)), k.arg(argMode))
		k.JEQ(start)
	}
	for i, at := range k.resultColumns() {
		k.load(k.outputs[0].row, k.body.Wide(), at, tile[i][0])
	}
	if k.JMP(edge); isSum {
		k.place(average)
		for _, sum := range tile {
			k.float.div(k.degree, sum[0], sum[0])
		}
		k.JMP(store)
	}
}

func (k *kernel) foldEdges(tile states, edge operand.LabelRef) {
	rank := space.EdgeRank.String()
	if k.body.CountsEdges() {
		counter := k.vectors.take()
		k.zero(counter)
		k.bound[rank] = &value{Op: counter}
	}
	k.place(edge)
	k.step(tile)
	if k.body.CountsEdges() {
		k.float.addInt(k.integer(1), k.bound[rank].Op, k.bound[rank].Op)
	}
	k.nextEdge(edge)
}

// step updates the whole tile with the edge at the current position.
func (k *kernel) step(tile states) {
	k.relay()
	for i, input := range k.inputs {
		k.seek(input, k.inputBytes(i))
	}
	release := func() {}
	for i, at := range k.resultColumns() {
		if i == 0 || k.tile.Span > 0 && i%k.tile.Span == 0 {
			release()
			release = k.hoist(k.body.Steps, at)
		}
		k.update(k.body.Steps, tile[i], at)
	}
	release()
	k.advance(k.inputs...)
}

func (k *kernel) nextEdge(edge operand.LabelRef) {
	k.INCQ(k.position)
	k.CMPQ(k.position, k.end)
	k.JLT(edge)
}

// spread copies the first register's first state across the tile, and clears the second states.
func (k *kernel) spread(tile states) {
	for i, registers := range tile {
		if i > 0 {
			k.VMOVAPS(tile[0][0], registers[0])
		}
		for _, second := range registers[1:] {
			k.zero(second)
		}
	}
}

// storeStates writes the tile and goes on at next.
func (k *kernel) storeStates(tile states, next operand.LabelRef) {
	t, columns := k.body.Output.Type, k.resultColumns()
	var results []reg.VecPhysical
	for _, registers := range tile {
		results = append(results, registers[0])
	}
	k.narrow(results, t)
	if k.body.Bypasses && k.tile.Lanes == k.float.lanes && (k.tile.Vectors == 1 || k.resultBytes()%cacheLine == 0) {
		bypass := k.newLabel("bypass")
		k.jumpIfMode(abi.Bypass, bypass)
		k.rarely = append(k.rarely, func() {
			k.place(bypass)
			for i, at := range columns {
				k.VMOVNTPS(k.part(tile[i][0], at.lanes*t.Size()), at.in(k.outputs[0].row, t.Size()))
			}
			k.JMP(next)
		})
	}
	for s, output := range k.outputs {
		for i, at := range columns {
			k.store(tile[i][s], output.row, k.body.StateType(s), at)
		}
	}
	k.place(next)
}

// noteDegree leaves the row's number of edges on the stack, where the widest
// tiles can divide by it without a register.
func (k *kernel) noteDegree(free reg.VecPhysical) {
	k.MOVQ(k.end, k.scratch)
	k.SUBQ(k.position, k.scratch)
	k.zero(free)
	k.float.fromInt(k.scratch, free.AsX(), free.AsX())
	k.float.broadcast(free.AsX(), free)
	k.VMOVUPS(free, k.degree)
}

func (k *kernel) jumpIfMode(mode abi.Mode, target operand.LabelRef) {
	k.TESTB(operand.Imm(uint64(mode)), k.arg(argMode))
	k.JNE(target)
}

func (k *kernel) zero(r reg.VecPhysical) { k.VXORPS(r.AsX(), r.AsX(), r.AsX()) }

// leave returns, and follows that with the rare paths.
func (k *kernel) leave() {
	k.VZEROUPPER()
	k.RET()
	for _, emit := range k.rarely {
		emit()
	}
	k.rarely = nil
}
