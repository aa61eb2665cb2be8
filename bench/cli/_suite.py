"""The commands that run the experiments. Each hands its options, and any others, to pytest."""

from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from ._options import Full, Models, Records, RigName, Seed, Wait


def run(
    context: typer.Context,
    rig: RigName = "sim",
    seed: Seed = 0,
    records: Records = Path("records"),
    full: Full = False,
    wait: Wait = 0.0,
    plan: Annotated[
        bool, typer.Option("--plan", help="Print duration, travel and force; move nothing.")
    ] = False,
) -> None:
    """Run the experiments, or the tests at the paths given. Other arguments go to pytest."""
    if plan:
        from bench.rig import load_rig
        from bench.rig.plan import describe_plan

        typer.echo(describe_plan(load_rig(rig), seed, full))
        return
    _pytest(context.args, rig=rig, seed=seed, records=records, full=full, wait=wait)


def verify(
    context: typer.Context,
    model: Models,
    rig: RigName = "sim",
    seed: Seed = 0,
    records: Records = Path("records"),
    full: Full = False,
    wait: Wait = 0.0,
) -> None:
    """Run saved models on fixed references, without fitting."""
    _pytest(context.args, model=model, rig=rig, seed=seed, records=records, full=full, wait=wait)


def baseline(
    context: typer.Context,
    rig: RigName = "sim",
    repeats: Annotated[int, typer.Option(min=3, help="Runs after the warm-up.")] = 5,
    model: Models = [],  # noqa: B006 (typer copies it)
    seed: Seed = 0,
    records: Records = Path("records"),
    full: Full = False,
    wait: Wait = 0.0,
) -> None:
    """Repeat the experiments without asserting, and propose bounds from their scatter."""
    _pytest(
        context.args, repeats=repeats, model=model, rig=rig, seed=seed, records=records, full=full, wait=wait
    )


def sweep(
    context: typer.Context,
    seeds: Annotated[int, typer.Option(min=1, help="How many plants to draw.")] = 20,
    rig: RigName = "sim",
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    records: Records = Path("records"),
    full: Full = False,
    workers: Annotated[str, typer.Option("--workers", "-n", help="Local workers.")] = "auto",
    tx: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help="A worker of pytest-xdist instead.")
    ] = None,
) -> None:
    """Run the experiments over many drawn plants; report pass rate, margins and the worst seeds."""
    places = [f"--tx={spec}" for spec in tx] if tx else [f"--numprocesses={workers}"]
    arguments = ["--dist=loadgroup", "--tb=line", *places, *context.args]
    _pytest(arguments, seeds=seeds, rig=rig, seed=seed, records=records, full=full)


def _pytest(arguments: list[str], **options: Any) -> NoReturn:
    import pytest

    # Only a conftest.py at or above pytest's root reaches the packaged experiments, which lie outside it.
    words = ["--hil-packaged", "--tb=short", "--rootdir=."]
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            if item is not False:
                words.append(f"--hil-{name}" if item is True else f"--hil-{name}={item}")
    raise typer.Exit(int(pytest.main([*words, *arguments])))
