"""Runs the Go test binary, and records its results as it prints them."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from results import CHECK, FAILED, OK, OURS, WRONG, Result
from settings import Settings

# A binary that prints nothing for this many seconds is taken to hang.
PATIENCE = 60

BENCHMARK = re.compile(r"Benchmark\w+/(\S+?)(?:-\d+)?\s+\d+\s+([\d.]+) ns/op")
VERDICT = re.compile(r"--- (PASS|FAIL): TestLargeModelsAreNearPyTorch/(?:\S+/)?(\w+) ")

# A run takes a folder of fixtures, and yields the name of each model that it finishes.
ModelRun = Callable[[Path], Iterator[str]]


def output(settings: Settings, arguments: list[str], fixtures: Path | None = None) -> Iterator[str]:
    """Yields the binary's lines, and copies them to the log. Raises TimeoutError if the binary hangs."""
    environment = os.environ | ({"EDGEWISE_EXPORTED": str(fixtures)} if fixtures else {})
    command = [str(settings.binary), "-device", *arguments]
    process = subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    assert process.stdout is not None
    hung = threading.Event()

    def give_up() -> None:
        hung.set()
        process.kill()

    with process, (settings.out / "binary.log").open("a", buffering=1) as log:
        print("$", *command, file=log)
        while True:
            watchdog = threading.Timer(PATIENCE, give_up)
            watchdog.start()
            try:
                line = process.stdout.readline()
            except BaseException:
                process.kill()
                raise
            finally:
                watchdog.cancel()
            if not line:
                break
            log.write(line)
            yield line
    if hung.is_set():
        raise TimeoutError(f"the binary printed nothing for {PATIENCE} seconds")


def benchmarks(settings: Settings, name: str, fixtures: Path | None = None) -> Iterator[tuple[list[str], float]]:
    """Yields the parts of each sub-benchmark's name, and its milliseconds."""
    arguments = ["-test.run", "^$", "-test.bench", f"^{name}$", "-test.benchtime", settings.benchtime]
    for line in output(settings, arguments, fixtures):
        if match := BENCHMARK.match(line):
            yield match[1].split("/"), float(match[2]) / 1e6


def write_graphs(settings: Settings) -> None:
    subprocess.run([settings.binary, "-write-graphs", settings.graphs], check=True)


def time_kernels(settings: Settings) -> None:
    for (graph, case, step), ms in benchmarks(settings, "BenchmarkKernels"):
        settings.record(Result(graph, case, step, OURS, ms=ms))


def run_on(settings: Settings, names: list[str], run: ModelRun) -> set[str]:
    """Shows the binary only the named fixtures, and returns the names that it finished."""
    with tempfile.TemporaryDirectory(dir=settings.work) as folder:
        for name in names:
            for file in (f"{name}.pt2", f"{name}.safetensors"):
                Path(folder, file).hardlink_to(settings.fixtures / file)
        return set(run(Path(folder)))


def run_on_each(settings: Settings, names: list[str], run: ModelRun) -> None:
    """A crash ends the whole binary, so each model that is left unfinished gets a run of its own."""
    finished = run_on(settings, names, run)
    for name in names:
        if name not in finished and len(names) > 1:
            run_on(settings, [name], run)


def check_models(settings: Settings, graphs: dict[str, str]) -> None:
    """Takes the name of each model's graph."""

    def run(folder: Path) -> Iterator[str]:
        for line in output(settings, ["-test.run", "^TestLargeModelsAreNearPyTorch$", "-test.v"], folder):
            if (match := VERDICT.search(line)) and match[2] in graphs:
                verdict, name = match.groups()
                settings.record(Result(graphs[name], name, CHECK, OURS, status=OK if verdict == "PASS" else WRONG))
                yield name

    for name, graph in graphs.items():
        settings.record(Result(graph, name, CHECK, OURS, status=FAILED, detail="no verdict"))
    run_on_each(settings, list(graphs), run)


def time_models(settings: Settings, graphs: dict[str, str]) -> None:
    """Takes the name of each model's graph."""

    def run(folder: Path) -> Iterator[str]:
        for (*_, name, step), ms in benchmarks(settings, "BenchmarkModels", folder):
            settings.record(Result(graphs[name], name, step, OURS, ms=ms))
            if step == "gradient":
                yield name

    run_on_each(settings, list(graphs), run)
