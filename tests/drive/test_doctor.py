"""Judging a drive without moving it: from its device file, and live."""

import pytest
from drive_rig import opened

from bench.devices.cia402 import _objects as o
from bench.devices.cia402 import judge_device_file
from bench.errors import InputError

TYPES = {"b": 2, "h": 3, "i": 4, "B": 5, "H": 6, "I": 7}
ENTRIES = [e for e in vars(o).values() if isinstance(e, o.Entry)] + [o.Entry(0x1600, 3), o.Entry(0x1A00, 3)]


def device_file(entries=ENTRIES):
    sections = {"DeviceInfo": "VendorName=Ampère\nProductName=A1 ; für 48 V"}
    for entry in entries:
        name = f"{entry.index:X}"
        if entry.sub:
            sections[name], name = "ParameterName=record\nObjectType=9", f"{name}sub{entry.sub}"
        value = {o.MODES: "0xA0", o.RATED_FORCE: 500_000}.get(entry, 0)
        sections[name] = (
            f"ParameterName={name}\nDataType={TYPES[entry.code]}\nAccessType=rw\nPDOMapping=1\nDefaultValue={value}"
        )
    return "".join(f"[{name}]\n{body}\n\n" for name, body in sections.items())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_device_file_loads_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "a.eds").write_text(device_file(), encoding=encoding, newline=newline)
    assert judge_device_file(tmp_path / "a.eds").will_do


def test_a_verdict_says_exactly_what_is_lacking(tmp_path):
    entries = [e._replace(code="i") if e == o.FORCE else e for e in ENTRIES if e != o.FORCE_OFFSET]
    (tmp_path / "a.eds").write_text(device_file(entries), encoding="utf-8")
    first, second = judge_device_file(tmp_path / "a.eds").lacks
    assert "no force offset (0x60B2)" in first
    assert "(0x6077) is not 16 bits" in second


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a whole"),
        (b"\x89PNG", "not a readable"),
        (device_file().encode("utf-16"), "UTF-16"),
        (None, "No such"),
    ],
    ids=["empty", "binary", "utf-16", "absent"],
)
def test_what_is_no_device_file_is_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.eds").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        judge_device_file(tmp_path / "a.eds")


@pytest.mark.parametrize(
    ("name", "will_do", "says"),
    [
        ("elmo.dcf", True, "rated_force_n"),
        ("maxon_epos4.dcf", True, "0x6072"),
        ("ingenia_eve_xcr.eds", True, "guarding"),
        ("pilz_prbt.dcf", False, "no cyclic synchronous position"),
        ("faulhaber_71.eds", False, "0x60B2"),
    ],
)
def test_vendor_files(external_data, name, will_do, says):
    verdict = judge_device_file(external_data / "eds" / name)
    assert verdict.will_do == will_do
    assert says in str(verdict)


def test_a_healthy_drive_is_only_read(tmp_path):
    (tmp_path / "a.eds").write_text(device_file(), encoding="utf-8")
    with opened({"device_file": tmp_path / "a.eds"}) as (drive, _):
        findings = list(drive.diagnose())
        assert all(
            " > 601 40" in line or " > 601 6" in line or " > 601 7" in line or " < " in line
            for line in drive.traffic()
        )
    assert {finding.level for finding in findings} == {"ok"}
    subjects = {finding.subject for finding in findings}
    assert {"modes", "units", "limits", "watchdog", "bus load", "host timing", "device file"} <= subjects


@pytest.mark.parametrize(
    ("keys", "plant", "level", "subject"),
    [
        ({}, {"drive": {"missing": ["60B2"]}}, "problem", "modes"),
        ({}, {"drive": {"missing": ["1016"]}}, "problem", "watchdog"),
        ({}, {"drive": {"rated_force_unit_n": 1e-6}}, "problem", "units"),
        ({}, {"drive": {"missing": ["6072"]}}, "warning", "limits"),
        ({}, {"drive": {"missing": ["60FB"]}}, "warning", "tuning"),
        ({}, {"jitter": {"mean_s": 3e-4}}, "warning", "host timing"),
        ({}, {"faults": [{"device": "drive", "kind": "late_frames"}]}, "problem", "host timing"),
        ({}, {"faults": [{"device": "drive", "kind": "emcy"}]}, "problem", "state"),
        ({"watchdog": "none"}, {}, "warning", "watchdog"),
        ({"bitrate_hz": 500_000}, {}, "warning", "bus load"),
        ({"quick_stop_m_s2": 0.3}, {}, "warning", "limits"),
        ({"gravity": True, "brake": {"input": "60FD", "input_mask": 1 << 16}}, {}, "problem", "brake"),
    ],
)
def test_each_trouble_comes_with_advice(keys, plant, level, subject):
    with opened(keys, plant) as (drive, _):
        (finding,) = (finding for finding in drive.diagnose() if finding.level != "ok")
    assert (finding.level, finding.subject) == (level, subject)
    assert finding.advice
