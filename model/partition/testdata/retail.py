"""python retail.py OUT [IN HIDDEN CLASSES]: shards of the retail graph, a GraphSAGE for it, and PyG's output."""
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.export import Dim
from torch_geometric.nn import GraphSAGE

NODES, EDGES, SHARDS = 1_000_000, 12_000_000, 8


def main(folder: Path, width: int = 64, hidden: int = 64, classes: int = 16) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    edges = rng.permutation(NODES)[(rng.random((2, EDGES)) ** 2 * NODES).astype(np.int64)]
    edges = edges[:, np.lexsort(edges)]
    x = rng.standard_normal((NODES, width), np.float32)
    for shard in range(SHARDS):
        ids, (src, dst) = np.array_split(np.arange(NODES), SHARDS)[shard], np.array_split(edges, SHARDS, 1)[shard]
        rows = pa.FixedSizeListArray.from_arrays(x[ids].ravel(), width)
        pq.write_table(pa.table({"id": ids, "x": rows}), folder / f"nodes-{shard}.parquet")
        pq.write_table(pa.table({"src": src, "dst": dst}), folder / f"edges-{shard}.parquet")

    torch.manual_seed(0)
    model = GraphSAGE(width, hidden, 2, classes).eval()
    example = torch.randn(41, width), torch.randint(41, (2, 173))
    sizes = {"x": {0: Dim.AUTO}, "edge_index": {1: Dim.AUTO}}
    torch.export.save(torch.export.export(model, example, dynamic_shapes=sizes), folder / "model.pt2")

    # With a sparse matrix, PyG stores no messages.
    starts = np.searchsorted(edges[1], np.arange(NODES + 1))
    adjacency = torch.sparse_csr_tensor(starts, edges[0].copy(), torch.ones(EDGES), (NODES, NODES))
    with torch.no_grad():
        np.save(folder / "out.npy", model(torch.from_numpy(x), adjacency).numpy())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
