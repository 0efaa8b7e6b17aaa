from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from rffi.errors import RffiError
from rffi_cli import options

if TYPE_CHECKING:
    from rffi_adaptation.descent import Pass

LOSSES = "The losses of cscnet"


class Method(str, Enum):
    cscnet = "cscnet"
    shot = "shot"


def command(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="What the new receiver heard, unlabelled.")],
    model_path: options.ModelPath,
    out: options.Out,
    method: Annotated[Method, typer.Option(help="Both need every emitter on the air.")] = Method.cscnet,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the frames.")] = 50,
    cross_entropy: Annotated[bool, typer.Option(help="Follow the pseudo-labels.", rich_help_panel=LOSSES)] = True,
    entropy: Annotated[bool, typer.Option(help="Reward confident answers.", rich_help_panel=LOSSES)] = True,
    contrastive: Annotated[bool, typer.Option(help="Turn embeddings to their class.", rich_help_panel=LOSSES)] = True,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    sample_format: options.Format = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
) -> None:
    """Adapt a model to another receiver, without labels and without its training data."""
    from rffi.framing.corpus import load_corpus
    from rffi.models.file import load_model
    from rffi.recordings.hints import Hints
    from rffi_cli.output import note

    options.check_output(out, [*data, model_path])
    if method is not Method.cscnet and not (cross_entropy and entropy and contrastive):
        raise RffiError(f"--method {method.value}: has no losses to switch off. Use --method cscnet, or leave them on.")
    model = load_model(model_path)
    manifest = model.manifest
    corpus = load_corpus(data, manifest.profile, manifest.tuning, Hints(sample_format, rate, frequency), manifest.task)

    # After the data, which may be at fault: torch is slow to load.
    from rffi_adaptation import cscnet, shot
    from rffi_adaptation.published import adapt_as_published

    settings = (
        cscnet.Settings(epochs=epochs, cross_entropy=cross_entropy, entropy=entropy, contrastive=contrastive)
        if method is Method.cscnet
        else shot.Settings(epochs=epochs)
    )
    adapted = adapt_as_published(model, corpus, settings, seed, device, _show)
    adapted.save(out)
    note(f"Wrote {out}: model {adapted.id}, adapted from {model.id} by {method.value} on {len(corpus):,} bursts.")


def _show(done: "Pass") -> None:
    from rffi_cli.output import note

    if done.number == 1 or done.number % 10 == 0:
        note(f"Epoch {done.number} of {done.limit}: loss {done.loss:.3f}")
