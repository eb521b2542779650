package loops

import (
	"math"
	"slices"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/cpu/space"
)

// vectorPool hands out the vector registers.
type vectorPool struct {
	busy []bool
	// peak is the most that were wanted at once.
	peak, live int
	// alternates avoids the latest register, for a machine that can then load two at once.
	alternates bool
	latest     Vector
	// taken lists the registers in the order in which they were handed out.
	taken []Vector
}

// spare is negative if the code is wrong for want of registers.
func (p *vectorPool) spare() int { return len(p.busy) - p.peak }

// Take implements [Supply].
func (p *vectorPool) Take() Vector {
	p.live++
	p.peak = max(p.peak, p.live)
	i := max(slices.Index(p.busy, false), 0)
	if other := slices.Index(p.busy[i+1:], false); p.alternates && Vector(i+1) == p.latest && other >= 0 {
		i += 1 + other
	}
	p.busy[i] = true
	p.latest = Vector(i + 1)
	p.taken = append(p.taken, Vector(i+1))
	return Vector(i + 1)
}

// Give implements [Supply].
func (p *vectorPool) Give(registers ...Vector) {
	for _, r := range registers {
		p.live--
		p.busy[r-1] = false
	}
}

// holdAfter takes back the registers that emit has used and given back.
func (p *vectorPool) holdAfter(emit func()) (held []Vector) {
	first := len(p.taken)
	emit()
	for _, r := range p.taken[first:] {
		if !p.busy[r-1] {
			p.reclaim(r)
			held = append(held, r)
		}
	}
	return held
}

// reclaim takes a certain register, which must be free.
func (p *vectorPool) reclaim(r Vector) {
	p.busy[r-1] = true
	p.live++
	p.peak = max(p.peak, p.live)
}

// Fit drops the tiles for which a body has too many live values. If even the narrowest tile has too many,
// Fit makes the body keep its values on the stack instead. It tries each tile in a new file.
func Fit(body *space.Unit, newFile func() File) error {
	var kept []abi.Tile
	for _, t := range slices.Backward(body.Tiles) {
		k, err := newKernel(newFile().Begin(body.Name(), "Args", body.Wide(), body.ISA), body)
		if err != nil {
			return err
		}
		k.emitLoops(t, nil)
		// Not every width could be covered without the narrowest tile.
		isNarrowest := t.Span == 0 && (t.Vectors == 1 || t.Vectors == 2 && !t.IsMasked)
		switch {
		case k.spare() >= 0:
			kept = append([]abi.Tile{t}, kept...)
		case isNarrowest && !body.Spills:
			body.Spills = true
			return Fit(body, newFile)
		}
	}
	body.Tiles = kept
	return nil
}

// makeRoom spills the oldest values until so many registers are free. A chain waits for the newest values.
func (s *scope) makeRoom(registers int) {
	for ; s.body.Spills && len(s.computed) > 0 && len(s.busy)-s.live < registers; s.computed = s.computed[1:] {
		if v := s.computed[0]; v.owned != 0 {
			s.spill(v)
		}
	}
}

// registersFor bounds the registers that a node's instructions take, including any for its arguments.
func registersFor(e *expr.Expr) int {
	switch e.Op {
	case expr.OpSum, expr.OpPeak:
		return math.MaxInt
	case expr.OpLog:
		return 8
	case expr.OpExp, expr.OpExpm1, expr.OpSin, expr.OpCos, expr.OpLdexp:
		return 6
	default:
		return 4
	}
}

// spill moves a value from its register to the stack.
func (k *kernel) spill(v *value) {
	if len(k.stack) == 0 {
		k.stack = append(k.stack, k.Local(k.VectorBytes()))
	}
	last := len(k.stack) - 1
	slot := k.stack[last]
	k.stack = k.stack[:last]
	v.slot = &slot
	k.MoveVector(slot, v.owned)
	k.Give(v.owned)
	v.Operand, v.owned = slot, 0
}

// release gives back whatever place a value owns.
func (k *kernel) release(v *value) {
	if v.owned != 0 {
		k.Give(v.owned)
	}
	if v.slot != nil {
		k.stack = append(k.stack, *v.slot)
	}
	v.owned, v.slot = 0, nil
}
