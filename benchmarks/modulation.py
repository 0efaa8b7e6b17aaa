"""Figures in docs/results/accuracy.md: `python benchmarks/modulation.py simulated|captures|rules`."""

import argparse
import csv
import itertools
from dataclasses import replace

import numpy as np

from captures import captures_root
from rffi.datasets.corpus import Corpus, load_corpus, stream_corpus
from rffi.datasets.labelling import Task
from rffi.decisions.rules import RULES
from rffi.dsp.arrays import Mask
from rffi.evaluation.metrics import Outcome
from rffi.framing.profile import load_profile
from rffi.models.file import Model
from rffi.simulation.bands import BANDS
from rffi.simulation.scene import Scene
from rffi_adaptation.training.augmentation import add_noise
from rffi_adaptation.training.trainer import Options, train
from rffi_cli.terminal.output import percent, print_table

ISM = load_profile("ism")
FOLDS = 3


def simulate(scene: Scene, counts: list[int], task: Task, unseen: int = 0, snr_db: float = 25.0) -> Corpus:
    """As `rffi simulate` does. Each value of `unseen` is another receiver, room and traffic."""
    pieces = scene.record(scene.traffic(counts, unseen), scene.receiver(unseen), snr_db, multipath=unseen)
    return stream_corpus(pieces, ISM, scene.band.tuning, task)


def simulated(seeds: list[int]) -> None:
    """Train on 20 transmitters at 25 dB, and test on 50 others. Then drown their frames, to compare the rules."""
    rows, drowned = [], []
    for band, seed in itertools.product(("subghz", "ism"), seeds):
        scene = Scene(BANDS[band], seed)
        model = train(simulate(scene, [20] * 20, "modulation"), Options(task="modulation", seed=seed)).model
        for snr_db in (3, 10, 15, 20, 30):
            corpus = simulate(scene, [0] * 20 + [10] * 50, "modulation", 1, snr_db)
            result = Outcome(model, corpus).summary()
            shares = map(percent, (result.found, result.accuracy, result.frame_accuracy))
            rows.append([band, seed, snr_db, *shares])
        noisy = add_noise(
            corpus.cuts, np.ones(len(corpus)), np.random.default_rng(seed), corpus.profile, corpus.tuning.rate_hz
        )
        drowned.append([band, seed, *map(percent, by_rule(model, replace(corpus, cuts=noisy)))])
    print_table(["simulated band", "seed", "SNR dB", "found", "of those, right", "frames right"], rows)
    print_table(["frames at 0 dB", "seed", "one frame", *RULES], drowned)


def by_rule(model: Model, corpus: Corpus) -> list[float]:
    """The accuracy per frame, and then per burst under each rule."""
    results = [Outcome(model, corpus, rule).summary() for rule in RULES]
    return [results[0].frame_accuracy, *(result.accuracy for result in results)]


def captures(seeds: list[int]) -> None:
    """OOK against FSK. Each product, with all its units, is tested by a model that was trained on other products.

    The last rows test the devices of unknown/ by a model of train/ and test/.
    """
    folder = captures_root() / "ism433"
    with (folder / "manifest.csv").open() as file:
        entries = list(csv.DictReader(file))
    corpus = load_corpus([folder / entry["file"] for entry in entries], ISM)
    modulations = [entry["modulation"] for entry in entries]
    corpus = replace(corpus, labels=np.array(modulations, object)[corpus.sources], source_labels=modulations)
    products = np.array([entry["emitter"].split("-")[0] for entry in entries])
    in_turn = list(dict.fromkeys(product for _, product in sorted(zip(modulations, products, strict=True))))
    rows = []
    for seed in seeds:
        for fold in range(FOLDS):
            left_out = np.isin(products, in_turn[fold::FOLDS])[corpus.sources]
            model = train(corpus.select(~left_out), Options(task="modulation", seed=seed)).model
            for product in in_turn[fold::FOLDS]:
                own = products[corpus.sources] == product
                rows.append([product, corpus.labels[own][0], seed, *tally(model, corpus, own)])
    rows.sort(key=lambda row: (row[1], row[0]))
    for label in sorted(set(modulations)):
        rows.append(["all", label, "", *np.sum([row[3:] for row in rows if row[1] == label], axis=0)])
    strangers = np.array([entry["split"] == "unknown" for entry in entries])[corpus.sources]
    for seed in seeds:
        model = train(corpus.select(~strangers), Options(task="modulation", seed=seed)).model
        for label in sorted(set(modulations)):
            rows.append(["unknown/", label, seed, *tally(model, corpus, strangers & (corpus.labels == label))])
    print_table(["left out", "modulation", "seed", "bursts right", "of", "captures right", "of"], rows, (0, 1))


def tally(model: Model, corpus: Corpus, which: Mask) -> list[int]:
    """Of the bursts `which`, and then of their captures: how many are right, and how many there are."""
    result = Outcome(model, corpus.select(which)).summary()
    return [round(result.accuracy * result.bursts), result.bursts, result.recordings_right, result.recordings]


def rules(seeds: list[int]) -> None:
    """Accuracy per burst under each rule, for 60 transmitters that send five modulations and were trained at 25 dB."""
    rows = []
    for seed in seeds:
        scene = Scene(BANDS["subghz"], seed)
        model = train(simulate(scene, [30] * 60, "emitter"), Options(seed=seed)).model
        for snr_db in (25, 12):
            pieces = scene.record(scene.traffic([15] * 60, 1), scene.receiver(0), snr_db)
            corpus = stream_corpus(pieces, model.manifest.profile, scene.band.tuning)
            rows.append([seed, snr_db, *by_rule(model, corpus)])
    rows.append(["mean", "", *np.mean([row[2:] for row in rows], axis=0)])
    print_table(["seed", "SNR dB", "one frame", *RULES], [[*row[:2], *map(percent, row[2:])] for row in rows])


def main() -> None:
    parts = {part.__name__: part for part in (simulated, captures, rules)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    parts[arguments.part](arguments.seeds)


if __name__ == "__main__":
    main()
