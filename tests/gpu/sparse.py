"""Adjacency matrices in PyTorch's CSR layout, built before the clock starts."""

import torch
from torch import Tensor


class Pattern:
    """The positions of a square matrix's entries, which must be sorted by row. Parallel edges stay separate."""

    def __init__(self, nodes: int, rows: Tensor, columns: Tensor, index_type: torch.dtype) -> None:
        self.shape = (nodes, nodes)
        self.offsets = torch.searchsorted(rows, torch.arange(nodes + 1, device=rows.device)).to(index_type)
        self.columns = columns.to(index_type)
        self.ones = self.matrix(torch.ones(len(rows), device=rows.device))

    def matrix(self, values: Tensor) -> Tensor:
        return torch.sparse_csr_tensor(self.offsets, self.columns, values, self.shape, check_invariants=False)


class Adjacency:
    """A sorted graph's matrix with a row for each destination, and its transpose with a row for each source."""

    def __init__(self, nodes: int, edge_index: Tensor, index_type: torch.dtype) -> None:
        src, dst = edge_index
        self.order = torch.argsort(src, stable=True)
        self.incoming = Pattern(nodes, dst, src, index_type)
        self.outgoing = Pattern(nodes, src[self.order], dst[self.order], index_type)

    def transpose(self, values: Tensor) -> Tensor:
        """Returns the transpose of the matrix that has these values on its edges."""
        return self.outgoing.matrix(values.index_select(0, self.order))
