"""python models.py [NAME...] writes NAME.pt2 beside this file: models whose signatures are known."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch.export import Dim
from torch.utils import _pytree as pytree

FOLDER = Path(__file__).resolve().parent
sys.path.append(str(FOLDER.parents[3] / "model" / "testdata"))
from harness import Using, shrink  # noqa: E402

RATES, RATED = ("user", "rates", "movie"), ("movie", "rev_rates", "user")
NODES, EDGES, PAIRS, GRAPHS = 9, 21, 5, 3
Features = dict[str, Tensor]
Lists = dict[tuple[str, str, str], Tensor]


class Graph(NamedTuple):
    features: Tensor
    roads: Tensor


pytree._register_namedtuple(Graph, serialized_type_name="Graph")


class Case(NamedTuple):
    model: nn.Module
    example: dict[str, Any]
    # The arguments whose lengths vary. None stands for all.
    dynamic: tuple[str, ...] | None = None


def rows(width: int, count: int = NODES) -> Tensor:
    return torch.randn(count, width)


def links(count: int = EDGES) -> Tensor:
    return torch.randint(NODES, (2, count))


def owners() -> Tensor:
    return torch.arange(NODES) * GRAPHS // NODES


def graph(width: int = 4) -> dict[str, Tensor]:
    return {"x": rows(width), "edge_index": links()}


def cinema() -> dict[str, Any]:
    return {"x_dict": {"user": rows(8), "movie": rows(8, 11)}, "edge_index_dict": {RATES: links(), RATED: links(23)}}


class Layers(nn.Module):
    def __init__(self, *convs: nn.Module) -> None:
        super().__init__()
        self.convs = nn.ModuleList(convs)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for i, conv in enumerate(self.convs):
            x = conv(x.relu() if i else x, edge_index)
        return x


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = pyg.to_hetero(pyg.GraphSAGE(8, 32, 2), (["user", "movie"], [RATES, RATED]))

    def forward(self, x_dict: Features, edge_index_dict: Lists) -> Features:
        return self.encoder(x_dict, edge_index_dict)


class Recommender(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder().encoder
        self.head = pyg.MLP([32, 16, 1], norm=None)

    def forward(self, x_dict: Features, edge_index_dict: Lists, edge_label_index: Tensor) -> Tensor:
        h = self.encoder(x_dict, edge_index_dict)
        return self.head(h["user"][edge_label_index[0]] * h["movie"][edge_label_index[1]]).squeeze(1)


class Shop(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.users = pyg.SAGEConv(32, 32)
        self.items = pyg.SAGEConv(32, 32)

    def forward(self, x: Tensor, items: Tensor, buys: Tensor, rev_buys: Tensor, edge_label_index: Tensor) -> Tensor:
        users = self.users((items, x), rev_buys)
        items = self.items((x, items), buys)
        return (users[edge_label_index[0]] * items[edge_label_index[1]]).sum(-1)


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = pyg.SAGEConv(8, 16)
        self.head = pyg.MLP([32, 16, 1], norm=None)

    def forward(self, x: Tensor, edge_index: Tensor, edge_label_index: Tensor) -> Tensor:
        h = self.conv(x, edge_index)
        return self.head(torch.cat([h[edge_label_index[0]], h[edge_label_index[1]]], 1)).squeeze(1)


class Weighted(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = pyg.GraphConv(4, 2)

    def forward(self, x: Tensor, edge_index: Tensor, weight: Tensor) -> Tensor:
        return self.conv(x, edge_index, weight)


class Payments(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = pyg.GATConv(4, 2, edge_dim=2)

    def forward(self, x: Tensor, edge_index: Tensor, amount: Tensor, hour: Tensor) -> Tensor:
        return self.conv(x, edge_index, torch.stack([amount, hour], 1))


class Embedded(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(1000, 8)
        self.conv = pyg.SAGEConv(8, 8)

    def forward(self, n_id: Tensor, edge_index: Tensor, edge_label_index: Tensor) -> Tensor:
        h = self.conv(self.embedding(n_id), edge_index)
        return (h[edge_label_index[0]] * h[edge_label_index[1]]).sum(-1)


class Masked(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = pyg.SAGEConv(4, 3)
        self.register_buffer("mask", torch.tensor([0, 0, -torch.inf]))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.conv(x, edge_index) + self.mask


def dot(h: Tensor, src: Tensor, dst: Tensor) -> Tensor:
    return (h[src] * h[dst]).sum(-1)


def summed(values: Tensor, index: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.size(1)).index_add(0, index, values)


def weighted(conv: nn.Module, x: Tensor, edge_index: Tensor, w: Tensor) -> Tensor:
    return conv(conv(x, edge_index, w), edge_index, w)


def misnamed(conv: nn.Module, edge_attr: Tensor, edge_index: Tensor, pairs: Tensor, x: Tensor, batch: Tensor) -> Tensor:
    """Each name suggests another role than the input has."""
    return dot(conv(edge_attr, pairs, x), *edge_index) * batch


def two_vectors(conv: nn.Module, x: Tensor, edge_index: Tensor, a: Tensor, b: Tensor, age: Tensor) -> Tensor:
    return dot(conv(x, edge_index), a, b) + age


def apart(x: Tensor, receivers: Tensor, senders: Tensor, w: Tensor) -> Tensor:
    return summed(x[senders] * w[:, None], receivers, x.size(0))


def triples(conv: nn.Module, x: Tensor, edge_index: Tensor, user: Tensor, liked: Tensor, other: Tensor) -> Tensor:
    h = conv(x, edge_index)
    return dot(h, user, liked) - dot(h, user, other)


def picked(conv: nn.Module, x: Tensor, edge_index: Tensor, wanted: Tensor) -> Tensor:
    return conv(x, edge_index)[wanted]


def both_ends(conv: nn.Module, x: Tensor, edge_index: Tensor, wanted: Tensor) -> Tensor:
    return conv(x, edge_index)[wanted].prod(0).sum(-1)


def edge_classes(conv: nn.Module, x: Tensor, edge_index: Tensor, amount: Tensor) -> Tensor:
    return dot(conv(x, edge_index), *edge_index) * amount


def factorised(users: nn.Module, items: nn.Module, wanted: Tensor) -> Tensor:
    return (users(wanted[0]) * items(wanted[1])).sum(-1)


def whole_weight(table: nn.Embedding, conv: nn.Module, edge_index: Tensor, wanted: Tensor) -> Tensor:
    return dot(conv(table.weight, edge_index), *wanted)


def pooled(
    conv: nn.Module,
    norm: nn.Module,
    x: Tensor,
    edge_index: Tensor,
    member: Tensor,
    u: Tensor,
    how_many: int,
) -> Tensor:
    return pyg.global_mean_pool(norm(conv(x, edge_index), member, how_many), member, how_many) + u


def segments(conv: nn.Module, x: Tensor, edge_index: Tensor, starts: Tensor) -> Tensor:
    return torch.segment_reduce(conv(x, edge_index), "sum", offsets=starts)


def sets(x: Tensor, member: Tensor) -> Tensor:
    return summed(x, member, GRAPHS)


def one_graph(conv: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    return conv(x, edge_index).mean(0, keepdim=True)


def counted(x: Tensor, edge_index: Tensor, n: int, scale: int) -> Tensor:
    return x + summed(x[edge_index[0]], edge_index[1], n) / scale


def sorted_edges(conv: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    edge_index = edge_index[:, edge_index[1].argsort()]
    return conv(conv(x, edge_index), edge_index)


def top_k(conv: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    h = conv(x, edge_index)
    return h[h[:, 0].topk(2).indices]


def attention(conv: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    h = conv(x, edge_index)
    return conv((h @ h.T).softmax(1) @ h, edge_index)


def by_type(conv: nn.Module, x: Tensor, edge_index: Tensor, node_type: Tensor, colour: Tensor) -> Tensor:
    return conv(x - summed(x, node_type, 2)[node_type] + torch.eye(4)[colour], edge_index)


def roots(conv: nn.Module, x: Tensor, edge_index: Tensor, starts: Tensor) -> Tensor:
    return conv(x, edge_index)[starts[:-1]]


def tupled(conv: nn.Module, data: Graph) -> Tensor:
    return conv(data.features, data.roads)


def hetero(conv: nn.Module, x_dict: Features, edge_index_dict: Lists) -> Features:
    return conv(x_dict, edge_index_dict)


def movies_only(conv: nn.Module, x_dict: Features, edge_index_dict: Lists, edge_attr_dict: Lists) -> Tensor:
    return conv(x_dict, edge_index_dict)["movie"]


def unused(
    x: Tensor,
    edge_index: Tensor,
    edge_attr: Tensor,
    batch: Tensor,
    ptr: Tensor,
    edge_label_index: Tensor,
    y: Tensor,
) -> Tensor:
    return x.relu()


def record(conv: nn.Module, data: dict[str, Tensor]) -> dict[str, Tensor]:
    h = conv(data["x"], data["edge_index"], data["amount"])
    return {"logits": h, "hidden": h.relu()}


def nested(
    conv: nn.Module, data: dict[Any, dict[str, Tensor]], flag: bool, extra: tuple[list[Tensor], Tensor]
) -> Tensor:
    (a, b), c = extra
    x = data["Ünï.code"]["x"] * a, data["a b"]["x"] * b
    return conv(x, data["Ünï.code", "is-in", "a b"]["edge_index"], c)


def columns(conv: nn.Module, features: Features, edge_index: Tensor) -> Tensor:
    return conv(torch.cat([features["age"], features["income"]], 1), edge_index)


def named_by_outputs(x: Tensor, items: Tensor, lists: dict[str, Tensor]) -> Features:
    src, dst = lists["buys"]
    return {"user": summed(items[dst], src, x.size(0)), "item": summed(x[src], dst, items.size(0))}


def chain(x: Tensor, lists: list[Tensor]) -> Tensor:
    for src, dst in lists:
        x = summed(x[src], dst, x.size(0))
    return x


def sage() -> nn.Module:
    return pyg.SAGEConv(4, 4)


def small_cinema(movies: int = 11) -> dict[str, Any]:
    return cinema() | {"x_dict": {"user": rows(2), "movie": rows(2, movies)}}


def ends(count: int = PAIRS) -> Tensor:
    return torch.randint(NODES, (count,))


METADATA = ["user", "movie"], [RATES, RATED]
CASES: dict[str, Callable[[], Case]] = {
    "recommender": lambda: Case(Recommender(), cinema() | {"edge_label_index": links(PAIRS)}),
    "hetero_encoder": lambda: Case(Encoder(), cinema()),
    "shop": lambda: Case(
        Shop(),
        {
            "x": rows(32),
            "items": rows(32, 11),
            "buys": links(),
            "rev_buys": links(23),
            "edge_label_index": links(PAIRS),
        },
    ),
    "decoder": lambda: Case(Decoder(), graph(8) | {"edge_label_index": links(PAIRS)}),
    "weighted": lambda: Case(Weighted(), graph() | {"weight": torch.rand(EDGES)}),
    "payments": lambda: Case(Payments(), graph() | {"amount": torch.rand(EDGES), "hour": torch.rand(EDGES)}),
    "outward": lambda: Case(
        Layers(pyg.SAGEConv(4, 8, flow="target_to_source"), pyg.SAGEConv(8, 2, flow="target_to_source")), graph()
    ),
    "sage": lambda: Case(Layers(pyg.SAGEConv(4, 8), pyg.SAGEConv(8, 2)), graph()),
    "gcn": lambda: Case(Layers(pyg.GCNConv(4, 8), pyg.GCNConv(8, 2)), graph()),
    "embedding": lambda: Case(
        Embedded(), {"n_id": torch.arange(NODES), "edge_index": links(), "edge_label_index": links(PAIRS)}
    ),
    "masked": lambda: Case(Masked(), graph()),
    "square": lambda: Case(
        Using(weighted, pyg.GCNConv(NODES, NODES)),
        {"x": rows(NODES), "edge_index": links(NODES), "w": torch.rand(NODES)},
        dynamic=(),
    ),
    "fixed_nodes": lambda: Case(
        Using(weighted, pyg.GCNConv(4, 4)), graph() | {"w": torch.rand(EDGES)}, dynamic=("edge_index", "w")
    ),
    "equal_kinds": lambda: Case(
        Using(hetero, pyg.to_hetero(pyg.GraphSAGE(2, 2, 1), METADATA)), small_cinema(NODES), dynamic=()
    ),
    "misnamed": lambda: Case(
        Using(misnamed, pyg.GraphConv(4, 4)),
        {
            "edge_attr": rows(4),
            "edge_index": links(PAIRS),
            "pairs": links(),
            "x": torch.rand(EDGES),
            "batch": ends(),
        },
    ),
    "two_vectors": lambda: Case(
        Using(two_vectors, sage()), graph() | {"a": ends(), "b": ends(), "age": torch.rand(PAIRS)}
    ),
    "apart": lambda: Case(
        Using(apart), {"x": rows(4), "receivers": ends(EDGES), "senders": ends(EDGES), "w": torch.rand(EDGES)}
    ),
    "triples": lambda: Case(Using(triples, sage()), graph() | {"user": ends(), "liked": ends(), "other": ends()}),
    "picked": lambda: Case(Using(picked, sage()), graph() | {"wanted": ends()}),
    "both_ends": lambda: Case(Using(both_ends, sage()), graph() | {"wanted": links(PAIRS)}),
    "edge_classes": lambda: Case(Using(edge_classes, sage()), graph() | {"amount": torch.rand(EDGES)}),
    "factorised": lambda: Case(
        Using(factorised, nn.Embedding(NODES, 2), nn.Embedding(NODES, 2)), {"wanted": links(PAIRS)}
    ),
    "whole_weight": lambda: Case(
        Using(whole_weight, nn.Embedding(NODES, 4), sage()), {"edge_index": links(), "wanted": links(PAIRS)}
    ),
    "pooled": lambda: Case(
        Using(pooled, sage(), pyg.GraphNorm(4)),
        graph() | {"member": owners(), "u": rows(4, GRAPHS), "how_many": GRAPHS},
    ),
    "segments": lambda: Case(Using(segments, sage()), graph() | {"starts": torch.tensor([0, 3, 6, NODES])}),
    "sets": lambda: Case(Using(sets), {"x": rows(4), "member": owners()}),
    "one_graph": lambda: Case(Using(one_graph, sage()), graph()),
    "counted": lambda: Case(Using(counted), graph() | {"n": NODES, "scale": 7}),
    "sorted_edges": lambda: Case(Using(sorted_edges, sage()), graph()),
    "top_k": lambda: Case(Using(top_k, sage()), graph()),
    "attention": lambda: Case(Using(attention, sage()), graph()),
    "by_type": lambda: Case(
        Using(by_type, sage()), graph() | {"node_type": ends(NODES) % 2, "colour": ends(NODES) % 4}
    ),
    "roots": lambda: Case(Using(roots, sage()), graph() | {"starts": torch.tensor([0, 3, 6, NODES])}),
    "tupled": lambda: Case(Using(tupled, sage()), {"data": Graph(rows(4), links())}),
    "han": lambda: Case(Using(hetero, pyg.HANConv(2, 2, METADATA)), small_cinema()),
    "movies_only": lambda: Case(
        Using(movies_only, pyg.to_hetero(pyg.GraphSAGE(2, 2, 1), METADATA)),
        small_cinema() | {"edge_attr_dict": {RATED: rows(2, 23), RATES: rows(2, EDGES)}},
    ),
    "unused": lambda: Case(
        Using(unused),
        graph()
        | {
            "edge_attr": rows(2, EDGES),
            "batch": owners(),
            "ptr": torch.tensor([0, 3, 6, NODES]),
            "edge_label_index": links(PAIRS),
            "y": ends(NODES),
        },
    ),
    "record": lambda: Case(Using(record, pyg.GraphConv(4, 2)), {"data": graph() | {"amount": torch.rand(EDGES)}}),
    "nested": lambda: Case(
        Using(nested, pyg.GraphConv(4, 2)),
        {
            "data": {
                "Ünï.code": {"x": rows(4)},
                "a b": {"x": rows(4, 11)},
                ("Ünï.code", "is-in", "a b"): {"edge_index": links()},
            },
            "flag": True,
            "extra": ([rows(1), rows(1, 11)], torch.rand(EDGES)),
        },
    ),
    "columns": lambda: Case(
        Using(columns, sage()), {"features": {"age": rows(2), "income": rows(2)}, "edge_index": links()}
    ),
    "named_by_outputs": lambda: Case(
        Using(named_by_outputs), {"x": rows(4), "items": rows(4, 11), "lists": {"buys": links()}}
    ),
    "chain": lambda: Case(Using(chain), {"x": rows(2), "lists": [links() for _ in range(40)]}),
}


def varying(leaf: Tensor | int) -> object:
    if isinstance(leaf, bool):
        return None
    if isinstance(leaf, int):
        return Dim.DYNAMIC
    is_list = leaf.dtype == torch.int64 and leaf.dim() == 2 and len(leaf) == 2
    return {int(is_list): Dim.AUTO} if leaf.dim() > 0 else None


def export(case: Case) -> bytes:
    sizes = {
        name: pytree.tree_map(varying if case.dynamic is None or name in case.dynamic else lambda _: None, value)
        for name, value in case.example.items()
    }
    first, *others = case.example
    keywords = {name: case.example[name] for name in others}
    return shrink(torch.export.export(case.model.eval(), (case.example[first],), keywords, dynamic_shapes=sizes))


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    for name in sys.argv[1:] or CASES:
        torch.manual_seed(0)
        (FOLDER / f"{name}.pt2").write_bytes(export(CASES[name]()))
