"""python ops.py OUT [NAME...]: ATen's families. Each model joins many results, after a weight for a gradient."""
from collections.abc import Callable

import torch
import torch.nn.functional as F
from harness import GRAPHS, Models, Using, main
from harness import WIDTH as D
from torch import Tensor, nn

Results = Callable[..., list[Tensor]]


class Family(nn.Module):
    def __init__(self, results: Results, *modules: nn.Module) -> None:
        super().__init__()
        self.results, self.parts = results, nn.ModuleList(modules)
        self.scale, self.matrix = nn.Parameter(torch.ones(D)), nn.Parameter(torch.randn(D, D) / 3)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        results = self.results(x * self.scale, self.matrix, edge_index, batch, *self.parts)
        return torch.cat([result.reshape(-1).to(x.dtype) for result in results])


def arithmetic(h: Tensor, w: Tensor, *_: Tensor) -> list[Tensor]:
    p, v = h.abs() + 0.5, w[0]
    return [
        torch.add(h, v, alpha=2), torch.sub(h, v, alpha=0.5), 1 - h, -h, h / p, h % 0.7, torch.fmod(h, 0.7), h.sign(),
        h.detach() // 0.3, torch.div(h, 0.3, rounding_mode="trunc"), h ** 2, h ** 3, p ** -0.5, p ** 1.7, 2 ** h,
        p ** v, p ** -2, h.floor(), h.ceil(), h.trunc(), h.frac(), ((h * 2).round() / 2).round(), h.round(decimals=1),
        torch.lerp(h, p, 0.3), torch.maximum(h, v), torch.minimum(h, h), torch.max(h.relu(), torch.zeros_like(h)),
        h.clamp(-0.5, 0.5), h.relu().clamp(min=0), h.clamp(max=v), torch.addcmul(h, p, v, value=2),
        torch.addcdiv(h, v, p, value=3), (h.detach().relu() / 0).nan_to_num(1, 2, 3),
        (h.detach() / 0).nan_to_num(1, 2, 3),
    ]


def functions(h: Tensor, w: Tensor, *_: Tensor) -> list[Tensor]:
    p, u = h.abs() + 1.5, h.tanh() * 0.9
    return [
        h.exp(), h.exp2(), h.expm1(), p.log(), p.log2(), p.log10(), p.log1p(), p.sqrt(), p.rsqrt(), p.reciprocal(),
        h.sin(), h.cos(), u.tan(), u.asin(), u.acos(), h.atan(), h.sinh(), h.cosh(), h.asinh(), p.acosh(), u.atanh(),
        p.sinc(), h.erf(), h.erfc(), h.deg2rad(), u.rad2deg() / 50, torch.atan2(h, w[0]), torch.hypot(h, p),
        torch.xlogy(h, p), torch.logaddexp(h, w[1]), torch.logit(h.sigmoid(), 0.2),
    ]


def activations(h: Tensor, w: Tensor, *_: Tensor) -> list[Tensor]:
    return [
        F.relu6(4 * h), F.silu(h), F.mish(h), F.selu(h), F.celu(h, 0.7), F.elu(h, 0.3), F.gelu(h), F.logsigmoid(h),
        F.gelu(h, approximate="tanh"), F.hardsigmoid(3 * h), F.hardswish(3 * h), F.leaky_relu(h, 0.3), F.hardshrink(h),
        F.softshrink(h, 0.2), F.threshold(h, 0.1, 2), F.hardtanh(h, -0.3, 0.8), F.softplus(h, 2, 1), F.softplus(h),
        F.prelu(h, w[0]), F.rrelu(h), F.glu(h), F.softsign(h), F.tanhshrink(h), F.dropout(h, 0.5, False),
        F.softmin(h, 1), h.softmax(0), h.log_softmax(0), h.view(-1, 2, 4).softmax(1),
    ]


def logic(h: Tensor, w: Tensor, edge_index: Tensor, batch: Tensor) -> list[Tensor]:
    a, b, (src, dst) = h > 0, h <= w[0], edge_index
    odd = h.detach().log()
    return [
        a & b, a | b, a ^ b, ~a, a + b, a * b, torch.logical_and(h, b), h.logical_not(), h >= 0.3, h.relu() == 0,
        h.relu() != 0, odd.isnan(), (odd / 0).isinf(), odd.isfinite(), odd <= 0, torch.where(a, h, 2.0),
        torch.where(b, w[1], h), h.bool(), h.masked_fill(b, -3), h.masked_fill(batch[:, None] == 1, 1), src < dst,
        src & 5, src | dst, src ^ 3, ~src, src % 3, (src - 9) // 4, torch.div(src - 9, 4, rounding_mode="trunc"),
        torch.fmod(src - 9, 4), src / 2, src ** 2 / 99, (src - dst).abs(), (src - dst).sign(), (src - 4).relu(),
        src.clamp(2, 9), torch.where(src > dst, src, dst), (3 * h).long(), a.long() + batch[:, None], w.tril(),
        w.triu(1), h.tril(-2), a.any(1), a.all(0), a.count_nonzero(1),
    ]


def creation(h: Tensor, w: Tensor, edge_index: Tensor, batch: Tensor) -> list[Tensor]:
    n = h.size(0)
    return [
        torch.zeros(n, 2), torch.full((n,), 2.5), h.new_ones(3), torch.full_like(batch, 4), torch.arange(n),
        torch.eye(3, 4), torch.arange(2, n, 3), torch.arange(n, 0, -2), torch.arange(0, 1, 0.3),
        torch.linspace(-1, 2, D) * h, h / n, F.one_hot(batch, GRAPHS), torch.tensor([1.5, 2]) * w[0, :2], h * (n // 2),
        h * n ** -0.5, batch.type_as(h), h.new_zeros(edge_index.size(1) + n), h.clone().fill_(2), h.sum().expand(n),
        h.float().contiguous(),
    ]


def views(h: Tensor, w: Tensor, edge_index: Tensor, _: Tensor) -> list[Tensor]:
    cube = h.view(-1, 2, 4)
    return [
        h.t(), cube.permute(2, 0, 1) * 2, cube.transpose(1, 2).flatten(1).sin(), cube.movedim(0, -1),
        h.T.contiguous().cos(), h[:, 1::3], h[::2], h[1:-1], h[-2:], h[-1], h[:, -2], h.narrow(1, 2, 3), *h.chunk(3, 1),
        *h.split([1, 7], 1), *cube.unbind(1), h.unflatten(1, (4, -1))[:, 2], h[:, None, :1].squeeze(),
        h[:, None].expand(-1, 3, -1), w.diagonal(1), torch.stack([h, -h]), torch.stack([h, h * h], 2),
        torch.cat([h, w]), torch.hstack([h, h]), torch.vstack([w[0], h]), torch.column_stack([h[:, 0], h]),
        h.repeat(2, 1), h.tile(2), h.repeat_interleave(2, 1), h.flip(0), cube.flip(1, 2), h.roll(3, 0), h.roll(-1, 1),
        w.roll(5), F.pad(h, (1, -2, 2, 0), value=3), edge_index.flip(0), edge_index.t(),
    ]


def in_place(h: Tensor, w: Tensor, edge_index: Tensor, batch: Tensor) -> list[Tensor]:
    a, b, c, d, e = (h.clone() for _ in range(5))
    seen = a[:, :4]
    a[:, 2:5] = w[0, :3]
    a[0] += 1
    b.view(-1, 2, 4)[:, 1].mul_(3)
    b.t()[1].zero_()
    c[:, ::2] = h[:, 1::2] * 3
    c[c > 1] = -1
    d[batch == 2] = w[1]
    d[:, 1:3].contiguous().add_(100)
    e.mul_(2).unsqueeze_(1).sub_(1)
    ends = edge_index.clone()
    ends[1] += 2
    with torch.no_grad():
        frozen = h * 2
    return [a, seen, b, c, d, e, ends, frozen * h]


def reductions(h: Tensor, w: Tensor, _: Tensor, batch: Tensor) -> list[Tensor]:
    cube, tied = h.view(-1, 2, 4), h.relu()
    return [
        h.sum(), h.sum(0), cube.sum((0, 2), keepdim=True), cube.mean(1), h.mean(), tied[:, :3].prod(1),
        (1 + h / 9).prod(0), (-tied).amax(1), tied.amin(0), tied.min(), *(-tied).max(1), *tied.min(0, keepdim=True),
        h.argmax(), cube.argmin(1), h.var(), h.std(0), h.var(1, correction=0), *torch.std_mean(cube, (1, 2)), h.norm(),
        h.norm(1, 1), h.norm(3, 0), tied[:, :2].norm(dim=1), h.norm(float("inf"), 1), torch.linalg.norm(w),
        h.logsumexp(1), h.logsumexp(0), h.cumsum(0), cube.cumsum(2), batch.cumsum(0) / 9, batch.sum(), batch.max(),
        batch.argmax(), h.detach().log().nansum(1), *h.sort(1), *h.sort(0, descending=True), h[:, 0].argsort(),
        *h.topk(3), *h.topk(2, 0, largest=False), *h.median(1), h.median(), *h.kthvalue(2),
        torch.bucketize(h, torch.tensor([-1, 0, 0.5])),
    ]


def indexing(h: Tensor, w: Tensor, edge_index: Tensor, batch: Tensor) -> list[Tensor]:
    (src, dst), cube = edge_index, h.view(-1, 2, 4)
    return [
        h[src], h[-1 - dst], h[edge_index], h[src, dst % D], cube[src, :, dst % 4], cube[:, torch.tensor([1, 0, 1])],
        h[batch > 1], h[h > 0.5], h[h[:, 0] > 0].exp(), h.index_select(1, torch.tensor([7, 0, 0])),
        h.gather(1, batch[:, None]), h.gather(0, src[:, None].expand(-1, D)), h.gather(0, edge_index.t()), h.take(src),
        h.masked_select(w[0] > 0), torch.take_along_dim(h, h.argsort(1), 1), F.embedding(batch, w, padding_idx=1),
        (h > 1).nonzero(), *torch.where(h < -1), h.repeat_interleave(batch, 0), torch.bincount(batch, minlength=7),
        h[src][dst % 1], h[src].relu()[src > dst],
    ]


def scatters(h: Tensor, w: Tensor, edge_index: Tensor, batch: Tensor) -> list[Tensor]:
    (src, dst), tied = edge_index, h.relu()
    spread, messages, order = dst[:, None].expand(-1, D), tied[src], h[:, 0].argsort()
    reduced = [
        tied.scatter_reduce(0, spread, messages.clamp(max=1.1), how, include_self=includes)
        for how in ("sum", "mean", "amax", "amin", "prod") for includes in (False, True)
    ]
    return [
        *reduced, h.index_add(0, dst, messages, alpha=0.5), h.index_reduce(0, dst, messages, "amax"),
        h.index_fill(0, dst, 2), h.index_copy(0, order, tied), h.index_put((dst,), messages, accumulate=True),
        h.index_put((order, batch), h[:, 1]), h.scatter(1, batch[:, None], 5), h.scatter(1, h.argsort(1), tied),
        h.scatter_add(1, batch[:, None].expand(-1, 2), h[:, :2]), h.index_add(1, torch.tensor([3, 3]), h[:, :2]),
        batch.scatter_reduce(0, dst, src, "amax"), batch.scatter_add(0, dst, src) / 9,
        batch.scatter_reduce(0, dst, src, "mean", include_self=False),
        torch.zeros_like(h).scatter_add(0, spread, w[:1].expand_as(messages)),
    ]


def ends(h: Tensor, w: Tensor, edge_index: Tensor, _: Tensor) -> list[Tensor]:
    """Arithmetic that may move from the edges to the nodes, beside some that may not."""
    src, dst = edge_index

    def total(messages: Tensor, by: Tensor) -> Tensor:
        return messages.new_zeros(h.size(0), messages.size(1)).index_add(0, by, messages)

    def averaged(gates: Tensor, totals: Tensor, rows: Tensor) -> Tensor:
        return total(gates / totals * rows[src], dst)

    a, b, c, d = ((h @ w + i)[src].sigmoid() for i in range(4))
    return [
        total((h[src] * h.cos()[src] + w[0]).tanh(), dst), total(h.sin()[src].relu() * h.tanh()[dst].exp(), dst),
        averaged(a, total(a, dst)[dst] + 1e-6, h * 2), averaged(b, total(b, src)[src] + 1e-6, h * 3),
        averaged(c, total(c, dst)[dst], h * 4), averaged(d, total(d.sum(1, True), dst)[dst] + 1, h * 5),
    ]


def norms(h: Tensor, w: Tensor, *_: Tensor) -> list[Tensor]:
    cube = h.view(-1, 2, 4)
    return [
        F.layer_norm(h, (D,), w[0], w[1]), F.layer_norm(cube, (2, 4)), F.rms_norm(h, (D,), w[2]),
        F.group_norm(h, 2, w[0], w[1]), F.batch_norm(h, None, None, w[0], w[1], training=True), F.instance_norm(cube),
        F.normalize(h), F.normalize(h, 1, 0), F.cosine_similarity(h, w[:1]), F.pairwise_distance(h, h.flip(1)),
        torch.cdist(h, w, 1),
    ]


def products(h: Tensor, w: Tensor, edge_index: Tensor, batch: Tensor) -> list[Tensor]:
    cube, blocks = h.view(-1, 2, 4), w.view(2, 4, D)
    heads = cube.transpose(0, 1)
    return [
        h @ w, h @ w[0], w[0] @ w, w[0] @ w[1], h.t() @ h / 9, h @ h.t(), w @ h.t(),
        torch.addmm(w[0], h, w.t(), beta=2, alpha=0.5), cube @ blocks[0], heads @ blocks, cube @ cube.mT,
        h[:, :, None] @ h[:, None], heads.mT @ heads / 9, torch.outer(h[:, 0], w[0]),
        torch.bmm(h[:, None, :4], blocks[batch % 2]), torch.einsum("nhd,hde->nhe", cube, blocks),
        torch.einsum("nd,nd->n", h, h), torch.einsum("...d,ed", cube, w[:, :4]), F.bilinear(h[:, :4], h, blocks),
        torch.cross(h[:, :3], h[:, 3:6], dim=1), F.scaled_dot_product_attention(heads, heads, heads),
        F.scaled_dot_product_attention(cube, cube, cube, is_causal=True),
        F.conv1d(cube, w.view(-1, 2, 2), stride=2, padding=1), edge_index @ edge_index.t() / 999,
        (h[edge_index[0]].view(-1, 4) @ blocks[0]).relu().view(-1, 2 * D),
    ]


def matrices(h: Tensor, w: Tensor, *_: Tensor) -> list[Tensor]:
    cube = h.view(-1, 2, 4)
    return [
        torch.diag_embed(h[:, :3], 1), torch.diag(w[0], -2), torch.diag(w, 1), w.trace(), torch.inner(h, w),
        (w @ w).fill_diagonal_(2), torch.tensordot(cube, w.view(4, 2, D), ([1, 2], [1, 0])),
        torch.kron(w[:2], w[:, :3]), torch.einsum("ijj->i", h[:, :4].view(-1, 2, 2)),
        *torch.meshgrid(h[:, 0], w[0], indexing="xy"),
    ]


def windows(h: Tensor, w: Tensor, *_: Tensor) -> list[Tensor]:
    cube = h.view(-1, 2, 4)
    return [
        F.conv1d(cube, w.view(-1, 1, 2)[:4], w[0, :4], padding="same", dilation=3, groups=2), h.unfold(1, 3, 2),
        F.conv1d(h.t(), w.view(2, D, 4)[..., :2], padding=1), F.max_pool1d(cube, 2, 1, 1), F.avg_pool1d(cube, 3, 2, 1),
        F.avg_pool1d(cube, 3, 1, 1, count_include_pad=False), F.adaptive_avg_pool1d(cube, 2), h.diff(2), h.diff(dim=0),
        h.cumprod(1), *h.tensor_split(3, 1), *h.tensor_split([1, -2], 1),
    ]


def losses(h: Tensor, w: Tensor, _: Tensor, batch: Tensor) -> list[Tensor]:
    target = h.detach().flip(0).sigmoid()
    return [
        F.mse_loss(h, target), F.l1_loss(h, target, reduction="none"), F.huber_loss(h, target, delta=0.5),
        F.smooth_l1_loss(h, target, beta=0.3), F.binary_cross_entropy(h.sigmoid(), target),
        F.binary_cross_entropy_with_logits(h, target, target[0], pos_weight=target[1]),
        F.nll_loss(h, batch, reduction="sum"),
        F.cross_entropy(h @ w, batch, target[2], ignore_index=1),
    ]


def rarities(h: Tensor, w: Tensor, edge_index: Tensor, batch: Tensor) -> list[Tensor]:
    odd, src = h.detach().log(), edge_index[0]
    return [
        torch.fmax(odd, h), torch.fmin(h, odd), torch.copysign(h, -h.flip(1).relu()), odd.nanmean(0).nan_to_num(),
        (-h.relu()).signbit(), torch.heaviside(odd.nan_to_num(), h.detach()), h.isclose(w[0], atol=0.5),
        h.renorm(2, 0, 2.5), torch._weight_norm(w, w[:, :1]), src << 2, (src - 5) >> 1, torch.isin(src, batch),
        torch.searchsorted(w[0].sort().values, h, right=True), h.masked_scatter(h > 1, h.flip(0)),
        *torch.unique(src, return_inverse=True, return_counts=True),
        F.embedding_bag(batch, w, torch.tensor([0, 2, 2]), mode="mean"),
    ]


def recurrences(h: Tensor, w: Tensor, _: Tensor, __: Tensor, *cells: nn.Module) -> list[Tensor]:
    gru, lstm, rnn = cells
    return [gru(h, h @ w), *lstm(h, (h.sin(), h @ w)), rnn(h)]


def sequences(h: Tensor, w: Tensor, _: Tensor, __: Tensor, *layers: nn.Module) -> list[Tensor]:
    (lstm, gru), steps = layers, w.view(2, 4, D) + h.mean(0)
    out, (hidden, memory) = lstm(steps)
    return [out, hidden, memory, *gru(steps)]


def map_coordinates(linear: nn.Module, utm: Tensor, edge_index: Tensor) -> Tensor:
    """The product cannot move to the nodes, since their coordinates are large beside their differences."""
    src, dst = edge_index
    return torch.zeros_like(utm).index_add(0, dst, linear(utm[src] - utm[dst]).relu())


def timestamps(linear: nn.Module, x: Tensor, seconds: Tensor, edge_index: Tensor) -> Tensor:
    """The times are in f64, and the features in f32."""
    src, dst = edge_index
    torch._check(seconds.size(0) == x.size(0))
    elapsed = (seconds[dst] - seconds[src]).float()
    return torch.zeros_like(x).index_add(0, dst, x[src] * linear(elapsed).cos())


PLAIN = (
    arithmetic, functions, activations, logic, creation, views, in_place, reductions, indexing, scatters, ends,
    norms, products, matrices, windows, losses, rarities,
)
FAMILIES: Models = {f.__name__: lambda f=f: Family(f) for f in PLAIN} | {
    "recurrences": lambda: Family(recurrences, nn.GRUCell(D, D), nn.LSTMCell(D, D), nn.RNNCell(D, 3)),
    "sequences": lambda: Family(
        sequences, nn.LSTM(D, 3, 2, batch_first=True, bidirectional=True), nn.GRU(D, 3, bias=False)),
    "map_coordinates": lambda: Using(map_coordinates, nn.Linear(D, D)),
    "timestamps": lambda: Using(timestamps, nn.Linear(1, D)),
}

if __name__ == "__main__":
    main(FAMILIES)
