"""The zoo's models at width 128, exported with their inputs and reference results in the format of the Go tests."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from results import FIXTURE, REFERENCE, Result
from safetensors.torch import load_file, save_file
from settings import Settings
from timing import failure, is_out_of_memory, release_memory
from torch import Tensor, nn
from workers import DeviceLock

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[2] / "model" / "testdata"))
harness: Any = import_module("harness")
harness.WIDTH = 128
ZOO = import_module("zoo").ZOO

# A model that does not fit in memory on the first graph runs on the second.
GRAPHS = ("citation", "small")
PRECISIONS = ("float64", "float32")

# A reference may take this share of the device's memory. The rest is for the contexts of the other workers.
MEMORY_SHARE = 0.67

Arrays = dict[str, Tensor]


@dataclass(frozen=True)
class Origin:
    """The graph of a fixture, and the type in which its results were computed."""

    graph: str
    precision: str


def build(name: str) -> nn.Module:
    """Returns the same weights in each process."""
    return harness.build(ZOO[name])


def origin(settings: Settings, name: str) -> Origin | None:
    """Returns None unless the model's fixture is complete."""
    path = settings.fixtures / f"{name}.json"
    return Origin(**json.loads(path.read_text())) if path.exists() else None


def load(settings: Settings, name: str, prefix: str) -> Arrays:
    """Returns the fixture's arrays whose names have a prefix, on the device and without the prefix."""
    arrays = load_file(settings.fixtures / f"{name}.safetensors")
    return {key.removeprefix(prefix): a.to(settings.device) for key, a in arrays.items() if key.startswith(prefix)}


def inputs_on(settings: Settings, model: nn.Module, graph: str) -> Arrays:
    nodes, edge_index = settings.load_graph(graph)
    inputs = harness.inputs(model, nodes, edge_index.size(1)) | {"edge_index": edge_index.contiguous()}
    if "edge_weight" in inputs:
        # GCNConv keeps the weight of an arbitrary one of a node's parallel self-loops, so all loops weigh the same.
        # With improved=True it gives this weight to the loops that it adds.
        inputs["edge_weight"][edge_index[0] == edge_index[1]] = 2
    return inputs


def reference(model: nn.Module, inputs: Arrays, device: str, precision: str) -> Arrays:
    """Returns the output and the parameters' gradients of sum(out²)/2, rounded to float32."""
    dtype = getattr(torch, precision)
    model.to(device, dtype)
    given = {name: a.to(device, dtype if a.is_floating_point() else a.dtype) for name, a in inputs.items()}
    parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
    out = model(**given)
    gradients = torch.autograd.grad(out, list(parameters.values()), out.detach(), allow_unused=True)
    arrays = {"out": out} | {f"grad.{name}": g for name, g in zip(parameters, gradients, strict=True) if g is not None}
    return {name: a.detach().float().contiguous().cpu() for name, a in arrays.items()}


@contextmanager
def limited_memory() -> Iterator[None]:
    if not torch.cuda.is_initialized():
        yield
        return
    torch.cuda.set_per_process_memory_fraction(MEMORY_SHARE)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def reference_if_it_fits(settings: Settings, model: nn.Module, inputs: Arrays, precision: str) -> Arrays | None:
    with DeviceLock(settings.work), limited_memory():
        try:
            return reference(model, inputs, settings.device, precision)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
    return None


def warm_up(settings: Settings, name: str, precision: str) -> None:
    """Loads the device's libraries and kernels by a run on a tiny graph, which needs no lock."""
    model = build(name)
    reference(model, harness.inputs(model, *harness.EXPORTED_SIZES), settings.device, precision)


def write(settings: Settings, name: str) -> None:
    program = harness.export(build(name), decompose=False)
    if harness.has_fixed_sizes(program):
        raise ValueError("the model exports with fixed sizes")
    (settings.fixtures / f"{name}.pt2").write_bytes(harness.shrink(program))
    warm_up(settings, name, PRECISIONS[0])
    model = build(name)
    for graph in GRAPHS:
        inputs = inputs_on(settings, model, graph)
        for precision in PRECISIONS:
            outputs = reference_if_it_fits(settings, model, inputs, precision)
            if outputs is None:
                continue
            arrays = {f"in.{key}": a for key, a in inputs.items()} | outputs
            save_file({f"graph.{key}": a for key, a in arrays.items()}, settings.fixtures / f"{name}.safetensors")
            (settings.fixtures / f"{name}.json").write_text(json.dumps(asdict(Origin(graph, precision))))
            return
    raise MemoryError("PyG runs out of memory on every graph")


def prepare(settings: Settings, name: str) -> None:
    """Writes a model's fixture, unless an earlier run left it in the working folder, or records why it cannot."""
    result = Result("", name, FIXTURE, REFERENCE)
    try:
        if origin(settings, name) is None:
            write(settings, name)
    except Exception as error:
        settings.record(failure(result, error))
    release_memory()
