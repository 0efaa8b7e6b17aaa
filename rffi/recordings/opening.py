"""From the paths that users give to recordings."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from rffi.errors import RecordingError
from rffi.recordings.hints import Hints
from rffi.recordings.raw import EXTENSIONS, open_raw
from rffi.recordings.recording import Recording
from rffi.recordings.sigmf_reader import find_sidecar, metadata_path, open_sigmf

log = logging.getLogger(__name__)

DATA_SETS = {".pkl": "pickle", ".pickle": "pickle", ".h5": "hdf5", ".hdf5": "hdf5", ".npy": "numpy", ".npz": "numpy"}
"""The container that each extension stands for."""

Found = tuple[str | Path, str | None]
"""A file, and the emitter that its folder names."""

_NO_HINTS = Hints()
_PLAIN_EXTENSIONS = {".raw", ".bin", ".dat", ".data", ".iq", ""}


def open_recording(path: str | Path, hints: Hints = _NO_HINTS) -> Recording:
    """Open SigMF, or raw IQ with whatever SigMF metadata lies beside it."""
    name = str(path)
    if is_dataset(name):
        raise RecordingError(f"{name}: is a data set, not a recording. Give it to `rffi train` or `rffi evaluate`.")
    is_stem = not Path(name).is_file() and metadata_path(name).is_file()
    if is_stem or name.endswith((".sigmf-meta", ".sigmf-data")):
        return open_sigmf(name, hints)
    if Path(name).is_file() and (sidecar := find_sidecar(Path(name))):
        return open_sigmf(name, hints, sidecar)
    return open_raw(name, hints)


def is_dataset(path: str | Path) -> bool:
    return Path(path).suffix.lower() in DATA_SETS


def find_recordings(paths: Iterable[str | Path], hints: Hints = _NO_HINTS) -> Iterator[tuple[Recording, str | None]]:
    """Open files, and all recordings in folders. Each comes with the emitter that its folder names, if any."""
    return open_recordings(find_files(paths, hints), hints)


def find_files(paths: Iterable[str | Path], hints: Hints = _NO_HINTS) -> Iterator[Found]:
    """Files, and the recordings in folders, or their data sets if they have no recordings.

    In a folder of subfolders, each subfolder is an emitter. A folder that holds only files is one itself.
    """
    for given in paths:
        yield from _in_folder(Path(given), hints) if Path(given).is_dir() else [(given, None)]


def open_recordings(files: Iterable[Found], hints: Hints) -> Iterator[tuple[Recording, str | None]]:
    seen: set[Path] = set()
    for path, label in files:
        recording = open_recording(path, hints)
        if recording.data_path.resolve() not in seen:  # `x.sigmf-*` names one recording twice
            seen.add(recording.data_path.resolve())
            yield recording, label


def _in_folder(folder: Path, hints: Hints) -> list[Found]:
    wanted = {".sigmf-meta", ".sigmf-data", *EXTENSIONS, *(_PLAIN_EXTENSIONS if hints.format else ())}
    files = list(_visible_files(folder))
    if not any(path.suffix.lower() in wanted for path in files):
        wanted = set(DATA_SETS)
    found = [path for path in files if path.suffix.lower() in wanted]
    if not found:
        raise RecordingError(
            f"{folder}: holds no recordings. Use SigMF or {', '.join(EXTENSIONS)} files, or give --format."
        )
    if others := [path for path in files if path.suffix.lower() not in wanted]:
        log.warning("%s: skipping %d file(s) that are not recordings, like %s.", folder, len(others), others[0].name)
    if all(path.parent == folder for path in found):
        return [(path, folder.resolve().name) for path in found]
    return [(path, None if path.parent == folder else path.relative_to(folder).parts[0]) for path in found]


def _visible_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__MACOSX")):
            continue
        if not path.is_dir():
            yield path
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link back up would never end
            yield from _visible_files(path)
