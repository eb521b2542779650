"""The models of model/testdata/zoo.py at width 128.

    exported.py FOLDER NAME          writes FOLDER/model.pt2
    exported.py FOLDER NAME NODES    prints one inference's memory
"""

import sys
from importlib import import_module
from pathlib import Path

import torch
from models import peak_kilobytes
from problem import Call, Problem
from torch_geometric.nn import GAT, GCN, GraphSAGE
from torch_sparse import SparseTensor

sys.dont_write_bytecode = True
sys.path.append("model/testdata")
harness = import_module("harness")
harness.WIDTH = 128
THREE_LAYERS = {
    "three_gcn": lambda: GCN(128, 128, 3, 40),
    "three_sage": lambda: GraphSAGE(128, 128, 3, 40),
    "three_gat": lambda: GAT(128, 128, 3, 40, heads=8, act="elu"),
}


def build(name: str) -> torch.nn.Module:
    """The same weights in each process."""
    zoo = import_module("zoo")
    return harness.build(zoo.whole(THREE_LAYERS[name]) if name in THREE_LAYERS else zoo.ZOO[name])


def prepare(p: Problem, peer: str) -> Call:
    model, (x, *more) = build(p.kernel), p.operands
    edges = torch.stack([p.src, p.dst]).long()
    if peer == "PyG sparse":
        values = more.pop() if more else None
        edges = SparseTensor(row=edges[1], col=edges[0], value=values, sparse_sizes=(p.nodes, p.nodes), is_sorted=True)
        more = [None] if values is not None else []
    for module in model.modules():
        if hasattr(module, "cached") and type(module).__name__ != "SGConv":  # That one would cache the features too.
            module.cached = True
    if peer == "PyG compiled":
        model = torch.compile(model)
    return torch.no_grad()(lambda: [model(x, edges, *more)])


if __name__ == "__main__":
    folder, name, *nodes = sys.argv[1:]
    if nodes:
        idle = peak_kilobytes()
        prepare(Problem({"folder": folder, "kernel": name, "nodes": int(nodes[0])}), "PyG")()
        print(idle, peak_kilobytes())
    else:
        torch.export.save(harness.export(build(name), decompose=False), Path(folder, "model.pt2"))
