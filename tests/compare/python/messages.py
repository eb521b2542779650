"""The five custom messages, composed of the peers' own operations, in place where autograd allows it."""

import torch
from problem import Call, Forward, Problem
from torch import Tensor


def clip_difference(p: Problem, maxima: Tensor, q: Tensor) -> Tensor:
    """EdgeConv is monotonic in p[u], so its best composition takes the maximum first, and stores nothing by edge."""
    return (maxima - q).masked_fill_((p.csr[0].diff() == 0)[:, None], 0).relu_()


def dgl(p: Problem) -> dict[str, Forward]:
    from dgl import graph, ops

    g = graph((p.src, p.dst), num_nodes=p.nodes)
    g.create_formats_()
    # DGL's own results may be saved for its gradients.
    own = torch.clone if p.backward else lambda x: x
    return {
        "GINE": lambda h, e: ops.copy_e_sum(g, ops.u_add_e(g, h, e).relu_()),
        "GatedGCN": lambda a, b, c, h: ops.u_mul_e_sum(g, h, own(ops.u_add_v(g, b, a)).add_(c).sigmoid_()),
        "EdgeConv": lambda x, q: clip_difference(p, ops.copy_u_max(g, x), q),
        "Force2Vec": lambda x: ops.u_mul_e_sum(g, x, ops.u_dot_v(g, x, x).sigmoid()),
        "TransE": lambda h, r: -own(ops.u_sub_v(g, h, h)).add_(r).norm(dim=1, keepdim=True),
    }


def pyg(p: Problem) -> dict[str, Forward]:
    from torch_scatter import segment_csr
    from torch_sparse import SparseTensor, matmul

    offsets, u, v, matrix = p.csr[0].long(), p.src.long(), p.dst.long(), p.matrix
    adjacency = SparseTensor(rowptr=offsets, col=u, sparse_sizes=(p.nodes, p.nodes), is_sorted=True).fill_cache_()
    ones = matrix() if p.kernel == "EdgeConv" else None

    def at(x: Tensor, nodes: Tensor) -> Tensor:
        return x.index_select(0, nodes)

    def force(x: Tensor) -> Tensor:
        return matmul(adjacency.set_value(torch.einsum("ij,ij->i", at(x, u), at(x, v)).sigmoid(), "csr"), x)

    return {
        "GINE": lambda h, e: segment_csr(at(h, u).add_(e).relu_(), offsets),
        "GatedGCN": lambda a, b, c, h: segment_csr(at(a, v).add_(at(b, u)).add_(c).sigmoid_() * at(h, u), offsets),
        "EdgeConv": lambda x, q: clip_difference(p, torch.sparse.mm(ones, x, "amax"), q),
        "Force2Vec": force,
        "TransE": lambda h, r: -at(h, u).add_(r).sub_(at(h, v)).norm(dim=1, keepdim=True),
    }


def prepare(p: Problem, peer: str) -> Call:
    return p.timed({"DGL": dgl, "PyG": pyg}[peer](p)[p.kernel], p.operands)
