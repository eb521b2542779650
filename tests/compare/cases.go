package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edgewise/edgewise/internal/core/abi"
	"github.com/edgewise/edgewise/internal/workload"
	"github.com/edgewise/edgewise/internal/workload/exchange"
	"github.com/edgewise/edgewise/internal/workload/synthetic"
	"github.com/edgewise/edgewise/ndarray"
)

// peer is a library to compare with, and the process that runs it.
type peer struct {
	name string
	process
	// export ends the name of the file that the peer runs, if it needs one.
	export string
}

func inTorch(name string) peer { return peer{name: name, process: process{env: "torch"}} }

var (
	fbgemm      = inTorch("FBGEMM")
	pytorch     = inTorch("PyTorch")
	mkl         = inTorch("MKL")
	torchSparse = inTorch("torch_sparse")
	graphBLAS   = inTorch("GraphBLAS")
	scipy       = inTorch("SciPy")
	numpy       = inTorch("NumPy")
	pandas      = inTorch("pandas")
	dgl         = peer{name: "DGL", process: process{env: "dgl"}}
	// PyG takes its graph as pairs, as a SparseTensor, or from its neighbour sampler.
	pyg, pygSparse, pygSampler = inTorch("PyG"), inTorch("PyG sparse"), inTorch("PyG sampler")
	// torch.compile takes PyG's own scatter, or else stops at segment_csr.
	pygCompiled, pygCompiledCSR = inTorch("PyG compiled"), inTorch("PyG compiled, CSR")
	// Our trainer multiplies only the nonzero features, so PyG may too. Its GraphSAGE cannot.
	pygSparseFeatures = inTorch("PyG sparse features")
	// Autocast multiplies in bfloat16.
	pygAutocast       = inTorch("PyG autocast")
	pygSparseAutocast = inTorch("PyG sparse autocast")

	// On a small graph, a peer may be faster with one thread.
	pygSerial  = peer{name: "PyG, one thread", process: process{env: "torch", isSerial: true}}
	aoti       = peer{"AOTInductor", pyg.process, "aoti.pt2"}
	aotiSerial = peer{"AOTInductor, one thread", pygSerial.process, "serial.aoti.pt2"}
	onnx       = peer{"ONNX Runtime", process{env: "torch", isONNX: true}, "onnx"}
	onnxSerial = peer{"ONNX Runtime, one thread", pygSerial.process, "onnx"}

	everyone = []peer{fbgemm, pytorch, mkl, torchSparse, graphBLAS, dgl}
	// MKL's product only sums. GraphBLAS has no mean, no gradients and no bfloat16.
	reducers = []peer{fbgemm, pytorch, torchSparse, dgl}
	maxima   = append([]peer{graphBLAS}, reducers...)
	// torch_sparse accumulates bfloat16 in bfloat16, and fails the check of results on a dense graph.
	wideSums = []peer{fbgemm, pytorch, dgl}
)

// benchCase is a row of the table.
type benchCase struct {
	// isHeavy makes each peer take all its turns alone with us, since memory would not hold them all.
	isHeavy bool
	name    string
	workload.Case
	peers []peer
	// extra cases are left out of the overall means.
	extra bool
	// unsorted cases take the edges in random order.
	unsorted bool
	// shapes holds those of a dense case's operands and result.
	shapes [][]int

	// prepare returns the call to time, and leaves its inputs and results in the folder.
	prepare func(ctx context.Context, a *arena, c benchCase, folder string) (call func() error, nodes int, err error)
	// delegate takes the place of prepare in a case that runs in the contestant's process.
	delegate func(ctx context.Context, a *arena, c benchCase, folder string) (exchange.Reply, error)
	// script is the peers' module.
	script                  string
	needsCora, weighsMemory bool
	// tolerance, if set, is how far a peer's results may lie from ours, relative to their norm.
	tolerance float64
	// turn and calls, if set, are the least time and the least number of calls in a contestant's turn.
	turn  time.Duration
	calls int

	// forms take the place of prepare in a case with requests, which have about so many nodes.
	forms []form
	nodes int
	// isDetailed adds the garbage of each form and the time of each peer to the report.
	isDetailed bool
	// row and column, if set, place the case in its group's grid.
	row, column string
}

func (c benchCase) turnLength() time.Duration { return cmp.Or(c.turn, 120*time.Millisecond) }

// checkDistance fails if a contestant's results lie too far from ours.
func (c benchCase) checkDistance(name string, distance float64) error {
	// A peer may break a tie differently, or accumulate in bfloat16.
	tolerance := cmp.Or(c.tolerance, 1e-3)
	if c.DType == ndarray.BF16 {
		tolerance = bf16Tolerance
	}
	if distance > tolerance {
		return fmt.Errorf("%s's result differs from ours by %.2g of its norm", name, distance)
	}
	return nil
}

const bf16Tolerance = 5e-2

// isLargeOn reports whether the peers should end after the case, since they never give memory back.
func (c benchCase) isLargeOn(spec synthetic.Spec) bool {
	const manyBytes = 256 << 20
	rowBytes := max(c.Heads, 1) * c.Width * c.DType.Size()
	storesMessages := c.ScalarRHS || c.Heads > 0 || c.Pass != abi.Forward
	return spec.Nodes*rowBytes > manyBytes || storesMessages && spec.Edges*rowBytes > 4*manyBytes
}

// group is a table of cases that bring their own inputs.
type group struct {
	// name selects the group on the command line.
	name          string
	title, script string
	cases         []benchCase
	// columns, if set, take the place of the one that compares us with the fastest peer.
	columns []column
	// hasMean adds the geometric mean of each column, and its weakest cell.
	hasMean bool
	// alsoWithout, if set, starts the names of peers without which those two rows are given again.
	alsoWithout string
}

// A column compares one of our contestants with another contestant, or else with the fastest peer.
type column struct{ title, contestant, against string }

// kernelGroup is the name that selects the kernels, which run on each of the graphs.
const kernelGroup = "kernels"

func groups() []group {
	return []group{
		requestGroup(), callerGroup(), plainGroup(), autocastGroup(), gradientGroup(),
		{name: "dense", title: "Dense operations, in f32", script: "kernels", cases: denseCases},
		messageGroup(abi.Forward, "forward"), messageGroup(abi.GradBoth, "backward"),
		modelGroup(), exportedGroup(), threeLayerGroup(), reorderGroup(), trainingGroup(), fileGroup, commandGroup,
	}
}

// buildGraph stands for graph.New in place of a kernel.
const buildGraph = "build"

func copySum(width int, t ndarray.DType) workload.Case {
	return workload.Case{Kernel: "copy_u_sum", Width: width, DType: t}
}

func weightedSum(heads, width int, pass abi.Pass) workload.Case {
	return workload.Case{Kernel: "u_mul_e_sum", Heads: heads, Width: width, ScalarRHS: true, Pass: pass}
}

// casesAt has the peers that are fastest at some width.
func casesAt(widths string) (all []benchCase, err error) {
	for word := range strings.SplitSeq(widths, ",") {
		width, err := strconv.Atoi(word)
		if err != nil || width < 1 {
			return nil, fmt.Errorf("-widths has %q, want a number from 1", word)
		}
		all = append(all, benchCase{name: "copy_u_sum, " + word, Case: copySum(width, ndarray.F32), peers: []peer{fbgemm, mkl, dgl}})
	}
	return all, nil
}

var cases = []benchCase{
	{name: "copy_u_sum, 16", Case: copySum(16, ndarray.F32), peers: everyone},
	{name: "copy_u_sum, 64", Case: copySum(64, ndarray.F32), peers: everyone},
	{name: "copy_u_sum, 100", Case: copySum(100, ndarray.F32), peers: everyone},
	{name: "copy_u_sum, 256", Case: copySum(256, ndarray.F32), peers: everyone},
	{name: "copy_u_mean, 64", Case: workload.Case{Kernel: "copy_u_mean", Width: 64}, peers: reducers},
	{name: "copy_u_max, 64", Case: workload.Case{Kernel: "copy_u_max", Width: 64}, peers: maxima},
	{name: "u_mul_e_sum, 64 × scalar", Case: weightedSum(0, 64, abi.Forward), peers: everyone},
	{name: "u_mul_e_sum, [8,16] × [8,1]", Case: weightedSum(8, 16, abi.Forward), peers: []peer{dgl}},
	{name: "u_dot_v, 64", Case: workload.Case{Kernel: "u_dot_v", Width: 64}, peers: []peer{pytorch, dgl}},
	{name: "edge softmax, 8 heads", Case: workload.Case{Kernel: workload.Softmax, Width: 8}, peers: []peer{dgl}},
	{name: "u_mul_e_sum, 64 × scalar, both gradients", Case: weightedSum(0, 64, abi.GradBoth), peers: reducers},
	{name: "copy_u_max, 64, gradient", Case: workload.Case{Kernel: "copy_u_max", Width: 64, Pass: abi.GradLHS}, peers: reducers},
	{name: "copy_u_sum, 64, f64", Case: copySum(64, ndarray.F64), peers: everyone},
	{name: "copy_u_sum, 64, bf16", Case: copySum(64, ndarray.BF16), peers: wideSums},
	{name: "additive attention, 8 × 16", Case: workload.Case{Kernel: workload.AdditiveAttention, Heads: 8, Width: 16}, peers: []peer{dgl}},

	{name: "u_mul_e_sum, 1 (PageRank)", Case: weightedSum(0, 1, abi.Forward), peers: []peer{scipy, graphBLAS}, extra: true},
	{name: "graph from unsorted edges", Case: workload.Case{Kernel: buildGraph}, peers: []peer{scipy}, extra: true, unsorted: true},
	{name: "copy_u_sum, 1", Case: copySum(1, ndarray.F32), peers: everyone, extra: true},
	{name: "copy_u_sum, 7", Case: copySum(7, ndarray.F32), peers: everyone, extra: true},
	{name: "copy_u_sum, 41", Case: copySum(41, ndarray.F32), peers: everyone, extra: true},
	{name: "copy_u_sum, 602", Case: copySum(602, ndarray.F32), peers: []peer{fbgemm, mkl, dgl}, extra: true},
	{name: "u_mul_e_sum, 64 × scalar, unsorted edges", Case: weightedSum(0, 64, abi.Forward), peers: []peer{fbgemm, dgl}, extra: true, unsorted: true},
}
