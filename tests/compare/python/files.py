"""Reading an edge list with pandas."""

import pandas as pd
import torch
from problem import Call, Problem


def prepare(p: Problem, _peer: str) -> Call:
    return lambda: [torch.from_numpy(pd.read_csv(p.folder / "edges.csv").iloc[:, -1].to_numpy())]
