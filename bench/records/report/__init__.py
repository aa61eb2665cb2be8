"""Self-contained HTML pages: the report of a run, and trends over many."""

from ._report import write_report

__all__ = ["write_report"]
