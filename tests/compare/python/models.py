"""PyG's models, with the weights that Edgewise saved. Run as a script, it prints one inference's memory."""

import re
import sys
from pathlib import Path

import torch
from problem import Call, Problem
from safetensors.torch import load_file
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.nn import models
from torch_geometric.sampler import NeighborSampler, NodeSamplerInput
from torch_geometric.utils import k_hop_subgraph
from torch_sparse import SparseTensor

EPOCHS = 200


def build(kind: str, weights: dict[str, Tensor]) -> torch.nn.Module:
    """Return an untrained model with the sizes of the weights."""
    layers = 1 + max(int(name.split(".")[1]) for name in weights)
    weight, bias = ("lin_l.weight", "lin_l.bias") if kind == "sage" else ("lin.weight", "bias")
    hidden, features = weights[f"convs.0.{weight}"].shape
    sizes = features, hidden, layers, len(weights[f"convs.{layers - 1}.{bias}"])
    if kind == "gat":
        return models.GAT(*sizes, heads=8, act="elu", dropout=0.6)
    if kind == "gcn":  # Caching takes the normalisation off PyG's clock.
        return models.GCN(*sizes, dropout=0.5, cached=True)
    return models.GraphSAGE(*sizes, dropout=0.5)


def two_hops(p: Problem, model: torch.nn.Module, x: Tensor, edges: Tensor, sampled: bool) -> Call:
    sampler = NeighborSampler(Data(edge_index=edges, num_nodes=p.nodes), [-1, -1])

    def by_sampler(node: Tensor) -> Tensor:
        block = sampler.sample_from_nodes(NodeSamplerInput(None, node))
        return model(x[block.node], torch.stack([block.row, block.col]))[:1]

    def by_subgraph(node: Tensor) -> Tensor:
        nodes, inner, place, _ = k_hop_subgraph(node, 2, edges, relabel_nodes=True, num_nodes=p.nodes, directed=True)
        return model(x[nodes], inner)[place]

    predict, nodes = by_sampler if sampled else by_subgraph, p.load("nodes").long().split(1)
    return torch.inference_mode()(lambda: [torch.cat([predict(node) for node in nodes])])


def prepare(p: Problem, peer: str) -> Call:
    task, kind = p.kernel.split()
    weights, x, edges = load_file(p.folder / "weights"), p.operands[0], torch.stack([p.src, p.dst]).long()
    trained = build(kind, weights).eval()
    trained.load_state_dict(weights)
    if task == "predict":
        return two_hops(p, trained, x, edges, sampled=peer == "PyG sampler")
    if peer == "PyG sparse features":
        x = x.to_sparse_csr()
    if peer.startswith("PyG sparse"):
        edges = SparseTensor(row=edges[1], col=edges[0], sparse_sizes=(p.nodes, p.nodes))
    if task == "infer":
        return torch.inference_mode()(lambda: [trained(x, edges)])

    # Training draws other numbers, so the results to compare are PyG's logits for the weights that Edgewise trained.
    with torch.no_grad():
        logits, labels, nodes = [trained(x, edges)], p.load("labels"), p.load("nodes")

    def train() -> list[Tensor]:
        model = build(kind, weights)
        adam = torch.optim.Adam(model.parameters(), lr=0.005 if kind == "gat" else 0.01, weight_decay=5e-4)
        for _ in range(EPOCHS):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(model(x, edges)[nodes], labels[nodes]).backward()
            adam.step()
        return logits

    return train


def peak_kilobytes() -> str:
    return re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]


if __name__ == "__main__":
    idle = peak_kilobytes()
    prepare(Problem({"folder": sys.argv[1], "kernel": sys.argv[2], "nodes": int(sys.argv[3])}), "PyG sparse")()
    print(idle, peak_kilobytes())
