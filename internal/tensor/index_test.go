package tensor_test

import (
	"testing"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// Only a damaged model has such an index.
func TestAnIndexOfFloatsIsRefused(t *testing.T) {
	b, rows := tensor.NewBuilder(), tensor.Fixed(3)
	index := tensor.Index{Entries: b.Input("index", tensor.TypesOf(dtype.F32), rows)}
	try := func(build func()) (err error) {
		defer tensor.Catch(&err)
		build()
		return nil
	}
	for _, elements := range []dtype.Type{dtype.F32, dtype.I64} {
		x := b.Input("x", tensor.TypesOf(elements), rows)
		expect.Error(t, try(func() { x.Take(index) }), "want integers")
		expect.Error(t, try(func() { x.Fold(flow.Add, index, rows, 0) }), "want integers")
	}
}
