"""Write training/: models to train, and PyTorch's loss, gradients and running statistics for one step."""

import warnings
from collections.abc import Callable
from pathlib import Path

import torch
import torch_geometric.nn as pyg
from harness import shrink
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.export import Dim, export
from torch.nn import functional

FOLDER = Path(__file__).parent / "training"
NODES, EDGES, WIDTH, CLASSES, GRAPHS = 14, 40, 32, 3, 4
Loss = Callable[[Tensor, Tensor], Tensor]


class Normed(nn.Module):
    """Has a frozen bias, an unused layer, a norm that is called twice, and a softmax at its end."""

    def __init__(self, momentum: float | None) -> None:
        super().__init__()
        self.conv, self.norm = pyg.SAGEConv(WIDTH, 4), pyg.BatchNorm(4, momentum=momentum)
        self.head, self.unused = nn.Linear(4, CLASSES), nn.Linear(1, 1)
        self.head.bias.requires_grad_(False)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.head(self.norm(self.norm(self.conv(x, edge_index)).tanh())).softmax(1)


class Dropping(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = pyg.GATConv(WIDTH, 2, heads=2, dropout=0.25), pyg.GCNConv(4, CLASSES)
        self.dropout = nn.Dropout(0.25, inplace=True)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = self.first(functional.dropout(x, 0.25, self.training), edge_index)
        return self.second(self.dropout(x.tanh() * 2), edge_index)


class Scaled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        return functional.dropout(x, 0.25, self.training) * self.scale


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.head = pyg.GCNConv(WIDTH, 8), nn.Linear(8, 1)

    def forward(self, x: Tensor, edge_index: Tensor, edge_label_index: Tensor) -> Tensor:
        z = self.conv(x, edge_index)
        return self.head(z[edge_label_index[0]] * z[edge_label_index[1]]).sigmoid().view(-1)


class Pooled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.head = pyg.GraphConv(WIDTH, 8), pyg.MLP([8, 8, 1])

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor, batch: Tensor) -> Tensor:
        return self.head(pyg.global_mean_pool(self.conv(x, edge_index, edge_weight), batch, size=GRAPHS))


class ByDegree(nn.Module):
    """A node without edges has features that are not finite, and that no message reads."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(WIDTH, 2)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        src, dst = edge_index
        degree = x.new_zeros(x.size(0), 1).index_add(0, src, x.new_ones(src.size(0), 1))
        messages = (x / degree)[src]
        product_first = x.new_zeros(x.size(0), 2).index_add(0, dst, self.linear(messages).tanh())
        sum_first = self.linear(torch.zeros_like(x).index_add(0, dst, messages))
        return product_first + sum_first


def write(name: str, model: nn.Module, given: dict[str, Tensor], *, decompose: bool = False) -> None:
    sizes = {key: {int(key.endswith("index")): Dim.AUTO} for key in given}
    program = export(model, (), given, dynamic_shapes=sizes)
    (FOLDER / f"{name}.pt2").write_bytes(shrink(program.run_decompositions() if decompose else program))


def record(name: str, model: nn.Module, given: dict[str, Tensor], targets: Tensor, loss: Loss) -> None:
    value = loss(model.train()(**given), targets)
    value.backward()
    arrays = {"loss": value, "targets": targets, "out": model.eval()(**given)}
    arrays |= {f"in.{key}": tensor for key, tensor in given.items()}
    arrays |= {f"grad.{key}": p.grad for key, p in model.named_parameters() if p.grad is not None}
    arrays |= {f"after.{key}": buffer for key, buffer in model.named_buffers()}
    save_file({key: tensor.detach().contiguous() for key, tensor in arrays.items()}, FOLDER / f"{name}.safetensors")


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    graph = {"x": torch.randn(NODES, WIDTH), "edge_index": torch.randint(NODES, (2, EDGES))}
    labels, weights = torch.arange(NODES) % (CLASSES + 1) - 1, torch.tensor([0.5, 3, 1])
    for name, momentum in {"normed_train": 0.3, "normed_decomposed": 0.1, "normed_eval": None}.items():
        model = Normed(momentum).train(momentum is not None)
        write(name, model, graph, decompose=name.endswith("decomposed"))
        record(name, model, graph, labels, lambda p, y: functional.nll_loss(p.log(), y, weights, ignore_index=-1))

    pairs, model = graph | {"edge_label_index": torch.randint(NODES, (2, 9))}, Decoder()
    write("decoder", model, pairs)
    record("decoder", model, pairs, torch.rand(9, 1), lambda p, y: functional.binary_cross_entropy(p, y[:, 0]))

    graphs = graph | {"edge_weight": torch.rand(EDGES), "batch": torch.arange(NODES) * GRAPHS // NODES}
    targets = torch.tensor([[1], [torch.nan], [-2], [0.5]])
    for name, loss in {"pooled_mse": functional.mse_loss, "pooled_l1": functional.l1_loss}.items():
        model = Pooled().eval()
        write(name, model, graphs)
        record(name, model, graphs, targets, lambda x, y, loss=loss: loss(x[~y.isnan()], y[~y.isnan()]))

    write("dropping", Dropping(), graph)
    write("scaled_eval", Scaled().eval(), {"x": graph["x"]})
    write("scaled_decomposed", Scaled(), {"x": graph["x"]}, decompose=True)
    write("by_degree", ByDegree(), graph)


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    torch.manual_seed(0)
    main()
