"""python semantics.py OUT: programs whose results depend on the finer points of PyTorch's meaning.

Each program returns named results. OUT/NAME.safetensors has its inputs, its results, and the gradients of their sum.
"""
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from harness import shrink
from safetensors.torch import save_file
from torch import Tensor, nn, tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch_geometric import nn as pyg

Named = dict[str, Tensor]
NAN, INF, LARGEST = float("nan"), float("inf"), 2**63 - 1
EDGES = tensor([[0, 1, 2, 3, 4, 4, 2], [1, 2, 3, 4, 0, 2, 0]])


class Program(nn.Module):
    """Calls a function with the weights, if there are any, and the inputs by name."""

    def __init__(self, function: Callable[..., Named], **weights: Tensor) -> None:
        super().__init__()
        self.function = function
        self.w = nn.ParameterDict(weights)

    def forward(self, **inputs: Tensor) -> Named:
        return self.function(self.w, **inputs) if self.w else self.function(**inputs)


def integers(ids: Tensor, flags: Tensor, small: Tensor) -> Named:
    places = tensor([0, 0, 1, 0, 2, 2])
    byte = ids.to(torch.uint8)
    return {
        "scattered_flags": ~torch.zeros(3, dtype=torch.bool).index_add(0, places, flags),
        "flags_added": flags + flags,
        "flags_counted": flags.cumsum(0),
        "ids_beside_a_mask": torch.stack([ids, ids.float() > 0]),
        "below_the_largest": ids < LARGEST,
        "equal_to_an_odd_id": ids == 2**53 + 1,
        "plus_a_large_constant": ids + (2**53 + 1),
        "clamped": ids.clamp(max=LARGEST - 1),
        "filled": ids.masked_fill(ids == 0, LARGEST),
        "padded": F.pad(ids, (1, 1), value=2**40 + 1),
        "quotient": ids // 1000,
        "truncated_quotient": torch.div(ids, -7, rounding_mode="trunc"),
        "shifted_by_63": ids >> 63,
        "shifted_by_64": ids >> 64,
        "product_in_32_bits": ids.int() * ids.int(),
        "byte_plus_200": byte + 200,
        "byte_inverted": ~byte,
        "bytes_summed": byte.sum(),
        "byte_beside_signed": byte > ids.to(torch.int8),
        "small_times_3": small * 3,
        "small_beside_a_scalar_tensor": small + tensor(100),
        "as_f32": ids.float(),
        "as_f64": ids.double(),
    }


def floats(x: Tensor, seconds: Tensor) -> Named:
    half, brain = x.half(), x.bfloat16()
    return {
        "half": half.float(),
        "brain": brain.float(),
        "half_plus_a_number": half + 0.1,
        "half_rounds_each_op": half * half + half,
        "brain_divided": brain / 3,
        "half_times_brain": half * brain,
        "half_compared": half > 0.1,
        "f32_compared": x > 0.1,
        "f32_beside_f64": (x + 0.1).double(),
        "f64_beside_f32": x.double() + 0.1,
        "scalar_tensor_does_not_promote": x * tensor(0.1, dtype=torch.float64),
        "elapsed": (seconds - seconds[0]).float(),
        "elapsed_in_f32": seconds.float() - seconds[0].float(),
    }


def exact_functions(powers: Tensor) -> Named:
    return {
        "log2": powers.log2(),
        "bucket": powers.log2().long(),
        "two_to_the": 2 ** (torch.arange(60.0) - 30 + 0 * powers),
        "exp2": torch.exp2(powers.log2()),
        "end_of_linspace": torch.linspace(0, 1, 42)[-1] == powers,
    }


def functions(times: Tensor, tail: Tensor, tenth: Tensor) -> Named:
    many = tenth.expand(10**6).clone()
    return {
        "cos": times.cos(),
        "sin": times.sin(),
        "tan": times.tan(),
        "cos_in_f64": (times.double() * 1e9).cos(),
        "erfc": tail.erfc(),
        "rms_norm_beside_f64": F.rms_norm(tail * 1e-5, tail.shape).double(),
        "cumsum": many.cumsum(0)[-1:],
        "sum": many.sum(),
        "sums_of_columns": many.view(-1, 4).sum(0),
        "sums_of_rows": many.view(4, -1).sum(1),
    }


def views(w: nn.ParameterDict, x: Tensor) -> Named:
    def written(write: Callable[[Tensor], object], is_transposed: bool = False) -> Tensor:
        y = (x * w.scale).t() * 2 if is_transposed else x * w.scale
        write(y)
        return y * 1

    def without_gradients(y: Tensor) -> None:
        with torch.no_grad():
            y[:, :2].mul_(2)

    def view_from_a_block(y: Tensor) -> None:
        with torch.no_grad():
            columns = y.t()
        with torch.no_grad():
            columns.reshape(3, 2, 2)[0].add_(1)

    return {
        "reshaped_slice": written(lambda y: y[:, :4].reshape(-1, 2, 2)[:, 0].zero_()),
        "flattened_slice": written(lambda y: y[:, :4].flatten().add_(1)),
        "flattened_stride": written(lambda y: y[:, ::2].reshape(-1).add_(1)),
        "flattened_transpose": written(lambda y: y.t().reshape(-1).add_(1)),
        "contiguous_twice_transposed": written(lambda y: y.t().t().contiguous().add_(1)),
        "contiguous_copies": written(lambda y: y.contiguous().add_(1), is_transposed=True),
        "transposed_back": written(lambda y: y.t().reshape(-1).add_(1), is_transposed=True),
        "cast_to_its_own_type": written(lambda y: y.float().add_(1)),
        "cast_to_another": written(lambda y: y.double().add_(1)),
        "einsum": written(lambda y: torch.einsum("ij->ji", y).add_(1)),
        "diagonal": written(lambda y: y.diagonal().zero_()),
        "without_gradients": written(without_gradients),
        "view_from_a_block": written(view_from_a_block),
    }


def defaults(w: nn.ParameterDict, x: Tensor, odd: Tensor) -> Named:
    scalar = x[1, 1]
    return {
        "weight_norm_of_a_whole_matrix": torch._weight_norm(w.direction, scalar, -1),
        "cross_without_an_axis": torch.cross(x, x * x),
        "padding_from_the_end": F.embedding_bag(tensor([[0, 2]]), w.table, mode="mean", padding_idx=-1),
        "power_of_degree_zero": x**w.exponent,
        "median": odd.median(),
        "nanmedian": odd.nanmedian(),
        "sorted": odd.sort(descending=True).values,
        "argmax": odd.argmax(),
        "sign": odd.sign(),
        "clamped": odd.clamp(-1, 1),
        "logsumexp_of_infinities": odd[2:4].logsumexp(0),
        "scalar_sum": scalar.sum(0),
        "scalar_softmax": scalar.softmax(-1),
        "scalar_cumsum": scalar.cumsum(0),
        "scalar_max": scalar.max(0).values,
        "empty_permuted": torch.empty_permuted((3, 3), (1, 0)).copy_(x),
    }


def forces() -> Callable[..., Named]:
    """Returns the gradient of an energy by the positions, as the backward ops that make_fx records."""
    layers = [nn.Linear(4, 6)]
    for layer in nn.Softplus(), nn.SiLU(), nn.LayerNorm(6), nn.GELU(), nn.Tanh(), nn.GroupNorm(2, 6), nn.ELU():
        layers += [layer, nn.Linear(6, 6)]
    network = nn.Sequential(*layers, nn.LeakyReLU(), nn.Sigmoid(), nn.LogSoftmax(1)).requires_grad_(False)

    def gradient(pos: Tensor, edge_index: Tensor) -> Tensor:
        pos = pos.detach().requires_grad_()
        offsets = pos[edge_index[0]] - pos[edge_index[1]]
        features = torch.cat([offsets[:, :2].softmax(1), offsets.norm(dim=1, keepdim=True), offsets[:, 2:]], 1)
        return torch.autograd.grad(network(features)[:, 0].sum(), pos)[0]

    traced = make_fx(gradient)(torch.randn(5, 3), EDGES)
    return lambda pos, edge_index: {"forces": traced(pos, edge_index)}


def unread_row(w: nn.ParameterDict, x: Tensor, edge_index: Tensor) -> Named:
    """The last node has no edge, so its features divided by its degree are not finite."""
    src, dst = edge_index
    degree = torch.zeros(len(x), 1).index_add(0, src, torch.ones(len(src), 1))
    messages = ((x / degree)[src] @ w.matrix).relu()
    return {"summed": torch.zeros(len(x), 3).index_add(0, dst, messages)}


def nested(x: Tensor) -> dict[str, object]:
    return {"first": x + 1, "absent": None, "last": x + 2, "heads": {"a": x + 3, "b": [x + 4, x + 5]}}


class Checkpointed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Linear(4, 4)
        self.layer = pyg.DeepGCNLayer(pyg.GraphConv(4, 4), nn.LayerNorm(4), nn.ReLU(), ckpt_grad=True)

    def forward(self, x: Tensor, edge_index: Tensor) -> Named:
        return {"out": self.layer(self.encoder(x), edge_index)}


class Cached(nn.Module):
    def __init__(self, conv: nn.Module) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.conv(x, edge_index)


def export(path: Path, model: nn.Module, **inputs: object) -> None:
    path.with_suffix(".pt2").write_bytes(shrink(torch.export.export(model.eval(), (), inputs)))


def record(path: Path, model: nn.Module, **inputs: Tensor) -> None:
    export(path, model, **inputs)
    results = model(**inputs)
    arrays = {f"in.{name}": array for name, array in inputs.items()}
    arrays |= {f"out.{name}": array for name, array in results.items()}
    if isinstance(model, Program) and model.w:
        sum(array.sum() for array in results.values() if array.requires_grad).backward()
        arrays |= {f"grad.{name}": weight.grad for name, weight in model.named_parameters()}
    copies = {name: array.detach().contiguous().clone() for name, array in arrays.items()}
    save_file(copies, path.with_suffix(".safetensors"))


def write_results(folder: Path) -> None:
    ids = tensor([2**53 + 1, -(2**62) - 1, LARGEST, -LARGEST - 1, 1700000000123456789, 0])
    flags, small = tensor([True, True, False, True, False, False]), tensor([100, -128, 7], dtype=torch.int8)
    record(folder / "integers", Program(integers), ids=ids, flags=flags, small=small)

    limits = tensor([0.1, 1000.3, 65504, 65519.9, 65520, 3.39e38, 3.4e38, INF, NAN, 2049, 2051, 257, 259, 3e-8, 1e-40])
    spread = torch.randn(60) * 10.0 ** torch.randint(-9, 6, (60,))
    seconds = 1.7e9 + torch.arange(20, dtype=torch.float64) * 0.25
    record(folder / "floats", Program(floats), x=torch.cat([limits, spread]), seconds=seconds)

    record(folder / "exact_functions", Program(exact_functions), powers=2 ** (torch.arange(60.0) - 30))
    times, tail = 1.7e9 + 128 * torch.arange(40.0), torch.linspace(3, 9, 20)
    record(folder / "functions", Program(functions), times=times, tail=tail, tenth=tensor([0.1]))
    record(folder / "views", Program(views, scale=torch.full((2, 6), 1.5)), x=torch.arange(1.0, 13).view(2, 6))

    weights = {"direction": torch.randn(2, 4), "table": torch.randn(3, 2), "exponent": tensor([0.0])}
    odd = tensor([1, NAN, INF, -INF, 0, 3])
    record(folder / "defaults", Program(defaults, **weights), x=torch.arange(9.0).view(3, 3), odd=odd)
    record(folder / "forces", Program(forces()), pos=torch.randn(5, 3), edge_index=EDGES)

    edges = torch.randint(11, (2, 90))
    record(folder / "unread_row", Program(unread_row, matrix=torch.randn(8, 3)), x=torch.randn(12, 8), edge_index=edges)


def write_misleading_programs(folder: Path) -> None:
    x = torch.randn(5, 4)
    record(folder / "checkpointed", Checkpointed(), x=x, edge_index=EDGES)
    record(folder / "no_graph", Program(lambda x, edge_index: {"out": x[:, [0, 2]] * 2}), x=x, edge_index=EDGES)
    for name, conv in {"gcn": pyg.GCNConv(4, 2, cached=True), "sgc": pyg.SGConv(4, 2, cached=True)}.items():
        conv(x, EDGES)
        export(folder / f"cached_{name}", Cached(conv), x=x, edge_index=EDGES)


def write_archives(folder: Path) -> None:
    export(folder / "nested", Program(nested), x=torch.zeros(1))
    relations = ("user", "rates", "movie"), ("movie", "rated_by", "user")
    hetero = pyg.to_hetero(pyg.GraphSAGE(2, 2, 1), (["user", "movie"], list(relations)))
    features = {"user": torch.zeros(5, 2), "movie": torch.zeros(6, 2)}
    edge_lists = {relation: EDGES.clone() for relation in relations}
    (folder / "hetero.pt2").write_bytes(shrink(torch.export.export(hetero.eval(), (features, edge_lists))))

    # A view with the negative bit, such as the imaginary part of a conjugate, stores its values before their negation.
    torch.save(torch._neg_view(tensor([1.0, -2, 3])), folder / "negative.pt")
    torch.serialization.set_crc32_options(False)
    torch.save(tensor([1.0, -2, 3]), folder / "unchecked.pt")


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    torch.manual_seed(0)
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    write_results(out)
    write_misleading_programs(out)
    write_archives(out)
