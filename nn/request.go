package nn

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/core/topology"
	"github.com/edgewise/edgewise/internal/sys/mapped"
	"github.com/edgewise/edgewise/ndarray"
)

// request is a predictor's memory for one prediction at a time.
type request struct {
	*Predictor
	sampler *graph.Sampler
	session *autodiff.Session
	targets []int
	args    []autodiff.Arg

	gathered []float32
	input    strided.Array
	// outer is the first layer's graph, if that reads the features in place.
	outer topology.Graph
	ends  [2]index.Room
}

func (r *request) predict(ctx context.Context, nodes []int) (*ndarray.Array, error) {
	r.targets = append(r.targets[:0], nodes...)
	slices.Sort(r.targets)
	r.targets = slices.Compact(r.targets)
	if err := r.prepareArgs(); err != nil {
		return nil, err
	}
	logits, err := r.session.Run(ctx, r.args...)
	if err != nil {
		return nil, err
	}
	rows := make([]int, len(nodes))
	for i, node := range nodes {
		rows[i], _ = slices.BinarySearch(r.targets, node)
	}
	return ndarray.Take(logits, rows)
}

func (r *request) prepareArgs() (err error) {
	var blocks []graph.Block
	hops, nodes := r.hops, r.targets
	if r.inPlace {
		hops--
	}
	if hops > 0 {
		if blocks, err = r.sampler.Neighbourhood(r.targets, hops); err != nil {
			return err
		}
		nodes = blocks[0].Nodes
	}
	gathered, err := r.gather(nodes)
	if err != nil {
		return err
	}
	r.args = append(r.args[:0], autodiff.ArrayArg(gathered))
	if r.inPlace {
		if err := r.buildOuter(nodes); err != nil {
			return err
		}
		r.args = append(r.args, autodiff.ArrayArg(r.features), autodiff.GraphArg((*graph.Graph)(&r.outer)))
	}
	for _, block := range blocks {
		r.args = append(r.args, autodiff.GraphArg(block.Graph))
		if r.weights == nil {
			continue
		}
		weights, weightsErr := ndarray.Take(r.weights, block.Edges)
		degrees, degreesErr := ndarray.Take(r.degrees, block.Nodes)
		if err := cmp.Or(weightsErr, degreesErr); err != nil {
			return err
		}
		r.args = append(r.args, autodiff.ArrayArg(weights), autodiff.ArrayArg(degrees))
	}
	return nil
}

// buildOuter joins all of the graph's nodes to the given ones, by the edges into those.
func (r *request) buildOuter(nodes []int) error {
	whole := topologyOf(r.graph)
	incoming, count := whole.By(abi.Dst), 0
	for _, node := range nodes {
		count += incoming.Degree(node)
	}
	if r.config.MaxEdges > 0 && count > r.config.MaxEdges {
		return graph.ErrTooManyEdges
	}
	sources, _ := incoming.Stream(abi.Src, index.List{})
	src, dst, edge := r.ends[0].Make(count, whole.Wide()), r.ends[1].Make(count, whole.Wide()), 0
	for v, node := range nodes {
		for p, end := incoming.Offset(node), incoming.Offset(node+1); p < end; p, edge = p+1, edge+1 {
			src.Set(edge, sources.At(p))
			dst.Set(edge, v)
		}
	}
	r.outer.Refill(whole.Count(abi.Src), len(nodes), src, dst, true)
	return nil
}

func (r *request) gather(nodes []int) (_ *ndarray.Array, err error) {
	if !isPlainF32(r.features) {
		rows, err := ndarray.Take(r.features, nodes)
		if err != nil {
			return nil, err
		}
		return asF32("the neighbourhood's features", rows)
	}
	defer mapped.Arm().Catch(&err)
	all, width := elements[float32](r.features), dim(r.features, 1)
	r.gathered = slices.Grow(r.gathered[:0], len(nodes)*width+1) // Even an empty array needs an address.
	for _, node := range nodes {
		r.gathered = append(r.gathered, all[node*width:][:width]...)
	}
	r.input.Rebind(unsafe.Pointer(unsafe.SliceData(r.gathered)), dtype.F32, []int{len(nodes), width})
	return (*ndarray.Array)(&r.input), nil
}
