"""The commands that set a rig up and look after it."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from ._options import Records, RigName, Seed, Wait


def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="With --drive, by default here.")
    ] = None,
    drive: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the rig file for the drive of this EDS or DCF file."),
    ] = None,
    arm: Annotated[bool, typer.Option("--arm", help="Start with an arm and a camera, not an axis.")] = False,
) -> None:
    """Start your own bench: a rig file and a test that pass on the stand-ins, and examples for hardware."""
    from bench.rig.starter import write_starter

    if folder is None and drive is None:
        raise typer.BadParameter("name the folder to write into", param_hint="DIR")
    if arm and drive:
        raise typer.BadParameter("it writes another rig file than --drive: choose one", param_hint="--arm")
    folder = folder or Path()
    for path in write_starter(folder, drive, arm):
        typer.echo(f"wrote {path}")
    if drive:
        typer.echo(f"\nTo rehearse, in {folder}: servobench run --rig rehearsal.toml")
        typer.echo("With your own units and limits, fill in rig.toml, then: servobench run --rig twin.toml")
        typer.echo("For the drive itself: servobench doctor --rig rig.toml")
    else:
        typer.echo(
            f"\nNext, in {folder}: servobench run --rig rig.toml test_my_{'cell' if arm else 'axis'}.py"
        )


def judge(files: Annotated[list[Path], typer.Argument(metavar="FILE...")]) -> None:
    """Tell from a vendor's EDS or DCF file whether a CANopen drive will do. It needs no rig."""
    from bench.devices.cia402 import judge_device_file
    from bench.errors import EXIT_CODES

    verdicts = [judge_device_file(path) for path in files]
    typer.echo("\n\n".join(map(str, verdicts)))
    raise typer.Exit(0 if all(verdict.will_do for verdict in verdicts) else EXIT_CODES["rig_unavailable"])


def doctor(rig: RigName, seed: Seed = 0) -> None:
    """Check a rig without moving it."""
    from bench.errors import EXIT_CODES
    from bench.rig import load_rig
    from bench.rig.doctor import examine

    levels = set()
    for device, finding in examine(load_rig(rig), seed):
        levels.add(finding.level)
        colour = {"ok": "green", "warning": "yellow", "problem": "red"}[finding.level]
        typer.echo(
            f"{typer.style(f'{finding.level:8}', fg=colour)}{device} {finding.subject}: {finding.text}"
        )
        if finding.advice:
            typer.echo(textwrap.indent(f"-> {finding.advice}", " " * 8))
    raise typer.Exit(EXIT_CODES["rig_unavailable"] if "problem" in levels else 0)


def commission(rig: RigName, seed: Seed = 0, records: Records = Path("records"), wait: Wait = 0.0) -> None:
    """Make the first moves with a person watching, and record that the rig matches its file."""
    from bench.rig import load_rig
    from bench.rig.commissioning import commission_rig

    record = commission_rig(load_rig(rig), records, seed, wait)
    for check in record.checks:
        typer.echo(f"{check.name}: {check.value_text}")
    typer.echo(f"Commissioned. Record: {record.path}")


def permit(
    rig: RigName,
    hours: Annotated[float, typer.Option(help="How long it lasts; 0 withdraws it.")] = 16.0,
) -> None:
    """Allow unattended runs for a while."""
    from bench.rig import load_rig
    from bench.rig.permission import grant_permit

    until = grant_permit(load_rig(rig), hours)
    typer.echo(
        f"May move unattended until {until:%Y-%m-%d %H:%M} UTC." if until else "The permit is withdrawn."
    )


def hold(
    rig: RigName, reason: Annotated[str, typer.Option(help="Shown to whoever is refused.")] = "maintenance"
) -> None:
    """Keep every run off a rig until a person clears it. A test that is running ends first."""
    from bench.rig import load_rig
    from bench.rig.permission import place_hold

    place_hold(load_rig(rig), reason)
    typer.echo("On hold. This is no lock-out: cut the power before you reach in.")


def clear(rig: RigName) -> None:
    """Lift a hold, a safety stop or a crash after inspecting the rig, and reset its devices' faults."""
    from bench.rig import load_rig
    from bench.rig.permission import clear_holds

    clear_holds(load_rig(rig))
    typer.echo("Cleared.")


def sim(
    rig: RigName = "sim",
    seed: Seed = 0,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The rig file to write.")] = Path("served.toml"),
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Demand commissioning and permission.")
    ] = False,
    status: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the true state here, as JSON.")
    ] = None,
) -> None:
    """Serve the stand-ins on loopback, on the wall clock, until Ctrl-C."""
    from bench.rig import load_rig
    from bench.rig.serving import serve

    serve(load_rig(rig), seed, out, rehearse, status)
