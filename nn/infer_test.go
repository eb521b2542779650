package nn_test

import (
	"sync"
	"testing"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/internal/testutil/expect"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

func TestInferFollowsNewGraphsAndWeights(t *testing.T) {
	const width = 6
	for _, kind := range []nn.Kind{nn.KindGCN, nn.KindSAGE, nn.KindGAT} {
		m := expect.Must(nn.NewModel(nn.Settings{Kind: kind, In: width, Layers: []nn.LayerSize{{Out: 8}, {Out: 3}}}, 1))
		forward := func(s *autodiff.Scope) autodiff.Value { return m.Forward(nn.Inference(s), s.Arg(1), s.Graph(0)) }
		specs := []synthetic.Spec{{Nodes: 40, Edges: 200}, {Nodes: 1}, {Nodes: 7, Edges: 9}, {Nodes: 40, Edges: 200}}
		for seed := range uint64(2) {
			for _, name := range m.Store().Names() {
				expect.NoError(t, m.Store().Tensor(name).FillUniform(seed, -1, 1))
			}
			got := make([]*ndarray.Array, len(specs))
			want := make([]*ndarray.Array, len(specs))
			var callers sync.WaitGroup
			for i, spec := range specs {
				g := expect.Must(spec.Graph())
				x := expect.Must(synthetic.Features(ndarray.F32, uint64(i), spec.Nodes, width))
				args := []autodiff.Arg{autodiff.GraphArg(g), autodiff.ArrayArg(x)}
				session := expect.Must(autodiff.Prepare(forward, autodiff.Primal, args)).NewSession()
				want[i] = expect.Must(session.Run(t.Context(), args...))
				callers.Go(func() { got[i] = expect.Must(m.Infer(t.Context(), g, x, 1)) })
			}
			callers.Wait()
			for i := range specs { // The later calls must have left the earlier results alone.
				expect.Close(t, string(kind), got[i], want[i], 1e-5)
			}
		}
	}
}
