// Package ondevice runs the command's kernels and models on a GPU, for arrays that lie on the host.
package ondevice

import (
	"github.com/edgewise/edgewise/cuda"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/gpu/executor"
	"github.com/edgewise/edgewise/ndarray"
)

// GPU is a workload.Device. What it uploads stays on the device until that is closed.
type GPU struct {
	*cuda.Device
	graphs map[*graph.Graph]*cuda.Graph
}

// Open returns the first GPU that CUDA_VISIBLE_DEVICES leaves.
func Open() (*GPU, error) {
	d, err := cuda.Open(0)
	if err != nil {
		return nil, err
	}
	return New(d), nil
}

// New returns the GPU of an open device.
func New(d *cuda.Device) *GPU { return &GPU{d, map[*graph.Graph]*cuda.Graph{}} }

func (d *GPU) String() string { return d.Name() }

// UncachedBytes implements workload.Device. The caches grow with the number of multiprocessors.
func (d *GPU) UncachedBytes() int {
	const bytesEach = 4 << 20
	return (*executor.Handle)(d.Device).Device().Multiprocessors * bytesEach
}

// graph uploads each only once.
func (d *GPU) graph(host *graph.Graph) (_ *cuda.Graph, err error) {
	if d.graphs[host] == nil {
		d.graphs[host], err = d.UploadGraph(host)
	}
	return d.graphs[host], err
}

// uploadAll keeps a nil as it is.
func (d *GPU) uploadAll(arrays ...*ndarray.Array) (uploaded []*cuda.Array, err error) {
	uploaded = make([]*cuda.Array, len(arrays))
	for i := 0; i < len(arrays) && err == nil; i++ {
		if arrays[i] != nil {
			uploaded[i], err = d.Upload(arrays[i])
		}
	}
	return uploaded, err
}
