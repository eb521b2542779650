"""PYTHONPATH=../../testdata python models.py OUT: models that take the rarer ways through a cut."""
import torch
from harness import GRAPHS, KINDS, Using, main
from harness import WIDTH as D
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.utils import degree, scatter, softmax


def plain(layer: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    return layer(x, edge_index)


def undirected(layer: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    return layer(x, torch.cat([edge_index, edge_index.flip(0)], 1))


def totals(layer: nn.Module, x: Tensor, edge_index: Tensor, edge_weight: Tensor, batch: Tensor) -> Tensor:
    h = layer(x, edge_index, edge_weight / edge_weight.sum()) * edge_index.size(1) / x.size(0)
    return h @ (h.t() @ x) / 1000 + h.max(0).values + pyg.global_mean_pool(h, batch, GRAPHS)[batch]


def masked(linear: nn.Module, layer: nn.Module, x: Tensor, edge_index: Tensor, node_type: Tensor) -> Tensor:
    x = x.clone()
    x[node_type == 1] = linear(x[node_type == 1])
    return layer(x, edge_index[:, (x[edge_index[0]] * x[edge_index[1]]).sum(-1) > 0])


def relations(linear: nn.Module, x: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
    sums = x.new_zeros(x.size(0) * KINDS, D).index_add(0, edge_index[1] * KINDS + edge_type, x[edge_index[0]])
    return linear(sums.view(-1, KINDS * D))


def outgoing(x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
    shares = softmax(edge_weight, edge_index[0], num_nodes=x.size(0))
    return scatter(shares[:, None] * x[edge_index[0]], edge_index[1], 0, x.size(0))


def matrices(linear: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    messages = torch.bmm(x[edge_index[1]][:, None], linear(x).view(-1, D, D)[edge_index[0]])
    return scatter(messages[:, 0], edge_index[1], 0, x.size(0))


def integers(x: Tensor, edge_index: Tensor, z: Tensor) -> Tensor:
    """PyTorch does not learn that x and z have the same length."""
    return scatter(z[edge_index[0]], edge_index[1], 0, x.size(0), "max") + degree(edge_index[0], x.size(0), torch.long)


def concatenated(linear: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
    return linear(torch.cat([x, scatter(x[edge_index[0]], edge_index[1], 0, x.size(0), "mean")], 1))


if __name__ == "__main__":
    main({
        "undirected": lambda: Using(undirected, pyg.GATConv(D, 3, heads=2)),
        "totals": lambda: Using(totals, pyg.GCNConv(D, D)),
        "masked": lambda: Using(masked, nn.Linear(D, D), pyg.GCNConv(D, 3)),
        "relations": lambda: Using(relations, nn.Linear(KINDS * D, 3)),
        "outgoing": lambda: Using(outgoing),
        "matrices": lambda: Using(matrices, nn.Linear(D, D * D)),
        "integers": lambda: Using(integers),
        "concatenated": lambda: Using(concatenated, nn.Linear(2 * D, 3)),
        "narrowing": lambda: Using(plain, pyg.GraphSAGE(D, 4, 2, 2)),
        "widening": lambda: Using(plain, pyg.GCNConv(D, 32)),
    })
