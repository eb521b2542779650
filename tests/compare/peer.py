"""Run and time the peers, answering one JSON request a line on standard input.

Sparse formats are built before the clock starts. Inputs are read from the
files that Edgewise ran on, and results are compared with Edgewise's.
"""

import gc
import json
import sys
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

Forward = Callable[..., Tensor]
Call = Callable[[], Sequence[Tensor]]


class Request(TypedDict, total=False):
    action: str
    peer: str
    folder: str
    kernel: str
    nodes: int
    bfloat: bool
    backward: bool
    seconds: float


class Reply(TypedDict, total=False):
    error: str
    distance: float
    seconds: list[float]
    versions: str


class Problem:
    """A graph and the arrays of one case."""

    def __init__(self, request: Request) -> None:
        self.folder = Path(request["folder"])
        self.kernel = request["kernel"]
        self.nodes = request.get("nodes", 0)
        self.bfloat = request.get("bfloat", False)
        self.backward = request.get("backward", False)
        self.reduce = self.kernel.rsplit("_", 1)[-1]
        if self.nodes:
            self.src, self.dst = self.load("src"), self.load("dst")
        self.operands = self.load_all("operand")
        self.weighted = self.kernel == "u_mul_e_sum"

    def load(self, name: str) -> Tensor:
        """Copy a file into memory from PyTorch's own, aligned allocator."""
        tensor = torch.from_numpy(np.load(self.folder / f"{name}.npy", mmap_mode="r")).clone()
        return tensor.view(torch.bfloat16) if self.bfloat and tensor.dtype == torch.int16 else tensor

    def load_all(self, prefix: str) -> list[Tensor]:
        return [self.load(path.stem) for path in sorted(self.folder.glob(f"{prefix}*.npy"))]

    @cached_property
    def csr(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """Offsets and sources by destination, and the edges' order unless they came sorted."""
        offsets = torch.zeros(self.nodes + 1, dtype=torch.int32)
        offsets[1:] = torch.bincount(self.dst, minlength=self.nodes).cumsum(0)
        if bool((self.dst[1:] >= self.dst[:-1]).all()):
            return offsets, self.src, None
        order = torch.argsort(self.dst, stable=True)
        return offsets, self.src[order], order

    def values(self) -> Tensor:
        """The entries of the adjacency matrix."""
        if self.weighted:
            return self.operands[1].detach().view(-1)
        return torch.ones(len(self.src), dtype=self.operands[0].dtype)

    def matrix(self) -> Tensor:
        offsets, sources, _ = self.csr
        if self.backward:  # With 32-bit indices, PyTorch's gradient is wrong on the larger graphs.
            offsets, sources = offsets.long(), sources.long()
        return torch.sparse_csr_tensor(offsets, sources, self.values(), (self.nodes, self.nodes))

    def distance(self, results: Sequence[Tensor]) -> float:
        """The largest relative distance from Edgewise's results, taken a block at a time."""
        worst = 0.0
        for number, result in enumerate(results):
            ours = np.load(self.folder / f"result{number}.npy", mmap_mode="r").reshape(-1)
            theirs = (result.values() if result.is_sparse_csr else result).detach().reshape(-1)
            if self.kernel == "build":  # SciPy merges parallel edges, so compare the numbers of edges.
                theirs = theirs.double().sum().reshape(1)
            if len(ours) != len(theirs):
                raise ValueError(f"result {number} has {len(theirs)} elements, Edgewise's has {len(ours)}")
            difference = size = 0.0
            for start in range(0, len(ours), 1 << 22):
                block = torch.from_numpy(ours[start : start + (1 << 22)].copy())
                block = (block.view(torch.bfloat16) if self.bfloat else block).float()
                # DGL's max leaves -Inf in a row without edges, where the others put 0.
                other = theirs[start : start + len(block)].float().nan_to_num(nan=torch.nan, neginf=0.0)
                difference += float((other - block).square().sum())
                size += float(block.square().sum())
            relative = (difference / size) ** 0.5
            worst = max(worst, relative if np.isfinite(relative) else 1.0)
        return worst


def fbgemm(p: Problem) -> tuple[Forward, list[Tensor]]:
    offsets, sources, order = p.csr

    def forward(x: Tensor, w: Tensor | None = None) -> Tensor:
        if w is not None:
            # Edge data comes in the user's order, so permuting it is part of the call.
            w = w.view(-1) if order is None else w.view(-1).index_select(0, order)
        return torch.nn.functional.embedding_bag(
            sources, x, offsets, mode=p.reduce, per_sample_weights=w, include_last_offset=True
        )

    return forward, p.operands


def pytorch(p: Problem) -> tuple[Forward, list[Tensor]]:
    if p.kernel == "matmul":
        out = p.load("result0").zero_()
        return lambda x, y: torch.mm(x, y, out=out), p.operands
    matrix = p.matrix()
    if p.kernel == "u_dot_v":
        return lambda x, y: torch.sparse.sampled_addmm(matrix, y, x.T, beta=0), p.operands
    reduce = "amax" if p.reduce == "max" else p.reduce
    if p.weighted:
        return lambda x, a: torch.sparse.mm(a, x, reduce), [p.operands[0], matrix]
    return lambda x: torch.sparse.mm(matrix, x, reduce), p.operands


def mkl(p: Problem) -> tuple[Forward, list[Tensor]]:
    matrix = p.matrix()
    return lambda x: matrix @ x, p.operands[:1]


def torch_sparse(p: Problem) -> tuple[Forward, list[Tensor]]:
    from torch_sparse import SparseTensor, matmul

    offsets, sources, _ = p.csr
    values = p.values().clone() if p.weighted else None
    matrix = SparseTensor(
        rowptr=offsets.long(), col=sources.long(), value=values, sparse_sizes=(p.nodes, p.nodes), is_sorted=True
    )
    if p.backward:
        matrix.fill_cache_()
    operands = p.operands[:1] if values is None else [p.operands[0], values]
    return lambda x, _values=None: matmul(matrix, x, p.reduce), operands


def scipy(p: Problem) -> tuple[Forward, list[Tensor]]:
    from scipy import sparse

    shape = (p.nodes, p.nodes)
    if p.kernel == "build":
        coo = sparse.coo_array((np.ones(len(p.src), np.float32), (p.dst.numpy(), p.src.numpy())), shape)
        return lambda: torch.from_numpy(coo.tocsr().data), []
    offsets, sources, _ = p.csr
    matrix = sparse.csr_array((p.values().numpy(), sources.numpy(), offsets.numpy()), shape)
    return lambda x: torch.from_numpy(matrix @ x.numpy().reshape(-1)), p.operands[:1]


def numpy(p: Problem) -> tuple[Forward, list[Tensor]]:
    result = p.load("result0").zero_()
    x, y, out, scaled = (a.numpy() for a in [*p.operands, result, result.clone()])
    a, b = np.float32(0.9), np.float32(0.1)

    def matmul() -> Tensor:
        np.matmul(x, y, out=out)
        return result

    def scaled_add() -> Tensor:
        np.add(np.multiply(x, a, out=out), np.multiply(y, b, out=scaled), out=out)
        return result

    return matmul if p.kernel == "matmul" else scaled_add, []


def dgl(p: Problem) -> tuple[Forward, list[Tensor]]:
    from dgl import graph, ops

    g = graph((p.src, p.dst), num_nodes=p.nodes)
    g.create_formats_()

    def attention(src_score: Tensor, dst_score: Tensor, value: Tensor) -> Tensor:
        score = torch.nn.functional.leaky_relu(ops.u_add_v(g, src_score, dst_score), 0.2)
        return ops.u_mul_e_sum(g, value, ops.edge_softmax(g, score))

    if p.kernel == "additive_attention":
        return attention, p.operands
    return lambda *operands: getattr(ops, p.kernel)(g, *operands), p.operands


PEERS = {"FBGEMM": fbgemm, "PyTorch": pytorch, "MKL": mkl, "torch_sparse": torch_sparse, "DGL": dgl}
PEERS |= {"SciPy": scipy, "NumPy": numpy}


def prepare(p: Problem, peer: str) -> Call:
    """Return the call to time. For gradients it is the backward pass alone."""
    forward, operands = PEERS[peer](p)
    if not p.backward:
        return lambda: [forward(*operands)]
    out, grad_out = forward(*[operand.requires_grad_() for operand in operands]), p.load("grad_out")
    # No gradient flows from a row without edges, but DGL's max would send it to node 0.
    grad_out[p.csr[0].diff() == 0] = 0
    return lambda: torch.autograd.grad(out, operands, grad_out, retain_graph=True)


def repeat(call: Call, limit: float) -> list[float]:
    times: list[float] = []
    begun = time.perf_counter()
    while not times or time.perf_counter() - begun < limit:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def versions() -> str:
    wanted = {"torch", "dgl", "torch_sparse", "torch-sparse", "scipy", "numpy"}
    return ", ".join(sorted({f"{d.name} {d.version}" for d in metadata.distributions() if d.name in wanted}))


class Server:
    def __init__(self) -> None:
        self.problem: Problem | None = None
        self.calls: dict[str, Call] = {}

    def answer(self, request: Request) -> Reply:
        match request["action"]:
            case "versions":
                return {"versions": versions()}
            case "prepare":
                self.problem = self.problem or Problem(request)
                call = self.calls[request["peer"]] = prepare(self.problem, request["peer"])
                return {"distance": self.problem.distance(call())}
            case "time":
                return {"seconds": repeat(self.calls[request["peer"]], request["seconds"])}
            case _:
                self.problem, self.calls = None, {}
                gc.collect()
                return {}


def main() -> None:
    server = Server()
    gc.disable()
    for line in sys.stdin:
        try:
            reply = server.answer(json.loads(line))
        except (RuntimeError, ValueError, NotImplementedError) as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
