"""python layers.py OUT [NAME...]: each convolution, aggregation and norm of torch_geometric.nn."""
from collections.abc import Callable

import torch
from harness import EDGE_WIDTH as DE
from harness import GRAPHS, KINDS, Models, Using, main
from harness import WIDTH as D
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.nn import aggr

Make = Callable[[], nn.Module]
RELATIONS = [("user", "knows", "user"), ("user", "buys", "item")]
METADATA = (["user", "item"], RELATIONS)


def mlp(*sizes: int) -> nn.Module:
    return pyg.MLP(list(sizes), norm=None)


def mesh(nodes: int) -> torch.Tensor:
    """Four neighbours for each node."""
    return torch.stack([torch.arange(4 * nodes) * 3 % nodes, torch.arange(4 * nodes) // 4])


def using(function: Callable[..., torch.Tensor]) -> Callable[[Make], Make]:
    return lambda layer: lambda: Using(function, layer())


plain = using(lambda m, x, edge_index: m(x, edge_index))
weighted = using(lambda m, x, edge_index, edge_weight: m(x, edge_index, edge_weight))
attributed = using(lambda m, x, edge_index, edge_attr: m(x, edge_index, edge_attr))
typed = using(lambda m, x, edge_index, edge_type: m(x, edge_index, edge_type))
placed = using(lambda m, x, pos, edge_index: m(x, pos, edge_index))
initial = using(lambda m, x, edge_index: m(x.tanh(), x, edge_index))
alone = using(lambda m, x: m(x))
batched = using(lambda m, x, batch: m(x, batch, GRAPHS))
mixed = using(lambda m, x, items, edge_index, buys: m(
    {"user": x, "item": items}, dict(zip(RELATIONS, (edge_index, buys), strict=True)))["item"])
messages = using(lambda m, x, edge_index: m(x[edge_index[0]], edge_index[1], dim_size=x.size(0)))
pooled = using(lambda m, x, batch: m(x, batch, dim_size=GRAPHS))
padded = using(lambda m, x, batch: m(x, batch, dim_size=GRAPHS, max_num_elements=700))

CONVOLUTIONS: Models = {
    "AGNNConv": plain(pyg.AGNNConv),
    "APPNP": weighted(lambda: pyg.APPNP(3, 0.1)),
    "ARMAConv": plain(lambda: pyg.ARMAConv(D, D, 2, 2, shared_weights=True)),
    "AntiSymmetricConv": plain(lambda: pyg.AntiSymmetricConv(D, num_iters=2)),
    "CGConv": attributed(lambda: pyg.CGConv(D, DE)),
    "ChebConv": weighted(lambda: pyg.ChebConv(D, D, 3, normalization="rw")),
    "ClusterGCNConv": plain(lambda: pyg.ClusterGCNConv(D, D, diag_lambda=0.3)),
    "DNAConv": using(lambda m, x, edge_index: m(torch.stack([x, x.tanh()], 1), edge_index))(
        lambda: pyg.DNAConv(D, heads=2, groups=2)),
    "DirGNNConv": plain(lambda: pyg.DirGNNConv(pyg.GCNConv(D, D))),
    "DynamicEdgeConv": alone(lambda: pyg.DynamicEdgeConv(mlp(2 * D, D), 3)),
    "EGConv": plain(lambda: pyg.EGConv(D, D, ["symnorm", "max", "std", "mean"], num_heads=2, num_bases=2)),
    "EdgeConv": plain(lambda: pyg.EdgeConv(pyg.MLP([2 * D, D, D]), aggr="mean")),
    "FAConv": initial(lambda: pyg.FAConv(D)),
    "FastRGCNConv": typed(lambda: pyg.FastRGCNConv(D, D, KINDS, num_blocks=2)),
    "FeaStConv": plain(lambda: pyg.FeaStConv(D, D, heads=3)),
    "FiLMConv": typed(lambda: pyg.FiLMConv(D, D, num_relations=KINDS)),
    "GATConv": plain(lambda: pyg.GATConv(D, D, heads=2, residual=True)),
    "GATv2Conv": attributed(lambda: pyg.GATv2Conv(D, D, heads=2, edge_dim=DE, share_weights=True)),
    "GCN2Conv": initial(lambda: pyg.GCN2Conv(D, 0.1, 0.5, 2, shared_weights=False)),
    "GCNConv": weighted(lambda: pyg.GCNConv(D, D, flow="target_to_source")),
    "GENConv": attributed(lambda: pyg.GENConv(D, D, "powermean", learn_p=True, msg_norm=True, edge_dim=DE)),
    "GINConv": plain(lambda: pyg.GINConv(mlp(D, D))),
    "GINEConv": attributed(lambda: pyg.GINEConv(mlp(D, D), edge_dim=DE)),
    "GMMConv": attributed(lambda: pyg.GMMConv(D, D, DE, 3)),
    "GPSConv": plain(lambda: pyg.GPSConv(D, pyg.GCNConv(D, D), heads=2)),
    "GatedGraphConv": weighted(lambda: pyg.GatedGraphConv(D + 2, 2)),
    "GeneralConv": attributed(lambda: pyg.GeneralConv(D, D, DE, heads=2, attention=True, l2_normalize=True)),
    "GraphConv": weighted(lambda: pyg.GraphConv(D, D, aggr="max")),
    "GravNetConv": alone(lambda: pyg.GravNetConv(D, D, 3, D, 3)),
    "HANConv": mixed(lambda: pyg.HANConv(D, D, METADATA, heads=2)),
    "HEATConv": using(lambda m, x, edge_index, node_type, edge_type, edge_attr: m(
        x, edge_index, node_type, edge_type, edge_attr))(lambda: pyg.HEATConv(D, D, KINDS, KINDS, 2, DE, 2)),
    "HGTConv": mixed(lambda: pyg.HGTConv(D, D, METADATA, heads=2)),
    "HeteroConv": mixed(lambda: pyg.HeteroConv({r: pyg.SAGEConv((D, D), D) for r in RELATIONS}, "max")),
    "HypergraphConv": using(lambda m, x, edge_index: m(x, edge_index, num_edges=x.size(0)))(
        lambda: pyg.HypergraphConv(D, D)),
    "LEConv": weighted(lambda: pyg.LEConv(D, D)),
    "LGConv": weighted(pyg.LGConv),
    "MFConv": plain(lambda: pyg.MFConv(D, D, 3)),
    "MeshCNNConv": using(lambda m, x: m(x, mesh(x.size(0))))(lambda: pyg.conv.MeshCNNConv(D, D)),
    "MixHopConv": plain(lambda: pyg.MixHopConv(D, D)),
    "NNConv": attributed(lambda: pyg.NNConv(D, 4, mlp(DE, 4 * D))),
    "PANConv": using(lambda m, x, edge_index: m(x, edge_index)[0])(lambda: pyg.PANConv(D, D, 2)),
    "PDNConv": attributed(lambda: pyg.PDNConv(D, D, DE, 4)),
    "PNAConv": attributed(lambda: pyg.PNAConv(
        D, D, ["sum", "var"], ["attenuation", "linear"], torch.arange(9), DE, 2, divide_input=True)),
    "PPFConv": using(lambda m, x, pos, edge_index: m(x, pos, pos.flip(1).sin(), edge_index))(
        lambda: pyg.PPFConv(mlp(D + 4, D))),
    "PointGNNConv": placed(lambda: pyg.PointGNNConv(mlp(D, 3), mlp(D + 3, D), mlp(D, D))),
    "PointNetConv": placed(lambda: pyg.PointNetConv(mlp(D + 3, D, D), mlp(D, D))),
    "PointTransformerConv": placed(lambda: pyg.PointTransformerConv(D, D, attn_nn=mlp(D, D))),
    "RGATConv": typed(lambda: pyg.RGATConv(D, D, KINDS, heads=2)),
    "RGCNConv": typed(lambda: pyg.RGCNConv(D, D, KINDS)),
    "ResGatedGraphConv": attributed(lambda: pyg.ResGatedGraphConv(D, D, edge_dim=DE)),
    "SAGEConv": plain(lambda: pyg.SAGEConv(D, D, aggr=["mean", "min"])),
    "SGConv": weighted(lambda: pyg.SGConv(D, D, 2)),
    "SSGConv": plain(lambda: pyg.SSGConv(D, D, 0.1, 2)),
    "SignedConv": using(lambda m, x, edge_index, buys: m(x, edge_index, buys))(
        lambda: pyg.SignedConv(D // 2, D, first_aggr=False)),
    "SimpleConv": weighted(lambda: pyg.SimpleConv("mean", "self_loop")),
    "SplineConv": attributed(lambda: pyg.SplineConv(D, D, DE, 2)),
    "SuperGATConv": plain(lambda: pyg.SuperGATConv(D, D, heads=2)),
    "TAGConv": weighted(lambda: pyg.TAGConv(D, D, 2)),
    "TransformerConv": plain(lambda: pyg.TransformerConv(D, D, heads=3, concat=False)),
    "WLConv": using(lambda m, z, edge_index: m(z, edge_index))(pyg.WLConv),
    "WLConvContinuous": weighted(pyg.WLConvContinuous),
    "XConv": using(lambda m, x, pos: m(x, pos))(lambda: pyg.XConv(D, D, 3, 2)),
}

AGGREGATIONS: Models = {
    "AttentionalAggregation": messages(lambda: aggr.AttentionalAggregation(mlp(D, 1), mlp(D, D))),
    "DeepSetsAggregation": messages(lambda: aggr.DeepSetsAggregation(mlp(D, D), mlp(D, D))),
    "DegreeScalerAggregation": messages(lambda: aggr.DegreeScalerAggregation(
        ["mean", "max"], ["amplification", "inverse_linear"], torch.arange(9), train_norm=True)),
    "EquilibriumAggregation": pooled(lambda: aggr.EquilibriumAggregation(D, 2, [4])),
    "GRUAggregation": padded(lambda: aggr.GRUAggregation(D, D)),
    "GraphMultisetTransformer": padded(lambda: aggr.GraphMultisetTransformer(D, 2, heads=2)),
    "LCMAggregation": padded(lambda: aggr.LCMAggregation(D, D)),
    "LSTMAggregation": padded(lambda: aggr.LSTMAggregation(D, D)),
    "MLPAggregation": pooled(lambda: aggr.MLPAggregation(D, D, 9, num_layers=1)),
    "MaxAggregation": messages(aggr.MaxAggregation),
    "MeanAggregation": messages(aggr.MeanAggregation),
    "MedianAggregation": messages(aggr.MedianAggregation),
    "MinAggregation": messages(aggr.MinAggregation),
    "MulAggregation": messages(aggr.MulAggregation),
    "MultiAggregation": messages(lambda: aggr.MultiAggregation(
        ["sum", "max", "std"], mode="attn", mode_kwargs={"in_channels": D, "out_channels": D, "num_heads": 2})),
    "PatchTransformerAggregation": padded(lambda: aggr.PatchTransformerAggregation(D, D, 2, D)),
    "PowerMeanAggregation": messages(lambda: aggr.PowerMeanAggregation(1.5, learn=True, channels=D)),
    "QuantileAggregation": messages(lambda: aggr.QuantileAggregation([0.3, 0.8])),
    "Set2Set": pooled(lambda: aggr.Set2Set(D, 2)),
    "SetTransformerAggregation": padded(lambda: aggr.SetTransformerAggregation(D, 2, heads=2, layer_norm=True)),
    "SoftmaxAggregation": messages(lambda: aggr.SoftmaxAggregation(learn=True, channels=D)),
    "SortAggregation": padded(lambda: aggr.SortAggregation(3)),
    "StdAggregation": messages(aggr.StdAggregation),
    "SumAggregation": messages(aggr.SumAggregation),
    "VarAggregation": messages(lambda: aggr.VarAggregation(semi_grad=True)),
    "VariancePreservingAggregation": messages(aggr.VariancePreservingAggregation),
}

NORMS: Models = {
    "BatchNorm": alone(lambda: pyg.BatchNorm(D, track_running_stats=False)),
    "DiffGroupNorm": alone(lambda: pyg.DiffGroupNorm(D, 3)),
    "GraphNorm": batched(lambda: pyg.GraphNorm(D)),
    "GraphSizeNorm": batched(pyg.GraphSizeNorm),
    "HeteroBatchNorm": using(lambda m, x, node_type: m(x, node_type))(lambda: pyg.HeteroBatchNorm(D, KINDS)),
    "HeteroLayerNorm": using(lambda m, x, node_type: m(x, node_type))(lambda: pyg.HeteroLayerNorm(D, KINDS)),
    "InstanceNorm": batched(lambda: pyg.InstanceNorm(D, affine=True)),
    "LayerNorm": batched(lambda: pyg.LayerNorm(D)),
    "MeanSubtractionNorm": batched(pyg.MeanSubtractionNorm),
    "MessageNorm": using(lambda m, x: m(x, x.cos()))(lambda: pyg.MessageNorm(learn_scale=True)),
    "PairNorm": batched(pyg.PairNorm),
}

if __name__ == "__main__":
    main(CONVOLUTIONS | AGGREGATIONS | NORMS)
