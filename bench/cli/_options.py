"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

RigName = Annotated[str, typer.Option("--rig", metavar="NAME|FILE", help="A packaged rig or a rig file.")]
Seed = Annotated[int, typer.Option(min=0, help="Draws the simulated plant and the unseen references.")]
Records = Annotated[Path, typer.Option(metavar="DIR", help="Where runs are archived.")]
Full = Annotated[bool, typer.Option("--full", help="Add the other baselines and the studies.")]
Wait = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="Wait this long for a rig that is in use.")
]
Models = Annotated[
    list[Path],
    typer.Option("--model", metavar="FILE", help="A file from a run's `models`, or an exported table."),
]
