"""SigMF recordings, named by their metadata file, their data file or the stem of both."""

import logging
import re
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from rffi.errors import RecordingError
from rffi.recordings.formats.sigmf.layout import annotations_of, segments_of
from rffi.recordings.formats.sigmf.schema import Metadata, check_size, parse_metadata
from rffi.recordings.hints import Hints, file_size, is_file, reading
from rffi.recordings.plausibility import float_type, probe
from rffi.recordings.recording import Recording

log = logging.getLogger(__name__)

_DOUBLES = np.dtype("<f8")


def metadata_path(name: str) -> Path:
    stem = re.sub(r"\.sigmf-(meta|data)$", "", name, flags=re.IGNORECASE)
    return Path(stem + (".SIGMF-META" if name.endswith((".SIGMF-META", ".SIGMF-DATA")) else ".sigmf-meta"))


def sidecar_paths(data_path: Path) -> list[Path]:
    """Where the metadata of raw IQ may lie. The second serves when another recording has the same stem."""
    return [data_path.with_suffix(".sigmf-meta"), data_path.with_name(f"{data_path.name}.sigmf-meta")]


def find_sidecar(data_path: Path) -> Path | None:
    """The metadata beside raw IQ that names it in `core:dataset`, or else POWDER's `x.json` for `x.bin`."""
    for path in filter(is_file, sidecar_paths(data_path)):
        try:
            if _read_metadata(path).general.dataset == data_path.name:
                return path
        except RecordingError as error:
            log.warning("%s", error)
    path = data_path.with_suffix(".json")
    return path if data_path.suffix == ".bin" and is_powder(path) else None


def is_powder(path: Path) -> bool:
    """Whether `path` is SigMF metadata under the name `x.json`, with its samples in `x.bin`."""
    if path.suffix != ".json" or not is_file(path) or not is_file(path.with_suffix(".bin")):
        return False
    with reading(str(path)), path.open("rb") as file:
        return b'"core:' in file.read(1 << 16)


def open_sigmf(name: str, hints: Hints, meta_path: Path | None = None) -> Recording:
    meta_path = meta_path or metadata_path(name)
    if not is_file(meta_path) and is_file(Path(name)):
        raise RecordingError(f"{name}: its metadata, {meta_path.name}, is missing. Put it beside it, or give --format.")
    metadata = _read_metadata(meta_path)
    suffix = {".json": ".bin", ".SIGMF-META": ".SIGMF-DATA"}.get(meta_path.suffix, ".sigmf-data")
    data_path = meta_path.with_suffix(suffix)
    if metadata.general.dataset:
        data_path = meta_path.parent / Path(metadata.general.dataset).name
    if not is_file(data_path):
        raise RecordingError(f"{name}: its samples, {data_path.name!r}, are missing. Put them beside it.")
    return replace(described(name, metadata, data_path, range(data_path.stat().st_size), hints), meta_path=meta_path)


def described(name: str, metadata: Metadata, data_path: Path, extent: range, hints: Hints) -> Recording:
    """The recording that `metadata` describes, whose data file is the bytes `extent` of `data_path`."""
    general, given = metadata.general, _correct_given(metadata, hints)
    component, channel = hints.component(name, general.datatype), hints.channel_of(name, general.num_channels)
    sealed = f"is in the {metadata.dialect} dialect of SigMF" if metadata.dialect else None
    sealed = sealed or ("has several channels" if general.num_channels > 1 else None)

    def laid_out(component: np.dtype) -> Recording:
        segments = segments_of(name, metadata, extent, component, hints)
        return Recording(name, data_path, component, segments, [], None, general.num_channels, channel, sealed, given)

    recording = laid_out(component)
    may_be_doubles = metadata.dialect == "ORACLE" and component != _DOUBLES and not hints.override
    if may_be_doubles and (actual := float_type(probe(recording))) is not None and actual == _DOUBLES:
        log.warning("%s: says %s, but holds cf64_le, as ORACLE's files do. Reading it so.", name, general.datatype)
        recording = laid_out(_DOUBLES)
    subjects = [capture.subject for capture in metadata.captures[:1] if capture.subject]
    return replace(
        recording,
        annotations=annotations_of(name, metadata, metadata.annotations, recording.segments),
        subject=next(iter(annotations_of(name, metadata, subjects, recording.segments)), None),
    )


def _correct_given(metadata: Metadata, hints: Hints) -> dict[str, str | float]:
    """Put the options in place of what earlier options left in `metadata`, and return the values that now hold."""
    earlier, options, given = metadata.general.given, hints.given(), {}
    places = [(metadata.general, "datatype"), (metadata.general, "sample_rate")]
    for entry, attribute in chain(places, ((capture, "frequency") for capture in metadata.captures)):
        if (key := f"core:{attribute}") in earlier and getattr(entry, attribute) == earlier[key]:
            given[key] = options.get(key, earlier[key])
            setattr(entry, attribute, given[key])
    return given


def _read_metadata(path: Path) -> Metadata:
    check_size(str(path), file_size(str(path), path))
    with reading(str(path)):
        return parse_metadata(str(path), path.read_bytes())
