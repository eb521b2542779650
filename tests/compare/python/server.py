"""Run and time the peers, answering one JSON request a line on standard input."""

import ctypes
import gc
import json
import sys
import time
from importlib import import_module, metadata

import torch
from problem import Call, Problem, Reply, Request


def repeat(call: Call, at_least: int, limit: float) -> list[float]:
    times: list[float] = []
    begun = time.perf_counter()
    while len(times) < at_least or time.perf_counter() - begun < limit:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def versions() -> str:
    wanted = {"torch", "dgl", "torch_sparse", "torch_geometric", "scipy", "numpy", "pandas", "python_graphblas"}
    wanted |= {"onnxruntime"}
    found = {f"{d.name} {d.version}" for d in metadata.distributions() if d.name.replace("-", "_") in wanted}
    return ", ".join(sorted(found))


class Server:
    def __init__(self) -> None:
        self.problem: Problem | None = None
        self.calls: dict[str, Call] = {}

    def answer(self, request: Request) -> Reply:
        match request["action"]:
            case "versions":
                return {"versions": versions()}
            case "prepare":
                self.problem = self.problem or Problem(request)
                group = import_module(request["group"])
                call = self.calls[request["peer"]] = group.prepare(self.problem, request["peer"])
                return {"distance": self.problem.distance(call())}
            case "time":
                return {"seconds": repeat(self.calls[request["peer"]], request.get("calls", 1), request["seconds"])}
            case action:
                self.forget(releases=action == "release")
                return {}

    def forget(self, *, releases: bool) -> None:
        """Drop a case's arrays and compiled functions, and perhaps give the free memory back to the system."""
        self.problem = None
        self.calls = {}
        if releases and "torch._dynamo" in sys.modules:
            torch.compiler.reset()
        gc.collect()
        gc.freeze()  # The next collection need not go over the modules again.
        if releases and sys.platform == "linux":
            ctypes.CDLL(None).malloc_trim(0)


def main() -> None:
    server = Server()
    gc.disable()
    for line in sys.stdin:
        try:
            reply = server.answer(json.loads(line))
        except (RuntimeError, ValueError, NotImplementedError) as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
