"""Both WiFi profiles on simulated transmitters, with the multipath unchanged and redrawn."""

import argparse
from collections import defaultdict

import numpy as np

from rffi.datasets.corpus import stream_corpus
from rffi.evaluation.metrics import Outcome
from rffi.framing.profile import load_profile
from rffi.simulation.bands import BANDS
from rffi.simulation.scene import Scene
from rffi_adaptation.training.trainer import train
from rffi_cli.terminal.output import percent, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2000, 2001, 2002])
    figures, pairs = defaultdict(list), []
    for scene in (Scene(BANDS["wifi"], seed) for seed in parser.parse_args().seeds):
        for name in ("wifi", "wifi-equalised"):

            def hear(counts, seed, multipath=0, scene=scene, name=name):
                pieces = scene.record(scene.traffic(counts, seed), scene.receiver(0), multipath=multipath)
                return stream_corpus(pieces, load_profile(name), scene.band.tuning)

            model = train(hear([200] * 6, 0)).model
            for multipath, room in enumerate(("unchanged", "redrawn")):
                outcome = Outcome(model, hear([150] * 6 + [30] * 6, 1, multipath))
                s, named = outcome.summary(), outcome.predictions.accepted & outcome.known
                figures[name, room].append(
                    [s.found, s.accuracy, s.offset_only_accuracy, s.accepted_and_right, s.strangers_rejected]
                )
                pairs.append((outcome.predictions.confidence[named], outcome.right[named]))
    rows = [(*key, *map(percent, np.mean(values, axis=0))) for key, values in figures.items()]
    print_table(
        ["profile", "multipath", "found", "nearest", "offset alone", "accepted", "strangers rejected"], rows, (0, 1)
    )
    confidence, right = map(np.concatenate, zip(*pairs, strict=True))
    bins = np.digitize(confidence, [0.9, 0.99])
    for part, title in enumerate(("under 0.9", "0.9 to 0.99", "0.99 and over")):
        if (rows := bins == part).any():
            stated, true = confidence[rows].mean(), right[rows].mean()
            print(f"Confidence {title}: {rows.sum()} accepted bursts, mean {stated:.3f}, right {true:.3f}")


if __name__ == "__main__":
    main()
