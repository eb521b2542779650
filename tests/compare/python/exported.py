"""The zoo's models on one large graph. Run with FOLDER NAME NODES, the script prints one inference's memory."""

import sys

import torch
from exports import build
from models import peak_kilobytes
from problem import Call, Problem
from torch_sparse import SparseTensor


def prepare(p: Problem, peer: str) -> Call:
    model, (x, *more) = build(p.kernel), p.operands
    edges = torch.stack([p.src, p.dst]).long()
    if peer.startswith("PyG sparse"):
        values = more.pop() if more else None
        edges = SparseTensor(row=edges[1], col=edges[0], value=values, sparse_sizes=(p.nodes, p.nodes), is_sorted=True)
        more = [None] if values is not None else []
    for module in model.modules():
        if hasattr(module, "cached") and type(module).__name__ != "SGConv":  # That one would cache the features too.
            module.cached = True
    parameters = [parameter for _, parameter in sorted(model.named_parameters())]
    if peer == "PyG compiled":
        model = torch.compile(model)
    if p.backward:
        grad_out = p.load("grad_out")
        return lambda: torch.autograd.grad(model(x, edges, *more), parameters, grad_out)
    autocast = torch.autocast("cpu", enabled=peer.endswith("autocast"))
    return torch.no_grad()(autocast(lambda: [model(x, edges, *more)]))


if __name__ == "__main__":
    folder, name, nodes = sys.argv[1:]
    idle = peak_kilobytes()
    prepare(Problem({"folder": folder, "kernel": name, "nodes": int(nodes)}), "PyG")()
    print(idle, peak_kilobytes())
