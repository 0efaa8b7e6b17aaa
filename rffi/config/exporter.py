"""The `[exporter]` table."""

from rffi.config.table import Table


class ExporterTable(Table):
    listen: str = "127.0.0.1:9776"
