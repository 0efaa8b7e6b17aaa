from rffi_cli import options


def command(
    files: options.Files,
    models: options.ModelPaths,
    as_json: options.Json = False,
    rule: options.Rule = "log-probability",
    accept: options.Accept = None,
    sample_format: options.Format = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
) -> None:
    """Say which transmitter sent each burst of some recordings. Needs no GNU Radio."""
    from rffi.decisions.identify import Identifier
    from rffi.models.file import load_model
    from rffi.recordings.hints import Hints
    from rffi.recordings.opening import find_recordings
    from rffi_cli.listing import Listing
    from rffi_cli.output import note_tally

    identifier, show = Identifier([load_model(path) for path in models], rule, accept), Listing(as_json)
    for recording, _ in list(find_recordings(files, Hints(sample_format, rate, frequency))):
        for decisions in identifier.batches(recording):
            show(decisions)
    note_tally(identifier.tally)
