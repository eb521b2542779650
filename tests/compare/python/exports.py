"""The models of model/testdata/zoo.py at any width, and the files that are made of them.

    exports.py FILE...

A file's name gives the model, its width and the form, as in gcn_64.pt2. The forms are the keys of WRITERS.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch_geometric import nn as pyg

sys.dont_write_bytecode = True
sys.path.append("model/testdata")
harness: Any = import_module("harness")
zoo: Any = import_module("zoo")

# Inductor fits its loops to the sizes of the example, so those lie amid the sizes that are timed.
EXAMPLE_SIZES = 301, 1499
BOND_WIDTH = 6


class Molecule(nn.Module):
    """Three GINE layers, and one result for each molecule of a request."""

    def __init__(self, width: int, molecules: int) -> None:
        super().__init__()
        self.molecules = molecules
        self.atoms = nn.Embedding(50, width)
        self.convs = nn.ModuleList(
            pyg.GINEConv(pyg.MLP([width, 2 * width, width]), train_eps=True, edge_dim=BOND_WIDTH)
            for _ in range(3)
        )
        self.head = pyg.MLP([2 * width, width, 1], norm=None)

    def forward(self, z: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor) -> Tensor:
        x = self.atoms(z)
        for conv in self.convs:
            x = x + F.gelu(conv(x, edge_index, edge_attr))
        pools = [pool(x, batch, self.molecules) for pool in (pyg.global_mean_pool, pyg.global_max_pool)]
        return self.head(torch.cat(pools, 1))


def build(name: str) -> nn.Module:
    """Return a model such as gcn_64, with the same weights in each process."""
    kind, digits = name.rsplit("_", 1)
    width = int(digits)
    harness.WIDTH = zoo.D = width
    harness.EDGE_WIDTH = BOND_WIDTH if kind.startswith("molecule") else zoo.DE
    further = {
        "molecule": lambda: Molecule(width, harness.GRAPHS),
        "molecules": lambda: Molecule(width, 64),
        "three_gcn": zoo.whole(lambda: pyg.GCN(width, width, 3, 40)),
        "three_sage": zoo.whole(lambda: pyg.GraphSAGE(width, width, 3, 40)),
        "three_gat": zoo.whole(lambda: pyg.GAT(width, width, 3, 40, heads=8, act="elu")),
    }
    return harness.build((zoo.ZOO | further)[kind])


def export(name: str) -> ExportedProgram:
    model = build(name)
    example = harness.inputs(model, *EXAMPLE_SIZES)
    sizes = [{int(argument in harness.EDGE_LISTS): Dim.AUTO} for argument in example]
    return torch.export.export(model, tuple(example.values()), dynamic_shapes=sizes)


def write_onnx(program: ExportedProgram, path: str) -> None:
    with torch.no_grad():  # With gradients, the exporter fails on GIN's 1 + eps.
        torch.onnx.export(program, f=path, dynamo=True, external_data=False, verbose=False)


def write_package(program: ExportedProgram, path: str, *, is_serial: bool) -> None:
    """Compile with AOTInductor. Only code for one thread has scatters that are fused with their messages."""
    threads = {"cpp.threads": 1} if is_serial else {"cpp.dynamic_threads": True}
    with torch.no_grad():
        torch._inductor.aoti_compile_and_package(program, package_path=path, inductor_configs=threads)


WRITERS: dict[str, Callable[[ExportedProgram, str], object]] = {
    "pt2": torch.export.save,
    "onnx": write_onnx,
    "aoti.pt2": lambda program, path: write_package(program, path, is_serial=False),
    "serial.aoti.pt2": lambda program, path: write_package(program, path, is_serial=True),
}


def main() -> None:
    for path in map(Path, sys.argv[1:]):
        name, form = path.name.split(".", 1)
        print("making", path, file=sys.stderr, flush=True)
        unfinished = path.with_name(f"unfinished.{path.name}")
        WRITERS[form](export(name), str(unfinished))
        unfinished.rename(path)


if __name__ == "__main__":
    main()
