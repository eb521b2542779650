"""python serving.py OUT: models with unusual edges or decoders, or with a learned row for each node."""
import sys
from pathlib import Path

import torch
from harness import WIDTH as D
from harness import Using, shrink
from torch import Tensor, nn
from torch.export import Dim
from torch_geometric import nn as pyg

USERS, ITEMS = 13, 10
NODES = USERS + ITEMS
ROWS, EDGES = {0: Dim.AUTO}, {1: Dim.AUTO}
RATES, RATED = ("user", "rates", "movie"), ("movie", "rev_rates", "user")
Relation = tuple[str, str, str]


def both_ways(conv: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    edges = torch.cat([edge_index, edge_index.flip(0)], 1)
    return conv(conv(x, edges).relu(), edges)


def wide_heads(first: nn.Module, second: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    return second(first(x, edge_index).tanh(), edge_index)


def voted(table: nn.Embedding, conv: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    """Sends integers along its edges, which no layer keeps."""
    src, dst = edge_index
    h = conv(x, edge_index)
    return torch.zeros_like(h).index_add(0, dst, table(h.argmax(1)[src]))


def embedded(users: nn.Embedding, items: nn.Embedding, conv: nn.Module, edge_index: Tensor) -> Tensor:
    rows = torch.cat([users.weight, items.weight])
    return rows + conv(conv(rows, edge_index), edge_index)


def shifted(table: nn.Embedding, conv: nn.Module, x: Tensor, edge_index: Tensor, shift: Tensor) -> dict[str, Tensor]:
    scores = conv(x + table.weight + shift, edge_index)
    return {"mean": scores.mean(0), "label": scores.argmax(1)}


def biased(bias: nn.Embedding, conv: nn.Module, x: Tensor, edge_index: Tensor, edge_label_index: Tensor) -> Tensor:
    """Gathers its rows element by element, and has an embedding for nodes that have features too."""
    src, dst = edge_label_index
    h = conv(x, edge_index)
    sources = h.gather(0, src[:, None].expand(-1, h.size(1)))
    return torch.cosine_similarity(sources, h.index_select(0, dst)) + bias(dst).squeeze(1)


def typed_pairs(
    types: nn.Embedding,
    conv: nn.Module,
    x: Tensor,
    edge_index: Tensor,
    edge_label_index: Tensor,
    edge_label_type: Tensor,
) -> Tensor:
    h = conv(x, edge_index)
    return (h[edge_label_index[0]] * types(edge_label_type) * h[edge_label_index[1]]).sum(1)


def starred(
    to_users: nn.Module,
    to_movies: nn.Module,
    x_dict: dict[str, Tensor],
    edge_index_dict: dict[Relation, Tensor],
    stars_dict: dict[Relation, Tensor],
    edge_label_index: Tensor,
) -> Tensor:
    """Weighs the edges of a relation and of its reverse."""
    users = to_users((x_dict["movie"], x_dict["user"]), edge_index_dict[RATED], stars_dict[RATED])
    movies = to_movies((x_dict["user"], x_dict["movie"]), edge_index_dict[RATES], stars_dict[RATES])
    return (users[edge_label_index[0]] * movies[edge_label_index[1]]).sum(1)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    example = {"x": torch.randn(NODES, D), "edge_index": torch.randint(NODES, (2, 57)), "shift": torch.randn(D)}
    example |= {"edge_label_index": torch.arange(10).view(2, 5), "edge_label_type": torch.arange(5) % 3}
    pairs = {"x": ROWS, "edge_index": EDGES, "edge_label_index": EDGES}
    heads = pyg.GATConv(D, 24, heads=2), pyg.GATConv(48, 24, heads=2, concat=False)
    tables = nn.Embedding(USERS, D), nn.Embedding(ITEMS, D)
    models = {
        "both_ways": (Using(both_ways, pyg.GCNConv(D, D)), {"x": ROWS, "edge_index": EDGES}),
        "wide_heads": (Using(wide_heads, *heads), {"x": ROWS, "edge_index": EDGES}),
        "embedded": (Using(embedded, *tables, pyg.GCNConv(D, D)), {"edge_index": EDGES}),
        "shifted": (
            Using(shifted, nn.Embedding(NODES, D), pyg.GATConv(D, 3)), {"x": None, "edge_index": EDGES, "shift": None}),
        "biased": (Using(biased, nn.Embedding(NODES, 1), pyg.SAGEConv(D, 4)), pairs),
        "typed_pairs": (Using(typed_pairs, nn.Embedding(3, 4), pyg.SAGEConv(D, 4)), pairs | {"edge_label_type": ROWS}),
        "voted": (Using(voted, nn.Embedding(4, 4), pyg.SAGEConv(D, 4)), {"x": ROWS, "edge_index": EDGES}),
    }
    example |= {
        "x_dict": {"user": torch.randn(USERS, D), "movie": torch.randn(ITEMS, D)},
        "edge_index_dict": {RATES: torch.randint(ITEMS, (2, 31)), RATED: torch.randint(ITEMS, (2, 29))},
        "stars_dict": {RATES: torch.rand(31), RATED: torch.rand(29)},
    }
    cinema = {
        "x_dict": {"user": ROWS, "movie": ROWS},
        "edge_index_dict": {RATES: EDGES, RATED: EDGES},
        "stars_dict": {RATES: ROWS, RATED: ROWS},
        "edge_label_index": EDGES,
    }
    models["starred"] = Using(starred, *(pyg.GraphConv(D, 4, aggr="mean") for _ in range(2))), cinema
    for name, (model, sizes) in models.items():
        program = torch.export.export(model.eval(), (), {key: example[key] for key in sizes}, dynamic_shapes=sizes)
        (folder / f"{name}.pt2").write_bytes(shrink(program))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
