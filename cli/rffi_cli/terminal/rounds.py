"""The verdict on a round of adaptation, for people."""

from rffi.events.schema import Round
from rffi_cli.terminal.output import percent, print_table, printable

_COLUMNS = {
    "agreement": "agrees",
    "accepted": "accepts",
    "strangers_rejected": "rejects strangers",
    "impostors_rejected": "rejects impostors",
    "anchors_right": "anchors right",
}


def round_line(verdict: Round) -> str:
    model = f" Model {verdict.model}: {', '.join(verdict.steps) or 'the base'}." if verdict.model else ""
    return printable(f"{verdict.verdict.capitalize()} on {verdict.bursts:,} bursts: {verdict.reason}.{model}")


def show_round(verdict: Round) -> None:
    """With the gate's figures for each candidate, on bursts that it did not learn from."""
    print(round_line(verdict))
    figures = verdict.figures
    rows = [
        (name, *(percent(figures.get(f"{name}.{key}")) for key in _COLUMNS), f"{figures[f'{name}.margin']:.2f}")
        for name in (key.removesuffix(".margin") for key in figures if key.endswith(".margin"))
    ]
    if rows:
        print_table(["candidate", *_COLUMNS.values(), "margin"], rows)
