"""The objects, states and codes of CiA 301 and 402 that the driver uses."""

import struct
from enum import Enum
from typing import NamedTuple


class DriveObject(NamedTuple):
    """An entry of the object dictionary, with its type as a `struct` code."""

    index: int  # type: ignore[assignment]
    sub: int
    code: str = "I"
    name: str = "object"

    def __str__(self) -> str:
        return f"{self.name} (0x{self.index:04X}{f':{self.sub}' if self.sub else ''})"

    @property
    def size(self) -> int:
        """In bytes."""
        return struct.calcsize(self.code)

    @classmethod
    def parse(cls, text: str, name: str = "object") -> "DriveObject":
        """From the hexadecimal `60FE:1` of a rig file."""
        index, _, sub = text.partition(":")
        return cls(int(index, 16), int(sub or "0", 16), name=name)


DEVICE_TYPE = DriveObject(0x1000, 0, "I", "device type")
ERROR_REGISTER = DriveObject(0x1001, 0, "B", "error register")
SYNC_ID = DriveObject(0x1005, 0, "I", "SYNC id")
SYNC_PERIOD = DriveObject(0x1006, 0, "I", "SYNC period")
DEVICE_NAME = DriveObject(0x1008, 0, name="device name")
SOFTWARE = DriveObject(0x100A, 0, name="software version")
GUARD_TIME = DriveObject(0x100C, 0, "H", "guard time")
LIFE_FACTOR = DriveObject(0x100D, 0, "B", "life time factor")
HEARTBEAT_CONSUMER = DriveObject(0x1016, 1, "I", "heartbeat consumer")
HEARTBEAT_PRODUCER = DriveObject(0x1017, 0, "H", "heartbeat producer")
VENDOR, PRODUCT, REVISION, SERIAL = (DriveObject(0x1018, sub, "I", "identity") for sub in (1, 2, 3, 4))
SYNC_COUNTER = DriveObject(0x1019, 0, "B", "SYNC counter")
LOST_HOST_OPTION = DriveObject(0x6007, 0, "h", "abort connection option")
ERROR_CODE = DriveObject(0x603F, 0, "H", "error code")
CONTROL = DriveObject(0x6040, 0, "H", "controlword")
STATUS = DriveObject(0x6041, 0, "H", "statusword")
QUICK_STOP_OPTION = DriveObject(0x605A, 0, "h", "quick stop option")
MODE = DriveObject(0x6060, 0, "b", "mode of operation")
ACTIVE_MODE = DriveObject(0x6061, 0, "b", "mode display")
POSITION = DriveObject(0x6064, 0, "i", "actual position")
ERROR_WINDOW = DriveObject(0x6065, 0, "I", "following error window")
ERROR_TIME = DriveObject(0x6066, 0, "H", "following error time")
FORCE_LIMIT = DriveObject(0x6072, 0, "H", "force limit")
RATED_FORCE = DriveObject(0x6076, 0, "I", "rated force")
FORCE = DriveObject(0x6077, 0, "h", "actual force")
TARGET = DriveObject(0x607A, 0, "i", "target position")
HOME_OFFSET = DriveObject(0x607C, 0, "i", "home offset")
SOFT_MIN, SOFT_MAX = (DriveObject(0x607D, sub, "i", "soft limit") for sub in (1, 2))
QUICK_STOP_RAMP = DriveObject(0x6085, 0, "I", "quick stop deceleration")
HOMING_METHOD = DriveObject(0x6098, 0, "b", "homing method")
SEARCH_SPEED, CREEP_SPEED = (DriveObject(0x6099, sub, "I", "homing speed") for sub in (1, 2))
HOMING_RAMP = DriveObject(0x609A, 0, "I", "homing acceleration")
POSITION_OFFSET = DriveObject(0x60B0, 0, "i", "position offset")
VELOCITY_OFFSET = DriveObject(0x60B1, 0, "i", "velocity offset")
FORCE_OFFSET = DriveObject(0x60B2, 0, "h", "force offset")
INTERPOLATION = DriveObject(0x60C0, 0, "h", "kind of interpolation")
SET_POINT = DriveObject(0x60C1, 1, "i", "interpolation set-point")
PERIOD = DriveObject(0x60C2, 1, "B", "interpolation period")
PERIOD_EXPONENT = DriveObject(0x60C2, 2, "b", "interpolation period")
BUFFER_ENABLE = DriveObject(0x60C4, 6, "B", "interpolation buffer")
MODES = DriveObject(0x6502, 0, "I", "supported modes")

OFFSETS = (POSITION_OFFSET, VELOCITY_OFFSET, FORCE_OFFSET)  # each adds to its target

# Frame ids. All but the first two have the node id added.
NMT, SYNC, EMCY, REPLY, COMMAND = 0x000, 0x080, 0x080, 0x180, 0x200
SDO_REPLY, SDO_REQUEST, HEARTBEAT = 0x580, 0x600, 0x700
NMT_START, NMT_PRE_OPERATIONAL, NMT_RESET_COMMUNICATION = 0x01, 0x80, 0x82
MAXON = 0xFB  # a vendor id

HOMING_MODE, INTERPOLATED_MODE, CSP_MODE = 6, 7, 8
STREAM_MODES = {CSP_MODE: "cyclic synchronous position", INTERPOLATED_MODE: "interpolated position"}
DISABLE_VOLTAGE, QUICK_STOP, SHUTDOWN, SWITCH_ON, ENABLE, FAULT_RESET = 0x00, 0x02, 0x06, 0x07, 0x0F, 0x80
START = 0x10  # starts homing, or the interpolation
# Statusword bits. The last two mean "homed" and "homing failed" in homing mode.
TARGET_REACHED, INTERNAL_LIMIT, FOLLOWING, FOLLOWING_ERROR = 0x0400, 0x0800, 0x1000, 0x2000
INT32 = 2**31 - 1


class State(Enum):
    """A state of the power stage: the statusword's mask and value."""

    NOT_READY = (0x4F, 0x00)
    SWITCH_ON_DISABLED = (0x4F, 0x40)
    READY_TO_SWITCH_ON = (0x6F, 0x21)
    SWITCHED_ON = (0x6F, 0x23)
    OPERATION_ENABLED = (0x6F, 0x27)
    QUICK_STOP_ACTIVE = (0x6F, 0x07)
    FAULT_REACTION = (0x4F, 0x0F)
    FAULT = (0x4F, 0x08)
    UNDEFINED = (0x00, 0x00)  # matches any statusword, so it stays last

    @classmethod
    def of(cls, status: int) -> "State":
        return next(state for state in cls if status & state.value[0] == state.value[1])

    @property
    def unpowered(self) -> bool:
        return self in (State.NOT_READY, State.SWITCH_ON_DISABLED, State.READY_TO_SWITCH_ON, State.FAULT)

    @property
    def faulted(self) -> bool:
        return self in (State.FAULT, State.FAULT_REACTION)

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


_ERRORS = {
    0x2310: "sustained over-current",
    0x2320: "short circuit",
    0x3210: "DC link over-voltage",
    0x3220: "DC link under-voltage: the supply sagged, tripped or is off",
    0x4210: "over-temperature",
    0x4310: "over-temperature",
    0x6320: "parameter error",
    0x7121: "motor blocked",
    0x7122: "commutation error",
    0x7305: "encoder fault",
    0x7320: "position sensor fault",
    0x8110: "CAN overrun",
    0x8120: "CAN error passive",
    0x8130: "the watchdog expired: the host fell silent",
    0x8140: "recovered from bus-off",
    0x8210: "wrong PDO length",
    0x8220: "PDO too long",
    0x8240: "wrong SYNC length",
    0x8250: "the drive missed a cycle: raise cycle_s, or give the bench a quieter computer",
    0x8611: "following error",
    0x8612: "limit switch or reference limit",
    0x8700: "lost synchronisation",
}


def error_text(code: int) -> str:
    return f"error 0x{code:04X} ({_ERRORS.get(code, 'see the manual of the drive')})"
