from typing import TYPE_CHECKING, Annotated

import typer

from rffi_cli.arguments import hint_options, options

if TYPE_CHECKING:
    from rffi.recordings.hints import Hints


@hint_options.for_data
def command(
    data: options.Data,
    model_path: options.ModelPath,
    out: options.Out,
    split: Annotated[
        bool, typer.Option("--paper-split", help="Learn from 8% of the bursts, and score on another 8%.")
    ] = False,
    epochs: Annotated[int, typer.Option(min=1, help="At most this many. It stops after 4 without gain.")] = 50,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: options.Json = False,
    force: options.Force = False,
    *,
    hints: "Hints",
) -> None:
    """Transfer a model to another radio with labelled recordings, and score it on the bursts held out."""
    from rffi.datasets.corpus import load_corpus
    from rffi.evaluation.metrics import Outcome
    from rffi.models.file import load_model
    from rffi_cli.arguments.destinations import check_enrolments, check_output
    from rffi_cli.terminal.output import note, percent
    from rffi_cli.terminal.progress import epoch_bar
    from rffi_cli.terminal.scores import show_evaluation

    check_output(out, [*data, model_path], force)
    model = load_model(model_path)
    model.check_adaptable()
    manifest = model.manifest
    corpus = load_corpus(data, manifest.profile, manifest.tuning, hints, manifest.task)
    check_enrolments(out, corpus.labels, force)

    # After the data, which may be at fault: torch is slow to load.
    from rffi_adaptation.training.finetuning import finetune, paper_split

    corpus, evaluation = paper_split(corpus, seed) if split else (corpus, None)
    with epoch_bar("Fine-tuning") as on_epoch:
        tuned = finetune(model, corpus, epochs, seed, device, on_epoch)
    tuned.model.save(out)
    evaluation = evaluation or tuned.held_out
    before = percent(Outcome(model, evaluation).summary().accuracy)
    note(f"Wrote {out}: model {tuned.model.id}. On held-out bursts, of which {model.id} got {before} right:")
    show_evaluation(Outcome(tuned.model, evaluation).summary(), as_json)
