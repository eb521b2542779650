"""Write seeded chains of array operations, with NumPy's result after each, as gzipped JSON lines.

python make_chains.py chains.jsonl.gz
"""

import gzip
import json
import sys
from collections.abc import Callable, Sequence
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.generic]
DTYPES = {"f32": "f4", "f64": "f8", "f16": "f2", "int8": "i1", "int16": "i2", "int32": "i4", "int64": "i8"}
DTYPES |= {"uint8": "u1", "uint16": "u2", "uint32": "u4", "uint64": "u8", "bool": "?"}
NAMES = {np.dtype(code): name for name, code in DTYPES.items()}

rng = np.random.default_rng(1)


class Encoded(TypedDict):
    dtype: str
    shape: Sequence[int]
    bytes: str


class Step(TypedDict):
    op: str
    ints: Sequence[int]
    result: Encoded
    other: NotRequired[Encoded]


Outcome = tuple[Array, Sequence[int]] | tuple[Array, Sequence[int], Array]


def encode(a: Array) -> Encoded:
    return {"dtype": NAMES[a.dtype], "shape": a.shape, "bytes": a.tobytes().hex()}


def below(n: int) -> int:
    return int(rng.integers(n))


def values(dtype: np.dtype[np.generic], shape: Sequence[int]) -> Array:
    """Numbers other than zero, so that they can divide."""
    drawn = rng.integers(1, 40, shape) * (1 if dtype.kind == "u" else rng.choice([-1, 1], shape))
    return np.asarray(drawn / 8 if dtype.kind == "f" else drawn % 2 if dtype.kind == "b" else drawn).astype(dtype)


def partner(a: Array) -> Array:
    """An array that broadcasts to a's shape."""
    return values(a.dtype, [1 if below(3) == 0 else n for n in a.shape[below(a.ndim + 1) :]])


def wide(a: Array) -> Array:
    return a.astype(np.float64) if a.dtype.kind == "f" else a


def cut(a: Array) -> Outcome:
    axis = below(a.ndim)
    start = below(a.shape[axis] // 2 + 1)
    stop = a.shape[axis] - below((a.shape[axis] - start) // 2 + 1)
    return a[(slice(None),) * axis + (slice(start, stop),)], [axis - a.ndim, start, stop]


def index(a: Array) -> Outcome:
    axis = below(a.ndim)
    i = below(a.shape[axis])
    return a[(slice(None),) * axis + (i, ...)], [axis, i]


def reshape(a: Array) -> Outcome:
    """The last number says whether NumPy made a view."""
    shape = [int(rng.choice([n for n in range(1, a.size + 1) if a.size % n == 0])), -1, 1][: 2 + below(2)]
    result = a.reshape(shape)
    return result, [*shape, int(np.shares_memory(a, result))]


def permute(a: Array) -> Outcome:
    order = rng.permutation(a.ndim).tolist()
    return a.transpose(order), order


def expand(a: Array) -> Outcome:
    axis = below(a.ndim + 1)
    return np.expand_dims(a, axis), [axis]


def broadcast(a: Array) -> Outcome:
    shape = [2, *(3 if n == 1 else n for n in a.shape)][below(2) :]
    return np.broadcast_to(a, shape), shape


def assign(a: Array) -> Outcome:
    result = a.copy()
    part, where = cut(result)[:2]
    other = partner(part)
    part[...] = other
    return result, where, other


def concat(a: Array) -> Outcome:
    axis = below(a.ndim)
    other = values(a.dtype, [below(4) if i == axis else n for i, n in enumerate(a.shape)])
    return np.concatenate([a, other], axis), [axis], other


def take(a: Array) -> Outcome:
    rows = rng.integers(len(a), size=1 + below(4)).tolist()
    return a[rows], rows


def convert(a: Array) -> Outcome:
    dtype = np.dtype(rng.choice(list(DTYPES.values())))
    if a.dtype.kind == "f" and dtype.kind in "iu" and not ((a >= 0) & (a < 127)).all():
        raise ValueError("NumPy leaves this conversion undefined")
    return a.astype(dtype), []


def binary(f: Callable[[Array, Array], Array], kinds: str = "fiu") -> Callable[[Array], Outcome]:
    def step(a: Array) -> Outcome:
        other = partner(a)
        if a.dtype.kind not in kinds:
            raise TypeError(a.dtype)
        return np.asarray(f(wide(a), wide(other))).astype(a.dtype), [], other

    return step


def unary(f: Callable[[Array], Array]) -> Callable[[Array], Outcome]:
    return lambda a: binary(lambda x, _: f(x), "f")(a)[:2]


def reduction(f: Callable[[Array, int], Array], kinds: str = "fiu", same: bool = True) -> Callable[[Array], Outcome]:
    def step(a: Array) -> Outcome:
        axis = below(a.ndim)
        if a.dtype.kind not in kinds:
            raise TypeError(a.dtype)
        result = np.asarray(f(wide(a), axis))
        return result.astype(a.dtype) if same else result, [axis]

    return step


STEPS: dict[str, Callable[[Array], Outcome]] = {
    "Slice": cut, "Index": index, "Reshape": reshape, "Permute": permute, "ExpandDims": expand,
    "Squeeze": lambda a: (a.squeeze(), []), "BroadcastTo": broadcast,
    "Assign": assign, "Concat": concat, "Take": take, "Convert": convert,
    "Add": binary(np.add), "Sub": binary(np.subtract), "Mul": binary(np.multiply), "Mod": binary(np.mod),
    "Div": binary(lambda a, b: a / b if a.dtype.kind == "f" else a // b), "Hypot": binary(np.hypot, "f"),
    "Minimum": binary(np.minimum), "Maximum": binary(np.maximum),
    "ReLU": unary(lambda x: np.maximum(x, 0)), "LeakyReLU": unary(lambda x: np.where(x > 0, x, x / 4)),
    "ELU": unary(lambda x: np.where(x > 0, x, np.expm1(x) / 4)), "Sigmoid": unary(lambda x: 1 / (1 + np.exp(-x))),
    "Tanh": unary(np.tanh), "Exp": unary(np.exp), "Log": unary(np.log), "Sqrt": unary(np.sqrt),
    "Sum": reduction(np.sum), "Mean": reduction(np.mean, "f"), "Max": reduction(np.max),
    "ArgMax": reduction(np.argmax, same=False),
}  # fmt: skip


def chain() -> list[Step]:
    dtype = np.dtype(rng.choice(["f4", "f4", "f8", "f8", "f2", "f2", *DTYPES.values()]))
    a = values(dtype, [1 + below(4) for _ in range(below(3))] + [1 + below(20)])
    steps: list[Step] = [{"op": "Start", "ints": [], "result": encode(a)}]
    while len(steps) < 8:
        op = str(rng.choice(list(STEPS)))
        try:
            result, ints, *others = STEPS[op](a)
        except (TypeError, ValueError):  # The step does not apply to this array.
            continue
        if result.size <= 400:
            steps.append({"op": op, "ints": ints, "result": encode(result)})
            if others:
                steps[-1]["other"] = encode(others[0])
            # Edgewise's new arrays are row-major, whatever their inputs were.
            a = result if np.may_share_memory(a, result) else result.copy(order="C")
    return steps


if __name__ == "__main__":
    with np.errstate(all="ignore"), gzip.GzipFile(sys.argv[1], "wb", mtime=0) as file:
        for _ in range(600):
            file.write(json.dumps(chain(), separators=(",", ":")).encode() + b"\n")
