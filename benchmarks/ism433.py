"""Naming, rejecting, enrolling and adapting on real 433 MHz captures, in $RFFI_CAPTURES/ism433."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from captures import RATE_HZ, capture_paths, captures_root, read_capture
from rffi.datasets.corpus import load_corpus
from rffi.decisions.identify import Identifier
from rffi.dsp.arrays import phasors
from rffi.enrolment.emitters import enrol
from rffi.evaluation.metrics import Outcome
from rffi.framing.profile import load_profile
from rffi.models.file import Model
from rffi.recordings.opening import open_recording
from rffi_adaptation.auto.round import adapt
from rffi_adaptation.training.trainer import Options, train

PROFILE = load_profile("ism")


def plurality(model: Model, paths: list[Path], field: str) -> int:
    """How many captures have their folder's name as the most common `field` of their decisions."""
    identify = Identifier([model])
    votes = {path: Counter(getattr(d, field) for d in identify(open_recording(path))) for path in paths}
    return sum(bool(count) and count.most_common(1)[0][0] == path.parent.name for path, count in votes.items())


def rejected(model: Model, paths: list[Path]) -> int:
    """How many captures have a burst, and none with a known name."""
    identify = Identifier([model])
    return sum({decision.emitter for decision in identify(open_recording(path))} == {None} for path in paths)


def shifted(paths: list[Path], shift_hz: float, folder: Path) -> list[Path]:
    """Copies as a receiver would hear them whose tuning is off."""
    copies = [folder / path.parent.parent.name / path.parent.name / f"{path.stem}.cf32" for path in paths]
    for path, copy in zip(paths, copies, strict=True):
        samples = read_capture(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        (samples * phasors(shift_hz / RATE_HZ, len(samples))).tofile(copy)
    return copies


def report_shifts(model: Model, training: list[Path], test: list[Path]) -> None:
    for shift_hz in (-9e3, -4e3, 4e3, 9e3):
        with tempfile.TemporaryDirectory() as folder:
            heard, scored = (shifted(paths, shift_hz, Path(folder)) for paths in (training, test))
            result = adapt(model, load_corpus(heard, PROFILE).cuts)
            adapted = result.model or model
            print(
                f"Shifted by {shift_hz:+.0f} Hz: nearest right {plurality(model, scored, 'nearest')} before, "
                f"{plurality(adapted, scored, 'nearest')} after; {plurality(adapted, scored, 'emitter')} also accepted "
                f"({result.round.verdict}, {result.round.figures.get('frequency_hz', 0):+.0f} Hz)"
            )


def report_left_out(unit: str, root: Path, test: list[Path], options: Options) -> None:
    others = [folder for folder in sorted((root / "train").iterdir()) if folder.name != unit]
    model = train(load_corpus(others, PROFILE), options).model
    own = sorted(root.glob(f"train/{unit}/*")) + sorted(root.glob(f"test/{unit}/*"))
    rest = [path for path in test if path.parent.name != unit]
    enrolled = enrol(model, unit, load_corpus(own[:5], PROFILE).cuts)
    print(
        f"Without {unit}: {rejected(model, own)} of its {len(own)} captures rejected. Enrolled from 5: "
        f"{plurality(enrolled, own[5:], 'emitter')} of {len(own) - 5} named. "
        f"The others: {plurality(model, rest, 'emitter')} before, {plurality(enrolled, rest, 'emitter')} after."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="Leave out the five further trainings.")
    arguments = parser.parse_args()
    root, options = captures_root() / "ism433", Options(seed=arguments.seed)
    training, test, unknown = (capture_paths(f"ism433/{split}") for split in ("train", "test", "unknown"))
    model = train(load_corpus([root / "train"], PROFILE), options).model
    summary = Outcome(model, load_corpus([root / "test"], PROFILE)).summary()
    print(f"{summary.bursts} bursts: {summary.accuracy:.1%} right, {summary.offset_only_accuracy:.1%} by offset alone.")
    print(f"Of {len(test)} test captures: nearest right {plurality(model, test, 'nearest')}, ", end="")
    print(f"accepted and right {plurality(model, test, 'emitter')}.")
    print(f"Of {len(unknown)} unknown captures: {rejected(model, unknown)} rejected.")
    report_shifts(model, training, test)
    for unit in [] if arguments.quick else sorted(root.glob("train/sl109h-*")):
        report_left_out(unit.name, root, test, options)


if __name__ == "__main__":
    main()
