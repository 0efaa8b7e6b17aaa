from typing import Annotated

import typer

from rffi_cli import options


def command(
    models: options.ModelPaths,
    inputs: Annotated[list[str], typer.Option("--input", help="A recording, or a folder of them. May be repeated.")],
    as_json: options.Json = False,
    rule: options.Rule = "log-probability",
    accept: options.Accept = None,
    sample_format: options.Format = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
) -> None:
    """Say which transmitter sent each burst, through GNU Radio."""
    from rffi.decisions.aggregator import check_accept
    from rffi.decisions.tally import Tally
    from rffi.models.file import load_model
    from rffi.recordings.hints import Hints
    from rffi.recordings.opening import find_recordings
    from rffi_blocks.replay import Replay
    from rffi_cli.listing import Listing
    from rffi_cli.output import note_tally, reserve_stdout

    reserve_stdout()
    loaded, show, tally = [load_model(path) for path in models], Listing(as_json), Tally()
    for recording, _ in list(find_recordings(inputs, Hints(sample_format, rate, frequency))):
        replay = Replay(recording, loaded, show, rule, check_accept(accept))
        replay.aggregator.tally = tally
        replay.play()
    note_tally(tally)
