from pathlib import Path
from typing import Annotated

import typer

from rffi_cli import options


def command(
    data: options.Data,
    model_path: options.ModelPath,
    as_json: options.Json = False,
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Also write a page with charts.")] = None,
    rule: options.Rule = "log-probability",
    accept: options.Accept = None,
    sample_format: options.Format = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    channel: options.Channel = None,
    override: options.Override = False,
    receivers: options.Receivers = None,
    days: options.Days = None,
) -> None:
    """Score a model on labelled recordings. Labels that it lacks count as strangers."""
    from rffi.decisions.aggregator import check_accept
    from rffi.decisions.evaluation import Outcome
    from rffi.framing.corpus import load_corpus
    from rffi.models.file import load_model
    from rffi_cli.output import note
    from rffi_cli.scores import show_evaluation

    if report:
        options.check_output(report, [*data, model_path])
        options.check_suffix(report, ".html", ".htm")
    model = load_model(model_path)
    manifest = model.manifest
    hints = options.hints(sample_format, rate, frequency, receivers, days, channel=channel, override=override)
    corpus = load_corpus(data, manifest.profile, manifest.tuning, hints, manifest.task)
    outcome = Outcome(model, corpus, rule, check_accept(accept))
    show_evaluation(outcome.summary(), as_json)
    if report:
        from rffi_cli.report import write_report  # matplotlib is slow to import

        write_report(report, outcome, data, rule)
        note(f"Wrote {report}.")
