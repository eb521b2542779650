package exec

import (
	"context"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/matmul"
	"github.com/edgewise/edgewise/internal/core/program"
	"github.com/edgewise/edgewise/internal/core/sched"
)

// product runs a stage that multiplies each edge's vectors by a shared matrix, or by the edge's row of a table.
type product struct {
	batches
	// given holds the matrices, the vectors, and then the operands of the epilogue.
	given       inputs
	matrices    matmul.Matrices
	multipliers []*matmul.Worker

	// A stage whose matrices come unpacked has them in packed, and packedRevision says which revision of them that is.
	packed         *Buffer
	packedRevision uint64
	packsAll       bool
}

// Product is one of the [Stages], for each op that is a product.
func Product(p *pass) error {
	s := p.stage
	given, err := p.bindInputs()
	if err != nil {
		return err
	}
	if s.Op == program.Outer {
		return planOuter(p, given[0].Buffer, given[1].Buffer)
	}

	m := &product{batches: newBatches(p, s.In[0].Value), given: given}
	m.matrices = matmul.Matrices{
		Code: p.productCode(), Type: p.wide, BF16: s.Product.BF16,
		Depth: given[1].width / m.heads, Columns: p.output.width / m.heads,
	}
	if m.heads > 1 && given[0].offsets[1] > 0 {
		m.matrices.Heads = m.heads
	}
	m.provideMultipliers()
	p.addAction(m.multiply)
	p.refits = append(p.refits, m.refitOperands)
	p.releases = append(p.releases, m.releaseOperands)
	if !s.Product.IsPacked {
		return m.planPacking()
	}
	p.before = func(context.Context) error {
		if m.matrices.Base != given[0].base {
			m.matrices.Base = given[0].base
		}
		return nil
	}
	return nil
}

// A Multiplier is an operation that has vector code for its products. Any other operation gets the portable code.
type Multiplier interface {
	ProductCode() *abi.ProductCode
}

func (x *Plan) productCode() *abi.ProductCode {
	if multiplier, hasCode := x.operation.(Multiplier); hasCode {
		return multiplier.ProductCode()
	}
	return nil
}

func (m *product) provideMultipliers() {
	for len(m.multipliers) < m.numWorkers {
		m.multipliers = append(m.multipliers, new(matmul.Worker))
	}
	// A helper may miss the run that has the largest graph, and must not allocate in a later one.
	keyedRows := min(m.keys.Len(), m.piece)
	for i := 0; i < len(m.multipliers) && (keyedRows > 0 || m.matrices.BF16); i++ {
		m.multipliers[i].Reserve(keyedRows)
	}
}

// releaseOperands lets go of the caller's arrays.
func (m *product) releaseOperands() {
	for _, w := range m.multipliers {
		w.Release()
	}
}

// refitOperands reports false if the memory for packing a table has other rows than the table now has.
func (m *product) refitOperands() bool {
	defer m.provideMultipliers()
	for i := 1; i < len(m.given); i++ {
		m.given[i].refitRows(m.pass)
	}
	table := &m.given[0]
	if m.packed != nil && table.height != m.packed.height {
		return false
	}
	if table.value.Axis == abi.Shared {
		return true
	}
	m.sortByKey(table.value)
	// Other edges use other matrices, so from now on all matrices are packed.
	if !m.packsAll {
		m.packsAll = true
		m.packedRevision = 0
	}
	return true
}

func (m *product) multiply(w *worker, t *sched.Task) {
	if t.Begin == t.End {
		return
	}
	form := &m.stage.Product
	p := matmul.Product{
		Rows: t.End - t.Begin, Heads: m.heads, Left: m.rowsOf(1, w, t), Right: &m.matrices,
		Addend: m.rowsOf(form.Addend, w, t), Activation: form.Activation, Slope: form.Slope,
		Gate: m.rowsOf(form.Gate, w, t), Residual: m.rowsOf(form.Residual, w, t),
		Out: matmul.Rows{Base: m.output.row(w, t, t.Begin), Stride: m.output.stride},
	}
	if form.Bias != 0 {
		p.Bias = m.given[form.Bias].base
	}
	if !m.keys.Absent() {
		p.Keys = m.keys.Range(t.Begin, t.End)
	}
	if !m.order.Absent() {
		p.Order = m.order.Range(t.Begin, t.End)
		p.Origin = t.Begin
	}
	m.multipliers[w.number].Multiply(&p)
}

// rowsOf returns a task's rows of one of the stage's inputs. The number 0 stands for an absent operand.
func (m *product) rowsOf(number int, w *worker, t *sched.Task) matmul.Rows {
	in := &m.given[number]
	switch {
	case number == 0:
		return matmul.Rows{}
	case in.rows.Absent():
		return matmul.Rows{Base: in.row(w, t, t.Begin), Stride: in.stride}
	default:
		return matmul.Rows{Base: in.base, Stride: in.stride, Picks: in.rows.Range(t.Begin, t.End)}
	}
}

// planPacking makes a run start by packing the matrices that edges use, unless they are known to be packed.
func (m *product) planPacking() (err error) {
	table := &m.given[0]
	if m.packed, err = m.newBuffer(m.wide, table.height, m.matrices.Bytes()/m.wide.Size()); err != nil {
		return err
	}
	m.matrices.Base = m.packed.base
	const weight = 8 // An element takes about this many times longer to pack than to stream.
	pack := m.overRows(table.height, weight*m.packed.stride)
	pack.addAction(func(_ *worker, t *sched.Task) {
		for key := t.Begin; key < t.End; key++ {
			if m.packsAll || m.keyOffsets.Map(key) < m.keyOffsets.Map(key+1) {
				m.matrices.Pack(key, table.row(nil, nil, key), table.dtype, m.stage.Op == program.Product)
			}
		}
	})
	m.before = func(ctx context.Context) error {
		if table.Revision != 0 && table.Revision == m.packedRevision {
			return nil
		}
		m.packedRevision = 0
		if err := pack.run(ctx, nil, false); err != nil {
			return err
		}
		if !m.isDryRun {
			m.packedRevision = table.Revision
		}
		return nil
	}
	return nil
}
