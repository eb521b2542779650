package train

import (
	"cmp"
	"math"
	"slices"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/signature"
	"github.com/edgewise/edgewise/internal/sys/memory"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// A feeder has the memory of one batch. With two, the next batch is made while the model learns from this one.
type feeder struct {
	batcher
	problem *Problem
	// sparse is set if one input is best taken as its nonzero entries.
	sparse *sparseInput
	// isLookedUp marks the inputs whose rows the model reads in the data set itself.
	isLookedUp []bool
	// buffers has a buffer for each input.
	buffers []binding.Buffer
}

// feed gathers a batch's inputs.
func (f *feeder) feed(b *batch) (given model.Batch, err error) {
	p := f.problem
	given.Targets = b.targets
	switch {
	case b.rows != nil:
		given.Rows, err = ndarray.From(dataset.Recast[int64](b.rows))
	case b.Src != nil && !p.decodes():
		given.Pairs, err = binding.PairArray(b.Src, b.Dst)
	}
	if err != nil {
		return given, err
	}

	var arguments []workload.Argument
	for i, in := range p.data.Inputs {
		switch {
		case f.sparse != nil && f.sparse.input == i:
			given.Sparse, err = f.sparse.rows(b.Nodes[in.Rows.Of])
		case f.isLookedUp[i] && b.Nodes[in.Rows.Of] != nil:
			lookup := model.Lookup{Name: in.Name, Table: p.data.Table(i)}
			lookup.Rows, err = f.buffers[i].Numbers(b.Nodes[in.Rows.Of])
			given.Lookups = append(given.Lookups, lookup)
		default:
			var argument workload.Argument
			argument, err = p.data.Argument(i, &b.Batch, &f.buffers[i])
			arguments = append(arguments, argument)
		}
		if err != nil {
			return given, err
		}
	}
	given.Inputs = workload.Inputs(arguments)
	return given, nil
}

// findLookups marks the nodes' features that a sample need not copy.
func (p *Problem) findLookups(isSampled bool) []bool {
	marks := make([]bool, len(p.data.Inputs))
	for i, in := range p.data.Inputs {
		isOnNodes := in.Rows.Place == signature.Nodes && p.data.Table(i) != nil
		marks[i] = isSampled && isOnNodes && p.model.TakesLookup(in.Name)
	}
	return marks
}

// sparseInput holds the nonzero entries of a matrix of features, row by row.
type sparseInput struct {
	input   int
	name    string
	offsets []int
	columns []int32
	values  []float32
	// whole has all rows.
	whole *model.Sparse
}

// findSparse returns the first input that has few entries and that the model can take so, or nil.
func (p *Problem) findSparse() (*sparseInput, error) {
	for i, in := range p.data.Inputs {
		c := p.data.Column(i)
		if c == nil || in.Rows.Place != signature.Nodes {
			continue
		}
		s := sparseOf(c.Values)
		if s == nil || !p.model.TakesSparse(in.Name) {
			continue
		}
		s.input, s.name = i, in.Name
		whole, err := s.rows(dataset.UpTo(c.NumRows()))
		s.whole = whole
		return s, err
	}
	return nil, nil
}

// sparseOf returns nil unless the entries are few enough to pay.
func sparseOf(features *ndarray.Array) *sparseInput {
	const oneIn = 8
	const bytesPerEntry = 48 // Its place and value, in lists that grow.
	all, err := ndarray.Data[float32](features)
	most := min(len(all)/oneIn, math.MaxInt32-1)
	dims := features.Shape()
	if cmp.Or(err, memory.Check(most, bytesPerEntry)) != nil || len(dims) != 2 || len(all) == 0 {
		return nil // The dense features serve as well.
	}
	s := &sparseInput{offsets: []int{0}}
	for row := range slices.Chunk(all, dims[1]) {
		for column, x := range row {
			if x != 0 {
				s.columns = append(s.columns, int32(column))
				s.values = append(s.values, x)
			}
		}
		if len(s.values) > most {
			return nil
		}
		s.offsets = append(s.offsets, len(s.values))
	}
	return s
}

// rows returns some, counted within the list, or all without one.
func (s *sparseInput) rows(list []int) (*model.Sparse, error) {
	if list == nil {
		return s.whole, nil
	}
	count := 0
	for _, row := range list {
		count += s.offsets[row+1] - s.offsets[row]
	}
	places := make([]int32, 2*count)
	values := make([]float32, 0, count)
	for place, row := range list {
		first, end := s.offsets[row], s.offsets[row+1]
		copy(places[count+len(values):], s.columns[first:end])
		for entry := range end - first {
			places[len(values)+entry] = int32(place)
		}
		values = append(values, s.values[first:end]...)
	}

	entries := &model.Sparse{Name: s.name, NumRows: len(list)}
	var placesErr, valuesErr error
	entries.Places, placesErr = ndarray.From(places, 2, count)
	entries.Values, valuesErr = ndarray.From(values)
	return entries, cmp.Or(placesErr, valuesErr)
}
