from typing import Annotated

import typer

import rffi
import rffi_adaptation
from rffi_cli.arguments import hint_options, options
from rffi_cli.arguments.options import Task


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
    hints: "rffi.Hints",
) -> None:
    """Train a model on labelled recordings, and score it on the bursts held out."""
    from rffi_cli.arguments.destinations import check_enrolments, check_output
    from rffi_cli.terminal.output import note
    from rffi_cli.terminal.progress import epoch_bar
    from rffi_cli.terminal.scores import show_evaluation

    check_output(out, [*data, profile], force)
    corpus = rffi.load_corpus(data, profile, hints, task.value)
    check_enrolments(out, corpus.labels, force)
    with epoch_bar() as on_epoch:
        model = rffi_adaptation.train(
            corpus,
            profile,
            net=net,
            task=task.value,
            recipe=recipe,
            epochs=epochs,
            accept=accept,
            seed=seed,
            device=device,
            on_epoch=on_epoch,
        )
    model.save(out)
    note(f"Wrote {out}: model {model.id}, {len(model.manifest.labels)} labels, {corpus.tuning}. On held-out bursts:")
    show_evaluation(rffi.evaluate(model.held_out, model), as_json)
