"""Write a two-layer graph model's inputs, loss and gradients, computed by PyTorch in float64.

python make_model.py model.json
"""

import json
import sys

import torch
from torch.nn import functional

NODES, EDGES, HEADS, WIDTH = 7, 20, 2, 3

if __name__ == "__main__":
    torch.manual_seed(1)
    src, dst = torch.randint(NODES, (EDGES,)), torch.randint(NODES - 1, (EDGES,))
    shapes = [(NODES, 4), (EDGES, 1), (5, 4), (5,), (HEADS * WIDTH, 5), (HEADS, WIDTH), (HEADS, WIDTH), (NODES, WIDTH)]
    inputs = [(torch.randn(shape, dtype=torch.float64) / 2).requires_grad_() for shape in shapes]
    x, edge_weight, w1, b1, w2, to_src, to_dst, target = inputs

    # A weighted convolution, then attention that averages its heads.
    messages = (x @ w1.T)[src] * edge_weight
    hidden = functional.elu(messages.new_zeros(NODES, 5).index_add(0, dst, messages) + b1)
    value = (hidden @ w2.T).view(NODES, HEADS, WIDTH)
    power = functional.leaky_relu((value * to_src).sum(-1)[src] + (value * to_dst).sum(-1)[dst], 0.2).exp()
    weight = power / power.new_zeros(NODES, HEADS).index_add(0, dst, power)[dst]
    out = torch.zeros_like(value).index_add(0, dst, value[src] * weight[..., None]).mean(1)
    loss = (out - target).square().mean()

    arrays = zip(inputs, torch.autograd.grad(loss, inputs), strict=True)
    encoded = [{"shape": a.shape, "data": a.flatten().tolist(), "grad": g.flatten().tolist()} for a, g in arrays]
    with open(sys.argv[1], "w") as file:
        json.dump({"src": src.tolist(), "dst": dst.tolist(), "loss": loss.item(), "inputs": encoded}, file)
