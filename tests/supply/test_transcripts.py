"""The bytes of each SCPI dialect, pinned at both ends."""

import math
from contextlib import suppress

import pytest
from dialogue import device_playing, garbled, play_client, requests
from hypothesis import given
from hypothesis import strategies as st
from wired import bring_up, make_driver, wired_supply

from bench.devices.scpi import parse_error, parse_value
from bench.errors import DeviceError
from sim_plants._clock import VirtualClock

# For each dialect: the model, the line that selects channel 1, and the commands of a start at 24 V and 3 A.
# A setting is (query, value found, command, value read back).
KEYSIGHT = "{:+.8E}".format
DIALECTS = {
    "keysight-e36300": (
        "E36312A",
        "",
        {
            "trips": [("VOLT:PROT:TRIP? (@1)", "0"), ("CURR:PROT:TRIP? (@1)", "0")],
            "output": ("OUTP? (@1)", "OUTP OFF,(@1)", "0", "OUTP ON,(@1)", "1"),
            "settings": [
                ("VOLT? (@1)", KEYSIGHT(5), "VOLT 24,(@1)", KEYSIGHT(24)),
                ("CURR? (@1)", KEYSIGHT(1), "CURR 3,(@1)", KEYSIGHT(3)),
                ("VOLT:PROT? (@1)", KEYSIGHT(33), "VOLT:PROT 26.4,(@1)", KEYSIGHT(26.4)),
                ("CURR:PROT:STAT? (@1)", "0", "CURR:PROT:STAT OFF,(@1)", "0"),
            ],
            "measure": ("MEAS:VOLT? (@1)", KEYSIGHT(24)),
        },
    ),
    "rigol-dp800": (
        "DP832",
        "INST:NSEL 1\n",
        {
            "trips": [(":OUTP:OVP:QUES? CH1", "NO"), (":OUTP:OCP:QUES? CH1", "NO")],
            "output": (":OUTP? CH1", ":OUTP CH1,OFF", "OFF", ":OUTP CH1,ON", "ON"),
            "settings": [
                (":SOUR:VOLT?", "5.000", ":SOUR:VOLT 24", "24.000"),
                (":SOUR:CURR?", "1.000", ":SOUR:CURR 3", "3.000"),
                (":OUTP:OVP:VAL? CH1", "33.000", ":OUTP:OVP:VAL CH1,26.4", "26.400"),
                (":OUTP:OVP? CH1", "ON", ":OUTP:OVP CH1,ON", "ON"),
                (":OUTP:OCP:VAL? CH1", "3.300", ":OUTP:OCP:VAL CH1,2.94", "2.940"),
                (":OUTP:OCP? CH1", "OFF", ":OUTP:OCP CH1,OFF", "OFF"),
            ],
            "measure": (":MEAS:VOLT?", "24.000"),
        },
    ),
    "rs-hmp": (
        "HMP4040",
        "INST:NSEL 1\n",
        {
            "trips": [("VOLT:PROT:TRIP?", "0"), ("FUSE:TRIP?", "0")],
            "output": ("OUTP:SEL?", "OUTP:SEL OFF", "0", "OUTP:SEL ON", "1"),
            "settings": [
                ("VOLT?", "5.000", "VOLT 24", "24.000"),
                ("CURR?", "1.000", "CURR 3", "3.000"),
                ("VOLT:PROT:LEV?", "33.000", "VOLT:PROT:LEV 26.4", "26.400"),
                ("FUSE?", "0", "FUSE OFF", "0"),
            ],
            "measure": ("MEAS:VOLT?", "24.000"),
        },
    ),
}


def transcript(dialect):
    """Open, start and stop."""
    model, select, words = DIALECTS[dialect]
    output, switch_off, off, switch_on, on = words["output"]

    def confirmed(command, query, value):
        return [(f"*CLS\n{command}\nSYST:ERR?", '+0,"No error"'), (query, value)]

    turns = [("INST:NSEL?", "1")] if select else []
    turns += [*words["trips"], (output, off), (output, off)]
    for query, found, command, value in words["settings"]:
        turns += [(query, found), *confirmed(command, query, value)]
    turns += confirmed(switch_on, output, on)
    if dialect == "rs-hmp":
        turns += [("OUTP:GEN?", "0"), *confirmed("OUTP:GEN ON", "OUTP:GEN?", "1")]
    turns += [
        words["measure"],
        *words["trips"],
        (output, on),
        words["measure"],
        *confirmed(switch_off, output, off),
    ]
    greeting = (b"*CLS\n*IDN?\n", f"servobench stand-in,{model},SIM-0001,1.0\n".encode())
    return [greeting, *((f"{select}{sent}\n".encode(), f"{reply}\n".encode()) for sent, reply in turns)]


def start_and_stop(dialect, port, timeout=5):
    table = {"driver": "scpi", "dialect": dialect, "voltage_v": 24, "current_a": 3, "timeout_s": timeout}
    supply = make_driver("supply", table | {"resource": f"TCPIP::127.0.0.1::{port}::SOCKET"}, VirtualClock())
    try:
        bring_up(supply).stop()
    finally:
        supply._link.close()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_stand_in_keeps_to_the_transcript(dialect):
    with wired_supply(dialect) as (supply, world):
        play_client(transcript(dialect), int(supply.settings.resource.split("::")[2]), world.clock)


@pytest.mark.parametrize("piece", [None, 1, 5])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_driver_keeps_to_the_transcript_however_replies_are_split(dialect, piece):
    with device_playing(transcript(dialect), piece) as (port, heard):
        start_and_stop(dialect, port)
    assert heard == requests(transcript(dialect))


def test_the_stand_ins_error_queue_is_first_in_first_out_and_overflows():
    asked = [b'-109,"Missing parameter"\n', *[b'-113,"Undefined header"\n'] * 18, b'-350,"Queue overflow"\n']
    dialogue = [(b"VOLT\n" + b"NOPE?\n" * 30, b""), *((b"SYST:ERR?\n", reply) for reply in asked)]
    with wired_supply() as (supply, world):
        play_client(dialogue, int(supply.settings.resource.split("::")[2]), world.clock)


@given(garbled(transcript("rigol-dp800")))
def test_a_garbled_reply_gives_a_device_error_or_the_same_commands(dialogue):
    with device_playing(dialogue) as (port, heard), suppress(DeviceError):
        start_and_stop("rigol-dp800", port, timeout=0.03)
        assert heard == requests(dialogue)


@given(
    st.floats(-1e6, 1e6).filter(lambda x: abs(x) > 1e-9), st.sampled_from(["{:+.8E}\r", "{:.9f}", " {:e}"])
)
def test_numbers_are_read_in_every_style(value, style):
    assert parse_value(style.format(value)) == pytest.approx(value, rel=1e-6, abs=1e-9)


@given(st.text('0123456789+-.,Ee"nai_ ', max_size=12) | st.sampled_from(["9.91E37", "nan", "1_0", "24,000"]))
def test_the_parsers_give_a_value_or_say_garbled(text):
    for parse in (parse_value, lambda text: parse_error(text)[0]):
        try:
            value = parse(text)
        except ValueError as error:
            value = 0 if str(error).startswith("garbled") else math.nan
        assert abs(value) < 9e37
