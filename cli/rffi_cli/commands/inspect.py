from typing import TYPE_CHECKING

from rffi_cli.arguments import hint_options, options

if TYPE_CHECKING:
    from rffi.recordings.hints import Hints


@hint_options.for_recordings
def command(
    files: options.Files,
    profile: options.Profile,
    as_json: options.Json = False,
    plot: options.Plot = None,
    force: options.Force = False,
    *,
    hints: "Hints",
) -> None:
    """Show the bursts that a profile finds. Needs no model."""
    from rffi.decisions.decision import Burst, burst_columns, from_columns
    from rffi.framing.profile import load_profile
    from rffi.framing.replay import frame_recording
    from rffi.framing.tally import Tally
    from rffi.recordings.opening import open_unlabelled
    from rffi_cli.arguments.destinations import open_plot
    from rffi_cli.terminal.listing import Listing
    from rffi_cli.terminal.output import note_tally

    settings, show, tally = load_profile(profile), Listing(as_json), Tally()
    recordings = open_unlabelled(files, hints)
    picture = open_plot(plot, recordings, force)
    for recording in recordings:
        for batch in frame_recording(recording, settings):
            tally.add(batch.progress, len(batch.cuts))
            if len(batch.cuts):
                bursts = from_columns(Burst, burst_columns(batch.cuts.bursts), file=recording.name)
                show(bursts)
                if picture:
                    picture.add(bursts)
    note_tally(tally)
    if picture:
        picture.save()
