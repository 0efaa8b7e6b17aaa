from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rffi.errors import NoBursts, RffiError
from rffi_cli.arguments import hint_options, options

if TYPE_CHECKING:
    from rffi.datasets.corpus import Corpus
    from rffi.framing.bursts import Cuts
    from rffi.models.file import Model
    from rffi.recordings.hints import Hints
    from rffi_adaptation.published.descent import Pass

LOSSES = "The losses of cscnet"


class Method(str, Enum):
    auto = "auto"
    cscnet = "cscnet"
    shot = "shot"


@hint_options.for_data
def command(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="What the new receiver heard, unlabelled.")],
    model_path: options.ModelPath,
    out: options.Out,
    method: Annotated[
        Method, typer.Option(help="cscnet and shot, as published, can make a model worse.")
    ] = Method.auto,
    anchors: Annotated[list[str] | None, typer.Option("--anchor", help="Labelled DATA from the new receiver.")] = None,
    as_json: options.Json = False,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the frames, for cscnet and shot.")] = 50,
    cross_entropy: Annotated[bool, typer.Option(help="Follow the pseudo-labels.", rich_help_panel=LOSSES)] = True,
    entropy: Annotated[bool, typer.Option(help="Reward confident answers.", rich_help_panel=LOSSES)] = True,
    contrastive: Annotated[bool, typer.Option(help="Turn embeddings to their class.", rich_help_panel=LOSSES)] = True,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    force: options.Force = False,
    *,
    hints: "Hints",
) -> None:
    """Adapt a model to another receiver, without labels and without its training data."""
    from rffi.datasets.corpus import load_corpus
    from rffi.framing.bursts import Cuts
    from rffi.models.file import load_model
    from rffi_cli.arguments.destinations import check_enrolments, check_output
    from rffi_cli.terminal.output import note

    check_output(out, [*data, *(anchors or []), model_path], force)
    if method is not Method.cscnet and not (cross_entropy and entropy and contrastive):
        raise RffiError(f"--method {method.value}: has no losses to switch off. Use --method cscnet, or leave them on.")
    if anchors and method is not Method.auto:
        raise RffiError(f"--method {method.value}: reads no labels. Leave out --anchor, or use --method auto.")
    model = load_model(model_path)
    model.check_adaptable()
    manifest = model.manifest
    check_enrolments(out, manifest.labels, force)
    framing = manifest.profile, manifest.tuning, hints, manifest.task
    if method is Method.auto:
        try:
            raw = load_corpus(data, *framing).cuts
        except NoBursts:  # a quiet band is no mistake: the round says that it waits
            raw = Cuts.none(manifest.profile.cut_samples(manifest.tuning.rate_hz))
        labelled = load_corpus(anchors, *framing).labelled() if anchors else None
        _auto(model, raw, labelled, out, seed, device, as_json)
        return
    corpus = load_corpus(data, *framing)

    # After the data, which may be at fault: torch is slow to load.
    from rffi_adaptation.published import cscnet, shot
    from rffi_adaptation.published.methods import adapt_as_published

    settings = (
        cscnet.Settings(epochs=epochs, cross_entropy=cross_entropy, entropy=entropy, contrastive=contrastive)
        if method is Method.cscnet
        else shot.Settings(epochs=epochs)
    )
    adapted = adapt_as_published(model, corpus, settings, seed, device, _show)
    adapted.save(out)
    note(f"Wrote {out}: model {adapted.id}, adapted from {model.id} by {method.value} on {len(corpus):,} bursts.")


def _show(done: "Pass") -> None:
    from rffi_cli.terminal.output import note

    if done.number == 1 or done.number % 10 == 0:
        note(f"Epoch {done.number} of {done.limit}: loss {done.loss:.3f}")


def _auto(
    model: "Model", raw: "Cuts", anchors: "Corpus | None", out: Path, seed: int, device: str, as_json: bool
) -> None:
    from rffi_adaptation.auto.round import adapt
    from rffi_cli.terminal.output import note, write_json
    from rffi_cli.terminal.rounds import show_round

    result = adapt(model, raw, anchors, seed=seed, device=device)
    (result.model or model).save(out)
    if as_json:
        write_json([result.round])
    else:
        show_round(result.round)
    note(f"Wrote {out}: " + (f"model {result.model.id}." if result.model else f"model {model.id}, unchanged."))
