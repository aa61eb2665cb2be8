"""What `servobench doctor` finds out about a drive. It only reads."""

from collections.abc import Iterator

import numpy as np

from bench.errors import DeviceError, InputError

from .._device import Finding
from . import _objects as o
from . import _setup
from ._cycle import LATE_REPLY, LATE_SYNC
from ._device_file import judge_device_file
from ._link import Link
from ._objects import State
from ._power import require_brake
from ._settings import Cia402Settings

_TIMING_S = 1.0
_MOST_LATE = 0.01


def findings(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    for check in (_identity, _state, _modes, _units, _limits, _watchdog, _brake, _bus, _timing, _file):
        try:
            yield from check(link, settings)
        except (DeviceError, InputError) as error:
            cause, _, advice = getattr(error, "cause", str(error)).partition("; ")
            yield Finding("problem", check.__name__[1:], cause, advice or "correct it, then run doctor again")


def _identity(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    profile = link.read(o.DEVICE_TYPE) & 0xFFFF
    if profile != 402:
        text = f"node {link.node} has device profile {profile}, not 402"
        yield Finding("warning", "identity", text, "check that node_id is the drive's")
    if gains := dict(_setup.tuning(link, settings)):
        yield Finding("ok", "tuning", f"commissioning is tied to {len(gains)} gains")
    else:
        advice = "list the objects of the drive's gains in tuning_objects"
        yield Finding("warning", "tuning", "no gains were read, so retuning would go unnoticed", advice)


def _state(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    state = State.of(link.read(o.STATUS))
    if state.faulted:
        error = o.error_text(link.find(o.ERROR_CODE) or 0)
        yield Finding("problem", "state", f"fault, {error}", "find the cause, then run `servobench clear`")
    elif not state.unpowered:
        yield Finding(
            "problem", "state", f'energised ("{state}")', "stop the program that is using the drive"
        )
    else:
        yield Finding("ok", "state", str(state))


def _modes(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    lacks = list(_setup.live_shortcomings(link, settings))
    for lack in lacks:
        text, _, advice = lack.partition("; ")
        yield Finding("problem", "modes", text, advice or "use a drive or a firmware that has it")
    if not lacks:
        yield Finding("ok", "modes", "cyclic synchronous position with a force offset")


def _units(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    axis, step = settings.axis, abs(_setup.force_step(link, settings))
    count = f"{1 / abs(settings.counts):.3g} {axis.position_units}"
    yield Finding(
        "ok", "units", f"one count is {count}; the rated force is {1000 * step:.4g} {axis.force_units}"
    )


def _limits(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    axis, unit = settings.axis, settings.axis.position_units
    stop = axis.speed**2 / (2 * settings.quick_stop)
    text = f"following error {settings.following_error:.3g} {unit}; a stop from full speed takes {stop:.3g} {unit}"
    if stop > (axis.upper - axis.lower) / 2:
        advice = f"lower {settings.key('speed_m_s')} or raise {settings.key('quick_stop_m_s2')}"
        yield Finding("warning", "limits", f"{text}, over half the travel", advice)
    else:
        yield Finding("ok", "limits", text)
    if link.find(o.FORCE_LIMIT) is None:
        text = f"no {o.FORCE_LIMIT}, so {settings.key('force_n')} limits only the feed-forward"
        yield Finding("warning", "limits", text, "limit the current with the vendor's tool")


def _watchdog(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    if settings.watchdog == "none":
        text = "none: the drive stays energised if this computer hangs"
        yield Finding(
            "warning", "watchdog", text, 'set watchdog = "heartbeat" or "guarding" if the drive has one'
        )
    elif lack := next(_setup.watchdog_shortcomings(link, settings), ""):
        raise link.failure(lack)
    elif link.find(o.LOST_HOST_OPTION) is None:
        text = f"no {o.LOST_HOST_OPTION}, so the drive decides what an expired watchdog does"
        yield Finding("warning", "watchdog", text, "make it stop the axis, with the vendor's tool")
    else:
        yield Finding("ok", "watchdog", f"{settings.watchdog}: quick stop after {settings.watchdog_s:g} s")


def _brake(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    require_brake(link, settings)
    if settings.gravity:
        yield Finding("ok", "brake", "reports closed")


def _bus(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    text = f"the cycle takes up to {settings.bus_load:.0%} of {settings.bitrate_hz / 1e3:g} kbit/s"
    if link.error_frames:
        advice = "check bitrate_hz, and the 120 ohm resistor at each end of the bus"
        yield Finding("problem", "bus load", f"{link.error_frames} error frames", advice)
    elif settings.bus_load > 0.5:
        yield Finding("warning", "bus load", text, "raise bitrate_hz or cycle_s")
    else:
        yield Finding("ok", "bus load", text)


def _timing(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    """Rehearse the cycle with reads of the position, which take about as long and command nothing."""
    clock, cycle = link.clock, settings.cycle_s
    woke, answered = [], []
    end = clock.now() + _TIMING_S
    while (due := clock.now() + cycle) < end:
        clock.sleep_until(due)
        woke.append(clock.now() - due)
        link.read(o.POSITION)
        answered.append(clock.now() - due)
    late = np.mean((np.array(woke) > LATE_SYNC * cycle) | (np.array(answered) > LATE_REPLY * cycle))
    text = (
        f"{late:.1%} of {len(woke)} cycles late; woke up to {max(woke) * 1e3:.2f} ms late, "
        f"answered in {np.median(answered) * 1e3:.2f} ms"
    )
    if late > _MOST_LATE:
        level = "problem" if late > 0.5 else "warning"
        yield Finding(level, "host timing", text, "raise cycle_s, or close other programs")  # type: ignore[arg-type]
    else:
        yield Finding("ok", "host timing", text)


def _file(link: Link, settings: Cia402Settings) -> Iterator[Finding]:
    if not settings.device_file:
        return
    verdict = judge_device_file(settings.device_file)
    if verdict.will_do:
        yield Finding("ok", "device file", "; ".join([f"{verdict.product} will do", *verdict.notes]))
    for lack in verdict.lacks:
        advice = "use another drive, or the file of this drive's firmware"
        yield Finding("problem", "device file", f"{verdict.product}: {lack}", advice)
