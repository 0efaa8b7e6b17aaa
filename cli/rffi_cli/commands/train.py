from typing import TYPE_CHECKING, Annotated

import typer

from rffi_cli.arguments import hint_options, options
from rffi_cli.arguments.options import Task

if TYPE_CHECKING:
    from rffi.recordings.hints import Hints


@hint_options.for_data
def command(
    data: options.Data,
    profile: options.Profile,
    out: options.Out,
    net: Annotated[str, typer.Option(help="compact, resnet18, resnet50-stft or cldnn.")] = "compact",
    task: Annotated[Task, typer.Option(help="What the labels are.")] = Task.emitter,
    recipe: Annotated[str, typer.Option(help="default, or as published: paper (CSCNet) or transfer.")] = "default",
    epochs: Annotated[int | None, typer.Option(min=1, help="At most this many, if not the recipe's number.")] = None,
    accept: Annotated[float, typer.Option(help="The share of known bursts that the model accepts.")] = 0.98,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: options.Json = False,
    force: options.Force = False,
    *,
    hints: "Hints",
) -> None:
    """Train a model on labelled recordings, and score it on the bursts held out."""
    from dataclasses import replace

    from rffi.datasets.corpus import load_corpus
    from rffi.evaluation.metrics import Outcome
    from rffi.framing.profile import load_profile
    from rffi_adaptation.training.recipes import recipe_named
    from rffi_cli.arguments.destinations import check_enrolments, check_output
    from rffi_cli.terminal.output import note
    from rffi_cli.terminal.progress import epoch_bar
    from rffi_cli.terminal.scores import show_evaluation

    check_output(out, [*data, profile], force)
    settings = recipe_named(recipe)
    settings = replace(settings, epochs=epochs or settings.epochs)
    corpus = load_corpus(data, load_profile(profile), None, hints, task.value)
    check_enrolments(out, corpus.labels, force)

    # After the data, which may be at fault: torch is slow to load.
    from rffi_adaptation.training.trainer import Options, train

    with epoch_bar() as on_epoch:
        trained = train(corpus, Options(net, task.value, settings, accept, seed, device), on_epoch)
    trained.model.save(out)
    labels = trained.model.manifest.labels
    note(f"Wrote {out}: model {trained.model.id}, {len(labels)} labels, {corpus.tuning}. On held-out bursts:")
    show_evaluation(Outcome(trained.model, trained.held_out).summary(), as_json)
