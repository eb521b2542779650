"""Worker processes, so that a crash, a fault on the device or a slow compilation costs one case at most."""

import fcntl
import gc
import multiprocessing
import os
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Self

import torch
from timing import release_memory, synchronize
from torch._dynamo.callback import CallbackArgs, CallbackTrigger, callback_handler

Task = Callable[[], None]


def serve(connection: Connection, log: Path) -> None:
    """Runs tasks until one raises an error, after which the device's context may be unusable."""
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    warnings.filterwarnings("ignore")
    # Collections skip the many objects of the imported libraries, and so take milliseconds.
    gc.freeze()
    try:
        while True:
            connection.recv()()
            connection.send(None)
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()


class Worker:
    """A process that runs one task at a time, and is replaced if it has ended."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.log), daemon=True)
        self.process.start()
        theirs.close()

    def submit(self, task: Task) -> None:
        if not self.process.is_alive():
            self.start()
        self.connection.send(task)

    def collect(self) -> bool:
        """Returns whether the task succeeded."""
        try:
            self.connection.recv()
        except (EOFError, ConnectionError):
            self.stop()
            return False
        return True

    def stop(self) -> None:
        """Returns once the process has ended, and so has released its device memory and its lock."""
        self.process.kill()
        self.process.join()


def run_tasks(tasks: Mapping[Worker, Task], at_once: int, deadline: float) -> set[Worker]:
    """Returns the workers whose tasks succeeded. At the deadline, on the monotonic clock, busy workers are stopped."""
    waiting = list(tasks)
    busy: list[Worker] = []
    succeeded = set()
    while (waiting or busy) and time.monotonic() < deadline:
        while waiting and len(busy) < at_once:
            worker = waiting.pop(0)
            worker.submit(tasks[worker])
            busy.append(worker)
        ready = wait([worker.connection for worker in busy], deadline - time.monotonic())
        for worker in [worker for worker in busy if worker.connection in ready]:
            busy.remove(worker)
            if worker.collect():
                succeeded.add(worker)
    for worker in busy:
        worker.stop()
    return succeeded


class DeviceLock:
    """Lets one worker at a time run a model on a large graph. The system releases the lock of a process that dies."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "device.lock"

    def __enter__(self) -> Self:
        self.file = self.path.open("w")
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        with self.file:
            synchronize()
            release_memory()

    def acquire(self) -> None:
        fcntl.flock(self.file, fcntl.LOCK_EX)

    @contextmanager
    def released_while_compiling(self) -> Iterator[None]:
        """Lets others run while PyTorch traces and compiles. Autotuning keeps the lock, since it times kernels."""

        def on_start(event: CallbackArgs) -> None:
            if event.callback_trigger in (CallbackTrigger.DYNAMO, CallbackTrigger.LAZY_BACKWARD):
                synchronize()
                torch.cuda.empty_cache()
                fcntl.flock(self.file, fcntl.LOCK_UN)

        def on_end(_: CallbackArgs) -> None:
            self.acquire()

        callback_handler.register_start_callback(on_start)
        callback_handler.register_end_callback(on_end)
        try:
            yield
        finally:
            callback_handler.remove_start_callback(on_start)
            callback_handler.remove_end_callback(on_end)
