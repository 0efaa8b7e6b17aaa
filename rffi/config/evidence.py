"""The `[evidence]` table. See docs/reference/configuration.md."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from rffi.config.table import Table


class EvidenceTable(Table):
    enabled: bool | None = None
    folder: Path | None = None
    """By default, `evidence` in the state folder."""
    save: Literal["strangers", "rejected", "mismatches", "all", "none"] = "strangers"
    """All but "none" include the bursts behind a `mismatch` event."""
    tracks: tuple[str, ...] = ()
    """Emitters or strangers whose bursts are saved as well."""
    quota_mb: Annotated[float, Meta(gt=0, le=1e9)] = 1000
    bursts_per_s: Annotated[int, Meta(ge=1)] = 20
    ring_mb: Annotated[float, Meta(ge=1, le=1e6)] = 128
