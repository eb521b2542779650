// Package exchange is how tests/compare talks to the processes that it times.
// Requests and replies are lines of JSON, and arrays are .npy files in a folder of the case.
package exchange

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/ndarray"
)

// A Request asks a process to prepare a case, or to time the case that it has prepared.
type Request struct {
	Action   string `json:"action"`
	Group    string `json:"group,omitempty"`
	Peer     string `json:"peer,omitempty"`
	Folder   string `json:"folder,omitempty"`
	Kernel   string `json:"kernel,omitempty"`
	Nodes    int    `json:"nodes,omitempty"`
	BFloat   bool   `json:"bfloat,omitempty"`
	Backward bool   `json:"backward,omitempty"`
	// Exports is the folder of the exported models.
	Exports string `json:"exports,omitempty"`
	// A turn lasts for at least so many Seconds and Calls.
	Seconds float64 `json:"seconds,omitempty"`
	Calls   int     `json:"calls,omitempty"`

	// Only Edgewise's process reads the rest. Cora is the folder of that data set, if the case uses it.
	Cora    string `json:"cora,omitempty"`
	Seeds   int    `json:"seeds,omitempty"`
	Threads int    `json:"threads,omitempty"`
	// Form is the way to call a model, and Callers the number of goroutines that do so at once.
	Form    string `json:"form,omitempty"`
	Callers int    `json:"callers,omitempty"`
}

// A Reply answers a [Request].
type Reply struct {
	Error string `json:"error"`
	// Distance is the norm of the difference between a peer's results and ours, relative to the peer's.
	Distance float64   `json:"distance"`
	Seconds  []float64 `json:"seconds"`
	Versions string    `json:"versions"`

	// Only Edgewise's process fills the rest. Repeats is how often a timed call does the work that is reported.
	Nodes   int `json:"nodes"`
	Repeats int `json:"repeats"`
	// Metric names the Score that training reached on the test set.
	Metric string  `json:"metric"`
	Score  float64 `json:"score"`
	// Bytes and Allocations are the garbage of one call.
	Bytes       float64 `json:"bytes"`
	Allocations float64 `json:"allocations"`
}

// Save writes each array to NAME.npy.
func Save(folder string, arrays map[string]*ndarray.Array) error {
	for name, a := range arrays {
		if a.DType() == ndarray.BF16 { // npy has no bfloat16, so its bits travel as integers.
			a = (*ndarray.Array)(strided.Wrap((*strided.Array)(a).Base(), dtype.I16, a.Shape()))
		}
		file, err := os.Create(filepath.Join(folder, name+".npy"))
		if err != nil {
			return err
		}
		if err := cmp.Or(formats.WriteNpy(file, a), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// SaveEdges writes src.npy and dst.npy.
func SaveEdges(folder string, src, dst []int32) error {
	sources, srcErr := ndarray.From(src)
	destinations, dstErr := ndarray.From(dst)
	if err := cmp.Or(srcErr, dstErr); err != nil {
		return err
	}
	return Save(folder, map[string]*ndarray.Array{"src": sources, "dst": destinations})
}

// Load reads NAME.npy.
func Load(folder, name string) (*ndarray.Array, error) {
	file, err := formats.Open(filepath.Join(folder, name+".npy"), formats.Options{})
	if err != nil {
		return nil, err
	}
	a, err := file.Array("")
	return a, cmp.Or(err, file.Close())
}

// LoadGraph reads what [SaveEdges] wrote.
func LoadGraph(folder string, nodes int) (*graph.Graph, error) {
	var ends [2][]int32
	for i, name := range []string{"src", "dst"} {
		a, err := Load(folder, name)
		if err == nil {
			ends[i], err = ndarray.Data[int32](a)
		}
		if err != nil {
			return nil, err
		}
	}
	return graph.New(nodes, ends[0], ends[1])
}

// Int32s returns node numbers in the type that the files hold.
func Int32s(nodes []int) []int32 {
	all := make([]int32, len(nodes))
	for i, node := range nodes {
		all[i] = int32(node)
	}
	return all
}
