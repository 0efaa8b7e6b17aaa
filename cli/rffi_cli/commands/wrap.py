from pathlib import Path
from typing import Annotated

import typer

import rffi
from rffi_cli.arguments import options
from rffi_cli.arguments.options import Task


def command(
    classifier: Annotated[Path, typer.Argument(metavar="CLASSIFIER.onnx", help="From IQ frames to a score per label.")],
    labels: Annotated[str, typer.Option(help="In the order of the scores: a,b,c or a file with one on each line.")],
    profile: options.Profile,
    rate: Annotated[float, options.hertz(help="The sample rate it was trained at.")],
    out: options.Out,
    frequency: Annotated[float | None, options.hertz(help="The centre frequency it was trained at.")] = None,
    task: Annotated[Task, typer.Option(help="What the labels are.")] = Task.emitter,
    output: Annotated[str | None, typer.Option(help="The output that holds the scores, if several could.")] = None,
    force: options.Force = False,
) -> None:
    """Make a model file of your own ONNX classifier. It names every burst, and can neither reject nor adapt."""
    from rffi_adaptation.conversion.wrapping import read_labels, wrap
    from rffi_cli.arguments.destinations import check_enrolments, check_output
    from rffi_cli.terminal.output import note

    check_output(out, [classifier, f"{classifier}.data", labels, profile], force)
    tuning = rffi.Hints().tuning(str(classifier), rate, frequency)
    names = read_labels(labels)
    check_enrolments(out, names, force)
    model = wrap(classifier, names, rffi.load_profile(profile), tuning, task.value, output)
    model.save(out)
    note(f"Wrote {out}: model {model.id}, {len(model.manifest.labels)} labels, {tuning}.")
