package ptx

import (
	"cmp"
	"slices"
)

// This file has the stage that adds up outer products, which is the gradient of a matrix.
// A thread holds a tile of the result in registers, and visits the positions in order.

// side is how the tiles divide one axis of the matrix. A tile has every so many vectors of the axis.
type side struct{ length, vectors, perTile, tiles int }

func (k *kernel) divideSide(elements int) side {
	s := side{length: gcd(elements, vectorBytes/k.Type.Size())}
	s.vectors = elements / s.length
	s.perTile = min(max(4/s.length, 2), s.vectors)
	s.tiles = ceilDivide(s.vectors, s.perTile)
	return s
}

type outerTiling struct {
	sides [2]side
	// Each of the matrices adds up so many heads.
	matrices, heads int
}

func (t outerTiling) tiles() int { return t.matrices * t.sides[0].tiles * t.sides[1].tiles }

func (k *kernel) outerTiling(s *Stage) outerTiling {
	t := outerTiling{matrices: s.Out.Dims[0], heads: s.In[0].Dims[0] / s.Out.Dims[0]}
	for i := range t.sides {
		t.sides[i] = k.divideSide(s.In[i].Dims[1])
	}
	return t
}

// factor is a tile's share of one of the two inputs.
type factor struct {
	Use
	side
	tile operand
	// guards fails for a vector past the end of the axis, which repeats the last.
	guards []operand
}

func (k *kernel) newFactor(u Use, s side, tile operand) factor {
	f := factor{Use: u, side: s, tile: tile, guards: make([]operand, s.perTile)}
	for i := range f.guards {
		if (i+1)*s.tiles > s.vectors {
			f.guards[i] = k.less(k.add(tile, integer(i*s.tiles)), integer(s.vectors))
		}
	}
	return f
}

// vectorsOf returns where the tile's vectors start along an axis with the given stride.
func (k *kernel) vectorsOf(f factor, axis pointer, stride int) []pointer {
	stride *= f.length
	first := k.advance(axis, f.tile, stride)
	vectors := make([]pointer, f.perTile)
	for i := range vectors {
		vectors[i] = first.plus(i * f.tiles * stride)
		if f.guards[i] != always {
			vectors[i] = k.advance(axis, k.minimum(k.add(f.tile, integer(i*f.tiles)), integer(f.vectors-1)), stride)
		}
	}
	return vectors
}

func (k *kernel) emitOuter(s *Stage, number int) {
	t := k.outerTiling(s)
	k.shareTotal(number, t.tiles(), func(tileNumber operand, over span, partial pointer) {
		rest, columnTile := k.divide(tileNumber, t.sides[1].tiles)
		matrix, rowTile := k.divide(rest, t.sides[0].tiles)
		rows := k.newFactor(s.In[0], t.sides[0], rowTile)
		columns := k.newFactor(s.In[1], t.sides[1], columnTile)
		tile := k.zeroTile(rows.perTile*rows.length, columns.perTile*columns.length)
		add := func(head operand) { k.addOuterProducts(tile, [2]factor{rows, columns}, head, over) }
		if t.heads == 1 {
			add(matrix)
		} else {
			k.forRange("0", integer(t.heads), "1", add)
		}

		rowStride := s.Out.Dims[2]
		for i, row := range k.vectorsOf(rows, k.advance(partial, matrix, s.Out.Dims[1]*rowStride), rowStride) {
			for j, corner := range k.vectorsOf(columns, row, 1) {
				guard := k.both(rows.guards[i], columns.guards[j])
				for n, sums := range tile[i*rows.length:][:rows.length] {
					k.addTo(guard, corner.plus(n*rowStride), sums[j*columns.length:][:columns.length])
				}
			}
		}
	})
}

// walker loads a factor at the positions of a span. If those are a constant stride apart, its pointers move along.
type walker struct {
	*kernel
	factor
	pointers []pointer
	// stride counts the elements between two positions, or is 0 if each must be looked up.
	stride int
}

func (k *kernel) newWalker(f factor, head operand, over span) *walker {
	first := k.advance(k.firstRow(f.Value).plus(f.Offset), head, f.Strides[0])
	w := &walker{kernel: k, factor: f, pointers: k.vectorsOf(f, first, f.Strides[1])}
	if v := k.Values[f.Value]; v.Place != InOrder && v.Place != Scratch {
		return w
	}
	w.stride = k.Values[f.Value].Stride * over.stride
	moved := map[operand]operand{}
	for i, p := range w.pointers {
		start := k.movable(k.inRow(p, f.Value, &cursor{position: over.begin}), w.stride)
		// The vectors that lie at a constant offset from the first share its register.
		start.base = cmp.Or(moved[p.base], start.base)
		moved[p.base], w.pointers[i] = start.base, start
	}
	return w
}

// elements returns the factor's elements at the position that is so many ahead of the pointers.
func (w *walker) elements(ahead int, c *cursor) (elements []operand) {
	for _, p := range w.pointers {
		p = p.plus(ahead * w.stride)
		if w.stride == 0 {
			p = w.inRow(p, w.Value, c)
		}
		elements = append(elements, w.load(p, w.Strides[1], w.length, w.class)...)
	}
	return elements
}

// prefetch asks for a later batch. The threads that share a vector take one of its positions each.
// Few warps fit beside their tiles, too few to hide a load from the device's memory.
func (w *walker) prefetch(position operand) {
	const distance = 24
	for _, p := range w.pointers {
		if w.stride != 0 && p.space == readOnly {
			w.emit("prefetch.global.L2", w.address(w.advance(p, position, w.stride).plus(distance*w.stride)))
		}
	}
}

func (w *walker) move(positions int) {
	var moved []operand
	for _, p := range w.pointers {
		if w.stride != 0 && !slices.Contains(moved, p.base) {
			w.moveOn(always, p, positions*w.stride)
			moved = append(moved, p.base)
		}
	}
}

// addOuterProducts is the loop over the positions, for one head.
func (k *kernel) addOuterProducts(tile [][]operand, factors [2]factor, head operand, over span) {
	rows, columns := k.newWalker(factors[0], head, over), k.newWalker(factors[1], head, over)
	position := k.copyOf(b32, over.begin)
	// The tile leaves registers for the rows of four positions.
	for _, batch := range []int{4, 1} {
		_, rowTurn := k.divide(columns.tile, batch)
		_, columnTurn := k.divide(rows.tile, batch)
		hasBatch := func() operand { return k.less(k.add(position, integer((batch-1)*over.stride)), over.end) }
		k.while(hasBatch, func() {
			loaded := make([][2][]operand, batch)
			for i := range loaded {
				c := &cursor{position: k.add(position, integer(i*over.stride))}
				loaded[i] = [2][]operand{rows.elements(i, c), columns.elements(i, c)}
			}
			if batch > 1 {
				rows.prefetch(rowTurn)
				columns.prefetch(columnTurn)
			}
			for _, pair := range loaded {
				k.multiplyAdd(tile, pair[0], pair[1])
			}
			rows.move(batch)
			columns.move(batch)
			k.emit("add.u32", position, position, integer(batch*over.stride))
		})
	}
}
