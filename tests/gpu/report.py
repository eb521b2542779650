"""Markdown tables of the results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

import fixtures
import kernel_peers
import model_peers
from results import CHECK, FIXTURE, LATE, OK, OURS, Result

LEGEND = """Times are in ms, and × is the fastest peer's time over ours. A ratio in brackets is left out of the means,
because a peer was late or our result did not pass its check. A dash is a form that the peer lacks."""

KERNEL_LEGEND = """"cuSPARSE" is torch.sparse.mm. "other" is addmm in place (for each head, where there are heads),
sampled_addmm, or embedding_bag for the maximum. A column has its peer's fastest variant."""


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


@dataclass
class Contest:
    """Every contestant's results in one step of one case."""

    results: list[Result]
    is_checked: bool = True

    def fastest(self, contestants: Sequence[str]) -> float | None:
        times = [r.ms for r in self.results if r.contestant in contestants and r.ms is not None]
        return min(times, default=None)

    def ratio(self, peers: Sequence[str]) -> float | None:
        ours, theirs = self.fastest([OURS]), self.fastest(peers)
        return theirs / ours if ours and theirs else None

    @property
    def counts(self) -> bool:
        return self.is_checked and all(r.status != LATE for r in self.results)

    def cell(self, contestant: str) -> str:
        ms = self.fastest([contestant])
        if ms is not None:
            return number(ms)
        return next((r.status for r in self.results if r.contestant == contestant), "-")

    def cells(self, peers: Sequence[str]) -> list[str]:
        times = [self.cell(contestant) for contestant in (OURS, *peers)]
        ratio = self.ratio(peers)
        if ratio is None:
            return [*times, "-"]
        return [*times, f"{ratio:.2f}" if self.counts else f"({ratio:.2f})"]


def table(title: str, steps: Sequence[str], peers: Sequence[str], rows: dict[str, list[Contest]]) -> list[str]:
    """A row has a contest for each step."""
    header = [title] + [column for step in steps for column in (f"{step}: ours", *peers, "×")]
    lines = [header, ["-"] * len(header)]
    for label, contests in rows.items():
        lines.append([label] + [cell for contest in contests for cell in contest.cells(peers)])
    return ["|" + "|".join(line) + "|" for line in lines] + [""]


def means(title: str, steps: Sequence[str], peers: Sequence[str], rows: Iterable[list[Contest]]) -> str:
    ratios = defaultdict(list)
    for contests in rows:
        for step, contest in zip(steps, contests, strict=True):
            ratio = contest.ratio(peers)
            if ratio is not None and contest.counts:
                ratios[step].append(ratio)
    parts = [f"{step} {geometric_mean(r):.2f}× (of {len(r)}, weakest {min(r):.2f}×)" for step, r in ratios.items()]
    return f"- Geometric mean, {title}: {', '.join(parts) or 'none'}."


def select(results: list[Result], graph: str, case: str, step: str) -> list[Result]:
    return [r for r in results if (r.graph, r.case, r.step) == (graph, case, step)]


def kernel_section(results: list[Result]) -> list[str]:
    steps, peers = kernel_peers.STEPS, kernel_peers.PEERS
    rows: dict[str, list[Contest]] = {}
    large_sums, others = [], []
    for graph in kernel_peers.GRAPHS:
        for case in kernel_peers.CASES:
            contests = [Contest(select(results, graph, case, step)) for step in steps]
            if any(contest.results for contest in contests):
                rows[f"{graph} {case}"] = contests
            if case not in kernel_peers.SUMS:
                others.append(contests)
            elif graph != "citation":
                large_sums.append(contests)
    if not rows:
        return []
    return [
        KERNEL_LEGEND,
        "",
        *table("kernel", steps, peers, rows),
        means("all kernels over the fastest peer", steps, peers, rows.values()),
        means("sums on social and retail over cuSPARSE", steps, [kernel_peers.CUSPARSE], large_sums),
        means("the other kernels over PyG", steps, [kernel_peers.PYG], others),
        "",
    ]


def model_section(results: list[Result]) -> list[str]:
    steps, peers = model_peers.STEPS, model_peers.PEERS
    made = {r.case: r for r in results if r.step == FIXTURE}
    rows: dict[str, list[Contest]] = {}
    notes = defaultdict(list)
    for name in filter(made.__contains__, fixtures.ZOO):
        if made[name].status != OK:
            notes[f"No fixture ({made[name].status})"].append(name)
            continue
        graph, precision = made[name].graph, made[name].detail
        is_checked = any(r.status == OK for r in select(results, graph, name, CHECK))
        if not is_checked:
            notes["Our result did NOT pass its check"].append(name)
        if precision != fixtures.PRECISIONS[0]:
            notes[f"The reference is in {precision}"].append(name)
        label = name if graph == fixtures.GRAPHS[0] else f"{name} (on {graph})"
        rows[label] = [Contest(select(results, graph, name, step), is_checked) for step in steps]
    if not made:
        return []
    return [
        *table(f"model on {fixtures.GRAPHS[0]}", steps, peers, rows),
        means("over the fastest form", steps, peers, rows.values()),
        means("over the eager form", steps, [model_peers.EAGER], rows.values()),
        *(f"- {note}: {', '.join(names)}." for note, names in notes.items()),
        "",
    ]


def markdown(results: list[Result]) -> str:
    return "\n".join([LEGEND, "", *kernel_section(results), *model_section(results)])
