"""The `[evidence]` table."""

from rffi.config.table import Table


class EvidenceTable(Table):
    enabled: bool = False
