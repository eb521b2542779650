"""python serving.py OUT: models that follow their edges in unusual ways, or that have a learned row for each node."""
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


def both_ways(conv: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    edges = torch.cat([edge_index, edge_index.flip(0)], 1)
    return conv(conv(x, edges).relu(), edges)


def wide_heads(first: nn.Module, second: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    return second(first(x, edge_index).tanh(), edge_index)


def embedded(users: nn.Embedding, items: nn.Embedding, conv: nn.Module, edge_index: Tensor) -> Tensor:
    rows = torch.cat([users.weight, items.weight])
    return rows + conv(conv(rows, edge_index), edge_index)


def shifted(table: nn.Embedding, conv: nn.Module, x: Tensor, edge_index: Tensor, shift: Tensor) -> dict[str, Tensor]:
    scores = conv(x + table.weight + shift, edge_index)
    return {"mean": scores.mean(0), "label": scores.argmax(1)}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    example = {"x": torch.randn(NODES, D), "edge_index": torch.randint(NODES, (2, 57)), "shift": torch.randn(D)}
    heads = pyg.GATConv(D, 24, heads=2), pyg.GATConv(48, 24, heads=2, concat=False)
    tables = nn.Embedding(USERS, D), nn.Embedding(ITEMS, D)
    models = {
        "both_ways": (Using(both_ways, pyg.GCNConv(D, D)), {"x": ROWS, "edge_index": EDGES}),
        "wide_heads": (Using(wide_heads, *heads), {"x": ROWS, "edge_index": EDGES}),
        "embedded": (Using(embedded, *tables, pyg.GCNConv(D, D)), {"edge_index": EDGES}),
        "shifted": (
            Using(shifted, nn.Embedding(NODES, D), pyg.GATConv(D, 3)), {"x": None, "edge_index": EDGES, "shift": None}),
    }
    for name, (model, sizes) in models.items():
        program = torch.export.export(model.eval(), (), {key: example[key] for key in sizes}, dynamic_shapes=sizes)
        (folder / f"{name}.pt2").write_bytes(shrink(program))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
