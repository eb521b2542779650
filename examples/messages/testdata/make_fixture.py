"""Write pytorch.safetensors: the five messages' results and gradients, by plain indexing in PyTorch."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

NODES, EDGES, WIDTH = 7, 24, 11


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    # Nothing leads to the last node.
    u, v = torch.randint(NODES, (EDGES,)), torch.randint(NODES - 1, (EDGES,))

    def reduce(messages: Tensor, how: str) -> Tensor:
        rows = v[:, None].expand_as(messages)
        return torch.zeros(NODES, WIDTH).scatter_reduce(0, rows, messages, how, include_self=False)

    def gated(a: Tensor, b: Tensor, c: Tensor, h: Tensor) -> Tensor:
        return reduce((a[v] + b[u] + c).sigmoid() * h[u], "sum")

    cases = {
        "GINE": ([NODES, EDGES], lambda h, e: reduce((h[u] + e).relu(), "sum")),
        "GatedGCN": ([NODES, NODES, EDGES, NODES], gated),
        "EdgeConv": ([NODES, NODES], lambda p, q: reduce((p[u] - q[v]).relu(), "amax")),
        "Force2Vec": ([NODES], lambda x: reduce((x[u] * x[v]).sum(1, keepdim=True).sigmoid() * x[u], "sum")),
        "TransE": ([NODES, EDGES], lambda h, r: -(h[u] + r - h[v]).norm(dim=1, keepdim=True)),
    }
    tensors = {"edge_index": torch.stack([u, v])}
    for name, (heights, function) in cases.items():
        operands = [torch.randn(rows, WIDTH).float().double().requires_grad_() for rows in heights]
        out = function(*operands)
        seed = torch.randn_like(out).float()
        out.backward(seed.double())
        tensors |= {f"{name}.out": out, f"{name}.seed": seed}
        for i, operand in enumerate(operands):
            tensors |= {f"{name}.in{i}": operand, f"{name}.grad{i}": operand.grad}
    tensors = {name: (t.float() if t.is_floating_point() else t).detach().contiguous() for name, t in tensors.items()}
    save_file(tensors, Path(__file__).parent / "pytorch.safetensors")


if __name__ == "__main__":
    main()
