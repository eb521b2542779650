"""Exports models as their users would, and records what PyTorch computes with them."""
import functools
import inspect
import io
import re
import sys
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.export import Dim

WIDTH, EDGE_WIDTH, KINDS, GRAPHS = 8, 3, 4, 5
Models = dict[str, Callable[[], nn.Module]]
EXPORTED_SIZES = 41, 173
EDGE_LISTS = ("edge_index", "pairs", "buys")


class Using(nn.Module):
    """Calls a function with some modules, and with the inputs that its further parameters name."""

    def __init__(self, function: Callable[..., Tensor], *modules: nn.Module) -> None:
        super().__init__()
        self.parts = nn.ModuleList(modules)
        self.forward = functools.partial(function, *modules)


def inputs(model: nn.Module, nodes: int, edges: int) -> dict[str, Tensor]:
    """A random graph with a hub, self-loops, parallel edges and nodes without edges."""
    edge_index = torch.randint(nodes - 3, (2, edges))
    if edges > 0:
        edge_index[1, :edges // 10] = 1
        edge_index[:, -4:] = torch.tensor([[2, 5, 7, 7], [2, 5, 8, 8]])
    known = {
        "x": torch.randn(nodes, WIDTH), "pos": torch.randn(nodes, 3), "z": torch.randint(50, (nodes,)),
        "batch": torch.arange(nodes) * GRAPHS // nodes, "edge_index": edge_index,
        "node_type": torch.randint(KINDS, (nodes,)), "edge_type": torch.randint(KINDS, (edges,)),
        "edge_attr": torch.randn(edges, EDGE_WIDTH), "edge_weight": torch.rand(edges) + 0.1,
        "pairs": torch.randint(nodes, (2, nodes // 2)),
        "items": torch.randn(nodes + 9, WIDTH), "buys": torch.randint(nodes, (2, edges // 2)),
    }
    known["utm"] = known["x"] + torch.tensor([5e5, 4.2e6] + [0] * (WIDTH - 2))
    known["seconds"] = 1.7e9 + known["pos"][:, :1].double()
    return {name: known[name] for name in inspect.signature(model.forward).parameters}


def build(make: Callable[[], nn.Module]) -> nn.Module:
    """Moves every parameter and running statistic off its initial value, so that none can be ignored."""
    torch.manual_seed(0)
    model = make()
    with torch.no_grad():
        model.train()(**inputs(model, 40, 170))
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model.eval()


def export(model: nn.Module, decompose: bool) -> torch.export.ExportedProgram:
    example = inputs(model, *EXPORTED_SIZES)
    sizes = {name: {int(name in EDGE_LISTS): Dim.AUTO} for name in example}
    first, *others = example
    keywords = {name: example[name] for name in others}
    program = torch.export.export(model, (example[first],), keywords, dynamic_shapes=sizes)
    return program.run_decompositions() if decompose else program


def has_fixed_sizes(program: torch.export.ExportedProgram) -> bool:
    given = [node.meta["val"] for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    return any(str(length) in map(str, EXPORTED_SIZES) for value in given for length in value.shape)


def shrink(program: torch.export.ExportedProgram) -> bytes:
    """Returns the file without its stack traces and sample inputs, and compressed."""
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    saved, small = io.BytesIO(), io.BytesIO()
    torch.export.save(program, saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(small, "w") as new:
        for name in old.namelist():
            if "sample_inputs" not in name and "serialization_id" not in name:
                new.writestr(zipfile.ZipInfo(name), old.read(name), zipfile.ZIP_DEFLATED, 9)
    return small.getvalue()


def results(model: nn.Module, prefix: str, nodes: int, edges: int) -> dict[str, Tensor]:
    """The inputs, the output, and the gradients of sum(out²)/2 by the parameters and by x."""
    given = inputs(model, nodes, edges)
    leaves = {name: p for name, p in model.named_parameters() if p.requires_grad}
    if "x" in given:
        leaves["x"] = given["x"].requires_grad_()
    out = model(**given)
    arrays = {f"in.{name}": array for name, array in given.items()} | {"out": out}
    if out.requires_grad:
        gradients = torch.autograd.grad(out.square().sum() / 2, list(leaves.values()), allow_unused=True)
        arrays |= {f"grad.{name}": g for name, g in zip(leaves, gradients, strict=True) if g is not None}
    return {prefix + name: array.detach().contiguous().clone() for name, array in arrays.items()}


def main(models: Models) -> None:
    """OUT [--decompose] [--large] [NAME...] writes OUT/NAME.pt2 and OUT/NAME.safetensors."""
    warnings.filterwarnings("ignore")
    folder, names = Path(sys.argv[1]), [word for word in sys.argv[2:] if not word.startswith("--")]
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or models:
        try:
            model = build(models[name])
            program = export(model, "--decompose" in sys.argv)
            file = shrink(program)
        except Exception as error:
            print(name, "does not export:", re.split(r"\n", str(error).strip())[0][:150], flush=True)
            continue
        sizes = (3000, 60000) if "--large" in sys.argv else (23, 90)
        if has_fixed_sizes(program):
            print(name, "exports with fixed sizes", flush=True)
            sizes = EXPORTED_SIZES
        try:
            arrays = results(model, "graph.", *sizes)
        except (RuntimeError, ValueError, IndexError) as error:
            print(name, "fails in PyTorch:", str(error)[:150], flush=True)
            continue
        try:
            arrays |= {} if sizes == EXPORTED_SIZES else results(model, "bare.", 6, 0)
        except (RuntimeError, ValueError, IndexError):
            print(name, "needs edges in PyTorch", flush=True)
        (folder / f"{name}.pt2").write_bytes(file)
        (folder / f"{name}.safetensors").write_bytes(save(arrays))
