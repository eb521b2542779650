"""Times PyTorch, cuSPARSE and PyG beside the GPU back end's test binary, and prints tables of the results.

The folder OUT gets report.md, results.jsonl, and the logs of the binary and of the peers. A run adds to the results
that are already there, and reuses the fixtures that it finds in the folder WORK.
"""

import argparse
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import binary
import fixtures
import kernel_peers
import model_peers
import report
import results
import torch
import torch_geometric
from results import FAILED, FIXTURE, LATE, OURS, REFERENCE, Result
from settings import Settings
from workers import Worker, run_tasks

# These limits, in seconds, only guard against a task that hangs.
CASE_LIMIT = 60
FIXTURES_LIMIT = 300

# Compilation stops early enough to leave each model this many seconds for the peers' timing and for the binary.
PEER_SECONDS = 2.5
BINARY_SECONDS = 1.5

# These take longest to compile, so they start first.
SLOW_TO_COMPILE = ("pna", "shop", "gat_edges", "gatv2", "gat", "transformer", "deeper_gcn", "chebyshev", "gated")


@contextmanager
def phase(title: str) -> Iterator[None]:
    """Prints how long a phase took. A binary that hangs ends its phase only."""
    start = time.monotonic()
    try:
        yield
    except TimeoutError as error:
        print(f"{title}: {error}", flush=True)
    print(f"{title}: {time.monotonic() - start:.0f} s", flush=True)


def run_kernels(settings: Settings, with_peers: bool) -> None:
    cases = [(graph, case) for graph in kernel_peers.GRAPHS for case in kernel_peers.CASES]
    if with_peers:
        with phase("Timing the peers' kernels"):
            worker = Worker(settings.out / "peers.log")
            for graph, case in cases:
                task = partial(kernel_peers.time_case, settings, graph, case)
                if not run_tasks({worker: task}, 1, time.monotonic() + CASE_LIMIT):
                    expect(settings, graph, case, kernel_peers.STEPS, kernel_peers.PYG, LATE)
            worker.stop()
    for graph, case in cases:
        expect(settings, graph, case, kernel_peers.STEPS, OURS, FAILED)
    with phase("Timing our kernels"):
        binary.time_kernels(settings)


def expect(settings: Settings, graph: str, case: str, steps: tuple[str, ...], contestant: str, status: str) -> None:
    """Records the status that stands if no later result replaces it."""
    for step in steps:
        settings.record(Result(graph, case, step, contestant, status=status))


def run_model_peers(settings: Settings, workers: dict[str, Worker], graphs: dict[str, str], deadline: float) -> None:
    """Compiles in parallel, and then times one model at a time while the other workers sleep."""

    def run(task: Callable[[Settings, str, str], None], names: list[str], at_once: int, until: float) -> None:
        run_tasks({workers[name]: partial(task, settings, name, graphs[name]) for name in names}, at_once, until)

    for name, graph in graphs.items():
        for peer in (model_peers.EAGER, model_peers.COMPILED):
            expect(settings, graph, name, model_peers.STEPS, peer, LATE)
    with phase("Compiling"):
        slowest_first = sorted(graphs, key=lambda name: name not in SLOW_TO_COMPILE)
        run(model_peers.compile_model, slowest_first, settings.jobs, deadline - PEER_SECONDS * len(graphs))
    with phase("Loading"):
        # Workers that were stopped start again here, so that their imports do not run beside the timing.
        run(model_peers.load_model, list(graphs), len(graphs), time.monotonic() + CASE_LIMIT)
    with phase("Timing the peers' models"):
        for name in graphs:
            run(model_peers.time_model, [name], 1, time.monotonic() + CASE_LIMIT)
            workers[name].stop()


def run_models(settings: Settings, names: list[str], with_peers: bool, budget: float) -> None:
    deadline = time.monotonic() + budget
    with phase("Writing the fixtures"):
        needed = [name for name in names if with_peers or fixtures.origin(settings, name) is None]
        workers = {name: Worker(settings.out / "peers.log") for name in needed}
        for name in needed:
            expect(settings, "", name, (FIXTURE,), REFERENCE, FAILED)
        tasks = {worker: partial(fixtures.prepare, settings, name) for name, worker in workers.items()}
        run_tasks(tasks, len(tasks), time.monotonic() + FIXTURES_LIMIT)
    graphs = {}
    for name in names:
        if origin := fixtures.origin(settings, name):
            settings.record(Result(origin.graph, name, FIXTURE, REFERENCE, detail=origin.precision))
            graphs[name] = origin.graph
    if with_peers:
        run_model_peers(settings, workers, graphs, deadline - BINARY_SECONDS * len(graphs))
    for worker in workers.values():
        worker.stop()
    if not graphs:
        return
    for name, graph in graphs.items():
        expect(settings, graph, name, model_peers.STEPS, OURS, FAILED)
    with phase("Checking our models"):
        binary.check_models(settings, graphs)
    with phase("Timing our models"):
        binary.time_models(settings, graphs)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("binary", type=Path, help="the Go test binary")
    add("--work", type=Path, required=True, help="a folder for about 6 GB of graphs and fixtures")
    add("--out", type=Path, required=True, help="a folder for the results")
    add("--only", choices=["kernels", "models"])
    add("--models", type=lambda names: names.split(","), default=list(fixtures.ZOO), help="names, with commas")
    add("--budget", type=float, default=300, help="seconds for the models; compilation is cut short to meet it")
    add("--peers", type=Path, help="an earlier results.jsonl, whose peers' times are used and not measured again")
    add("--benchtime", default="200ms", help="the binary's -test.benchtime")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many models compile at once")
    add("--device", default="cuda", help="the peers' device; cpu is for a dry run")
    add("--nodes", type=int, help="for a dry run, cuts each graph down to this many nodes")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(fixtures.ZOO):
        parser.error(f"the zoo has no {', '.join(sorted(unknown))}")
    for path in (arguments.binary, arguments.peers):
        if path is not None and not path.is_file():
            parser.error(f"{path} is not a file")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; use --device cpu for a dry run")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(
        binary=arguments.binary.resolve(),
        work=arguments.work.resolve(),
        out=arguments.out.resolve(),
        device=arguments.device,
        benchtime=arguments.benchtime,
        jobs=arguments.jobs,
        node_limit=arguments.nodes,
    )
    for folder in (settings.graphs, settings.fixtures, settings.out):
        folder.mkdir(parents=True, exist_ok=True)
    settings.results.touch()
    # The workers already fill the cores, so none starts a pool of compilers or threads.
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # A run that is told to end still prints what it has measured.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))

    with_peers = arguments.peers is None
    if not with_peers:
        for result in results.read(arguments.peers):
            if result.contestant not in (OURS, REFERENCE):
                settings.record(result)
    try:
        with phase("Writing the graphs"):
            binary.write_graphs(settings)
        if arguments.only != "models":
            run_kernels(settings, with_peers)
        if arguments.only != "kernels":
            run_models(settings, arguments.models, with_peers, arguments.budget)
    finally:
        versions = f"PyTorch {torch.__version__} and PyG {torch_geometric.__version__} on {settings.device}."
        text = f"{versions}\n{report.markdown(results.read(settings.results))}"
        (settings.out / "report.md").write_text(text)
        print(f"\n{text}", flush=True)


if __name__ == "__main__":
    main()
