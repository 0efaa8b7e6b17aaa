from typing import Annotated

import typer

import rffi
import rffi_adaptation
from rffi.errors import RffiError
from rffi_cli.arguments import hint_options, options

_claims = options.panel("Labels from a decoder")


def command(
    hints: hint_options.OfData,
    data: options.Data,
    out: options.Out,
    profile: options.ProfileOrDecoders = None,
    decoder: Annotated[str | None, _claims("Label each burst by what it claims: {decoders}.")] = None,
    only: Annotated[list[str] | None, _claims("Keep just these identities, like 'Acurite-*'. May be repeated.")] = None,
    rename: Annotated[
        list[str] | None, _claims("Name an identity. Several may share a name. May be repeated.", metavar="ID=NAME")
    ] = None,
    min_bursts: Annotated[int | None, _claims("Leave out emitters with fewer. The default is 3.", min=2)] = None,
    net: Annotated[
        str, typer.Option(help="compact, resnet18, resnet50-stft, cldnn, or your own torch module as FILE.py:NAME.")
    ] = "compact",
    task: options.Task = "emitter",
    recipe: Annotated[str, typer.Option(help="default, or as published: paper (CSCNet) or transfer.")] = "default",
    epochs: Annotated[int | None, typer.Option(min=1, help="At most this many, if not the recipe's number.")] = None,
    accept: Annotated[float, typer.Option(help="Set the threshold at this share of held-out bursts.")] = 0.98,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Train a model on labelled or decodable recordings, and score it on the bursts held out."""
    from rffi.datasets.identities import MIN_BURSTS
    from rffi_cli.arguments.destinations import check_enrolments, check_output
    from rffi_cli.terminal.identities import show_heard
    from rffi_cli.terminal.output import note
    from rffi_cli.terminal.progress import epoch_progress
    from rffi_cli.terminal.scores import show_evaluation

    if not decoder and (only or rename or min_bursts):
        raise RffiError("--only, --rename and --min-bursts choose among decoded identities. Give --decoder too.")
    if decoder and task != "emitter":
        raise RffiError("--decoder names emitters, not modulations. Leave out one of --decoder and --task.")
    names = options.pairs("--rename", rename)
    check_output(out, [*data, *filter(None, [profile])], force)
    corpus = rffi.load_corpus(data, profile, hints, task, decoder=decoder)
    if decoder:
        corpus, heard = rffi.choose_identities(corpus, only or (), names, min_bursts or MIN_BURSTS)
        show_heard(heard, len(corpus), as_json)
    check_enrolments(out, corpus.labels, force)
    with epoch_progress() as on_epoch:
        model = rffi_adaptation.train(
            corpus,
            net=net,
            task=task,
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
