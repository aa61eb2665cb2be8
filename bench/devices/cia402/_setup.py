"""Setting a drive up, and finding out on the way what it can do and what the host must do for it.

The same steps run on a drive and on its vendor's file. Nothing is stored in flash.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from ..canbus import frame_bits
from . import _objects as o
from . import _watchdog
from ._access import ObjectAccess
from ._objects import DriveObject
from ._pdo import RECEIVE, TRANSMIT, MappedPdo, map_pdos
from ._protections import Protections, protect
from ._settings import Cia402Settings

# Of the rated force. It counts in thousandths: below this a limit has under 20 steps, and above it nears 16 bits.
_LEAST_FORCE, _MOST_FORCE = 0.02, 30
_SYNC_ID_BITS = 0x400007FF  # the id, and whether the drive sends the SYNC itself


@dataclass(frozen=True)
class DriveSetup:
    """How a drive has been set up."""

    mode: int
    watchdog: str
    commands: list[MappedPdo]
    replies: list[MappedPdo]
    force_step: float  # the force of one count, negative if it pushes the other way; 0 if there is no force
    most_offset: int  # counts of the force offset
    homing_speed: float
    homed_mask: int  # statusword bits that say "homed" in homing mode
    own: Protections
    host_holds: bool  # the host must keep the axis still until its brake has closed
    host_guards: tuple[str, ...]

    def maps(self, entry: DriveObject) -> bool:
        return any(entry in pdo.content for pdo in (*self.commands, *self.replies))

    @property
    def bits(self) -> int:
        """The most bit times that its PDOs take in a cycle."""
        return sum(frame_bits(struct.calcsize(pdo.layout)) for pdo in (*self.commands, *self.replies))

    @property
    def channels(self) -> str:
        """The mode and what goes with the positions, in words."""
        parts = {"force offset": self.most_offset, "velocity offset": self.maps(o.VELOCITY_OFFSET)}
        parts["actual force"] = self.maps(o.FORCE)
        listed = ", ".join(name if there else f"no {name}" for name, there in parts.items())
        return f"{o.STREAM_MODES[self.mode]} mode with {listed}"


def shortcomings(objects: ObjectAccess, settings: Cia402Settings) -> Iterator[str]:
    """What plainly rules the drive out. It only reads; `configure` may find more."""
    for entry in (o.CONTROL, o.STATUS, o.MODE, o.ACTIVE_MODE, o.POSITION):
        if not objects.has(entry):
            yield f"no {entry}, so it is no CiA 402 servo drive"
    modes = objects.find(o.MODES)
    if not _stream_modes(objects):
        yield _NO_STREAM + (f" (0x6502 is 0x{modes:X})" if modes else "")
    if settings.homing != "absolute" and modes and not modes & 1 << o.HOMING_MODE - 1:
        yield 'no homing mode; with an absolute encoder, set homing = "absolute"'
    if settings.force_offset and settings.gives("force_offset") and not objects.has(o.FORCE_OFFSET):
        yield f"no {o.FORCE_OFFSET}, so it cannot take a feed-forward force; set force_offset = false"
    yield from _watchdog.shortcomings(objects, settings)


_NO_STREAM = (
    "no cyclic synchronous position mode and no interpolated one, so it cannot follow a stream of positions"
)


def _target(mode: int) -> DriveObject:
    return o.TARGET if mode == o.CSP_MODE else o.SET_POINT


def _stream_modes(objects: ObjectAccess) -> list[int]:
    """The better first. A drive that does not list its modes may have any."""
    listed = objects.find(o.MODES) or -1
    return [mode for mode in o.STREAM_MODES if listed & 1 << mode - 1 and objects.has(_target(mode))]


def configure(objects: ObjectAccess, settings: Cia402Settings, host_id: int) -> DriveSetup:
    """Try every setting that a run will need, on a drive that is off and pre-operational. Raises if one fails."""
    objects.command(
        o.CONTROL, o.DISABLE_VOLTAGE
    )  # under another master's halt bit some drives keep their mode
    if settings.homing != "absolute":
        objects.write(o.MODE, o.HOMING_MODE)
    mode = next((mode for mode in _stream_modes(objects) if objects.try_write(o.MODE, mode)), None)
    if mode is None:
        raise objects.failure(f"the drive takes {_NO_STREAM}")
    watchdog = _watchdog.choose(objects, settings, host_id)
    _set_cycle(objects, settings, mode)
    for end in settings.travel_counts:
        objects.write(_target(mode), end)
    for offset in o.OFFSETS:  # one that was left over would move the axis as it is enabled
        objects.write_if_present(offset, 0)

    # The standard gives the offsets no meaning in interpolated mode, so there they must be asked for.
    cyclic = mode == o.CSP_MODE
    force = (
        settings.force_offset and (cyclic or settings.gives("force_offset")) and objects.has(o.FORCE_OFFSET)
    )
    velocity = (
        settings.wants_velocity_offset
        and (cyclic or settings.velocity_offset)
        and _speed_fits(objects, settings)
    )
    step = _force_step(objects, settings, needed=force)
    commands = [o.CONTROL, _target(mode), *[o.FORCE_OFFSET] * force, *[o.VELOCITY_OFFSET] * bool(velocity)]
    replies = [o.STATUS, o.POSITION, *[o.FORCE] * bool(step)]
    received = map_pdos(objects, settings.node_id, RECEIVE, commands)
    sent = map_pdos(objects, settings.node_id, TRANSMIT, replies)
    needed = [*commands[:2], *replies[:2]]
    needed += [o.FORCE_OFFSET] * (force and settings.gives("force_offset"))
    needed += [o.VELOCITY_OFFSET] * bool(settings.velocity_offset)
    if unmapped := [
        str(entry) for entry in needed if all(entry not in pdo.content for pdo in (*received, *sent))
    ]:
        raise objects.failure(f"cannot get {' and '.join(unmapped)} into a PDO that goes with every SYNC")

    most_offset = 0
    if force and any(o.FORCE_OFFSET in pdo.content for pdo in received):
        most_offset = _reach(
            objects,
            o.FORCE_OFFSET,
            int(settings.axis.force / abs(step * settings.force_offset_factor) + 1e-9),
        )
    own, maxon = protect(objects, settings, step), objects.find(o.VENDOR) == o.MAXON
    brake = settings.brake
    if brake and settings.gravity and maxon and not brake.managed:
        raise objects.failure(
            "an output of this drive does not close a brake on a fault; "
            "make it the drive's holding brake with the vendor's tool, and set brake.managed = true"
        )
    host_holds = bool(brake and (brake.managed or not own.holds))
    guards = {
        "following error": not own.window,
        "travel": not own.soft_limits or own.limit_shift,
        "force limit": not own.force_limit and any(o.FORCE in pdo.content for pdo in sent),
        "stop ramp": not own.ramp or host_holds,
        "brake": brake and not brake.managed,
    }
    return DriveSetup(
        mode=mode,
        watchdog=watchdog,
        commands=received,
        replies=sent,
        force_step=step,
        most_offset=most_offset,
        homing_speed=_set_homing(objects, settings),
        homed_mask=o.FOLLOWING | 1 << (settings.homed_bit or (15 if maxon else 12)),
        own=own,
        host_holds=host_holds,
        host_guards=tuple(name for name, on_host in guards.items() if on_host),
    )


def _reach(objects: ObjectAccess, offset: DriveObject, wanted: int) -> int:
    """How much of an offset the drive takes. It has no effect while the drive is off."""
    reach = objects.write_nearest(offset, wanted) or 0
    objects.write_if_present(offset, 0)
    return reach


def _speed_fits(objects: ObjectAccess, settings: Cia402Settings) -> bool:
    fastest = round(settings.axis.speed * abs(settings.counts) / settings.velocity_unit_counts_s) + 1
    return _reach(objects, o.VELOCITY_OFFSET, fastest) == fastest


def _force_step(objects: ObjectAccess, settings: Cia402Settings, needed: bool) -> float:
    """A thousandth of the rated force."""
    axis, key = settings.axis, settings.key
    rated = settings.value("rated_force_n")
    if rated is None:
        rated = (objects.find(o.RATED_FORCE) or 0) * settings.value("rated_force_unit_n", 1e-3)
    if not rated and needed:
        raise objects.failure(f"the drive gives no {o.RATED_FORCE}; set {key('rated_force_n')}")
    if rated and not _LEAST_FORCE <= axis.force / rated <= _MOST_FORCE:
        raise objects.failure(
            f"a rated force of {rated:g} {axis.force_units} does not go with {key('force_n')} = "
            f"{axis.force:g}; the force unit looks wrong: check {key('rated_force_unit_n')} and "
            f"{key('rated_force_n')}"
        )
    return float(rated) / 1000 * (-1 if settings.reverse != settings.reverse_force else 1)


def _set_cycle(objects: ObjectAccess, settings: Cia402Settings, mode: int) -> None:
    if (sync := objects.find(o.SYNC_ID)) is not None and sync & _SYNC_ID_BITS != o.SYNC:
        objects.write(o.SYNC_ID, o.SYNC)
    if objects.find(o.SYNC_COUNTER):
        objects.write_if_present(o.SYNC_PERIOD, 0)
        objects.write(o.SYNC_COUNTER, 0)
    if has_period := objects.has(o.PERIOD):
        objects.try_write(o.PERIOD_EXPONENT, -3)
        steps = settings.cycle_s / 10.0 ** (objects.find(o.PERIOD_EXPONENT) or -3)
        if abs(steps - round(steps)) > 1e-6:
            raise objects.failure(f"{o.PERIOD} cannot be set to cycle_s; choose another cycle_s")
        objects.write(o.PERIOD, round(steps))
    # Zero means that the drive does not time the SYNC. Some need the period all the same, to interpolate.
    if objects.find(o.SYNC_PERIOD) or not has_period or mode == o.INTERPOLATED_MODE:
        objects.try_write(o.SYNC_PERIOD, period := round(settings.cycle_s * 1e6))
        if objects.find(o.SYNC_PERIOD) not in (None, 0, period):
            raise objects.failure(f"{o.SYNC_PERIOD} cannot be set to cycle_s; choose another cycle_s")
    if mode == o.INTERPOLATED_MODE:
        objects.write_if_present(o.INTERPOLATION, 0)  # linear


def _set_homing(objects: ObjectAccess, settings: Cia402Settings) -> float:
    """Returns the speed of the search. The drive's own offset is zeroed: vendors disagree about its sign."""
    if settings.homing == "absolute":
        return settings.homing_speed
    unit = settings.velocity_unit_counts_s / abs(settings.counts)
    objects.write(o.HOMING_METHOD, settings.homing)
    objects.write_if_present(o.HOME_OFFSET, 0)
    wanted = max(1, round(settings.homing_speed / unit))
    search = objects.write_nearest(o.SEARCH_SPEED, wanted) or wanted
    creep = objects.write_nearest(o.CREEP_SPEED, max(1, round(wanted / 5))) or 0
    if max(search, creep) > wanted:
        raise objects.failure(
            f"{o.SEARCH_SPEED} stays above {settings.key('homing_speed_m_s')}; check its unit"
        )
    objects.write_nearest(o.HOMING_RAMP, settings.ramp_steps(settings.axis.acceleration / 4))
    return search * unit
