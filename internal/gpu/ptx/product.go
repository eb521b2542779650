package ptx

// This file has the stage that multiplies rows by a matrix. A thread holds a tile of the result in registers.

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
	tiles, _ := k.divide(k.add(k.count, integer(height-1)), height)

	k.forItems(tiles, columns, 1, 1, func(items []item) {
		head, column := k.divide(items[0].column, perHead)
		matrix := k.advance(k.firstRow(matrices.Value).plus(matrices.Offset), head, matrices.Strides[0])
		matrix = k.advance(matrix, column, length*matrices.Strides[2])
		first := k.advance(k.firstRow(vectors.Value).plus(vectors.Offset), head, vectors.Strides[0])

		// The rows of a tile lie apart, so that neighbouring tiles read neighbouring rows.
		cursors := make([]*cursor, height)
		guards := make([]operand, height)
		rows := make([]pointer, height)
		for i := range height {
			row := k.add(items[0].row, k.compute(b32, "mul.lo.u32", tiles, integer(i)))
			guards[i] = k.less(row, k.count)
			cursors[i] = k.at(k.minimum(row, k.subtract(k.count, "1")))
			rows[i] = k.inRow(first, vectors.Value, cursors[i])
		}

		tile := k.zeroTile(height, length)
		if s.Addend != nil {
			k.startFrom(k.access(*s.Addend, items[0].column, length), tile, cursors, guards)
		}
		k.multiplyRows(s, tile, rows, matrix)
		w := k.newWriter(s, items[0].column, length)
		for i := range height {
			w.write(guards[i], cursors[i], tile[i])
		}
	})
}

// startFrom loads a tile. A row past the end belongs to another thread, which may be writing it.
func (k *kernel) startFrom(addend access, tile [][]operand, cursors []*cursor, guards []operand) {
	for i, row := range tile {
		k.when(guards[i], func() {
			for j, x := range k.read(addend, cursors[i]) {
				k.emit("mov"+k.class.suffix(), row[j], x)
			}
		})
	}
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
	multiply := func(rows []pointer, from int, factors [][]operand) {
		for i, p := range rows {
			for d, x := range k.load(p.plus(from*vectorStride), vectorStride, len(factors), k.class) {
				k.multiplyAdd(tile[i:], []operand{x}, factors[d])
			}
		}
	}

	// Several steps share the moves of the pointers.
	const mostSteps = 4
	step := vectorBytes / k.Type.Size()
	whole := depth - depth%step
	if whole > 0 {
		steps := gcd(whole/step, mostSteps)
		stride := steps * step
		moving := make([]pointer, len(rows))
		for i, p := range rows {
			moving[i] = k.movable(p, stride*vectorStride)
		}
		ahead := k.movable(matrix, stride*rowStride)
		first := loadMatrix(ahead, step)
		k.forRange("0", integer(whole), integer(stride), func(d operand) {
			present := first
			for n := range steps {
				next := ahead.plus((n + 1) * step * rowStride)
				if n == steps-1 {
					k.moveOn(k.less(d, integer(whole-stride)), ahead, stride*rowStride)
					next = ahead
				}
				loaded := loadMatrix(next, step)
				multiply(moving, n*step, present)
				present = loaded
			}
			for _, p := range moving {
				k.moveOn(always, p, stride*vectorStride)
			}
			for d := range present {
				for j, x := range present[d] {
					k.emit("mov"+k.class.suffix(), first[d][j], x)
				}
			}
		})
	}
	if whole < depth {
		multiply(rows, whole, loadMatrix(matrix.plus(whole*rowStride), depth-whole))
	}
}
