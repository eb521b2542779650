"""Write the files in this folder, with NumPy, SciPy, pandas, NetworkX and safetensors."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import torch
from safetensors.torch import save_file
from scipy import io, sparse

HERE = Path(__file__).parent


def arrays() -> None:
    x = np.array([[1.5, -2, 3], [4, 0.25, 6]])
    np.save(HERE / "x.fortran.npy", np.asfortranarray(x.astype(">f4")))
    np.savez(HERE / "x.npz", x=x, words=np.array(["a", "b"]), objects=np.array([{}], dtype=object))
    np.savez_compressed(HERE / "x.compressed.npz", x=x.astype(np.float16))
    np.savetxt(HERE / "x.savetxt.txt", x, header="a b c")
    io.mmwrite(HERE / "x.dense.mtx", x)
    sparse.save_npz(HERE / "x.sparse.npz", sparse.csr_matrix(x))
    frame = pd.DataFrame(x)
    frame.to_csv(HERE / "x.pandas.csv")
    frame.to_csv(HERE / "x.ogb.csv.gz", header=False, index=False, compression={"method": "gzip", "mtime": 0})
    frame.set_axis(list("abc"), axis=1).to_csv(HERE / "x.german.csv", sep=";", decimal=",", index=False)
    tensors = {"x": torch.tensor(x).bfloat16(), "half": torch.tensor(x).half(), "count": torch.tensor(7)}
    save_file(tensors, HERE / "x.safetensors", {"made": "here"})
    save_file({"x": torch.tensor(x), "tiny": torch.zeros(3, dtype=torch.float8_e4m3fn)}, HERE / "x.f8.safetensors")
    cells = {"list": x.tolist(), "array": list(x), "tensor": list(torch.tensor(x)), "scalars": [list(r) for r in x]}
    pd.DataFrame(cells).to_csv(HERE / "x.cells.csv")


def edges() -> None:
    src, dst, weight = np.array([0, 0, 1, 3]), np.array([1, 2, 2, 3]), np.array([0.5, -1, 2, 1250.25])
    matrix = sparse.coo_array((weight, (src, dst)))
    for layout in "csr", "csc", "coo", "dia":
        sparse.save_npz(HERE / f"edges.{layout}.npz", matrix.asformat(layout), compressed=layout != "coo")
    io.mmwrite(HERE / "edges.mtx", matrix)
    pairs = np.stack([src, dst])
    np.save(HERE / "edges.columns.npy", pairs)
    np.save(HERE / "edges.transposed.npy", pairs.astype(np.int32).T)
    np.savez(HERE / "edges.pyg.npz", edge_index=pairs, edge_weight=weight)
    np.savez(HERE / "edges.ends.npz", src=src, dst=dst.astype(np.float32), weight=weight)
    np.savetxt(HERE / "edges.savetxt.txt", np.stack([src, dst, weight], axis=1))
    pd.DataFrame({"weight": weight, "target": dst, "source": src}).to_csv(HERE / "edges.pandas.csv")
    pd.DataFrame({"src": src, "dst": dst, "weight": weight}).to_csv(HERE / "edges.csv.zip", index=False)
    pd.DataFrame({"src": src, "dst": dst, "weight": weight}).to_csv(HERE / "edges.csv.bz2", index=False)
    sparse.save_npz(HERE / "edges.bsr.npz", sparse.bsr_array(matrix, blocksize=(2, 2)))
    np.save(HERE / "edges.dense.npy", matrix.toarray())
    repeated = sparse.coo_array(([True, True, False, True], ([0, 0, 1, 1], [1, 1, 0, 1])))
    sparse.save_npz(HERE / "bool.npz", repeated)

    network = nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph)
    nx.write_edgelist(network, HERE / "edges.networkx.txt")
    nx.write_graphml(network, HERE / "edges.graphml")
    nx.write_gexf(network, HERE / "edges.gexf")
    nx.write_gml(network, HERE / "edges.gml")


if __name__ == "__main__":
    arrays()
    edges()
