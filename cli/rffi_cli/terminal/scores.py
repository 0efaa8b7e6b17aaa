"""An evaluation, for people."""

from rffi.evaluation.metrics import Evaluation
from rffi_cli.terminal.output import percent, print_table, write_json


def show_evaluation(result: Evaluation, as_json: bool) -> None:
    if as_json:
        write_json([result])
        return
    rows = [
        (
            s.label + ("" if s.known else " (stranger)"),
            s.bursts,
            percent(s.accuracy),
            percent(s.accepted),
            s.most_confused_with or "",
        )
        for s in result.labels
    ]
    print_table(["label", "bursts", "nearest right", "accepted", "mistaken for"], rows, text_columns=(0, 4))
    print()
    for title, share in totals(result).items():
        print(f" {title:<40}{percent(share):>7}")


def totals(result: Evaluation) -> dict[str, float]:
    """The headline shares by their titles, without those that had nothing to count."""
    shares = {
        "Annotated bursts found": result.found,
        f"Nearest right, of {result.bursts:,} bursts": result.accuracy,
        "  per frame": result.frame_accuracy,
        "  by carrier offset alone": result.offset_only_accuracy,
        f"  of {result.recordings:,} recordings": result.recordings_right / result.recordings
        if result.recordings
        else None,
        "Accepted and right": result.accepted_and_right,
        f"Rejected, of {result.stranger_bursts:,} strangers' bursts": result.strangers_rejected,
    }
    return {title: share for title, share in shares.items() if share is not None}
