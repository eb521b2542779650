"""Write layers.safetensors and the model files: PyG's results and gradients on small seeded inputs."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch_geometric.nn as pyg
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import Linear, Module, ReLU, Sequential

HERE = Path(__file__).parent
# Node 2 has a self-loop, 0 -> 1 comes twice, and nothing leads to node 5.
EDGES = torch.tensor([[0, 3, 2, 0, 4, 1, 5, 2, 3, 1], [1, 0, 2, 1, 2, 3, 3, 0, 2, 4]])
BIPARTITE = torch.tensor([[0, 3, 2, 5, 4, 1, 5, 2, 0, 1], [1, 0, 2, 1, 2, 2, 0, 0, 0, 1]])
NODES, DESTINATIONS, WIDTH = 6, 4, 5
tensors: dict[str, Tensor] = {"edges": EDGES, "bipartite": BIPARTITE}


def keep(prefix: str, named: dict[str, Tensor]) -> None:
    tensors.update({f"{prefix}.{name}": tensor.detach().clone().contiguous() for name, tensor in named.items()})


def case(name: str, model: Module, run: Callable[..., Tensor], **shapes: tuple[int, ...]) -> None:
    """Record the state before and after, the inputs, the result, and every gradient."""
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.1, 1) if tensor.dim() == 1 else tensor.uniform_(-1, 1)
    keep(f"{name}.before", model.state_dict())
    inputs = {key: torch.rand(shape) - 0.4 * (len(shape) > 1) for key, shape in shapes.items()}
    out = run(model, *[tensor.requires_grad_() for tensor in inputs.values()])
    seed = torch.randn_like(out)
    out.backward(seed)
    keep(name, {"out": out, "seed": seed})
    keep(f"{name}.in", inputs)
    keep(f"{name}.grad.in", {key: tensor.grad for key, tensor in inputs.items()})
    keep(f"{name}.grad", {key: tensor.grad for key, tensor in model.named_parameters()})
    keep(f"{name}.after", dict(model.named_buffers()))


class Relations(Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = pyg.SAGEConv(WIDTH, 3)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.conv(x, edge_index)


def layers() -> None:
    x, dst, edge, weight = (NODES, WIDTH), (DESTINATIONS, 2), (10, 3), (10,)

    def plain(m: Module, x: Tensor) -> Tensor:
        return m(x)

    def on_graph(m: Module, x: Tensor, *edge: Tensor) -> Tensor:
        return m(x, EDGES, *edge)

    def on_pair(m: Module, x: Tensor, dst: Tensor, *edge: Tensor) -> Tensor:
        return m((x, dst), BIPARTITE, *edge)

    def network() -> Module:
        return Sequential(Linear(WIDTH, 4), ReLU(), Linear(4, 3))

    case("linear", Linear(WIDTH, 3), plain, x=x)
    case("batch_norm", torch.nn.BatchNorm1d(WIDTH), plain, x=x)
    case("batch_norm_eval", torch.nn.BatchNorm1d(WIDTH).eval(), plain, x=x)
    case("layer_norm", pyg.LayerNorm(WIDTH, mode="node"), plain, x=x)
    case("gcn", pyg.GCNConv(WIDTH, 3), on_graph, x=x)
    case("gcn_wide", pyg.GCNConv(WIDTH, 7, add_self_loops=False, bias=False), on_graph, x=x)
    case("gcn_weighted", pyg.GCNConv(WIDTH, 3), on_graph, x=x, edge=weight)
    case("gcn_weighted_loopless", pyg.GCNConv(WIDTH, 3, add_self_loops=False), on_graph, x=x, edge=weight)
    case("sage", pyg.SAGEConv(WIDTH, 3), on_graph, x=x)
    case("sage_max", pyg.SAGEConv((WIDTH, 2), 7, aggr="max"), on_pair, x=x, dst=dst)
    case("gat", pyg.GATConv(WIDTH, 3, heads=2), on_graph, x=x)
    case("gat_edges", pyg.GATConv(WIDTH, 3, heads=4, concat=False, edge_dim=3), on_graph, x=x, edge=edge)
    bipartite = pyg.GATConv((WIDTH, 2), 3, heads=2, edge_dim=3, add_self_loops=False, negative_slope=0.1)
    case("gat_pair", bipartite, on_pair, x=x, dst=dst, edge=edge)
    case("gin", pyg.GINConv(network()), on_graph, x=x)
    gine = pyg.GINEConv(network(), train_eps=True, edge_dim=3)
    case("gine", gine, on_pair, x=x, dst=(DESTINATIONS, WIDTH), edge=edge)
    for pool in "mean", "max", "add":
        read_out = getattr(pyg, f"global_{pool}_pool")
        case(f"read_out_{pool}", Module(), lambda _, x, f=read_out: f(x, torch.tensor([0, 0, 1, 1, 1, 1])), x=x)
    labels = torch.tensor([4, -100, 0, 2, -100, 2])
    case("cross_entropy", Module(), lambda _, x: torch.nn.functional.cross_entropy(x, labels), x=x)

    kinds = [("user", "follows", "user"), ("user", "rates", "item")]

    def on_relations(m: Module, x: Tensor, dst: Tensor) -> Tensor:
        out = m({"user": x, "item": dst}, dict(zip(kinds, [EDGES, BIPARTITE], strict=True)))
        return torch.cat([out["user"], out["item"]])

    items = (DESTINATIONS, WIDTH)
    case("hetero_conv", pyg.HeteroConv({kind: pyg.SAGEConv(WIDTH, 3) for kind in kinds}), on_relations, x=x, dst=items)
    case("to_hetero", pyg.to_hetero(Relations(), (["user", "item"], kinds)), on_relations, x=x, dst=items)


def optimisers() -> None:
    x = torch.rand(NODES, WIDTH)
    for name, make in {
        "sgd": lambda p: torch.optim.SGD(p, lr=0.05, momentum=0.8, weight_decay=0.01),
        "adam": lambda p: torch.optim.Adam(p, lr=0.05, weight_decay=0.01),
    }.items():
        model = Linear(WIDTH, 3)
        optimiser = make(model.parameters())
        keep(f"{name}.before", model.state_dict())
        for _ in range(5):
            optimiser.zero_grad()
            model(x).tanh().sum().backward()
            optimiser.step()
        keep(name, {"x": x})
        keep(f"{name}.after", model.state_dict())


def models() -> None:
    tensors["x"] = torch.randn(NODES, WIDTH).float()
    for name, model in {
        "gcn": pyg.models.GCN(WIDTH, 8, 3, 2),
        "sage": pyg.models.GraphSAGE(WIDTH, 4, 2, 2, aggr="max"),
        "gat": pyg.models.GAT(WIDTH, 6, 2, 2, heads=3, act="elu"),
    }.items():
        for parameter in model.float().eval().parameters():
            parameter.data.uniform_(-1, 1)
        save_file(model.state_dict(), HERE / f"{name}.safetensors")
        keep("logits", {name: model(tensors["x"], EDGES)})


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    layers()
    optimisers()
    models()
    save_file(tensors, HERE / "layers.safetensors")
