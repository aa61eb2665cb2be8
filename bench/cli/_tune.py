"""`servobench moves`, `tune`, `gains` and `playback`: for a controller that the bench cannot reach."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bench.errors import InputError


def _term(text: str) -> Any:
    return typer.Option(metavar="C", help=text)


Rig = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="A rig file with the axis's limits and units.")
]
Time = Annotated[str | None, _term("The time column, if it is not recognised.")]
Rate = Annotated[float | None, typer.Option(metavar="HZ", help="The sample rate, in place of a time column.")]
Decimal = Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark, where it is ambiguous.")]
Over = Annotated[
    str | None,
    typer.Option(metavar="travel|pitch|turn|LENGTH", help="What the table spans; a length in m or rad."),
]
Units = Annotated[
    Literal["si", "drive"],
    typer.Option(
        case_sensitive=False, help="drive: counts, and thousandths of the rated force. Needs --rig."
    ),
]
RatedForce = Annotated[float | None, typer.Option(help="In N or N m, if the rig file lacks it.")]
ForceConstant = Annotated[float | None, typer.Option(metavar="K", help="In N/A or N m/A.")]


def moves(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV to write.")] = Path("moves.csv"),
    rig: Rig = None,
    lower: Annotated[float | None, typer.Option("--min", help="One end of the travel to use.")] = None,
    upper: Annotated[float | None, typer.Option("--max", help="The other.")] = None,
    speed: Annotated[float | None, typer.Option(help="The limit, per second.")] = None,
    acceleration: Annotated[float | None, typer.Option(help="The limit, per second squared.")] = None,
    units: Annotated[
        str | None,
        typer.Option(metavar="UNIT", help="Of the limits and the file: m (default), mm, rad, deg, rev."),
    ] = None,
    cycle: Annotated[
        float | None, typer.Option(metavar="S", help="The time between rows; by default 0.001.")
    ] = None,
    duration: Annotated[float, typer.Option(metavar="S", help="How long the moves take.")] = 120.0,
) -> None:
    """Write training moves within your limits, for your own controller to play and log."""
    from bench.control.motion import MotorSettings
    from bench.export import length_factor, write_moves
    from bench.tune import axis_within, training_reference

    limits = {"--min": lower, "--max": upper, "--speed": speed, "--acceleration": acceleration}
    if rig and any(value is not None for value in (*limits.values(), cycle)):
        raise InputError("give the limits and the cycle by --rig or by options, not both")
    if rig:
        drive, settings = _drive(rig)
        axis = drive.axis
    elif lower is None or upper is None or speed is None or acceleration is None:
        raise InputError(
            f"give --rig, or {', '.join(name for name, value in limits.items() if value is None)}"
        )
    else:
        axis = axis_within(lower, upper, speed, acceleration, 0.001 if cycle is None else cycle, units or "m")
        settings = MotorSettings()
    reference = training_reference(axis, settings, duration)
    units = units or axis.position_units
    write_moves(reference, axis, out, units)
    typer.echo(
        f"Wrote {out}: {len(reference.position):,} rows over {reference.time[-1]:g} s. They start and end at rest at "
        f"{reference.position[0] / length_factor(units):.7g} {units}: move the axis there first. Log demand, "
        "position and force, with no feed-forward of your own."
    )


def tune(
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Logs of one axis, in any form that fit reads.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path("tuned"),
    reference: Annotated[str | None, _term("The demanded position: a column, or a term as in fit.")] = None,
    position: Annotated[str | None, _term("The measured position.")] = None,
    error: Annotated[str | None, _term("The reference less the position, in place of either.")] = None,
    force: Annotated[str | None, _term("The motor's whole force or torque, or its current.")] = None,
    current: Annotated[str | None, _term("The same, for amperes in a column without a unit.")] = None,
    force_constant: ForceConstant = None,
    rated_force: Annotated[
        float | None, typer.Option(metavar="F", help="In N or N m, for a force logged in % or permille.")
    ] = None,
    units: Annotated[
        str | None,
        typer.Option(metavar="UNIT", help="Of positions that state none: m (default), mm, rad, deg, rev."),
    ] = None,
    rotary: Annotated[bool, typer.Option("--rotary", help="Positions without a unit are in rad.")] = False,
    force_offset: Annotated[
        bool, typer.Option(help="Whether the drive can take a force feed-forward.")
    ] = True,
    rig: Rig = None,
    entries: Annotated[
        int, typer.Option(metavar="N", min=2, max=131_072, help="The cogging table's length.")
    ] = 1024,
    over: Over = None,
    time: Time = None,
    rate: Rate = None,
    decimal: Decimal = None,
) -> None:
    """From logs alone: drive settings, a feed-forward model, the error to expect, and a simulated twin."""
    from bench import tune as tuning

    if not (reference or position or error):
        from bench.records.logs import read_table

        names = ", ".join(read_table(logs[0], decimal).names)
        raise InputError(f"name the columns with --reference, --position and --force. {logs[0]} has: {names}")
    signals = tuning.LoggedSignals(
        reference,
        position,
        error,
        force,
        current,
        force_constant,
        rotary,
        time,
        rate,
        decimal,
        units,
        rated_force,
    )
    tuning.check_folder(out, logs)
    drive, settings = _drive(rig) if rig else (None, None)
    axis = drive.axis if drive else None
    log = tuning.read_logs(logs, signals, axis)
    typer.echo("\n".join([*log.notes, ""]))
    found = tuning.tune(log, axis, settings, force_offset=force_offset, entries=entries, over=_span(over))
    written = tuning.save_tuning(found, out, [path.name for path in logs])
    typer.echo(f"{tuning.summary(found)}\n\nWrote {', '.join(path.name for path in written)} in {out}")
    if found.twin and found.log.force_in_si:
        typer.echo(f"To try the settings: servobench verify --rig {out / 'twin.toml'} --model {written[0]}")


def gains(
    settings: Annotated[
        Path, typer.Argument(metavar="GAINS", help="A gains.json, from tune or a run's `models`.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the new settings.")] = Path(
        "gains"
    ),
    entries: Annotated[
        int | None, typer.Option(metavar="N", help="The table's length; by default 1,024.")
    ] = None,
    over: Over = None,
    harmonics: Annotated[
        int | None, typer.Option(metavar="N", help="List so many harmonics instead.")
    ] = None,
    origin: Annotated[float | None, typer.Option(help="Where a periodic table starts, in m or rad.")] = None,
    units: Units = "si",
    rig: Rig = None,
    rated_force: RatedForce = None,
    moteus: Annotated[bool, typer.Option("--moteus", help="Also write moteus's commands.")] = False,
    force_constant: ForceConstant = None,
) -> None:
    """Restate drive settings with another cogging table or in a drive's units, rounded as it will hold them."""
    from bench.export import describe_gains, load_gains, write_gains

    loaded = load_gains(settings)
    if (out / "gains.json").resolve() in (settings.resolve(), settings.resolve() / "gains.json"):
        raise InputError(f"{out} holds the settings that are read. Name another folder to write")
    scale = _drive_units(units, rig, rated_force, loaded)
    written = write_gains(
        loaded,
        out,
        entries=entries,
        over=_span(over),
        harmonics=harmonics,
        origin=origin,
        units=scale,
        moteus=moteus,
        force_constant=force_constant,
    )
    typer.echo(describe_gains(load_gains(out), scale))
    typer.echo(f"\nWrote {', '.join(path.name for path in written)} in {out}")


def playback(
    model: Annotated[Path, typer.Argument(help="A feed-forward model, or a gains.json.")],
    move: Annotated[
        Path, typer.Argument(help="Your move: time and position, read as the rig's references are.")
    ],
    rig: Annotated[str, typer.Option(metavar="NAME|FILE", help="The axis's rig file, or its twin.toml.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV to write.")] = Path("playback.csv"),
    units: Units = "si",
    rated_force: RatedForce = None,
) -> None:
    """Write a move's corrected set-points and forces, for your own controller to play."""
    from bench.control.motion import own_reference
    from bench.export import PLAYBACK, load_feedforward, write_playback

    PLAYBACK.check(out, inputs=[model, move])
    drive, settings = _drive(rig)
    law = load_feedforward(model, drive.axis, settings.clamp_fraction * drive.axis.force)
    reference = own_reference(move, drive.axis, settings)
    scale = _drive_units(units, rig if units == "drive" else None, rated_force, law)
    write_playback(law, reference, drive.axis, out, scale)
    typer.echo(f"Wrote {out}: {len(reference.position):,} rows, one every {drive.axis.cycle:g} s.")


def _span(over: str | None) -> str | float | None:
    with suppress(ValueError):
        return over and float(over)
    if (word := str(over).lower()) not in ("travel", "pitch", "turn"):
        raise InputError(f"--over takes travel, pitch, turn or a length, not {over!r}")
    return word


def _drive(name: str) -> tuple[Any, Any]:
    """The settings of the rig's one drive, and its `[motor]` table."""
    from bench.rig import load_rig

    rig = load_rig(name)
    if len(names := rig.named("drive")) != 1:
        raise InputError(f"the rig must have one drive, not {len(names)}")
    return rig.devices[names[0]], rig.motor


def _drive_units(units: str, rig: str | None, rated_force: float | None, law: Any) -> Any:
    from bench.export import DriveUnits

    if (units == "drive") != (rig is not None) or (rated_force is not None and rig is None):
        raise InputError("--units drive goes with --rig, and --rated-force with both")
    if rig is None:
        return None
    drive = _drive(rig)[0]
    if law.rotary != drive.axis.rotary or law.datum not in ("", drive.axis.datum):
        raise InputError(f"the settings are for another kind of axis, or another homing datum, than {rig}")
    return DriveUnits.of(drive, None, rated_force)
