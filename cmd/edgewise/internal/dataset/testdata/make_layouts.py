"""Write the folder layouts: what PyG saves, and the archives of OGB's splits."""

import shutil
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.datasets import TUDataset

FOLDER = Path(__file__).parent / "layouts"


def path(name: str) -> str:
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    return str(FOLDER / name)


def tu() -> None:
    """PyG processes the raw files, which have a loop and a repeated edge."""
    files = {
        "A": "2, 1\n1, 2\n2, 2\n4, 3\n3, 4\n4, 3\n",
        "graph_indicator": "1\n1\n2\n2\n2\n",
        "graph_labels": "1\n-1\n",
        "node_attributes": " 0.5, 1\n 1.5, 2\n 2.5, 3\n 3.5, 4\n 4.5, 5\n",
        "node_labels": "1\n3\n1\n1\n3\n",
        "edge_attributes": "1\n2\n4\n8\n16\n32\n",
        "edge_labels": "0\n1\n0\n1\n0\n1\n",
    }
    for name, text in files.items():
        Path(path(f"TOY/raw/TOY_{name}.txt")).write_text(text)
    TUDataset(str(FOLDER), "TOY", use_node_attr=True, use_edge_attr=True)


def chain(nodes: int) -> Data:
    edges = torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)])
    return Data(edge_index=edges, root_index=torch.tensor([nodes - 1]), y=torch.tensor([nodes]), num_nodes=nodes)


def shop(users: int) -> HeteroData:
    data = HeteroData()
    data["user"].num_nodes = users
    data["item"].x = torch.tensor([[10.0 * users], [1.0]])
    data["user", "buys", "item"].edge_index = torch.tensor([[users - 2], [1]])
    return data


def pyg() -> None:
    masks = torch.eye(4, dtype=torch.bool)
    graph = Data(x=torch.arange(4.0).view(4, 1), edge_index=torch.tensor([[0, 1, 2], [1, 2, 3]]))
    graph.train_mask = masks[:, :2].clone()
    graph.val_mask = masks[:, 1:3].clone()
    graph.test_mask = masks[3].clone()
    InMemoryDataset.save([graph], path("Web/processed/data.pt"))
    torch.save("None", path("Web/processed/pre_transform.pt"))
    Path(path("Web/raw/ind.web.x")).write_text("a download that only PyG reads\n")

    chains = [chain(2), chain(1), chain(3)]
    InMemoryDataset.save(chains, path("chains.pt"))
    torch.save(Batch.from_data_list(chains), path("batch.pt"))
    torch.save(chains, path("list.pt"))
    InMemoryDataset.save([Data(edge_index=chain(2).edge_index)] * 2, path("uncounted.pt"))
    InMemoryDataset.save([shop(2), shop(3)], path("shops.pt"))
    torch.save(shop(3).to_dict(), path("shop.pt"))


def ogb_splits() -> None:
    edge = np.array([[0, 1], [1, 2], [0, 3]])
    torch.save({"edge": edge, "year": np.array([2001, 2002, 2003])}, path("collab_train.pt"))
    held_out = {"edge": np.array([[2, 3]]), "edge_neg": np.array([[3, 1]])}
    torch.save(held_out, path("collab_valid.pt"))
    citations = {"source_node": np.array([3, 2]), "target_node": np.array([1, 0])}
    torch.save({**citations, "target_node_neg": np.array([[0, 2], [1, 3]])}, path("citation_valid.pt"))
    torch.save({"head": edge[:, 0], "relation": np.zeros(3, int), "tail": edge[:, 1]}, path("triples.pt"))
    parts = {"train": np.array([2]), "valid": np.array([0]), "test": np.array([1])}
    torch.save(parts, path("nodes_split_dict.pt"))
    torch.save({part: {"paper": rows} for part, rows in parts.items()}, path("kinds_split_dict.pt"))
    torch.save({"train": {"edge": edge}, "valid": held_out}, path("links_split_dict.pt"))


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    tu()
    pyg()
    ogb_splits()
