"""Making and changing models: from a heap of captures, and by enrolment."""

import shutil
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rffi
import rffi_adaptation
from harness import EMITTERS, Suite
from rffi.recordings.formats.sigmf.writer import write_sigmf
from rffi.simulation.bands import BANDS
from rffi.simulation.scene import Scene
from rows import scaling
from rows.features.checks import consumed
from rows.features.interfaces import Feature

_EPOCHS = 1
"""More would hide the rest of the work."""


def heaps(suite: Suite) -> Iterator[Feature]:
    """Many short captures without labels, as rtl_433 saves them."""
    scene, out, inputs = Scene(BANDS["sensors"], suite.seed), suite.folder / "features/heap.rffi", []
    for count in (small := EMITTERS * max(suite.sized(5), 3), 10 * small):
        inputs.append(folder := suite.folder / f"features/heap-{count}")
        folder.mkdir()
        for number in range(count):
            pieces = scene.record(scene.traffic([0] * (number % EMITTERS) + [1], number), scene.receiver(0))
            write_sigmf(folder / f"{number:04}", ((samples, []) for samples, _ in pieces), scene.tuning, "Simulated")

    def learnt(kinds: int, folder: Path, _: list[dict]) -> float:
        """The share of captures that get their sender's usual name, if no other of the `kinds` of sender has it."""
        decisions, votes = rffi.identify(folder, out), [Counter() for _ in range(EMITTERS)]
        for decision in decisions:
            votes[int(Path(decision.file).stem) % EMITTERS][decision.nearest] += 1
        usual = [each.most_common(1)[0] for each in votes]
        owners = {name: sender % kinds for sender, (name, _) in enumerate(usual)}
        right = sum(count for sender, (name, count) in enumerate(usual) if owners[name] == sender % kinds)
        return consumed(out, lambda _: right / len(decisions))

    options = ["--epochs", _EPOCHS, "--out", out, "--json"]
    yield Feature(
        "train by rtl_433, files",
        inputs,
        {"library": lambda folder: rffi_adaptation.train(folder, decoder="rtl_433", epochs=_EPOCHS).save(out)},
        lambda folder: ["train", folder, "--decoder", "rtl_433", *options],
        partial(learnt, EMITTERS),
    )
    yield Feature(
        "discover, files",
        inputs,
        {"library": lambda folder: rffi_adaptation.discover(folder, "ism", epochs=_EPOCHS).save(out)},
        lambda folder: ["discover", folder, "--profile", "ism", *options],
        partial(learnt, len(scene.band.makes)),  # without labels, units of one make on one carrier are one group
    )


def enrolling(suite: Suite) -> Iterator[Feature]:
    """WiFi transmitters, most of which the model has never heard."""
    model, folder = suite.wifi.model, suite.folder / "features"
    counts = [small := max(suite.sized(20), EMITTERS), 10 * small]
    data = {count: scaling.write(suite, scaling.Data(count, 10)) for count in counts}
    out, enrolled = folder / "changed.rffi", {count: folder / f"enrolled-{count}.rffi" for count in counts}

    def has(labels: set[str]) -> float:
        return consumed(out, lambda path: set(rffi.load_model(path).manifest.labels) == labels)

    def names(count: int) -> dict[str, str]:
        return {f"tx{k}": f"unit {k}" for k in range(count)}

    def enrol(count: int) -> None:
        rffi.enroll(data[count], model, force=True).save(out)
        shutil.copy(out, enrolled[count])

    yield Feature(
        "enroll, emitters",
        counts,
        {"library": enrol},
        lambda count: ["enroll", data[count], "--model", model.name, "--out", out, "--force"],
        lambda count, _: has(set(names(count))),
    )
    yield Feature(
        "rename, emitters",
        counts,
        {"library": lambda count: rffi.enroll(None, enrolled[count], rename=names(count)).save(out)},
        lambda count: [
            *("enroll", "--model", enrolled[count], "--out", out, "--force"),
            *(f"--rename={old}={new}" for old, new in names(count).items()),
        ],
        lambda count, _: has(set(names(count).values())),
    )
    yield Feature(
        "impostors, emitters",
        counts,
        {"library": lambda count: [rffi.evaluate(data[count], enrolled[count])]},
        lambda count: ["evaluate", data[count], "--model", enrolled[count], "--json"],
        lambda count, events: sum(each["impostor_accepted"] is not None for each in events[0]["labels"]) / count,
    )
