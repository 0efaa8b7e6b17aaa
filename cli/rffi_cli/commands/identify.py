from typing import Annotated

import typer

from rffi_cli import inference_options, options


def command(
    files: options.Files,
    models: options.ModelPaths,
    as_json: options.Json = False,
    plot: options.Plot = None,
    annotating: Annotated[
        bool, typer.Option("--annotate", help="Add the decisions to each recording's SigMF metadata.")
    ] = False,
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
    """Say which transmitter sent each burst of some recordings. Needs no GNU Radio."""
    from rffi.decisions.decision import only_decisions
    from rffi.decisions.identify import Identifier
    from rffi.models.file import load_model
    from rffi.recordings.opening import find_recordings
    from rffi_cli.listing import Listing
    from rffi_cli.output import note, note_tally

    loaded = [load_model(path) for path in models]
    identifier, show = Identifier(loaded, rule, accept, threads, provider), Listing(as_json)
    hints = options.hints(sample_format, rate, frequency, channel=channel, override=override)
    recordings = [recording for recording, _ in find_recordings(files, hints)]
    if annotating:
        from rffi.decisions.annotating import annotate  # the sigmf package is slow to import
        from rffi.recordings.sigmf_editor import check_annotatable

        for recording in recordings:
            check_annotatable(recording)
    picture = options.open_plot(plot, recordings)
    for recording in recordings:
        kept = []
        for events in identifier.events(recording):
            show(events)
            decisions = only_decisions(events) if picture or annotating else []
            if picture:
                picture.add(decisions)
            if annotating:
                kept += decisions
        if annotating:
            annotate(recording, kept, loaded[0].manifest)
    note_tally(identifier.tally)
    if annotating:
        note(f"Annotated {len(recordings):,} recording(s).")
    if picture:
        picture.save()
