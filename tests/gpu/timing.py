"""Checks and times one call of a peer."""

import gc
import statistics
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from results import FAILED, OUT_OF_MEMORY, WRONG, Result
from torch import Tensor

Call = Callable[[], Sequence[Tensor]]

MIN_CALLS = 5
MAX_CALLS = 200


def synchronize() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def release_memory() -> None:
    """Returns unused device memory to the driver, where other processes can have it."""
    gc.collect()
    torch.cuda.empty_cache()


def is_out_of_memory(error: Exception) -> bool:
    """The compiler wraps such errors in types of its own, and cuBLAS and cuSPARSE have their own words."""
    return any(words in str(error) for words in ("out of memory", "ALLOC_FAILED", "insufficient resources"))


def failure(result: Result, error: Exception) -> Result:
    """Logs an error, and returns the result that records it."""
    print(result, flush=True)
    traceback.print_exception(error)
    status = OUT_OF_MEMORY if is_out_of_memory(error) else FAILED
    return replace(result, status=status, detail=f"{type(error).__name__}: {error}"[:300])


def distance(got: Sequence[Tensor], want: Sequence[Tensor]) -> float:
    """Returns the largest ‖got − want‖ / ‖want‖ of the pairs. A NaN in any pair makes the result NaN."""
    distances = [(a.reshape(b.shape) - b).norm() / b.norm() for a, b in zip(got, want, strict=True)]
    return float(torch.stack(distances).max())


def median_ms(call: Call, seconds: float) -> float:
    """Times each call by the wall clock, including the wait for the device, as the Go binary does."""
    call()
    synchronize()
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while len(samples) < MIN_CALLS or (len(samples) < MAX_CALLS and time.perf_counter() < end):
        start = time.perf_counter()
        call()
        synchronize()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples)


def measure(result: Result, call: Call, error_of: Callable[[Sequence[Tensor]], float], tolerance: float) -> Result:
    """Returns the result with the time of the call, unless the call's values are off by more than the tolerance."""
    error = error_of(call())
    checked = replace(result, detail=f"relative error {error:.1e}")
    if not error <= tolerance:
        return replace(checked, status=WRONG)
    return replace(checked, ms=median_ms(call, seconds=0.1))
