package papers

import (
	"testing"

	"github.com/edgewise/edgewise/examples/papers/kernels"
	"github.com/edgewise/edgewise/internal/testutil/direct"
)

func TestKernelsMeanWhatTheirFunctionsDo(t *testing.T) {
	p := direct.Package[*kernels.Graph, kernels.Option]{
		NewBipartite: kernels.NewBipartite[int], Heads: kernels.Heads, Threads: kernels.Threads,
	}
	for name, c := range map[string]direct.Case{
		"GATv2": direct.Of("softmax oa ua va sa", GATv2, kernels.GATv2[float64], kernels.GATv2Grad[float64]),
		"Transformer": direct.Of("softmax oa ua ua va ea", Transformer, kernels.Transformer[float64],
			kernels.TransformerGrad[float64]),
		"Crystal": direct.Of("sum oa ua ua va va", Crystal, kernels.Crystal[float64],
			kernels.CrystalGrad[float64]),
		"SchNet": direct.Of("sum oa ua u3 v3 sb sab p", SchNet, kernels.SchNet[float64],
			kernels.SchNetGrad[float64]),
		"RGCN": direct.Of("mean oa ub lab", RGCN, kernels.RGCN[float64, int], kernels.RGCNGrad[float64, int]),
		"DistMult": direct.Of("none ua la va r", DistMult, kernels.DistMult[float64, int],
			kernels.DistMultGrad[float64, int]),
		"RotatE": direct.Of("none ua ua la va va r", RotatE, kernels.RotatE[float64, int],
			kernels.RotatEGrad[float64, int]),
		"Poincare": direct.Of("none ua va r", Poincare, kernels.Poincare[float64], kernels.PoincareGrad[float64]),
		"PowerMean": direct.Of("mean oa ua ea s", PowerMean, kernels.PowerMean[float64],
			kernels.PowerMeanGrad[float64]),
		"PNA": direct.Of("mean,min,max oa ua va", PNA, kernels.PNA[float64], kernels.PNAGrad[float64]),
		"LennardJones": direct.Of("sum u3 v3 p p r3", LennardJones, kernels.LennardJones[float64],
			kernels.LennardJonesGrad[float64]),
	} {
		t.Run(name, func(t *testing.T) { p.Check(t, c) })
	}
}
