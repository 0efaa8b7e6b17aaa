"""The transfer paper's Tables 2 to 5, its confusion matrices and its aggregation curve."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from matplotlib.figure import Figure

from rffi.datasets.labelling import Task
from rffi_adaptation.experiments import reported
from rffi_adaptation.experiments.beds import RADIOS
from rffi_adaptation.experiments.journal import Journal
from rffi_adaptation.experiments.pages import Cell, Table, write_page
from rffi_adaptation.experiments.transfer import Bench, Plan

_MOST_TICKS = 8


def run(plan: Plan, journal: Journal, device: str = "auto") -> list[Table]:
    """Do the steps that `journal` lacks, and write the page."""
    bench = Bench(plan, journal, device)
    transfers = plan.pairs or list(permutations(RADIOS, 2))
    pairs = list(dict.fromkeys([*((first, first) for first, _ in transfers), *transfers]))
    tables = [_accuracies(bench, task, pairs) for task in plan.tasks]
    pictures = {f"transfer-{task}": _matrices(bench, task, pairs) for task in plan.tasks}
    if "emitter" in plan.tasks:
        tables.append(curve := _aggregation(bench, pairs[0][0]))
        pictures["transfer-aggregation"] = _aggregation_picture(curve)
    about = (
        f"Simulated, {plan.bursts} bursts from each of {plan.emitters} transmitters. A and B are X310s, and C is a "
        f"B210. Network: {plan.net}. At most {plan.epochs} epochs a phase, seed {plan.seed}."
    )
    write_page(journal.folder, "Transfer between radios", about, tables, pictures)
    return tables


def _name(first: str, second: str) -> str:
    return first if first == second else f"{first} → {second}"


def _accuracies(bench: Bench, task: Task, pairs: Sequence[tuple[str, str]]) -> Table:
    rows = {}
    for first, second in pairs:
        published = reported.TRANSFERS[task][first + second]
        scores = {radio: bench.score(task, first, second, radio) for radio in RADIOS}
        cells = [Cell(100 * score.accuracy, published.get(radio)) for radio, score in scores.items()]
        rows[_name(first, second)] = cells + [Cell(100 * scores[second].offset_only)] * (task == "emitter")
    headings = ["Model", *(f"On {radio}" for radio in RADIOS)] + ["Offset only"] * (task == "emitter")
    return Table(f"Transfer, {task}", True, headings, rows)


def _matrices(bench: Bench, task: Task, pairs: Sequence[tuple[str, str]]) -> Figure:
    firsts, seconds = (sorted(set(radios)) for radios in zip(*pairs, strict=True))
    figure = Figure((7, 0.7 + 2 * len(firsts)), layout="constrained")
    figure.suptitle(f"Confusion matrices on the last radio, {task}, simulated")
    grid = figure.subplots(len(firsts), len(seconds), squeeze=False, sharex=True, sharey=True)
    for first, second in pairs:
        score, axes = bench.score(task, first, second, second), grid[firsts.index(first), seconds.index(second)]
        counts = np.array(score.confusion)
        image = axes.imshow(100 * counts / counts.sum(axis=1, keepdims=True), "Blues", vmin=0, vmax=100)
        axes.set_title(f"{_name(first, second)}: {score.accuracy:.0%}", fontsize="medium")
        ticks = range(0, len(counts), -(-len(counts) // _MOST_TICKS))
        axes.set_xticks(ticks, [score.labels[tick] for tick in ticks], fontsize="small", rotation=90)
        axes.set_yticks(ticks, [score.labels[tick] for tick in ticks], fontsize="small")
    figure.colorbar(image, ax=grid, shrink=0.7, label="Frames of a true label (row), %")
    return figure


def _aggregation(bench: Bench, radio: str) -> Table:
    result, rows = bench.aggregation(radio), {}
    for rule, shares in result.accuracies.items():
        published = reported.AGGREGATED if (radio, rule) == ("A", "vote") else {}
        rows[rule] = [Cell(100 * share, published.get(n)) for n, share in zip(result.decisions, shares, strict=True)]
    return Table(f"Emitters on {radio}, by the number of decisions", True, ["Rule", *map(str, result.decisions)], rows)


def _aggregation_picture(curve: Table) -> Figure:
    figure = Figure((6.4, 3.6), layout="constrained")
    figure.suptitle(f"{curve.title}, simulated")
    axes, decisions = figure.subplots(), list(map(int, curve.headings[1:]))
    for rule, cells in curve.rows.items():
        axes.semilogx(decisions, [cell.measured for cell in cells], "o-", label=rule)
    axes.plot(*zip(*reported.AGGREGATED.items(), strict=True), "k*", ms=11, label="as published, real radios")
    axes.set(xlabel="Decisions aggregated", ylabel="Right, %", ylim=(0, 103))
    axes.set_xticks(decisions, curve.headings[1:])
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small", loc="upper left")
    return figure
