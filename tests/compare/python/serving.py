"""A model on requests that take turns. Each request brings another graph."""

from functools import cache
from pathlib import Path

import onnxruntime
import torch
from exports import build
from problem import Call, Problem
from torch import Tensor
from torch_sparse import SparseTensor

Requests = list[list[Tensor]]
REQUESTS = 8

load_model = cache(build)
load_package = cache(torch._inductor.aoti_load_package)


def onnx_runtime(path: Path, requests: Requests) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    outputs = [port.name for port in session.get_outputs()]
    feeds = [{name: tensor.numpy() for name, tensor in zip(names, request, strict=True)} for request in requests]
    return lambda: [session.run(outputs, feed)[0] for feed in feeds]


def aot_inductor(path: Path, requests: Requests) -> Call:
    """Calls the C++ runner directly, since the Python wrapper around it parses the signature in every call."""
    run = load_package(str(path)).loader.run
    return torch.inference_mode()(lambda: [run(request)[0] for request in requests])


def pyg_sparse(model: torch.nn.Module, requests: Requests) -> Call:
    def run(x: Tensor, edges: Tensor) -> Tensor:
        adjacency = SparseTensor(row=edges[1], col=edges[0], sparse_sizes=(len(x), len(x)), trust_data=True)
        return model(x, adjacency)

    return torch.inference_mode()(lambda: [run(*request) for request in requests])


def prepare(p: Problem, peer: str) -> Call:
    requests = [p.load_all(f"request{number}_") for number in range(REQUESTS)]
    if peer.startswith("ONNX Runtime"):
        return onnx_runtime(p.exports / f"{p.kernel}.onnx", requests)
    if peer.startswith("AOTInductor"):
        form = "aoti.pt2" if peer == "AOTInductor" else "serial.aoti.pt2"
        return aot_inductor(p.exports / f"{p.kernel}.{form}", requests)
    model = load_model(p.kernel)
    if peer == "PyG sparse":
        return pyg_sparse(model, requests)
    return torch.inference_mode()(lambda: [model(*request) for request in requests])
