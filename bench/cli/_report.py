"""`servobench report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Instead of RUN/report.html.")] = None,
) -> None:
    """Rebuild a run's report.html from its records."""
    from bench.records.report import write_report

    typer.echo(write_report(run, out))
