"""Adaptation between simulated receivers. Every method starts from the same source model."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch

from pairs import EMITTERS, SCORES, TRAFFIC, Pair, chosen_pairs, pair_options, score
from rffi_adaptation.adapter.buffer import Buffer
from rffi_adaptation.auto.round import STEPS, adapt
from rffi_adaptation.published import cscnet
from rffi_adaptation.published.methods import adapt_as_published
from rffi_adaptation.training.finetuning import finetune
from rffi_cli.terminal.output import print_table

Rows = Iterator[tuple[str, np.ndarray]]


def methods(pair: Pair) -> Rows:
    """On even traffic, with the score after each step of a round."""
    heard, latest = pair.hear(TRAFFIC["even"], 2), pair.base
    yield "published CSCNet", score(adapt_as_published(pair.base, heard, cscnet.Settings()), pair.test)
    result = adapt(pair.base, heard.cuts)
    print(f"Pair {pair.seed}: {result.round.verdict}, {result.round.steps}, {result.round.cpu_s} s of CPU.", flush=True)
    for step in STEPS[:-1]:
        latest = result.passed.get(step, latest)
        yield f"auto, up to {step}", score(latest, pair.test)
    yield "auto", score(result.model or pair.base, pair.test)


def labels(pair: Pair) -> Rows:
    """What the same bursts give with their labels."""
    yield "fine-tuned with labels", score(finetune(pair.base, pair.hear(TRAFFIC["even"], 2)).model, pair.test)


def traffic(pair: Pair) -> Rows:
    for name, counts in TRAFFIC.items():
        if name != "even":
            yield name, score(adapt(pair.base, pair.hear(counts, 2).cuts).model or pair.base, pair.test)


def silent(pair: Pair) -> Rows:
    """Every other emitter is silent. Four anchors from each of the others settle their names."""
    result = adapt(pair.base, pair.hear([150, 0] * 3, 2).cuts, pair.hear([4, 0] * 3, 3).labelled())
    print(f"Pair {pair.seed}: {list(result.passed)}", flush=True)
    before = result.passed.get("statistics") or result.passed.get("correction", pair.base)
    for group, first in (("heard", 0), ("silent", 1)):
        test = pair.test.select(np.isin(pair.test.labels, pair.base.manifest.labels[first::2]))
        yield f"{group}, before the CSCNet step", score(before, test)
        yield f"{group}, after it", score(result.passed.get("cscnet", before), test)


def claims(pair: Pair) -> Rows:
    """All emitters claim their names. Two strangers send a fifth of the bursts, and may claim those of two emitters."""
    heard = pair.hear([100] * EMITTERS + [75] * 2, 2).labelled()
    for name, victims in (("true claims", ("", "")), ("20% forged", ("tx0", "tx1"))):
        claimed = dict(zip(("tx6", "tx7"), victims, strict=True))
        heard.cuts.bursts["claimed"] = [claimed.get(label, label).encode() for label in heard.labels]
        yield name, score(adapt(pair.base, heard.cuts).model or pair.base, pair.test)


def changing(pair: Pair) -> Rows:
    """Random emitters and strangers fill a buffer that remembers three rounds."""
    rng, buffer, serving, scores = np.random.default_rng(pair.seed), Buffer(pair.base, 1000, 2.5), pair.base, []
    for number in range(20):
        counts = rng.choice([0, 10, 60, 300], EMITTERS + 4, p=[0.6, 0.15, 0.15, 0.1])
        buffer.add(pair.hear(counts.tolist(), 10 + number).cuts, number)
        buffer.expire(number)
        serving = adapt(pair.base, buffer.contents()[0], serving=serving, seed=number).model or serving
        scores.append(score(serving, pair.test))
    yield "the worst of 20 rounds", min(scores, key=lambda each: each[0])
    yield "the last of them", scores[-1]


def main() -> None:
    parts = {part.__name__: part for part in (methods, labels, traffic, silent, claims, changing)}
    parser = pair_options(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments, scores = parser.parse_args(), defaultdict(list)
    torch.set_num_threads(1)
    for pair in chosen_pairs(arguments):
        scores["not adapted"].append(score(pair.base, pair.test))
        for part in arguments.only:
            for name, values in parts[part](pair):
                scores[name].append(values)
    rows = []
    for name, values in scores.items():
        gains = np.subtract(values, scores["not adapted"])[:, 0]
        rows.append(
            (name, *(f"{value:.1f}" for value in (*np.mean(values, axis=0), gains.min(), np.max(values, 0)[2])))
        )
    print_table(["%", *SCORES, "least gain", "most misnamed"], rows)


if __name__ == "__main__":
    main()
