package ptx

// This file has the stages that multiply matrices. A thread holds a tile of the result in registers.

// multiplyAdd adds the outer product of two vectors to a tile.
func (k *kernel) multiplyAdd(tile [][]operand, rows, columns []operand) {
	for i, x := range rows {
		for j, y := range columns {
			k.emit("fma.rn"+k.class.suffix(), tile[i][j], x, y, tile[i][j])
		}
	}
}

func (k *kernel) zeroTile(rows, columns int) [][]operand {
	tile := make([][]operand, rows)
	for i := range tile {
		tile[i] = k.floats(k.class, 0, columns)
	}
	return tile
}

// emitProduct gives a thread one column of several rows. The threads of a warp read the same elements of the vectors,
// and neighbouring ones of the matrix, which stays in the cache.
func (k *kernel) emitProduct(s *Stage) {
	vectors, matrices := s.In[0], s.In[1]
	length := k.vectorLength(s)
	perHead := s.Out.Dims[1] / length
	columns := s.Out.Dims[0] * perHead
	height := min(k.tuning.TileRows, floorPowerOfTwo(k.itemsEach(columns, 1)), k.TaskRows)
	tiles, _ := k.builder.divide(k.add(k.count, integer(height-1)), height)

	k.forItems(tiles, columns, 1, 1, func(items []item) {
		head, column := k.builder.divide(items[0].column, perHead)
		matrix := k.advance(k.firstRow(matrices.Value).plus(matrices.Offset), head, matrices.Strides[0])
		matrix = k.advance(matrix, column, length*matrices.Strides[2])
		first := k.advance(k.firstRow(vectors.Value).plus(vectors.Offset), head, vectors.Strides[0])

		// The rows of a tile lie apart, so that neighbouring tiles read neighbouring rows.
		cursors, guards, rows := make([]*cursor, height), make([]operand, height), make([]pointer, height)
		for i := range height {
			row := k.add(items[0].row, k.compute(b32, "mul.lo.u32", tiles, integer(i)))
			guards[i] = k.less(row, k.count)
			cursors[i] = k.at(k.minimum(row, k.subtract(k.count, "1")))
			rows[i] = k.inRow(first, vectors.Value, cursors[i])
		}

		tile := k.zeroTile(height, length)
		k.multiplyRows(s, tile, rows, matrix)
		w := k.newWriter(s, items[0].column, length)
		for i := range height {
			w.write(guards[i], cursors[i], tile[i])
		}
	})
}

// multiplyRows is the loop over the depth. It loads the matrix one step ahead, since that may miss the cache.
func (k *kernel) multiplyRows(s *Stage, tile [][]operand, rows []pointer, matrix pointer) {
	depth, vectorStride := s.In[0].Dims[1], s.In[0].Strides[1]
	rowStride, columnStride := s.In[1].Strides[1], s.In[1].Strides[2]
	loadMatrix := func(p pointer, count int) (loaded [][]operand) {
		for d := range count {
			loaded = append(loaded, k.load(p.plus(d*rowStride), columnStride, len(tile[0]), k.class))
		}
		return loaded
	}
	multiply := func(rows []pointer, factors [][]operand) {
		for i, p := range rows {
			for d, x := range k.load(p, vectorStride, len(factors), k.class) {
				k.multiplyAdd(tile[i:], []operand{x}, factors[d])
			}
		}
	}

	step := vectorBytes / k.Type.Size()
	whole := depth - depth%step
	if whole > 0 {
		moving := make([]pointer, len(rows))
		for i, p := range rows {
			moving[i] = k.movable(p, step*vectorStride)
		}
		ahead := k.movable(matrix, step*rowStride)
		present := loadMatrix(ahead, step)
		k.forRange("0", integer(whole), integer(step), func(d operand) {
			k.builder.step(k.less(d, integer(whole-step)), ahead, step*rowStride)
			next := loadMatrix(ahead, step)
			multiply(moving, present)
			for _, p := range moving {
				k.builder.step(always, p, step*vectorStride)
			}
			for d := range next {
				for j, x := range next[d] {
					k.emit("mov"+k.class.suffix(), present[d][j], x)
				}
			}
		})
	}
	if whole < depth {
		for i := range rows {
			rows[i] = rows[i].plus(whole * vectorStride)
		}
		multiply(rows, loadMatrix(matrix.plus(whole*rowStride), depth-whole))
	}
}

// side is how the tiles of an Outer divide one of its axes. A tile has every so many vectors.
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

// tileVector is one of a tile's vectors along a side. One past the end repeats the last, and its guard fails.
type tileVector struct {
	number, guard operand
	first         pointer
}

func (k *kernel) tileVectors(u Use, s side, matrix, tile operand) []tileVector {
	first := k.advance(k.firstRow(u.Value).plus(u.Offset), matrix, u.Strides[0])
	vectors := make([]tileVector, s.perTile)
	for i := range vectors {
		v := &vectors[i]
		v.number = k.add(tile, integer(i*s.tiles))
		if (i+1)*s.tiles > s.vectors {
			v.guard = k.less(v.number, integer(s.vectors))
			v.number = k.minimum(v.number, integer(s.vectors-1))
		}
		v.first = k.advance(first, v.number, s.length*u.Strides[1])
	}
	return vectors
}

func (k *kernel) emitOuter(s *Stage, number int) {
	t := k.outerTiling(s)
	rowSide, columnSide := t.sides[0], t.sides[1]
	k.shareTotal(number, t.tiles(), func(tileNumber operand, over span, partial pointer) {
		rest, columnTile := k.builder.divide(tileNumber, columnSide.tiles)
		matrix, rowTile := k.builder.divide(rest, rowSide.tiles)
		vectors := [2][]tileVector{
			k.tileVectors(s.In[0], rowSide, matrix, rowTile),
			k.tileVectors(s.In[1], columnSide, matrix, columnTile),
		}
		tile := k.zeroTile(rowSide.perTile*rowSide.length, columnSide.perTile*columnSide.length)
		if t.heads == 1 {
			k.addOuterProducts(s, t, tile, vectors, over, "")
		} else {
			k.forRange("0", integer(t.heads), "1", func(head operand) { k.addOuterProducts(s, t, tile, vectors, over, head) })
		}

		partial = k.advance(partial, matrix, s.Out.Strides[0])
		for i, row := range vectors[0] {
			for j, column := range vectors[1] {
				corner := k.advance(partial, row.number, rowSide.length*s.Out.Strides[1])
				corner = k.advance(corner, column.number, columnSide.length)
				guard := k.both(row.guard, column.guard)
				for n, sums := range tile[i*rowSide.length:][:rowSide.length] {
					k.addTo(guard, corner.plus(n*s.Out.Strides[1]), sums[j*columnSide.length:][:columnSide.length])
				}
			}
		}
	})
}

// addOuterProducts is the loop over the positions, for one head if a matrix has several.
func (k *kernel) addOuterProducts(
	s *Stage, t outerTiling, tile [][]operand, vectors [2][]tileVector, over span, head operand,
) {
	// Few warps fit beside tiles of this size, too few to hide a load from the device's memory.
	const prefetchDistance = 16
	position, last := k.copyOf(b32, over.begin), k.subtract(over.end, "1")
	load := func(side int, c *cursor, ahead *cursor) (elements []operand) {
		u := s.In[side]
		for _, v := range vectors[side] {
			p := v.first
			if head != "" {
				p = k.advance(p, head, u.Strides[0])
			}
			if k.Values[u.Value].Place == InOrder && p.space == readOnly {
				k.emit("prefetch.global.L2", k.address(k.inRow(p, u.Value, ahead)))
			}
			elements = append(elements, k.load(k.inRow(p, u.Value, c), u.Strides[1], t.sides[side].length, k.class)...)
		}
		return elements
	}

	for _, batch := range []int{k.tuning.Unroll, 1} {
		hasBatch := func() operand { return k.less(k.add(position, integer((batch-1)*over.stride)), over.end) }
		k.while(hasBatch, func() {
			loaded := make([][2][]operand, batch)
			for i := range loaded {
				c := &cursor{position: k.add(position, integer(i*over.stride))}
				ahead := &cursor{position: k.minimum(k.add(c.position, integer(prefetchDistance*over.stride)), last)}
				loaded[i] = [2][]operand{load(0, c, ahead), load(1, c, ahead)}
			}
			for _, pair := range loaded {
				k.multiplyAdd(tile, pair[0], pair[1])
			}
			k.emit("add.u32", position, position, integer(batch*over.stride))
		})
	}
}
