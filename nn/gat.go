package nn

import (
	"cmp"
	"fmt"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/ndarray"
)

// GAT is PyG's GATConv. Its tensors are lin.weight (or lin_src.weight and
// lin_dst.weight), att_src, att_dst and bias, and with edge features lin_edge.weight and att_edge.
//
// A self-loop gets the mean of its node's edge features. A bipartite graph gets no loops, unless it is a block.
type GAT struct {
	config                  GATConfig
	src, dst, edge          Linear
	attSrc, attDst, attEdge *ndarray.Array
	bias                    *ndarray.Array
	// eye is the identity over the heads, in the shape (heads, 1, heads).
	eye *ndarray.Array
}

// GATConfig describes a [GAT].
type GATConfig struct {
	// DstIn, if set, gives the destinations weights of their own. EdgeIn is the width of any edge features.
	In, DstIn, EdgeIn int
	// Out is the width of each head. The default is one head.
	Out, Heads int
	// MeanHeads averages the heads, like concat=False.
	MeanHeads bool
	// Dropout applies to the attention weights. Slope is 0.2 by default.
	Dropout, Slope      float64
	NoSelfLoops, NoBias bool
	// ZeroSlope makes a Slope of 0 mean 0.
	ZeroSlope bool
}

// NewGAT adds the layer's tensors to the store.
func NewGAT(store *Store, c GATConfig) GAT {
	c.Heads = cmp.Or(c.Heads, 1)
	if !c.ZeroSlope {
		c.Slope = cmp.Or(c.Slope, defaultSlope)
	}
	if valid := c.Dropout >= 0 && c.Dropout <= 1; !valid {
		store.fail("", fmt.Errorf("the dropout rate is %v, want from 0 to 1", c.Dropout))
	}
	l := GAT{config: c, attSrc: store.glorot("att_src", 1, c.Heads, c.Out), attDst: store.glorot("att_dst", 1, c.Heads, c.Out)}
	width := c.Heads * c.Out
	if c.DstIn == 0 {
		l.src = newProjection(store.Sub("lin"), c.In, width)
		l.dst = l.src
	} else {
		l.src, l.dst = newProjection(store.Sub("lin_src"), c.In, width), newProjection(store.Sub("lin_dst"), c.DstIn, width)
	}
	if c.EdgeIn != 0 {
		l.edge, l.attEdge = newProjection(store.Sub("lin_edge"), c.EdgeIn, width), store.glorot("att_edge", 1, c.Heads, c.Out)
	}
	if c.MeanHeads {
		width = c.Out
	}
	if !c.NoBias {
		l.bias = store.filled("bias", 0, width)
	}
	if store.Err() == nil {
		var err error
		l.eye, err = identity(store.all.dtype, c.Heads)
		store.fail("", err)
	}
	return l
}

func identity(t ndarray.DType, n int) (*ndarray.Array, error) {
	eye, err := ndarray.Zeros(ndarray.F64, n, 1, n)
	if err != nil {
		return nil, err
	}
	for i := range n {
		elements[float64](eye)[i*n+i] = 1
	}
	return eye.Convert(t)
}

// Forward takes edge features if the layer has an EdgeIn.
func (l GAT) Forward(s *Scope, in Input) autodiff.Value {
	if !s.ready(l.src.store) {
		return autodiff.Value{}
	}
	c := l.config
	s.checkEdge(in, c.EdgeIn != 0)
	h := l.src.project(s, in.Src)
	var srcScores, dstScores autodiff.Value
	if given(in.Dst) || c.DstIn != 0 {
		srcScores, dstScores = h.MatMul(l.scoring(s, l.attSrc)), l.scoreOnly(s, in.dst(), l.dst, l.attDst)
	} else {
		both := h.MatMul(autodiff.Concat(1, l.scoring(s, l.attSrc), l.scoring(s, l.attDst)))
		srcScores, dstScores = both.Slice(1, 0, c.Heads), in.Graph.DstRows(both).Slice(1, c.Heads, 2*c.Heads)
	}
	g, score := in.Graph, autodiff.Additive(srcScores, dstScores, c.Slope)
	if !c.NoSelfLoops {
		g = g.WithSelfLoops()
	}
	if c.EdgeIn != 0 {
		bias := l.scoreOnly(s, in.Edge.Reshape(-1, c.EdgeIn), l.edge, l.attEdge)
		if !c.NoSelfLoops {
			bias = withLoops(in.Graph, bias, meanOfOthers)
		}
		score = score.WithBias(bias)
	}
	if s.training && c.Dropout > 0 {
		score = score.WithDropout(c.Dropout, s.nextMask())
	}

	heads := autodiff.Attend(g, score, h.Reshape(-1, c.Heads, c.Out))
	if c.MeanHeads {
		return s.addBias(heads.Mean(1), l.bias)
	}
	return s.addBias(heads.Reshape(-1, c.Heads*c.Out), l.bias)
}

// scoring is a block-diagonal matrix, so that one product scores all heads.
func (l GAT) scoring(s *Scope, att *ndarray.Array) autodiff.Value {
	return s.Param(att).Reshape(l.config.Heads, l.config.Out, 1).Mul(s.State(l.eye)).Reshape(-1, l.config.Heads)
}

// scoreOnly spares rows that only score a projection to their full width.
func (l GAT) scoreOnly(s *Scope, x autodiff.Value, lin Linear, att *ndarray.Array) autodiff.Value {
	return x.MatMul(lin.matrix(s).MatMul(l.scoring(s, att)))
}
