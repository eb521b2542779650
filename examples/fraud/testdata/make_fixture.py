"""Write pyg.safetensors: the fraud model in PyG, with its loss and gradients on a small seeded batch."""

from pathlib import Path

import torch
import torch_geometric.nn as pyg
from safetensors.torch import save_file
from torch import Tensor

PAYS, LOGS_IN = ("account", "pays", "account"), ("device", "logs_in", "account")
ACCOUNT_WIDTH, DEVICE_WIDTH, PAYMENT_WIDTH, HIDDEN, HEADS = 4, 3, 2, 16, 2


class Fraud(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = pyg.HeteroConv(
            {
                PAYS: pyg.GATConv(ACCOUNT_WIDTH, HIDDEN // HEADS, heads=HEADS, edge_dim=PAYMENT_WIDTH),
                LOGS_IN: pyg.SAGEConv((DEVICE_WIDTH, ACCOUNT_WIDTH), HIDDEN),
            }
        )
        self.norm = pyg.BatchNorm(HIDDEN)
        self.head = torch.nn.Linear(HIDDEN, 2)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        nodes = {"account": batch["accounts"], "device": batch["devices"]}
        edges = {PAYS: batch["pays"], LOGS_IN: batch["logs_in"]}
        hidden = self.conv(nodes, edges, edge_attr_dict={PAYS: batch["payments"]})["account"]
        return self.head(self.norm(hidden).relu())


def main() -> None:
    torch.manual_seed(0)
    batch = {
        "accounts": torch.randn(12, ACCOUNT_WIDTH),
        "devices": torch.randn(5, DEVICE_WIDTH),
        "payments": torch.randn(40, PAYMENT_WIDTH),
        "pays": torch.randint(12, (2, 40)),
        "logs_in": torch.stack([torch.randint(5, (20,)), torch.randint(12, (20,))]),
        "labels": torch.randint(2, (12,)),
    }
    model = Fraud()
    tensors = batch | {f"before.{name}": tensor.clone() for name, tensor in model.state_dict().items()}
    tensors["loss"] = torch.nn.functional.cross_entropy(model(batch), batch["labels"])
    tensors["loss"].backward()
    tensors |= {f"grad.{name}": parameter.grad for name, parameter in model.named_parameters()}
    tensors["logits"] = model.eval()(batch)
    save_file({name: t.detach().contiguous() for name, t in tensors.items()}, Path(__file__).parent / "pyg.safetensors")


if __name__ == "__main__":
    main()
