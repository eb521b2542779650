"""Runs the first Python example of some pages, which write the fixtures. Run it in this folder."""

import pathlib
import re
import zipfile

import torch

DOCS = pathlib.Path(__file__).resolve().parents[3] / "docs"
save = torch.export.save


def save_small(program: torch.export.ExportedProgram, path: str) -> None:
    """Leaves out the stack traces, which name this machine's folders, and compresses the archive."""
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    save(program, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


torch.export.save = save_small
for page in ["exported-models.md", "architecture.md"]:
    exec(re.search(r"```python\n(.*?)```", (DOCS / page).read_text(), re.S)[1], {})
