"""The peers' kernels: PyG's gathers and scatters, cuSPARSE, and PyTorch's other sparse operators."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from results import Result
from settings import Settings
from sparse import Adjacency
from timing import Call, distance, failure, measure, synchronize
from torch import Tensor
from torch_geometric.utils import scatter, softmax

GRAPHS = ("citation", "social", "retail")
STEPS = ("forward", "backward")
PYG, CUSPARSE, OTHER = PEERS = ("PyG", "cuSPARSE", "other")

HEADS, HEAD_WIDTH, WIDTH = 4, 32, 128
TOLERANCE = 1e-3

# A shape's first dimension says whether the array has a row for each node or for each edge.
NODE, EDGE = -1, -2
BY_HEAD = (NODE, HEADS, HEAD_WIDTH)

# The shapes of each case's operands, and then of its result.
CASES: dict[str, list[tuple[int, ...]]] = {
    "copy_u_sum": [(NODE, WIDTH), (NODE, WIDTH)],
    "copy_u_sum_32": [(NODE, 32), (NODE, 32)],
    "u_mul_e_sum": [(NODE, WIDTH), (EDGE, 1), (NODE, WIDTH)],
    "copy_u_max": [(NODE, WIDTH), (NODE, WIDTH)],
    "u_dot_v": [(NODE, WIDTH), (NODE, WIDTH), (EDGE,)],
    "u_mul_e_sum_heads": [BY_HEAD, (EDGE, HEADS, 1), BY_HEAD],
    "edge_softmax": [(EDGE, HEADS), (EDGE, HEADS)],
    "additive_attention": [(NODE, HEADS), (NODE, HEADS), BY_HEAD, BY_HEAD],
    "dot_attention": [BY_HEAD, BY_HEAD, BY_HEAD, BY_HEAD],
}
WITH_SOFTMAX = ("edge_softmax", "additive_attention", "dot_attention")

Product = Callable[[Tensor, Tensor], Tensor]
# A kernel takes a step, the gradient of the result and the operands. It returns the call to time.
Kernel = Callable[..., Call]


@dataclass(frozen=True)
class Scatters:
    """The kernels as PyG's layers compute them. With offsets, the softmax reduces segments and does not scatter."""

    nodes: int
    src: Tensor
    dst: Tensor
    offsets: Tensor | None = None

    def reduce(self, messages: Tensor, reduce: str = "sum") -> Tensor:
        return scatter(messages, self.dst, 0, self.nodes, reduce)

    def copy_u_sum(self, x: Tensor) -> Tensor:
        return self.reduce(x.index_select(0, self.src))

    def u_mul_e_sum(self, x: Tensor, w: Tensor) -> Tensor:
        return self.reduce(x.index_select(0, self.src) * w)

    copy_u_sum_32 = copy_u_sum
    u_mul_e_sum_heads = u_mul_e_sum

    def copy_u_max(self, x: Tensor) -> Tensor:
        return self.reduce(x.index_select(0, self.src), "max")

    def u_dot_v(self, u: Tensor, v: Tensor) -> Tensor:
        return (u.index_select(0, self.src) * v.index_select(0, self.dst)).sum(-1)

    def edge_softmax(self, scores: Tensor) -> Tensor:
        return softmax(scores, self.dst, self.offsets, self.nodes)

    def attend(self, scores: Tensor, value: Tensor) -> Tensor:
        return self.u_mul_e_sum(value, self.edge_softmax(scores).unsqueeze(-1))

    def additive_attention(self, src_score: Tensor, dst_score: Tensor, value: Tensor) -> Tensor:
        scores = src_score.index_select(0, self.src) + dst_score.index_select(0, self.dst)
        return self.attend(F.leaky_relu(scores, 0.2), value)

    def dot_attention(self, key: Tensor, query: Tensor, value: Tensor) -> Tensor:
        return self.attend(self.u_dot_v(key, query) * HEAD_WIDTH**-0.5, value)


def with_autograd(function: Callable[..., Tensor]) -> Kernel:
    def kernel(step: str, grad: Tensor, *operands: Tensor) -> Call:
        if step == "forward":
            return lambda: [function(*operands)]
        leaves = [operand.detach().requires_grad_() for operand in operands]
        out = function(*leaves)
        return lambda: torch.autograd.grad(out, leaves, grad, retain_graph=True)

    return kernel


def product_in_place(matrix: Tensor, x: Tensor) -> Tensor:
    """Calls cuSPARSE without first filling the result with zeros, as torch.sparse.mm does."""
    out = torch.empty_like(x)
    return torch.addmm(out, matrix, x, beta=0, out=out)


def edge_dots(a: Adjacency, u: Tensor, v: Tensor) -> Tensor:
    return torch.sparse.sampled_addmm(a.incoming.ones, v, u.T, beta=0).values()


def sparse_sum(a: Adjacency, product: Product, step: str, grad: Tensor, x: Tensor) -> Call:
    if step == "forward":
        return lambda: [product(a.incoming.ones, x)]
    return lambda: [product(a.outgoing.ones, grad)]


def sparse_weighted_sum(a: Adjacency, product: Product, step: str, grad: Tensor, x: Tensor, w: Tensor) -> Call:
    if step == "forward":
        matrix = a.incoming.matrix(w.view(-1))
        return lambda: [product(matrix, x)]
    transpose = a.transpose(w.view(-1))
    return lambda: [product(transpose, grad), edge_dots(a, x, grad)]


def sparse_dot(a: Adjacency, product: Product, step: str, grad: Tensor, u: Tensor, v: Tensor) -> Call:
    if step == "forward":
        return lambda: [edge_dots(a, u, v)]
    # The matrices hold the gradient, which no forward pass could have saved, so filling them is on the clock.
    return lambda: [product(a.transpose(grad), v), product(a.incoming.matrix(grad), u)]


def sparse_heads(a: Adjacency, product: Product, step: str, grad: Tensor, x: Tensor, w: Tensor) -> Call:
    """Computes a weighted sum for each head. Splitting the arrays into heads is off the clock."""
    heads = [[array[:, head].contiguous() for array in (grad, x, w)] for head in range(HEADS)]
    calls = [sparse_weighted_sum(a, product, step, *arrays) for arrays in heads]
    return lambda: [torch.stack(parts, 1) for parts in zip(*(call() for call in calls), strict=True)]


def bag_max(a: Adjacency, x: Tensor) -> Tensor:
    return F.embedding_bag(a.incoming.columns, x, a.incoming.offsets, mode="max", include_last_offset=True)


SUMS: dict[str, Callable[..., Call]] = {
    "copy_u_sum": sparse_sum,
    "copy_u_sum_32": sparse_sum,
    "u_mul_e_sum": sparse_weighted_sum,
}
SPARSE = SUMS | {"u_dot_v": sparse_dot, "u_mul_e_sum_heads": sparse_heads}


@functools.lru_cache(maxsize=1)
def load(settings: Settings, graph: str) -> tuple[Scatters, dict[str, Adjacency]]:
    nodes, edge_index = settings.load_graph(graph)
    edge_index = edge_index.to(settings.device)
    matrices = {name: Adjacency(nodes, edge_index, getattr(torch, name)) for name in ("int64", "int32")}
    return Scatters(nodes, edge_index[0], edge_index[1]), matrices


def kernels(case: str, scatters: Scatters, matrices: dict[str, Adjacency]) -> Iterator[tuple[str, str, Kernel]]:
    """Yields each peer's name, variant and kernel. PyG comes first, since the others are checked against it."""
    yield PYG, "scatter", with_autograd(getattr(scatters, case))
    if case in WITH_SOFTMAX:
        segments = replace(scatters, offsets=matrices["int64"].incoming.offsets)
        yield PYG, "segments", with_autograd(getattr(segments, case))
    for index_type, a in matrices.items():
        if case in SUMS:
            yield CUSPARSE, index_type, functools.partial(SUMS[case], a, torch.sparse.mm)
        if case in SPARSE:
            yield OTHER, index_type, functools.partial(SPARSE[case], a, product_in_place)
        if case == "copy_u_max":
            yield OTHER, index_type, with_autograd(functools.partial(bag_max, a))


class Reference:
    """Takes the first peer's values as the truth for the peers after it."""

    def __init__(self) -> None:
        self.values: Sequence[Tensor] = []

    def error_of(self, values: Sequence[Tensor]) -> float:
        self.values = self.values or values
        return distance(values, self.values)


def time_case(settings: Settings, graph: str, case: str) -> None:
    scatters, matrices = load(settings, graph)
    rows = {NODE: scatters.nodes, EDGE: len(scatters.src)}
    torch.manual_seed(0)
    *operands, grad = (torch.randn(rows[kind], *rest, device=settings.device) for kind, *rest in CASES[case])
    for step in STEPS:
        reference = Reference()
        for peer, variant, kernel in kernels(case, scatters, matrices):
            result = Result(graph, case, step, peer, variant)
            try:
                result = measure(result, kernel(step, grad, *operands), reference.error_of, TOLERANCE)
            except Exception as error:
                result = failure(result, error)
            settings.record(result)
            # After a fault on the device this raises, and a new process takes the next case.
            synchronize()
