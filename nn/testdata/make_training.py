"""Write training.safetensors: PyTorch's losses, and its weights after some steps, on small seeded inputs."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import Module, functional
from torch.optim import Optimizer
from torch_geometric.nn import MLP

STEPS = 5
tensors: dict[str, Tensor] = {}


def keep(prefix: str, named: dict[str, Tensor]) -> None:
    tensors.update({f"{prefix}.{name}": tensor.detach().clone().contiguous() for name, tensor in named.items()})


def loss(name: str, targets: Tensor, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    x = tensors["x"].clone().requires_grad_()
    out = function(x, targets)
    out.backward()
    keep(name, {"targets": targets, "out": out, "grad": x.grad})


def losses() -> None:
    tensors["x"] = torch.tensor([[0, 20, -20], [0, -800, 800], [1, 0.5, -2], [-0.25, 3, 1]])
    weights = tensors["weights"] = torch.tensor([0.5, 3, 1])
    chances = torch.tensor([[1, 0, 1], [0, 1, 0], [1, 0.25, torch.nan], [0, 1, 1]])
    known, entropy = ~chances.isnan(), functional.binary_cross_entropy_with_logits
    loss("bce", chances, lambda x, y: entropy(x[known], y[known]))
    loss("weighted_bce", chances, lambda x, y: entropy(x[known], y[known], pos_weight=weights.expand_as(x)[known]))
    loss("mse", chances, lambda x, y: functional.mse_loss(x[known], y[known]))
    loss("l1", chances, lambda x, y: functional.l1_loss(x[known], y[known]))
    labels = torch.tensor([1, -1, 0, 2])
    loss("weighted_cross_entropy", labels, lambda x, y: functional.cross_entropy(x, y, weights, ignore_index=-1))


def fit(name: str, model: Module, optimiser: Optimizer, x: Tensor, max_norm: float = 0) -> None:
    """Minimise the sum of tanh(model(x[step])), at a rate that falls."""
    keep(f"{name}.before", model.state_dict())
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 0.1 / (step + 1)
        optimiser.zero_grad()
        model(x[step]).tanh().sum().backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm)
        optimiser.step()
    keep(f"{name}.after", model.state_dict())
    keep(name, {"x": x})


def steps() -> None:
    mlp = MLP([3, 4, 4, 2], act="elu", bias=False)
    fit("adamw", mlp, torch.optim.AdamW(mlp.parameters(), weight_decay=0.1), torch.randn(STEPS, 6, 3))
    mlp = MLP([3, 4, 2], norm="layer_norm", norm_kwargs={"mode": "node"}, plain_last=False)
    fit("clipped", mlp, torch.optim.SGD(mlp.parameters(), weight_decay=0.1), torch.randn(STEPS, 6, 3), 0.01)
    table = torch.nn.Embedding(12, 3, sparse=True)
    fit("embedding", table, torch.optim.SparseAdam(table.parameters(), eps=1e-30), torch.randint(10, (STEPS, 6)))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    losses()
    steps()
    save_file(tensors, Path(__file__).parent / "training.safetensors")
