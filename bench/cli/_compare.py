"""`servobench compare`."""

from pathlib import Path
from typing import Annotated

import typer


def compare(
    before: Annotated[
        Path, typer.Argument(metavar="A", help="The earlier run; or, alone, a folder of runs.")
    ],
    after: Annotated[Path | None, typer.Argument(metavar="[B]", help="The later run.")] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="The worsening to let pass. By default each check's own, or else 0.1."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For trends: instead of A/trends.html.")
    ] = None,
) -> None:
    """Show each check's change and exit with 1 on a regression. Given one folder of runs, plot trends."""
    if after is None:
        if tolerance is not None:
            raise typer.BadParameter("--tolerance needs two runs")
        from bench.records.report import write_trends
        from bench.records.trends import find_trends

        trends = find_trends(before)
        typer.echo(trends.summary())
        typer.echo(f"Plots: {write_trends(trends, out)}")
        return
    if out:
        raise typer.BadParameter("--out is for trends over one folder of runs")
    from bench.records import load_run
    from bench.records.compare import compare_runs

    comparison = compare_runs(load_run(before), load_run(after), tolerance)
    typer.echo(comparison.summary())
    raise typer.Exit(1 if comparison.regressions else 0)
