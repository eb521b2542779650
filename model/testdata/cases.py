"""python cases.py OUT: files with something unusual about them."""
import argparse
import os
import sys
from pathlib import Path

import torch
from harness import WIDTH as D
from harness import shrink
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.export import Dim
from torch_geometric.nn import GAT, GCN, GCNConv, GraphSAGE

X, EDGES = torch.zeros(5, D), torch.tensor([[0, 1, 2], [1, 2, 3]])
ROWS = {0: Dim.AUTO}


class Ranker(nn.Module):
    def __init__(self, bias: float) -> None:
        super().__init__()
        self.conv = GCNConv(D, 2)
        nn.init.constant_(self.conv.bias, bias)
        nn.init.constant_(self.conv.lin.weight, 0.5)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.conv(x, edge_index)


class Tied(nn.Module):
    """Two names for one weight, a buffer outside the state dict, and outputs of two types by name."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False)
        self.second.weight = self.first.weight
        nn.init.constant_(self.first.weight, 3)
        self.register_buffer("shift", torch.ones(1), persistent=False)

    def forward(self, X: Tensor, mask: Tensor) -> dict[str, Tensor]:  # noqa: N803
        y = self.second(self.first(X)) + self.shift
        return {"scores": y[mask], "best": y.argmax(0), "same": X}


class Odd(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.erfinv() + x.lgamma() + torch.rand_like(x)


class Unknown(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.odd, self.table = Odd(), nn.Embedding(4, D, scale_grad_by_freq=True)

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        return self.odd(x) + self.table(z)


class Code:
    def __reduce__(self) -> tuple[object, tuple[str]]:
        return os.system, ("exit 1",)


def export(path: Path, model: nn.Module, *example: Tensor, sizes: object = None) -> None:
    path.write_bytes(shrink(torch.export.export(model, example, dynamic_shapes=sizes)))


class Classifier(nn.Module):
    """One of PyG's models for Cora, with its names. The weights are zeros, which take no room."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.convs, self.act = model.convs, model.act
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.convs[1](self.act(self.convs[0](x, edge_index)), edge_index)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    export(folder / "ranker.pt2", Ranker(1).eval(), X, EDGES, sizes=(ROWS, {1: Dim.AUTO}))
    export(folder / "fixed.pt2", Ranker(1).half().eval(), X.half(), EDGES)
    export(folder / "bounded.pt2", nn.Linear(D, 1), X, sizes=({0: Dim("rows", min=4, max=6)},))
    export(folder / "tied.pt2", Tied().double(), X[:, :1].double(), X[:, 0] == 0, sizes=(ROWS, ROWS))
    export(folder / "unknown.pt2", Unknown(), X, EDGES[0, :1])
    export(folder / "dropout.pt2", nn.Sequential(nn.Dropout()), X)
    export(folder / "statistics.pt2", nn.Sequential(nn.BatchNorm1d(D)), X)
    words = torch.zeros(5, 1433)
    cora = {
        "gcn": GCN(1433, 16, 2, 7), "sage": GraphSAGE(1433, 16, 2, 7), "gat": GAT(1433, 64, 2, 7, heads=8, act="elu"),
    }
    for name, classifier in cora.items():
        export(folder / f"cora_{name}.pt2", Classifier(classifier).eval(), words, EDGES, sizes=(ROWS, {1: Dim.AUTO}))

    model = Ranker(2)
    torch.save(model.state_dict(), folder / "retrained.pt")
    save_file(model.state_dict(), folder / "retrained.safetensors")
    optimiser = torch.optim.Adam(model.parameters())
    model(X, EDGES).sum().backward()
    state = {name: weight.clone() for name, weight in model.state_dict().items()}
    optimiser.step()
    checkpoint = {"epoch": 3, "model": state, "optimizer": optimiser.state_dict(), "args": argparse.Namespace(rate=0.1)}
    torch.save(checkpoint, folder / "checkpoint.pt")
    torch.save(torch.arange(12.0).view(3, 4).t()[1:], folder / "view.pt")
    torch.save({"conv.bias": Code()}, folder / "code.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
