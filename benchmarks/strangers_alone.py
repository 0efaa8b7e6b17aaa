"""Rounds of adaptation in which only strangers are heard. None may let one pass, or make a known emitter fail."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pairs import EMITTERS, chosen_pairs, kept, pair_options
from rffi.datasets.corpus import Corpus, load_corpus
from rffi.enrolment.emitters import Changes
from rffi.evaluation.metrics import Outcome
from rffi.framing.profile import load_profile
from rffi.models.correction import retuned
from rffi.models.file import Model
from rffi_adaptation.auto.round import adapt
from rffi_adaptation.training.trainer import train


def one_round(base: Model, heard: Corpus, known: Corpus, seed: int) -> Counter[str]:
    """As the first round of a receiver, which has no past to go by."""
    result = adapt(base, heard.cuts, seed=seed)
    counts = Counter({"rounds": 1, result.round.verdict: 1})
    if result.model:
        passing = [Outcome(model, heard).predictions.accepted for model in (base, result.model)]
        before, after = (Outcome(model, known) for model in (base, result.model))
        lost = np.mean(before.right & before.predictions.accepted & ~after.predictions.accepted)
        counts["a stranger's burst newly passes"] += bool((passing[1] & ~passing[0]).any())
        counts["known bursts lose their names"] += bool(lost)
        counts["over 2% do"] += bool(lost > 0.02)
        counts["nearest falls by over 2 points"] += bool(after.right.mean() < before.right.mean() - 0.02)
    return counts


def some_of(corpus: Corpus, rng: np.random.Generator) -> Corpus:
    """Two to six of its transmitters."""
    return corpus.select(np.isin(corpus.labels, rng.permutation(np.unique(corpus.labels))[: rng.integers(2, 7)]))


def real(root: Path, cache: Path | None, rounds: int, rng: np.random.Generator) -> Counter[str]:
    """Emitters are removed from the model, and then heard, on their own carriers or all shifted alike."""
    training, test = (load_corpus([root / split], load_profile("ism")).labelled() for split in ("train", "test"))
    model, counts = kept(cache, "ism433", lambda: train(training).model), Counter[str]()
    siblings = training.select(np.char.startswith(training.labels.astype(str), "sl109h"))
    for seed in range(rounds):
        heard = some_of(siblings if seed % 2 else training, rng)
        base = Changes(remove=list(np.unique(heard.labels))).applied_to(model)
        shift_hz = rng.uniform(-20e3, 20e3) * (seed % 4 > 1)
        heard = replace(heard, cuts=retuned(heard.cuts, shift_hz, heard.profile, heard.tuning.rate_hz))
        counts += one_round(base, heard, test.select(np.isin(test.labels, base.manifest.labels)), seed)
    return counts


def main() -> None:
    parser = pair_options(__doc__)
    parser.add_argument("--rounds", type=int, default=70, help="For each pair, on each of its two receivers.")
    parser.add_argument("--real-rounds", type=int, default=320)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    torch.set_num_threads(1)
    if folder := os.environ.get("RFFI_CAPTURES"):
        print("Real:", dict(real(Path(folder) / "ism433", arguments.cache, arguments.real_rounds, rng)), flush=True)
    for target, name in enumerate(("the training receiver", "another receiver")):
        counts = Counter[str]()
        for pair in chosen_pairs(arguments):
            strangers = pair.hear([0] * EMITTERS + [15] * 30, 4, bool(target)).labelled()
            known = pair.hear([30] * EMITTERS, 1, bool(target))
            for seed in range(arguments.rounds):
                counts += one_round(pair.base, some_of(strangers, rng), known, seed)
        print(f"Simulated, on {name}:", dict(counts), flush=True)


if __name__ == "__main__":
    main()
