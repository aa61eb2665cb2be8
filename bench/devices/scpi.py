"""A bench power supply that speaks SCPI, over pyvisa."""

import math
import re
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator
from pyvisa import rname

from bench.clock import Clock
from bench.errors import DeviceError, RigUnavailable, SafetyStop, StopUnconfirmed
from bench.settings import Positive

from ._device import DeviceSettings, Finding, Identity, one_spelling
from ._link import TextLink, Wire
from ._scpi_dialects import DIALECTS, RANGES

_QUEUE_DEPTH = 32
_STOP_ATTEMPTS = 2
_RISE_POLL_S = 0.05
_SAG, _OVER_VOLTAGE = 0.9, 1.1  # of the set voltage, by default: clear of its ripple and of a meter's error
_CLEAR = "Find the cause, clear the trip at the front panel, then run `servobench clear`."
_WORDS = {"ON": 1.0, "YES": 1.0, "OFF": 0.0, "NO": 0.0}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(E[+-]?[0-9]{1,2})?")
_ERROR = re.compile(r'\s*([+-]?[0-9]{1,6})\s*,\s*"(.*)"\s*')


class ScpiSettings(DeviceSettings):
    """The table `[supply]` with `driver = "scpi"`."""

    role: ClassVar[str] = "supply"
    address_keys = ("resource",)

    resource: str = ""
    dialect: Literal[
        "keysight-e36300", "keysight-e363xa", "keysight-e3631a", "rigol-dp800", "rs-hmp", "rs-ngx"
    ]
    channel: Annotated[int, Field(ge=1, le=4)] = 1
    voltage_v: Positive
    current_a: Positive
    over_voltage_v: Positive | None = None  # 110 % of voltage_v
    over_current_trip: bool = False  # switch off at current_a, instead of limiting the current
    sag_v: Positive | None = None  # 90 % of voltage_v
    rise_s: Positive = 3.0
    timeout_s: Positive = 2.0

    @field_validator("resource")
    @classmethod
    def _is_a_resource(cls, resource: str) -> str:
        try:
            return resource and str(rname.parse_resource_name(resource.strip()))
        except ValueError:
            raise ValueError("not a VISA resource name, such as TCPIP::<host>::5025::SOCKET") from None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.over_voltage_v is not None and self.over_voltage_v <= self.voltage_v:
            raise ValueError("over_voltage_v must be above voltage_v")
        if self.sag_v is not None and self.sag_v >= self.voltage_v:
            raise ValueError("sag_v must be below voltage_v")
        dialect = DIALECTS[self.dialect]
        if "over-voltage level" not in dialect.headers and (self.over_voltage_v or self.over_current_trip):
            raise ValueError(
                f"a {self.dialect} has no protection; leave out over_voltage_v and over_current_trip"
            )
        if self.channel != 1 and not (dialect.select or dialect.channel_list):
            raise ValueError(f"channel must be 1, the only one of a {self.dialect}")
        return self

    def lock_name(self) -> str:
        """One lock for all channels, since they share the channel selection and the error queue."""
        parts = self.resource.lower().split("::")
        if parts[0].startswith("tcpip"):
            return f"tcpip {one_spelling(parts[1])} {parts[2] if parts[-1] == 'socket' else ''}".strip()
        return self.resource.lower()


def parse_value(reply: str) -> float:
    """A number, or 1 and 0 for the words that stand for them."""
    text = reply.strip().upper()
    if text in _WORDS:
        return _WORDS[text]
    if not _NUMBER.fullmatch(text) or abs(float(text)) > 9e37:  # SCPI's infinity and NaN are 9.9e37 and up
        raise ValueError(f"garbled reply {reply[:80]!r}, where a number belongs")
    return float(text)


def parse_error(reply: str) -> tuple[int, str]:
    """An entry of the error queue. Code 0 says that it is empty."""
    if not (match := _ERROR.fullmatch(reply)):
        raise ValueError(f"garbled reply {reply[:80]!r}, where an entry of the error queue belongs")
    return int(match[1]), match[2]


def _agree(actual: float, wanted: float) -> bool:
    """Equal, but for the resolution of a supply's settings."""
    return math.isclose(actual, wanted, rel_tol=2e-3, abs_tol=6e-3)


class ScpiSupply:
    """A bench supply that speaks SCPI: `driver = "scpi"`. `start` switches it on, and `stop` off.

    Every setting is read back. A trip is reported and never cleared. docs/supply.md has the keys.
    """

    Settings = ScpiSettings

    def __init__(self, name: str, settings: ScpiSettings, clock: Clock) -> None:
        self.name = name
        self.settings = settings
        self.clock = clock
        self._dialect = DIALECTS[settings.dialect]
        self._wire = Wire(name, settings.timeout_s, clock)
        self._link = TextLink(self._wire, settings.resource, "\n")
        self._sag = settings.sag_v or _SAG * settings.voltage_v
        self._in_step = False  # every query so far has had its reply
        self._live = False  # this driver may have switched the output on
        self._found: dict[str, float] = {}
        self._found_range = ""
        self._model = ""

    def open(self) -> Identity:
        """Connect and identify, or raise `RigUnavailable`. Nothing is powered, moved or reset."""
        maker, self._model, serial, firmware = self._connect()
        return Identity(f"{maker} {self._model}", serial, firmware, stand_in="stand-in" in maker.lower())

    def _connect(self) -> list[str]:
        self._link.open()
        self._link.send("*CLS", "*IDN?")
        reply = self._link.read(self._wire.deadline())
        if len(fields := [field.strip() for field in reply.split(",", 3)]) != 4:
            raise self._link.fail(f"{reply[:80]!r} is not an instrument's reply to *IDN?")
        self._in_step = True
        return fields

    def _query(self, *commands: str) -> str:
        if not (self._in_step and self._link.is_open):
            self._connect()  # on the old link, a late reply would answer this query
        self._in_step = False
        # The front panel and other clients change the selected channel, so it is named each time.
        select = [f"INST:NSEL {self.settings.channel}"] if self._dialect.select else []
        self._link.send(*select, *commands)
        reply = self._link.read(self._wire.deadline())
        self._in_step = True
        return reply

    def _command(self, what: str, *value: str) -> str:
        """The command that sets `what` to a value, or without one the query for it."""
        dialect, channel = self._dialect, self.settings.channel
        header = dialect.headers[what]
        first = [f"CH{channel}"] if header.startswith(dialect.named) else []
        last = [f"(@{channel})"] if dialect.channel_list else []
        return f"{header}{'' if value else '?'} {','.join([*first, *value, *last])}".rstrip()

    def _get(self, what: str) -> float:
        return self._value(self._command(what))

    def _value(self, query: str) -> float:
        try:
            return parse_value(self._query(query))
        except ValueError as error:
            raise self._link.fail(str(error)) from None

    def _set(self, what: str, value: float) -> None:
        switch = what.endswith(("output", "protection"))
        command = self._command(what, ("ON" if value else "OFF") if switch else f"{value:.6g}")
        self._send(what, command)
        if not _agree(actual := self._get(what), value):
            raise self._wire.error(f"the {what} was set to {value:g} and reads back as {actual:g}")

    def _send(self, what: str, command: str) -> None:
        """Send a command, and raise what the error queue says of it."""
        refusals: list[str] = []
        reply = self._query("*CLS", command, "SYST:ERR?")
        try:
            while (entry := parse_error(reply))[0] and len(refusals) < _QUEUE_DEPTH:
                refusals.append("{} {}".format(*entry))
                reply = self._query("SYST:ERR?")
        except ValueError as error:
            raise self._link.fail(str(error)) from None
        if refusals:
            raise self._wire.error(
                f"the {what} was refused ({command}): {'; '.join(dict.fromkeys(refusals))}"
            )

    def _fitting_ranges(self) -> list[str]:
        """The model's output ranges that give both the voltage and the current."""
        s, ranges = self.settings, RANGES.get(self._model, {})
        return [
            name
            for name, (volts, amperes) in ranges.items()
            if s.voltage_v <= volts and s.current_a <= amperes
        ]

    def _range(self) -> str:
        return self._query("VOLT:RANG?").strip().strip('"').upper()

    def _set_range(self, name: str) -> None:
        self._send("range", f"VOLT:RANG {name}")
        if (actual := self._range()) != name:
            raise self._wire.error(f"the range was set to {name} and reads back as {actual[:80]!r}")

    def _choose_range(self) -> None:
        """Change the range only if it must be. That cuts the settings down, so they are noted first."""
        if (fitting := self._fitting_ranges()) and (present := self._range()) not in fitting:
            if present not in RANGES[self._model]:
                raise self._link.fail(f"garbled reply {present[:80]!r}, where an output range belongs")
            for what in ("voltage", "current limit"):
                self._found.setdefault(what, self._get(what))
            self._found_range = self._found_range or present
            self._set_range(fitting[0])

    def _trip(self) -> str:
        kinds = [what for what in self._dialect.headers if what.endswith("trip") and self._get(what)]
        return f"the output has tripped ({', '.join(kinds)})" if kinds else ""

    def _wanted(self) -> dict[str, float]:
        settings = self.settings
        values = {
            "voltage": settings.voltage_v,
            "current limit": settings.current_a,
            "over-voltage level": settings.over_voltage_v or _OVER_VOLTAGE * settings.voltage_v,
            "over-voltage protection": 1.0,
            # Just under the limit, which the current never passes.
            "over-current level": 0.98 * settings.current_a,
            "over-current protection": float(settings.over_current_trip),
        }
        return {what: value for what, value in values.items() if what in self._dialect.headers}

    def start(self) -> None:
        """Set the limits, switch on, and wait for the voltage."""
        for finding in self._inspect():
            if finding.level == "problem":
                raise RigUnavailable(self.name, f"{finding.text}. {finding.advice}")
        self._live = True
        # An output already at the right voltage stays on: its drive may be holding a load.
        if self._get("output") and not _agree(self._get("voltage"), self.settings.voltage_v):
            self._set("output", 0)
        self._choose_range()
        for what, value in self._wanted().items():
            self._found.setdefault(what, self._get(what))
            self._set(what, value)
        self._set("output", 1)
        if "master output" in self._dialect.headers:
            if not self._get("master output"):
                self._found["master output"] = 0
            self._set("master output", 1)
        deadline = self.clock.now() + self.settings.rise_s
        while self.voltage() < self._sag and self.clock.now() < deadline:
            self.clock.sleep(_RISE_POLL_S)
        self._wire.failure = SafetyStop
        self.check()

    def voltage(self) -> float:
        """The measured output, in volts."""
        return self._get("measured voltage")

    def current(self) -> float:
        """The measured output, in amperes."""
        return self._get("measured current")

    def check(self) -> None:
        """Raise `SafetyStop` if the output has tripped, sagged or been switched off."""
        if trip := self._trip():
            raise SafetyStop(self.name, trip)
        if not self._get("output"):
            raise SafetyStop(self.name, "the output is off: it has tripped, or somebody switched it off")
        if (voltage := self.voltage()) < self._sag:
            text = f"{voltage:.1f} V at {self.current():.2f} A, under sag_v = {self._sag:g}"
            raise SafetyStop(self.name, f"the DC link has sagged to {text}")

    def stop(self) -> None:
        """Switch off and read that back. An output that this driver never touched is left alone."""
        cause = ""
        for _ in range(_STOP_ATTEMPTS if self._live else 0):
            try:
                self._set("output", 0)
            except DeviceError as error:
                cause = error.cause
                self._link.close()
            else:
                self._live = False
                return
        if cause:
            raise StopUnconfirmed(self.name, f"the output may still be on: {cause}")

    def close(self) -> None:
        """Restore changed settings, if the output is confirmed off, and disconnect."""
        try:
            self.stop()  # first: the voltage that was found may be more than the drive can take
            if self._found_range:
                self._set_range(self._found_range)
            for what, value in self._found.items():
                self._set(what, value)
        finally:
            self._found, self._found_range, self._live = {}, "", False
            self._link.close()

    def reset_fault(self) -> None:
        """Clearing a trip brings the output back on some supplies, so it is left to a person."""
        if trip := self._trip():
            raise RigUnavailable(self.name, f"{trip}. {_CLEAR}")

    def diagnose(self) -> list[Finding]:
        """What `servobench doctor` says of the open device. Nothing moves."""
        return list(self._inspect())

    def _inspect(self) -> Iterator[Finding]:
        chosen = self.settings.dialect
        fitting = [name for name, dialect in DIALECTS.items() if re.match(dialect.models, self._model)]
        if chosen in fitting:
            yield Finding("ok", "dialect", f"{self._model} speaks {chosen}")
        elif fitting:
            text = f"{self._model} does not speak {chosen}"
            yield Finding("problem", "dialect", text, f'Set dialect = "{fitting[0]}".')
            return
        else:
            advice = "Compare the dialect's commands with the supply's manual."
            yield Finding("warning", "dialect", f"{self._model} is not known to speak {chosen}", advice)
        if self._dialect.select and self._value("INST:NSEL?") != self.settings.channel:
            text = f"{self._model} has no channel {self.settings.channel}"
            yield Finding("problem", "channel", text, "Correct `channel`.")
            return
        if self._model in RANGES and not self._fitting_ranges():
            offers = " or ".join("{:g} V at {:g} A".format(*most) for most in RANGES[self._model].values())
            text = f"the {self._model} gives at most {offers}"
            yield Finding("problem", "range", text, "Lower voltage_v or current_a.")
        if trip := self._trip():
            yield Finding("problem", "protection", trip, _CLEAR)
        elif "over-voltage level" in self._dialect.headers:
            yield Finding("ok", "protection", "nothing has tripped")
        else:
            advice = "Make sure that a braking motor cannot raise the DC link too far."
            yield Finding("warning", "protection", "this supply has no over-voltage protection", advice)
        if self._live:
            yield Finding("ok", "output", f"{self.voltage():.1f} V and {self.current():.2f} A")
        elif self._get("output"):
            advice = "Make sure that nothing depends on it: a run ends by switching it off."
            yield Finding("warning", "output", f"the output is on, at {self.voltage():.1f} V", advice)
        else:
            yield Finding("ok", "output", "the output is off")

    def traffic(self) -> list[str]:
        """The last messages on the wire, one a line, for the record of a failed test."""
        return self._wire.traffic()
