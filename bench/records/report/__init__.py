"""Self-contained HTML pages: the report of a run, and trends over many."""

from ._report import write_report
from ._trends import write_trends

__all__ = ["write_report", "write_trends"]
