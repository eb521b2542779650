"""PyG's eager, sparse and compiled forms of a model. Each model has a process, which keeps its compiled code."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import fixtures
import torch
import torch._dynamo
import torch._functorch.config
from fixtures import Arrays
from results import LATE, OK, OUT_OF_MEMORY, Result
from settings import Settings
from sparse import Pattern
from timing import Call, distance, failure, measure, release_memory, synchronize
from torch import Tensor, nn
from workers import DeviceLock

STEPS = ("forward", "gradient")
EAGER, SPARSE, COMPILED = PEERS = ("eager", "sparse", "compiled")

# Rounding moves some values across a ReLU's corner or changes a maximum's winner, which the gradients show.
TOLERANCES = {"forward": 1e-3, "gradient": 1e-2}
COMPILE_ATTEMPTS = 4


class Form:
    """One way to run a model on the inputs of its fixture."""

    def __init__(self, settings: Settings, name: str) -> None:
        self.model = fixtures.build(name).to(settings.device)
        self.run: Callable[..., Tensor] = self.model
        for module in self.model.modules():
            # This takes the graph's normalisation off PyG's clock. SGConv would cache the features too.
            if hasattr(module, "cached") and type(module).__name__ != "SGConv":
                vars(module)["cached"] = True
        self.inputs: dict[str, Any] = fixtures.load(settings, name, "graph.in.")
        self.out = fixtures.load(settings, name, "graph.out")[""]
        self.gradients = fixtures.load(settings, name, "graph.grad.")
        self.parameters = [self.model.get_parameter(key) for key in self.gradients]

    def forward(self) -> Sequence[Tensor]:
        with torch.no_grad():
            return [self.run(**self.inputs)]

    def gradient(self) -> Sequence[Tensor]:
        return torch.autograd.grad(self.run(**self.inputs), self.parameters, self.out)

    def call(self, step: str) -> Call:
        return self.forward if step == "forward" else self.gradient

    def error_of(self, step: str, values: Sequence[Tensor]) -> float:
        """Gradients count as one vector, since some are sums that cancel to zero."""
        wanted = [self.out] if step == "forward" else list(self.gradients.values())
        return distance([flatten(values)], [flatten(wanted)])


def flatten(arrays: Sequence[Tensor]) -> Tensor:
    return torch.cat([array.flatten() for array in arrays])


def has_sparse_form(model: nn.Module) -> bool:
    """A layer without a fused product turns the matrix back into indices, and so runs its eager form."""
    return any(getattr(module, "fuse", False) for module in model.modules())


def sparse_inputs(model: nn.Module, inputs: Arrays, index_type: torch.dtype) -> dict[str, Tensor | None]:
    """Returns the inputs with the edges and their weights in a CSR matrix."""
    src, dst = inputs["edge_index"]
    weights = inputs.get("edge_weight", torch.ones(len(src), device=src.device))
    if any(getattr(module, "add_self_loops", False) for module in model.modules()):
        # Such a layer replaces the self-loops of an edge_index, but would add to those of a matrix.
        is_kept = src != dst
        src, dst, weights = src[is_kept], dst[is_kept], weights[is_kept]
    matrix = Pattern(len(inputs["x"]), dst, src, index_type).matrix(weights)
    return {**inputs, "edge_index": matrix} | {name: None for name in inputs if name == "edge_weight"}


# This process's compiled form, under each step that is ready to run.
compiled_forms: dict[str, Form] = {}


def configure_compiler() -> None:
    # Each layer's code is compiled for each pass, and beyond the limit PyTorch would fall back to eager code.
    torch._dynamo.config.recompile_limit = 64
    # Compiling the backward pass along with the forward pass holds no activations in memory meanwhile.
    if hasattr(torch._functorch.config, "force_non_lazy_backward_lowering"):
        torch._functorch.config.force_non_lazy_backward_lowering = True


def run_first(settings: Settings, form: Form, result: Result) -> Result:
    """Compiles a pass by running it. Other workers hold memory while they compile, so a lack of it is retried."""
    outcome = result
    for attempt in range(COMPILE_ATTEMPTS):
        time.sleep(2 * attempt)
        with DeviceLock(settings.work) as lock, lock.released_while_compiling():
            try:
                form.call(result.step)()
                synchronize()
                return result
            except Exception as error:
                outcome = failure(result, error)
        if outcome.status != OUT_OF_MEMORY:
            return outcome
    return replace(outcome, status=LATE)


def compile_model(settings: Settings, name: str, graph: str) -> None:
    configure_compiler()
    form = Form(settings, name)
    with DeviceLock(settings.work):
        # Filling the layers' caches first keeps the normalisation out of the compiled code.
        if any(getattr(module, "cached", False) for module in form.model.modules()):
            form.forward()
    form.run = torch.compile(form.model, dynamic=False)
    for step in STEPS:
        result = run_first(settings, form, Result(graph, name, step, COMPILED))
        if result.status == OK:
            compiled_forms[step] = form
        else:
            settings.record(result)


def load_model(settings: Settings, name: str, _graph: str) -> None:
    fixtures.warm_up(settings, name, "float32")


def time_step(settings: Settings, form: Form, result: Result) -> None:
    step = result.step
    try:
        result = measure(result, form.call(step), functools.partial(form.error_of, step), TOLERANCES[step])
    except Exception as error:
        result = failure(result, error)
    settings.record(result)


def time_model(settings: Settings, name: str, graph: str) -> None:
    eager = Form(settings, name)
    for step in STEPS:
        time_step(settings, eager, Result(graph, name, step, EAGER))
    for step, form in compiled_forms.items():
        time_step(settings, form, Result(graph, name, step, COMPILED))
    if not has_sparse_form(eager.model):
        return
    # Some of PyTorch's sparse operators overflow 32-bit indices. Those go last, where a fault loses nothing else.
    for index_type in ("int64", "int32"):
        release_memory()
        form = Form(settings, name)
        form.inputs = sparse_inputs(form.model, form.inputs, getattr(torch, index_type))
        for step in STEPS:
            time_step(settings, form, Result(graph, name, step, SPARSE, index_type))
