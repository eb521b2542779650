"""The peers' kernels. Sparse formats are built before the clock starts."""

import numpy as np
import torch
from problem import Call, Forward, Problem
from torch import Tensor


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


def graphblas(p: Problem) -> tuple[Forward, list[Tensor]]:
    """Accumulates into a full result that lies in a tensor's memory, which is its fastest way."""
    import graphblas as gb

    x, is_max = p.operands[0].numpy(), p.reduce == "max"
    monoid = gb.monoid.max if is_max else gb.monoid.plus
    shape = {"nrows": p.nodes, "ncols": p.nodes}
    matrix = gb.Matrix.from_coo(p.dst.numpy(), p.src.numpy(), p.values().numpy(), dup_op=monoid, **shape)
    semiring = gb.semiring.max_second if is_max else gb.semiring.plus_times
    out = np.empty_like(x)
    if x.shape[1] == 1:
        vector = gb.Vector.from_dense(x[:, 0])
        return lambda: torch.from_numpy(matrix.mxv(vector, semiring).new().to_dense(0)), []
    features, result = gb.Matrix.from_dense(x), gb.Matrix(x.dtype, *x.shape)

    def forward() -> Tensor:
        nonlocal out
        torch.from_numpy(out).fill_(-np.inf if is_max else 0)
        result.ss.pack_fullr(out, take_ownership=True)
        result(monoid) << matrix.mxm(features, semiring)
        out = result.ss.unpack("fullr")["values"]
        return torch.from_numpy(out)

    return forward, []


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
PEERS |= {"GraphBLAS": graphblas, "SciPy": scipy, "NumPy": numpy}


def prepare(p: Problem, peer: str) -> Call:
    return p.timed(*PEERS[peer](p))
