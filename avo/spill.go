package avo

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"

	"github.com/edgewise/edgewise/internal/abi"
	"github.com/edgewise/edgewise/internal/space"
)

// Fit drops the tiles for which a body has too many live values. If even the
// narrowest has, it makes the body keep its values on the stack instead.
func Fit(body *space.Body) error {
	fits := func(t abi.Tile) (bool, error) {
		ctx := newContext()
		declare(ctx, body.Symbol, "Args")
		k, err := newKernel(ctx, newConstants(ctx), body)
		if err == nil {
			k.emitLoops(t, nil)
		}
		return k.vectors.peak <= space.VectorRegisters, err
	}
	var kept []abi.Tile
	for _, t := range slices.Backward(body.Tiles) {
		switch ok, err := fits(t); {
		case err != nil:
			return err
		case ok:
			kept = append([]abi.Tile{t}, kept...)
		case t.Span == 0 && t.Vectors <= 2 && !body.Spills: // Not every width could be covered without it.
			body.Spills = true
			return Fit(body)
		}
	}
	body.Tiles = kept
	return nil
}

// stackPool hands out places for vectors on the stack.
type stackPool struct{ free []operand.Mem }

// spill moves a value from its register to the stack.
func (k *kernel) spill(v *value) {
	if len(k.stack.free) == 0 {
		k.stack.free = append(k.stack.free, k.AllocLocal(space.VectorBytes))
	}
	last := len(k.stack.free) - 1
	slot := k.stack.free[last]
	k.stack.free, v.slot = k.stack.free[:last], &slot
	k.VMOVUPS(v.owned, slot)
	k.vectors.give(v.owned)
	v.Op, v.owned = slot, nil
}

// release gives back whatever place a value owns.
func (k *kernel) release(v *value) {
	if v.owned != nil {
		k.vectors.give(v.owned)
	}
	if v.slot != nil {
		k.stack.free = append(k.stack.free, *v.slot)
	}
	v.owned, v.slot = nil, nil
}
