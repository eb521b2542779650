"""Write variants.zip: state dicts of PyG models with unusual names and options, each with its logits."""

import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import torch
import torch_geometric.nn as pyg
from make_layers import EDGES, NODES, WIDTH
from safetensors.torch import save, save_model
from torch import Tensor
from torch.nn import Module

HERE = Path(__file__).parent


class Stack(Module):
    """Layers under the given attribute names, which run in the given order."""

    def __init__(self, **layers: Module) -> None:
        super().__init__()
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for i, layer in enumerate(self.children()):
            x = layer(x.relu() if i else x, edge_index)
        return x


def as_before_2_5(model: Module) -> Module:
    """Give each GATConv the one Linear under two names that PyG 2.4 has."""
    for conv in model.convs:
        conv.lin_src = conv.lin_dst = conv.lin
        conv.lin = None
    return model


def variants() -> dict[str, Callable[[], Module]]:
    sizes, conv = (WIDTH, 4, 2, 3), pyg.GCNConv
    return {
        "gcn_no_bias": lambda: pyg.GCN(*sizes, bias=False),
        "gcn_no_loops": lambda: pyg.GCN(*sizes, add_self_loops=False),
        "gcn_no_normalize": lambda: pyg.GCN(*sizes, normalize=False),
        "gcn_no_activation": lambda: pyg.GCN(*sizes, act=None),
        "gcn_leaky": lambda: pyg.GCN(*sizes, act="leaky_relu", act_kwargs={"negative_slope": 0.3}),
        "gcn_wrapped": lambda: torch.nn.DataParallel(Stack(_orig_mod=pyg.GCN(*sizes))),
        "gcn_named": lambda: Stack(inner=conv(WIDTH, 4), gc9=conv(4, 2), gc10=conv(2, 6), final=conv(6, 3)),
        "gcn_alone": lambda: conv(WIDTH, 3),
        "sage_normalize": lambda: pyg.GraphSAGE(*sizes, normalize=True),
        "sage_bare": lambda: pyg.GraphSAGE(*sizes, bias=False, root_weight=False, aggr="min"),
        "sage_add": lambda: pyg.GraphSAGE(*sizes, aggr="add"),
        "gat_flat": lambda: pyg.GAT(*sizes, heads=2, negative_slope=0.0, add_self_loops=False),
        "gat_no_bias": lambda: pyg.GAT(*sizes, heads=2, bias=False),
        "gat_concat": lambda: Stack(
            a1=pyg.GATConv(WIDTH, 3, 2, False, bias=False), a2=pyg.GATConv(3, 2, 2, bias=False)
        ),
        "gat_shared": lambda: as_before_2_5(pyg.GAT(*sizes, heads=2)),
        "refused_v2": lambda: pyg.GAT(*sizes, v2=True),
        "refused_residual": lambda: pyg.GAT(*sizes, residual=True),
        "refused_batch_norm": lambda: pyg.GCN(*sizes, norm="batch_norm"),
        "refused_head": lambda: pyg.GCN(*sizes, jk="last"),
        "refused_order": lambda: Stack(one=conv(WIDTH, WIDTH), two=conv(WIDTH, WIDTH)),
        "refused_mixed": lambda: Stack(conv1=conv(WIDTH, 4), conv2=pyg.SAGEConv(4, 3)),
    }


def mangled_names() -> str:
    kind = ("web user", "is-a:fan.of", "web user")
    plain = ("web user", "is-a:fan", "web user")
    hetero = pyg.HeteroConv({kind: pyg.GCNConv(1, 1)})
    converted = pyg.to_hetero(Stack(conv=pyg.SAGEConv(1, 1)), (["web user"], [plain]))
    return "\n".join(next(iter(model.state_dict())) for model in (hetero, converted))


def main() -> None:
    x = torch.randn(NODES, WIDTH)
    logits = {"x": x}
    with zipfile.ZipFile(HERE / "variants.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, make in variants().items():
            model = make().eval()
            for parameter in model.parameters():
                parameter.data.uniform_(-1, 1)
            logits[name] = model(x, EDGES).detach()
            with tempfile.NamedTemporaryFile() as file:
                save_model(model, file.name)
                archive.writestr(zipfile.ZipInfo(name), Path(file.name).read_bytes())
        archive.writestr(zipfile.ZipInfo("logits"), save(logits))
        archive.writestr(zipfile.ZipInfo("mangled"), mangled_names())


if __name__ == "__main__":
    torch.manual_seed(0)
    main()
