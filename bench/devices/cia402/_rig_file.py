"""Rig files from a vendor's device file: one to fill in for the drive, its twin, and a rehearsal that runs as it is."""

from pathlib import Path

import tomli_w

from bench.device_files import DeviceFile
from bench.errors import RigUnavailable

from ..canbus import FULL_LOAD, HARDWARE_CYCLE_S, frame_bits
from . import _objects as o
from ._device_file import can_home, rehearse_file
from ._setup import DriveSetup

_SLOW_CYCLE_S = 0.01
_HERE = (37, 35)  # homing methods that move nothing, the newer first
_SWITCH = 17  # the negative limit switch, which the simulated motor has
_SUPPORTED_METHODS, _VELOCITY_UNIT, _RPM = 0x60E3, 0x60A9, 0x00B44700
_GAINS = {o.MAXON: 0x30A1, 0x26C: 0x3210}  # the position loop's record, by vendor id: maxon and Nanotec

_RIG = """\
# {verdict}
#
# Fill in the address, the units and the limits: take the # off each such line and give it a value.
# On a rotary axis use the names in brackets. Then try it on stand-ins, with `servobench run --rig twin.toml`,
# and look at the drive itself with `servobench doctor --rig rig.toml`.

[drive]
driver = "cia402"
{from_file}
gravity = false  # true if the axis would fall when switched off; it then needs a [drive.brake] table
{homing}

# The address.
interface = ""  # python-can's name: "socketcan", "pcan", "gs_usb", "slcan", ...
channel = ""
node_id = 1

# The units, as the drive is set up.
# counts_per_m =  # (counts_per_rad)
{units}

# The limits. Start low.
# min_m =  # (min_rad)
# max_m =  # (max_rad)
# speed_m_s =  # (speed_rad_s)
# acceleration_m_s2 =  # (acceleration_rad_s2)
# force_n =  # (torque_nm)

[operator]
driver = "console"

# A run fails until it has a bound to meet. `servobench baseline --rig rig.toml` proposes all of them.
[bounds]
# rms_tracking_error = {{ upper_um = 10 }}  # (upper_urad)
"""
_REHEARSAL = """\
# The simulated reference motor behind a stand-in that has your drive's objects, and no others.
extends = "sim-motor"

[drive]
{drive}
[plant.drive]
{plant}"""
_TWIN = """\
# rig.toml, once it is filled in, with stand-ins in place of the drive and the motor. It reaches no hardware.
extends = "rig.toml"

[plant]
"""


def rig_files(device_file: Path, name_in_rig: str) -> dict[str, str]:
    """The text of each file, by name. They call the device file `name_in_rig`. Raises if the drive will not do."""
    verdict, described, setup = rehearse_file(device_file)
    if setup is None:
        raise RigUnavailable(verdict.product, f"will not do: {'; '.join(verdict.lacks)}")
    named = {"device_file": name_in_rig}
    on_switch = _takes_method(described, _SWITCH)
    homing = {} if on_switch else {"homing": "absolute", "home_offset_m": 0.0}
    rated = {} if (o.RATED_FORCE.index, 0) in described.objects else {"rated_force_n": 500.0}
    rig = _RIG.format(
        verdict="\n# ".join("".join(filter(str.isprintable, line)) for line in str(verdict).split("\n")),
        from_file=tomli_w.dumps(named | _from_file(described, setup)).rstrip(),
        homing=_homing(described),
        units="\n".join(_units(described, setup)),
    )
    rehearsal = _REHEARSAL.format(
        drive=tomli_w.dumps(named | homing | rated | _tuning_objects(described)),
        plant=tomli_w.dumps(named | {"absolute": not on_switch}),
    )
    return {"rig.toml": rig, "rehearsal.toml": rehearsal, "twin.toml": _TWIN}


def _from_file(described: DeviceFile, setup: DriveSetup) -> dict[str, object]:
    bitrate = max((rate for rate in described.bitrates_hz if rate <= 1_000_000), default=1_000_000)
    # maxon advises 10 ms, and interpolated mode was made for such cycles.
    slow = described.vendor_id == o.MAXON or setup.mode == o.INTERPOLATED_MODE
    tight = (setup.bits + frame_bits(0)) / HARDWARE_CYCLE_S > FULL_LOAD / 2 * bitrate
    keys: dict[str, object] = {
        "bitrate_hz": bitrate,
        "cycle_s": _SLOW_CYCLE_S if slow or tight else HARDWARE_CYCLE_S,
    }
    if not setup.most_offset:
        keys["force_offset"] = False
    return keys | _tuning_objects(described)


def _tuning_objects(described: DeviceFile) -> dict[str, object]:
    gains = _GAINS.get(described.vendor_id, 0)
    return {"tuning_objects": [f"{gains:X}"]} if (gains, 0) in described.objects else {}


def _takes_method(described: DeviceFile, method: int) -> bool:
    if not can_home(described):
        return False
    choice = described.objects[o.HOMING_METHOD.index, 0]
    listed = {
        one.value for (index, sub), one in described.objects.items() if index == _SUPPORTED_METHODS and sub
    }
    in_range = (choice.low or 0) <= method <= (method if choice.high is None else choice.high)
    return (choice.writable or choice.value == method) and in_range and (method in listed or not any(listed))


def _homing(described: DeviceFile) -> str:
    """Never a method that moves: the file cannot tell whether the axis has the switch."""
    methods = [method for method in _HERE if _takes_method(described, method)]
    if not methods:
        return 'homing = "absolute"  # zero is the zero of the drive\'s own counter'
    preferred = described.value(o.HOMING_METHOD.index)
    method = preferred if preferred in methods else methods[-1]
    return f"homing = {method}  # zero is where it stands when first homed; 17 and 18 seek a limit switch"


def _units(described: DeviceFile, setup: DriveSetup) -> list[str]:
    in_rpm = described.value(_VELOCITY_UNIT) == _RPM
    speed = "the file says rpm: counts a turn / 60" if in_rpm else "1 if the drive counts speed in counts/s"
    lines = [
        f"# velocity_unit_counts_s =  # {speed}",
        "# acceleration_unit_counts_s2 =  # likewise, per second",
    ]
    if not (setup.most_offset or setup.maps(o.FORCE)):
        return lines
    if described.value(o.RATED_FORCE.index):
        unit = "1e-6 on an EPOS4" if described.vendor_id == o.MAXON else "0.001 by the standard"
        return [*lines, f"# rated_force_unit_n =  # (rated_torque_unit_nm) the unit of 0x6076: {unit}"]
    return [*lines, "# rated_force_n =  # (rated_torque_nm) the force of 1000 counts, unless 0x6076 gives it"]
