package nn

import (
	"errors"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/ndarray"
)

// GIN is PyG's GINConv, or its GINEConv if it comes from [NewGINE]. Its tensors
// are eps, and with an EdgeIn lin.weight and lin.bias. PyG has the network's under "nn".
type GIN struct {
	store     *Store
	eps       *ndarray.Array
	config    GINConfig
	withEdges bool
	edge      Linear
}

// GINConfig describes a [GIN].
type GINConfig struct {
	// Network is applied to (1 + eps)·x + the sum of the messages.
	Network  func(*Scope, autodiff.Value) autodiff.Value
	Eps      float64
	TrainEps bool
	// EdgeIn, if set, makes GINE map edge features of that width to In, the width of the nodes'.
	In, EdgeIn int
}

// NewGIN adds the layer's tensors to the store.
func NewGIN(store *Store, c GINConfig) GIN {
	if c.Network == nil {
		store.fail("", errors.New("the GIN has no Network"))
	}
	if c.TrainEps {
		return GIN{store: store, config: c, eps: store.filled("eps", c.Eps, 1)}
	}
	return GIN{store: store, config: c, eps: store.buffer("eps", c.Eps, 1)}
}

// NewGINE is [NewGIN] for the message relu(source + edge).
func NewGINE(store *Store, c GINConfig) GIN {
	l := NewGIN(store, c)
	if l.withEdges = true; c.EdgeIn != 0 {
		l.edge = NewLinear(store.Sub("lin"), LinearConfig{In: c.EdgeIn, Out: c.In})
	}
	return l
}

// Forward takes edge features if the layer is a GINE.
func (l GIN) Forward(s *Scope, in Input) autodiff.Value {
	if !s.ready(l.store) {
		return autodiff.Value{}
	}
	s.checkEdge(in, l.withEdges)
	message := autodiff.Src(in.Src)
	if l.withEdges {
		if l.config.EdgeIn != 0 {
			in.Edge = l.edge.Forward(s, in.Edge)
		}
		message = autodiff.Edge(autodiff.Apply(in.Graph, autodiff.Add(message, autodiff.Edge(in.Edge))).ReLU())
	}
	capture, one := s.State, autodiff.Scalar(1)
	if l.config.TrainEps {
		capture = s.Param
	}
	sum := autodiff.Reduce(in.Graph, edgewise.Sum, message)
	return l.config.Network(s, autodiff.ScaledAdd(capture(l.eps).Add(one), in.dst(), one, sum))
}
