"""The model file: a zip of a manifest, an ONNX network and its trainable weights."""

import hashlib
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rffi.errors import ModelError
from rffi.files import atomic_write
from rffi.models.manifest import FORMAT, Manifest, Step

_MAX_BYTES = {"manifest.json": 256 << 20, "model.onnx": 1 << 30, "weights.safetensors": 1 << 30}


class _Version(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Model:
    """All that a receiver needs. It holds no pickle and no training samples."""

    manifest: Manifest
    onnx: bytes = field(repr=False)
    weights: bytes = field(repr=False)
    name: str = "the model"
    """For messages: its path, where it has one."""

    @property
    def id(self) -> str:
        return self.manifest.id

    @classmethod
    def create(cls, manifest: Manifest, onnx: bytes, weights: bytes) -> "Model":
        """A new version, with an id drawn from its content."""
        digest = hashlib.sha256(replace(manifest, id="").to_json() + onnx)
        return cls(replace(manifest, id=digest.hexdigest()[:8]), onnx, weights)

    def derive(
        self, action: str, note: str = "", network: tuple[bytes, bytes] | None = None, **changes: Any
    ) -> "Model":
        """A child with `changes` to the manifest and, if given, another (ONNX, weights) pair."""
        lineage = (*self.manifest.lineage, Step(action, self.id, note))
        onnx, weights = network or (self.onnx, self.weights)
        return Model.create(replace(self.manifest, lineage=lineage, **changes), onnx, weights)

    def check_adaptable(self) -> None:
        if self.manifest.imported:
            raise ModelError(f"{self.name}: is an imported ONNX classifier, for inference only. Use `rffi train`.")

    def save(self, path: str | Path) -> None:
        """Write the file. Readers see the old one or the new one, never a part."""
        with atomic_write(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
            for member, data in zip(_MAX_BYTES, (self.manifest.to_json(), self.onnx, self.weights), strict=True):
                archive.writestr(zipfile.ZipInfo(member), data)  # undated, so that equal models are equal files


def load_model(path: str | Path) -> Model:
    """Read a model file, or raise `ModelError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            text = _member(archive, "manifest.json")
            version = msgspec.json.decode(text, type=_Version).format
            if version > FORMAT:
                raise ModelError(
                    f"{path}: has model format {version}, and this gr-rffi reads up to {FORMAT}. Upgrade gr-rffi."
                )
            manifest = Manifest.from_json(text)
            return Model(manifest, _member(archive, "model.onnx"), _member(archive, "weights.safetensors"), str(path))
    except OSError as error:
        raise ModelError(f"{path}: cannot be read ({error.strerror or error}). Check the path.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        RuntimeError,
        ValueError,
        msgspec.DecodeError,
    ) as error:
        raise ModelError(
            f"{path}: is damaged or not a model file ({error}). Copy it again, or make one with `rffi train`."
        ) from error


def as_model(model: str | Path | Model) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    size = archive.getinfo(name).file_size
    if size > _MAX_BYTES[name]:
        raise ValueError(f"{name} exceeds {_MAX_BYTES[name] >> 20} MB")
    with archive.open(name) as member:
        return member.read(size + 1)  # to the end, where the checksum is verified, but no further than declared
