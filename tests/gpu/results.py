"""The file of results, which has one JSON object on each line."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

OURS = "Edgewise"
REFERENCE = "reference"

OK = "ok"
FAILED = "failed"
WRONG = "wrong"
OUT_OF_MEMORY = "OOM"
LATE = "late"

# These two steps of a model are recorded beside its timed passes.
FIXTURE = "fixture"
CHECK = "check"


@dataclass(frozen=True)
class Result:
    """What one contestant did in one step of a kernel or a model. Its variants share a column of the tables."""

    graph: str
    case: str
    step: str
    contestant: str
    variant: str = ""
    status: str = OK
    ms: float | None = None
    detail: str = ""


def append(path: Path, result: Result) -> None:
    """A line is a single write, so several processes can append to the same file."""
    with path.open("a") as file:
        file.write(json.dumps(asdict(result)) + "\n")


def read(path: Path) -> list[Result]:
    """Returns the latest result of each measurement, in the order in which they were recorded."""
    latest: dict[tuple[str, ...], Result] = {}
    for line in path.read_text().splitlines():
        result = Result(**json.loads(line))
        key = (result.graph, result.case, result.step, result.contestant, result.variant)
        latest.pop(key, None)
        latest[key] = result
    return list(latest.values())
