from pathlib import Path
from typing import Annotated

import typer

from rffi.errors import RffiError
from rffi_cli import inference_options, options


def command(
    config: Annotated[Path | None, typer.Option(help="A receiver's TOML file. It replaces the options below.")] = None,
    as_json: options.Json = False,
    models: Annotated[
        list[Path] | None, typer.Option("--model", help="A model file. Repeat it for modulation.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", help="A recording, a folder, or - for standard input. May be repeated."),
    ] = None,
    rule: options.Rule = "log-probability",
    accept: options.Accept = None,
    threads: inference_options.Threads = 0,
    provider: inference_options.Provider = None,
    sample_format: options.Format = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    channel: options.Channel = None,
    override: options.Override = False,
) -> None:
    """Say which transmitter sent each burst, through GNU Radio, from a radio or from recordings."""
    for_files = models or inputs or accept or sample_format or rate or frequency or rule != "log-probability"
    for_files = for_files or override or channel is not None
    if (for_files or threads or provider) if config else not (models and inputs):
        raise RffiError("Give either --config, or --model and --input with their options.")

    from rffi_cli.output import reserve_stdout

    reserve_stdout()
    if config:
        from rffi_cli.serving import serve

        serve(config, as_json)
        return

    from rffi.decisions.aggregator import check_accept
    from rffi.decisions.tally import Tally
    from rffi.models.file import load_model
    from rffi.recordings.opening import find_recordings
    from rffi_blocks.replay import Replay
    from rffi_cli.listing import Listing
    from rffi_cli.output import note_tally

    loaded, show, tally = [load_model(path) for path in models or ()], Listing(as_json), Tally()
    hints = options.hints(sample_format, rate, frequency, channel=channel, override=override)
    for recording, _ in list(find_recordings(inputs or (), hints)):
        replay = Replay(recording, loaded, show, rule, check_accept(accept), threads, provider)
        replay.aggregator.monitor.tally = tally
        replay.play()
    note_tally(tally)
