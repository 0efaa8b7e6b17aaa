"""SigMF archives: tar files of one or more recordings. They are read in place, and nothing is unpacked."""

import io
import tarfile
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from rffi.errors import RecordingError
from rffi.recordings.formats.raw import refuse_headers
from rffi.recordings.formats.sigmf.reader import described
from rffi.recordings.formats.sigmf.schema import check_size, parse_metadata
from rffi.recordings.hints import Hints, file_size, read_head, reading
from rffi.recordings.recording import Recording

MAX_MEMBERS = 20_000
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")

_MAX_HEADER_BYTES = 1 << 16


class _HeaderReader(io.FileIO):
    """`tarfile` reads an extended header whole, however long it claims to be."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _MAX_HEADER_BYTES:
            raise ValueError("a header is too long")
        return super().read(size)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES)


def open_archive(name: str, hints: Hints) -> list[Recording]:
    """All its recordings. If there are several, each is named `ARCHIVE#STEM`."""
    path = Path(name)
    members = _members(name, path)
    metas = [member for member in members if member.suffix == ".sigmf-meta" and not member.name.startswith(".")]
    if not metas:
        raise RecordingError(f"{name}: holds no .sigmf-meta file. Pack it again with one.")
    check_size(name, sum(len(members[meta]) for meta in metas))
    recordings = []
    for meta in metas:
        own_name = f"{name}#{meta.with_suffix('')}" if metas[1:] else name
        with reading(name), path.open("rb") as file:
            file.seek(members[meta].start)
            metadata = parse_metadata(own_name, file.read(len(members[meta])))
        data = meta.parent / PurePosixPath(metadata.general.dataset or meta.with_suffix(".sigmf-data")).name
        if data not in members:
            raise RecordingError(f"{own_name}: its samples, {data.name!r}, are missing. Pack it again with them.")
        recordings.append(replace(described(own_name, metadata, path, members[data], hints), sealed="is an archive"))
    return recordings


def _members(name: str, path: Path) -> dict[PurePosixPath, range]:
    """Where the bytes of each plain file lie."""
    size = file_size(name, path)
    refuse_headers(name, read_head(name, path))
    try:
        with reading(name), _HeaderReader(path) as file, tarfile.open(fileobj=file, mode="r:") as archive:
            members = list(islice(archive, MAX_MEMBERS + 1))
    except (tarfile.TarError, ValueError, OverflowError, RecursionError, IndexError) as error:
        raise RecordingError(f"{name}: is not a whole tar archive ({error}). Fetch or pack it again.") from error
    if len(members) > MAX_MEMBERS:
        raise RecordingError(f"{name}: holds over {MAX_MEMBERS:,} files. Unpack it, and name the folder.")
    if any(member.issparse() or not 0 <= member.size <= size - member.offset_data for member in members):
        raise RecordingError(f"{name}: is cut off, or holds sparse files. Fetch it again, or unpack it.")
    return {PurePosixPath(m.name): range(m.offset_data, m.offset_data + m.size) for m in members if m.isfile()}
