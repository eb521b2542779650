"""The examples' messages, composed of the peers' own operations, in place where autograd allows it."""

import math
from collections.abc import Callable

import torch
from problem import Call, Forward, Problem
from torch import Tensor
from torch.nn.functional import leaky_relu_, softplus

RELATIONS, CUTOFF, SIGMA, EPSILON = 20, 4.0, 1.0, 0.5


def schnet_filter(difference: Tensor, centres: Tensor, w: Tensor) -> Tensor:
    d = difference.norm(dim=1, keepdim=True)
    envelope = (1 + torch.cos(math.pi * d / CUTOFF)) / 2 * (d < CUTOFF)
    return softplus((d - centres).square().mul_(-10).exp_() @ w.T) * envelope


def lennard_jones(difference: Tensor) -> Tensor:
    r2 = difference.square().sum(1, keepdim=True)
    s6 = (SIGMA * SIGMA / r2) ** 3
    return 24 * EPSILON * s6 * (2 * s6 - 1) / r2 * difference


def poincare(uu: Tensor, vv: Tensor, uv: Tensor) -> Tensor:
    """The squared distance comes from a dot product, which stores nothing by edge and column."""
    return torch.acosh(1 + 2 * (uu + vv - 2 * uv) / ((1 - uu) * (1 - vv)))


def squares(x: Tensor) -> Tensor:
    return x.square().sum(1, keepdim=True)


def shifter(p: Problem) -> Callable[[Tensor, Tensor], Tensor]:
    """EdgeConv and PNA are monotonic in the source, so their best compositions reduce it first, and shift that."""
    is_empty = (p.csr[0].diff() == 0)[:, None]
    return lambda reduced, shift: (reduced + shift).masked_fill_(is_empty, 0)


def dgl(p: Problem) -> dict[str, Forward]:
    from dgl import graph, heterograph, ops

    g, types, shifted = graph((p.src, p.dst), num_nodes=p.nodes), p.load("types").long(), shifter(p)
    g.create_formats_()
    degrees = g.in_degrees().clamp(min=1)[:, None]
    # DGL's own results may be saved for its gradients.
    own = torch.clone if p.backward else lambda x: x
    if p.kernel == "RGCN":  # It adds up each destination's sources by relation, and multiplies once.
        sizes = {"u": p.nodes, "v": p.nodes * RELATIONS}
        by_relation = heterograph({("u", "e", "v"): (p.src, p.dst * RELATIONS + types.int())}, sizes)
        by_relation.create_formats_()

    def transformer(key: Tensor, value: Tensor, query: Tensor, e: Tensor) -> Tensor:
        scores = (ops.u_dot_v(g, key, query) + ops.e_dot_v(g, e, query)) / math.sqrt(e.shape[1])
        weights = ops.edge_softmax(g, scores)
        return ops.u_mul_e_sum(g, value, weights) + ops.copy_e_sum(g, e * weights)

    def rotate(head_re: Tensor, head_im: Tensor, phase: Tensor, tail_re: Tensor, tail_im: Tensor) -> Tensor:
        sin, cos = phase.sin()[types], phase.cos()[types]
        re = ops.e_sub_v(g, ops.u_mul_e(g, head_re, cos) - ops.u_mul_e(g, head_im, sin), tail_re)
        im = ops.e_sub_v(g, ops.u_mul_e(g, head_re, sin) + ops.u_mul_e(g, head_im, cos), tail_im)
        return torch.hypot(re, im).sum(1, keepdim=True)

    return {
        "GINE": lambda h, e: ops.copy_e_sum(g, ops.u_add_e(g, h, e).relu_()),
        "GatedGCN": lambda a, b, c, h: ops.u_mul_e_sum(g, h, own(ops.u_add_v(g, b, a)).add_(c).sigmoid_()),
        "EdgeConv": lambda x, q: shifted(ops.copy_u_max(g, x), -q).relu_(),
        "Force2Vec": lambda x: ops.u_mul_e_sum(g, x, ops.u_dot_v(g, x, x).sigmoid()),
        "TransE": lambda h, r: -own(ops.u_sub_v(g, h, h)).add_(r).norm(dim=1, keepdim=True),
        "GATv2": lambda xu, xv, a: ops.u_mul_e_sum(
            g, xu, ops.edge_softmax(g, leaky_relu_(ops.u_add_v(g, xu, xv), 0.2) @ a[:, None])
        ),
        "Transformer": transformer,
        "Crystal": lambda gate_u, core_u, gate_v, core_v: ops.copy_e_sum(
            g, softplus(ops.u_add_v(g, core_u, core_v)) * ops.u_add_v(g, gate_u, gate_v).sigmoid_()
        ),
        "SchNet": lambda x, start, end, centres, w: ops.u_mul_e_sum(
            g, x, schnet_filter(ops.u_sub_v(g, start, end), centres, w)
        ),
        "RGCN": lambda x, w: ops.copy_u_sum(by_relation, x).view(p.nodes, -1) @ w.mT.flatten(0, 1) / degrees,
        "DistMult": lambda head, relation, tail: (ops.u_mul_v(g, head, tail) @ relation.T).gather(1, types[:, None]),
        "RotatE": rotate,
        "Poincare": lambda u, v: poincare(ops.copy_u(g, squares(u)), ops.copy_v(g, squares(v)), ops.u_dot_v(g, u, v)),
        "PowerMean": lambda h, e, power: ops.copy_e_sum(g, (ops.u_add_e(g, h, e).relu_() + 1e-7) ** power) / degrees,
        "PNA": lambda xu, xv: [shifted(r(g, xu), xv) for r in (ops.copy_u_mean, ops.copy_u_min, ops.copy_u_max)],
        "LennardJones": lambda start, end: ops.copy_e_sum(g, lennard_jones(ops.v_sub_u(g, end, start))),
    }


def pyg(p: Problem, *, by_csr: bool, is_eager: bool) -> dict[str, Forward]:
    """PyG's messages gather both ends. In eager mode, sparse products take their place where they can."""
    from torch_geometric.utils import scatter, softmax
    from torch_scatter import segment_csr
    from torch_sparse import SparseTensor, matmul

    offsets, u, v, types, shifted = p.csr[0].long(), p.src.long(), p.dst.long(), p.load("types").long(), shifter(p)
    adjacency = SparseTensor(rowptr=offsets, col=u, sparse_sizes=(p.nodes, p.nodes), is_sorted=True).fill_cache_()
    ones, degrees = p.matrix(), offsets.diff().clamp(min=1)[:, None]
    ends_by_relation = [(u[types == r], v[types == r]) for r in range(RELATIONS)]
    segments = torch.compiler.disable(segment_csr)

    def at(x: Tensor, rows: Tensor) -> Tensor:
        return x.index_select(0, rows)

    def total(messages: Tensor) -> Tensor:
        return segments(messages, offsets) if by_csr else scatter(messages, v, 0, p.nodes)

    def weighted(x: Tensor, weights: Tensor) -> Tensor:
        return matmul(adjacency.set_value(weights, "csr"), x) if is_eager else total(at(x, u) * weights[:, None])

    def reduced(x: Tensor, reducer: str) -> Tensor:
        if by_csr:
            return torch.compiler.disable(torch.sparse.mm)(ones, x, reducer)
        return scatter(at(x, u), v, 0, p.nodes, reducer)

    def dot(x: Tensor, y: Tensor) -> Tensor:
        return torch.einsum("ij,ij->i", x, y) if is_eager else (x * y).sum(1)

    def gatv2(xu: Tensor, xv: Tensor, a: Tensor) -> Tensor:
        hidden = leaky_relu_(at(xu, u).add_(at(xv, v)), 0.2)
        return weighted(xu, softmax(hidden @ a if is_eager else dot(hidden, a), v, num_nodes=p.nodes))

    def transformer(key: Tensor, value: Tensor, query: Tensor, e: Tensor) -> Tensor:
        weights = softmax(dot(at(query, v), at(key, u).add_(e)) / math.sqrt(e.shape[1]), v, num_nodes=p.nodes)
        return total(at(value, u).add_(e) * weights[:, None])

    def rgcn(x: Tensor, w: Tensor) -> Tensor:
        out = x.new_zeros(p.nodes, w.shape[1])
        for (sources, destinations), matrix in zip(ends_by_relation, w.unbind(), strict=True):
            messages = at(x, sources) @ matrix.T
            out.scatter_add_(0, destinations[:, None].expand_as(messages), messages)
        return out / degrees

    def rotate(head_re: Tensor, head_im: Tensor, phase: Tensor, tail_re: Tensor, tail_im: Tensor) -> Tensor:
        sin, cos, re, im = at(phase.sin(), types), at(phase.cos(), types), at(head_re, u), at(head_im, u)
        miss_re = (re * cos).sub_(im * sin).sub_(at(tail_re, v))
        return torch.hypot(miss_re, (re * sin).add_(im * cos).sub_(at(tail_im, v))).sum(1, keepdim=True)

    return {
        "GINE": lambda h, e: total(at(h, u).add_(e).relu_()),
        "GatedGCN": lambda a, b, c, h: total(at(a, v).add_(at(b, u)).add_(c).sigmoid_() * at(h, u)),
        "EdgeConv": lambda x, q: shifted(reduced(x, "amax"), -q).relu_(),
        "Force2Vec": lambda x: weighted(x, dot(at(x, u), at(x, v)).sigmoid()),
        "TransE": lambda h, r: -at(h, u).add_(r).sub_(at(h, v)).norm(dim=1, keepdim=True),
        "GATv2": gatv2,
        "Transformer": transformer,
        "Crystal": lambda gate_u, core_u, gate_v, core_v: total(
            softplus(at(core_u, u).add_(at(core_v, v))) * at(gate_u, u).add_(at(gate_v, v)).sigmoid_()
        ),
        "SchNet": lambda x, start, end, centres, w: total(
            at(x, u) * schnet_filter(at(start, u) - at(end, v), centres, w)
        ),
        "RGCN": rgcn,
        "DistMult": lambda head, relation, tail: dot(at(head, u) * at(relation, types), at(tail, v))[:, None],
        "RotatE": rotate,
        "Poincare": lambda x, y: poincare(at(squares(x), u), at(squares(y), v), dot(at(x, u), at(y, v))[:, None]),
        "PowerMean": lambda h, e, power: total((at(h, u).add_(e).relu_() + 1e-7) ** power) / degrees,
        "PNA": lambda xu, xv: [shifted(reduced(xu, reducer), xv) for reducer in ("mean", "amin", "amax")],
        "LennardJones": lambda start, end: total(lennard_jones(at(end, v) - at(start, u))),
    }


def prepare(p: Problem, peer: str) -> Call:
    if peer == "DGL":
        return p.timed(dgl(p)[p.kernel], p.operands)
    forward = pyg(p, by_csr=peer != "PyG compiled", is_eager=peer == "PyG")[p.kernel]
    if peer != "PyG":
        from torch._functorch import config

        config.donated_buffer = False  # The backward pass runs many times.
        forward = torch.compile(forward)
    return p.timed(forward, p.operands)
