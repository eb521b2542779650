"""The options of a run, and the files that its processes share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from results import Result, append
from torch import Tensor

NODES = {"small": 20_000, "citation": 170_000, "social": 30_000, "retail": 1_000_000}


@dataclass(frozen=True)
class Settings:
    binary: Path
    work: Path
    out: Path
    device: str
    benchtime: str
    jobs: int
    node_limit: int | None

    @property
    def graphs(self) -> Path:
        return self.work / "graphs"

    @property
    def fixtures(self) -> Path:
        return self.work / "fixtures"

    @property
    def results(self) -> Path:
        return self.out / "results.jsonl"

    def record(self, result: Result) -> None:
        append(self.results, result)

    def load_graph(self, name: str) -> tuple[int, Tensor]:
        """Returns the number of nodes and PyG's edge_index, sorted by destination and then source."""
        edge_index = torch.from_numpy(np.load(self.graphs / f"{name}.npy")).long()
        if self.node_limit is None:
            return NODES[name], edge_index
        is_kept = edge_index.amax(0) < self.node_limit
        return self.node_limit, edge_index[:, is_kept]
