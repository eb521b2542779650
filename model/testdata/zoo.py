"""python zoo.py OUT [NAME...]: whole models of the kinds that PyG's users train."""
from collections.abc import Callable

import torch
import torch.nn.functional as F
from harness import EDGE_WIDTH as DE
from harness import GRAPHS, KINDS, Models, Using, main
from harness import WIDTH as D
from layers import Make, mlp
from torch import Tensor, nn
from torch_geometric import nn as pyg


class Stack(nn.Module):
    """Two layers and a classifier."""

    def __init__(self, layer: Make) -> None:
        super().__init__()
        self.convs, self.head = nn.ModuleList([layer(), layer()]), nn.Linear(D, 7)

    def forward(self, x: Tensor, *graph: Tensor) -> Tensor:
        for conv in self.convs:
            x = F.dropout(conv(x, *graph).relu(), 0.5, self.training)
        return self.head(x).log_softmax(-1)


def stacked(function: Callable[..., Tensor]) -> Callable[[Make], Make]:
    return lambda layer: lambda: Using(function, Stack(layer))


plain = stacked(lambda m, x, edge_index: m(x, edge_index))
weighted = stacked(lambda m, x, edge_index, edge_weight: m(x, edge_index, edge_weight))
attributed = stacked(lambda m, x, edge_index, edge_attr: m(x, edge_index, edge_attr))
typed = stacked(lambda m, x, edge_index, edge_type: m(x, edge_index, edge_type))


def whole(model: Make) -> Make:
    return lambda: Using(lambda m, x, edge_index: m(x, edge_index), model())


class Molecule(nn.Module):
    """One result for each graph of a batch."""

    def __init__(self) -> None:
        super().__init__()
        self.atoms, self.head = nn.Embedding(50, D), mlp(2 * D, D, 1)
        self.convs = nn.ModuleList(pyg.GINEConv(pyg.MLP([D, D, D]), train_eps=True, edge_dim=DE) for _ in range(2))

    def forward(self, z: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor) -> Tensor:
        x = self.atoms(z)
        for conv in self.convs:
            x = x + F.gelu(conv(x, edge_index, edge_attr))
        return self.head(torch.cat([pyg.global_mean_pool(x, batch, GRAPHS), pyg.global_max_pool(x, batch, GRAPHS)], 1))


def links(gnn: nn.Module, x: Tensor, edge_index: Tensor, pairs: Tensor) -> Tensor:
    h = gnn(x, edge_index)
    return (h[pairs[0]] * h[pairs[1]]).sum(-1).sigmoid()


def shop(conv: nn.Module, x: Tensor, items: Tensor, edge_index: Tensor, buys: Tensor) -> Tensor:
    edges = dict(zip(conv.convs.keys(), (edge_index, buys, buys.flip(0)), strict=True))
    h = conv({"user": x, "item": items}, edges)
    return conv({kind: F.elu(rows) for kind, rows in h.items()}, edges)["user"]


class Equivariant(pyg.MessagePassing):
    """A layer of the user's own, with a network on each edge (Satorras et al. 2021)."""

    def __init__(self) -> None:
        super().__init__(aggr="mean")
        self.edge = nn.Sequential(nn.Linear(2 * D + 1, D), nn.SiLU(), nn.Linear(D, D), nn.SiLU())
        self.node = nn.Linear(2 * D, D)

    def forward(self, x: Tensor, pos: Tensor, edge_index: Tensor) -> Tensor:
        return self.node(torch.cat([x, self.propagate(edge_index, x=x, pos=pos)], -1))

    def message(self, x_i: Tensor, x_j: Tensor, pos_i: Tensor, pos_j: Tensor) -> Tensor:
        return self.edge(torch.cat([x_i, x_j, (pos_i - pos_j).square().sum(-1, keepdim=True)], -1))


ZOO: Models = {
    "gcn": plain(lambda: pyg.GCNConv(D, D)),
    "gcn_weighted": weighted(lambda: pyg.GCNConv(D, D, improved=True)),
    "gcn_unnormalised": plain(lambda: pyg.GCNConv(D, D, normalize=False, bias=False)),
    "sage": plain(lambda: pyg.SAGEConv(D, D)),
    "sage_max_normalised": plain(lambda: pyg.SAGEConv(D, D, aggr="max", normalize=True, project=True)),
    "gat": plain(lambda: pyg.GATConv(D, D // 4, heads=4)),
    "gat_edges": attributed(lambda: pyg.GATConv(D, D, heads=2, concat=False, edge_dim=DE, negative_slope=0.1)),
    "gatv2": plain(lambda: pyg.GATv2Conv(D, D // 2, heads=2)),
    "transformer": attributed(lambda: pyg.TransformerConv(D, D // 2, heads=2, edge_dim=DE, beta=True)),
    "gin": plain(lambda: pyg.GINConv(pyg.MLP([D, D, D]), train_eps=True)),
    "graph_conv": weighted(lambda: pyg.GraphConv(D, D)),
    "chebyshev": plain(lambda: pyg.ChebConv(D, D, K=3)),
    "tag": plain(lambda: pyg.TAGConv(D, D)),
    "sgc": plain(lambda: pyg.SGConv(D, D, K=2)),
    "appnp": plain(lambda: pyg.APPNP(K=5, alpha=0.1)),
    "light_gcn": plain(pyg.LGConv),
    "arma": plain(lambda: pyg.ARMAConv(D, D, num_stacks=2, num_layers=2)),
    "gated": plain(lambda: pyg.GatedGraphConv(D, 2)),
    "res_gated": plain(lambda: pyg.ResGatedGraphConv(D, D)),
    "edge_conv": plain(lambda: pyg.EdgeConv(mlp(2 * D, D, D))),
    "crystal": attributed(lambda: pyg.CGConv(D, DE, batch_norm=True)),
    "nn_conv": attributed(lambda: pyg.NNConv(D, D, mlp(DE, 4, D * D), aggr="mean")),
    "deeper_gcn": plain(lambda: pyg.GENConv(D, D, aggr="softmax", learn_t=True, norm="layer")),
    "pna": plain(lambda: pyg.PNAConv(
        D, D, ["mean", "min", "max", "std"], ["identity", "amplification"], torch.arange(9), towers=2)),
    "film": plain(lambda: pyg.FiLMConv(D, D)),
    "rgcn": typed(lambda: pyg.FastRGCNConv(D, D, KINDS, num_bases=2)),
    "gcn_jumping": whole(lambda: pyg.GCN(D, D, 3, 7, norm="batch_norm", jk="cat")),
    "sage_layer_norm": whole(lambda: pyg.GraphSAGE(D, D, 3, 7, norm="layer_norm", act="leaky_relu")),
    "molecule": Molecule,
    "links": lambda: Using(links, pyg.GraphSAGE(D, D, 2)),
    "shop": lambda: Using(shop, pyg.HeteroConv({
        ("user", "knows", "user"): pyg.GCNConv(D, D), ("user", "buys", "item"): pyg.SAGEConv((D, D), D),
        ("item", "bought-by", "user"): pyg.GATConv((D, D), D, add_self_loops=False)})),
    "equivariant": Equivariant,
}

if __name__ == "__main__":
    main(ZOO)
