"""The inputs of one case, read from the files that Edgewise ran on."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

Forward = Callable[..., Tensor | Sequence[Tensor]]
Call = Callable[[], Sequence[Tensor]]


class Request(TypedDict, total=False):
    action: str
    group: str
    peer: str
    folder: str
    exports: str
    kernel: str
    nodes: int
    bfloat: bool
    backward: bool
    seconds: float
    calls: int


class Reply(TypedDict, total=False):
    error: str
    distance: float
    seconds: list[float]
    versions: str


class Problem:
    """A graph and the arrays of one case."""

    def __init__(self, request: Request) -> None:
        self.folder = Path(request["folder"])
        self.exports = Path(request.get("exports", ""))
        self.kernel = request.get("kernel", "")
        self.nodes = request.get("nodes", 0)
        self.bfloat = request.get("bfloat", False)
        self.backward = request.get("backward", False)
        self.reduce = self.kernel.rsplit("_", 1)[-1]
        if (self.folder / "src.npy").exists():
            self.src, self.dst = self.load("src"), self.load("dst")
        self.operands = self.load_all("operand")
        self.weighted = self.kernel == "u_mul_e_sum"

    def load(self, name: str) -> Tensor:
        """Copy a file into memory from PyTorch's own, aligned allocator."""
        tensor = torch.from_numpy(np.load(self.folder / f"{name}.npy", mmap_mode="r")).clone()
        return tensor.view(torch.bfloat16) if self.bfloat and tensor.dtype == torch.int16 else tensor

    def load_all(self, prefix: str) -> list[Tensor]:
        return [self.load(path.stem) for path in sorted(self.folder.glob(f"{prefix}*.npy"))]

    @cached_property
    def csr(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """Offsets and sources by destination, and the edges' order unless they came sorted."""
        offsets = torch.zeros(self.nodes + 1, dtype=torch.int32)
        offsets[1:] = torch.bincount(self.dst, minlength=self.nodes).cumsum(0)
        if bool((self.dst[1:] >= self.dst[:-1]).all()):
            return offsets, self.src, None
        order = torch.argsort(self.dst, stable=True)
        return offsets, self.src[order], order

    def values(self) -> Tensor:
        """The entries of the adjacency matrix."""
        if self.weighted:
            return self.operands[1].detach().view(-1)
        return torch.ones(len(self.src), dtype=self.operands[0].dtype)

    def matrix(self) -> Tensor:
        offsets, sources, _ = self.csr
        if self.backward:  # With 32-bit indices, PyTorch's gradient is wrong on the larger graphs.
            offsets, sources = offsets.long(), sources.long()
        return torch.sparse_csr_tensor(offsets, sources, self.values(), (self.nodes, self.nodes))

    def timed(self, forward: Forward, operands: list[Tensor]) -> Call:
        """Return the call to time. For gradients it is the backward pass alone."""

        def results() -> Sequence[Tensor]:
            out = forward(*operands)
            return [out] if isinstance(out, Tensor) else out

        if not self.backward:
            return results
        for operand in operands:
            operand.requires_grad_()
        outs, grad_outs = results(), self.load_all("grad_out")
        for grad_out in grad_outs:
            if len(grad_out) == self.nodes:
                # No gradient flows from a row without edges, but DGL's max would send it to node 0.
                grad_out[self.csr[0].diff() == 0] = 0
        return lambda: torch.autograd.grad(outs, operands, grad_outs, retain_graph=True)

    def distance(self, results: Sequence[Tensor]) -> float:
        """The largest relative distance from Edgewise's results, taken a block at a time."""
        worst = 0.0
        for number, result in enumerate(map(torch.as_tensor, results)):
            ours = np.load(self.folder / f"result{number}.npy", mmap_mode="r").reshape(-1)
            theirs = (result.values() if result.is_sparse_csr else result).detach().reshape(-1)
            if self.kernel == "build":  # SciPy merges parallel edges, so compare the numbers of edges.
                theirs = theirs.double().sum().reshape(1)
            if len(ours) != len(theirs):
                raise ValueError(f"result {number} has {len(theirs)} elements, Edgewise's has {len(ours)}")
            difference = size = 0.0
            for start in range(0, len(ours), 1 << 22):
                block = torch.from_numpy(ours[start : start + (1 << 22)].copy())
                block = (block.view(torch.bfloat16) if self.bfloat else block).float()
                # DGL's max leaves -Inf in a row without edges, where the others put 0.
                other = theirs[start : start + len(block)].float().nan_to_num(nan=torch.nan, neginf=0.0)
                difference += float((other - block).square().sum())
                size += float(block.square().sum())
            relative = (difference / size) ** 0.5
            worst = max(worst, relative if np.isfinite(relative) else 1.0)
        return worst
