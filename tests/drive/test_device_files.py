"""Vendors' files: reading them, judging them, and proving each verdict on a stand-in made from the file."""

import re
import tomllib

import can
import pytest
from canopen.objectdictionary import ODVariable
from canopen.objectdictionary.eds import import_eds
from drive_rig import homed, opened, there_and_back
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from made_device_files import BARE, FORCES, INTERPOLATING, device_file, one, pdo, write_device_file
from suite import run_suite
from typer.testing import CliRunner

from bench.cli import app
from bench.device_files import read_device_file
from bench.devices.cia402 import judge_device_file
from bench.errors import InputError, RigFileError, RigUnavailable
from bench.rig import Session, load_rig
from bench.rig.commissioning import commission_rig
from bench.rig.doctor import examine
from bench.rig.starter import write_starter

WILL_DO = {
    "elmo.dcf": "cyclic",
    "ingenia_eve_xcr.eds": "watchdog by guarding",
    "maxon_epos4.dcf": "host: force limit",
    "nanotec_c5e.eds": "rated_force_n",
    "pilz_prbt.dcf": "interpolated",
    "schunk.dcf": "interpolated",
    "trinamic_tmcm1230.eds": "no force offset, velocity offset, no actual force",
    "zeroerr_erob.eds": "stop ramp",
}
TEXT = device_file(FORCES)
SPELLINGS = {
    "lower case": str.lower,
    "upper case": str.upper,
    "indented": lambda text: re.sub(r"(?m)^(?=[DP])", "  ", text),
    "spaces": lambda text: text.replace("=", " = ").replace("$NODEID+", "$NodeID + "),
    "title": lambda text: "Exported by a tool\n" + text,
    "twice": lambda text: text + text,
    "comments": lambda text: re.sub(r"(?m)^(DataType=.*)", r"\1;type\n; note", text),
    "node last": lambda text: re.sub(r"\$NODEID\+(\w+)", r"\1+$NODEID", text),
    "decimal": lambda text: re.sub(r"=0x([0-9a-f]+)\n", lambda number: f"={int(number[1], 16):03}\n", text),
    "empty limits": lambda text: text.replace("AccessType", "LowLimit=\nHighLimit=\nAccessType"),
    "zero limits": lambda text: text.replace("AccessType", "LowLimit=0\nHighLimit=0\nAccessType"),
}


def read(folder, content):
    (folder / "a.eds").write_bytes(content)
    return read_device_file(folder / "a.eds")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    described = read(tmp_path, TEXT.replace("\n", newline).encode(encoding))
    assert described == read(tmp_path, TEXT.encode())
    assert (described.product, described.value(0x60C2, 2)) == ("Ampère A1", -3)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_reads_the_same_however_it_was_written(tmp_path, spelling):
    assert read(tmp_path, SPELLINGS[spelling](TEXT).encode()).objects == read(tmp_path, TEXT.encode()).objects


def test_a_compact_array_is_written_out(tmp_path):
    compact = (
        "[1016]\nObjectType=8\nCompactSubObj=2\nDataType=7\nAccessType=rw\nDefaultValue=5\n[1016Value]\n2=9\n"
    )
    described = read(tmp_path, (device_file({"1016:1": None}) + compact).encode())
    assert [described.value(0x1016, sub) for sub in range(4)] == [2, 5, 9, None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a whole"),
        (b"\x89PNG\r\n\x1a\n\0\0", "no .sections"),
        (b'<?xml version="1.0"?>\n<EtherCATInfo>', "XML"),
        (TEXT[: TEXT.index("[6064]")].encode(), "lists 0x6064 and does not describe it"),
        (TEXT[: TEXT.index("[6502]")].encode(), "lists 0x6502 and does not describe it"),
        (None, "No such"),
    ],
    ids=["empty", "binary", "xml", "cut short", "cut at the end", "absent"],
)
def test_what_is_no_device_file_is_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.eds").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        judge_device_file(tmp_path / "a.eds")


def test_a_stand_in_with_an_unreadable_file_is_a_slip_in_the_rig_file():
    with pytest.raises(RigFileError, match=r"plant\.drive.*nowhere\.eds"):
        load_rig("sim-motor", overrides={"plant": {"drive": {"device_file": "nowhere.eds"}}})


@pytest.mark.parametrize(
    ("objects", "lack"),
    [
        ({"6502": one("I", "ro", "0x25")}, "cannot follow a stream"),
        ({"1016:1": None}, "no watchdog"),
        ({"1016:1": one("I", "ro")}, "no watchdog"),
        ({"6007": one("h", "ro", 0)}, "would stop nothing"),
        ({"607A": one("i")}, "0x607A.* PDO"),
        ({"1800:2": one("B", "ro", 255)}, "0x6041.* PDO"),
        (pdo(0x1400, [0x60400010, 0x607A0020, 0x20000010], "ro") | {"1600:4": None}, "0x6040.* PDO"),
        ({"6041": None}, "no CiA 402"),
    ],
)
def test_what_will_not_do_is_refused_for_the_same_reason(tmp_path, objects, lack):
    path = write_device_file(tmp_path, objects)
    assert re.search(lack, " ".join(judge_device_file(path).lacks))
    with pytest.raises(RigUnavailable, match=lack), homed(plant={"drive": {"device_file": path}}):
        pass


OPTIONAL = FORCES | {"605A": one("h"), "6065": one("I"), "6066": one("H", value=50), "6072": one("H")}
OPTIONAL |= {
    "607D:1": one("i"),
    "607D:2": one("i"),
    "6085": one("I"),
    "6007": one("h", value=1),
    "60B0": one("i"),
}
OPTIONAL |= {"60C1:1": INTERPOLATING["60C1:1"], "6502": one("I", "ro", "0xC0"), **pdo(0x1401), **pdo(0x1801)}
DAMAGE = [None, {"AccessType": "ro"}, {"PDOMapping": 0}, {"HighLimit": 1}, {"DataType": 6}]


@settings(max_examples=40, deadline=None, phases=[Phase.generate])  # shrinking takes minutes
@given(
    st.dictionaries(
        st.sampled_from(sorted({*BARE, *OPTIONAL} - {"1000"})), st.sampled_from(DAMAGE), max_size=5
    )
)
def test_whatever_doctor_passes_starts_and_follows(tmp_path_factory, damage):
    whole = BARE | OPTIONAL
    objects = whole | {name: change and whole[name] | change for name, change in damage.items()}
    path = write_device_file(tmp_path_factory.mktemp("eds"), objects)
    keys, plant = (
        {"homing": "absolute", "home_offset_m": 0.0, "cycle_s": 0.004, "rated_force_n": 500.0},
        {"device_file": path, "absolute": True},
    )
    with opened(keys, {"drive": plant, "motor": {"start_m": 0.1}}) as (drive, _):
        findings = list(drive.diagnose())
        if any(finding.level == "problem" for finding in findings):
            with pytest.raises(RigUnavailable):
                drive.start()
            return
        assert judge_device_file(path).will_do
        drive.start()
        drive.home()
        if any("is less than" in finding.text for finding in findings):
            return  # it has warned of a window or a force that is too small to move with
        with drive.enabled():
            assert drive.follow(there_and_back(0.1, 0.11, 0.3, 0.004), settle=0.0).peak_error < 1e-3


def sdo(bus, request):
    bus.send(
        can.Message(arbitration_id=0x601, data=bytes.fromhex(request).ljust(8, b"\0"), is_extended_id=False)
    )
    return list(iter(lambda: bus.recv(0), None))[-1].data.hex()


def test_the_stand_in_has_the_files_objects_and_no_others(tmp_path):
    objects = {
        "2345": one("h", value=-2, LowLimit=-5, HighLimit=5),
        "2346": one("B", "wo"),
        "2347": one("B", "const", 7),
    }
    plant = {"drive": {"device_file": write_device_file(tmp_path, objects)}}
    with (
        opened(plant=plant) as (drive, world),
        can.Bus(world.connections["drive"]["channel"], "servobench") as bus,
    ):
        assert drive.identity.stand_in
        assert sdo(bus, "40452300") == "4b452300feff0000"
        for request, abort in {
            "40b26000": 0x06020000,  # the built-in drive has it
            "2b4523000600": 0x06090031,
            "2b452300faff": 0x06090032,
            "2f45230001": 0x06070010,
            "40462300": 0x06010001,
            "2f47230001": 0x06010002,
            "2f60600006": 0x06090030,  # no homing mode
            "40011401": 0x06020000,  # no second PDO
            "40001605": 0x06090011,  # no fifth slot
        }.items():
            assert sdo(bus, request) == f"80{request[2:8]}{abort.to_bytes(4, 'little').hex()}", request


def filled_in(rig_file):
    """What a user does to the file that `init` wrote."""
    values = {
        "counts_per_m": 1e6,
        "min_m": 0,
        "max_m": 0.1,
        "speed_m_s": 0.1,
        "acceleration_m_s2": 1,
        "force_n": 50,
    }
    text = (
        rig_file.read_text("utf-8")
        .replace('interface = ""', 'interface = "virtual"')
        .replace('channel = ""', 'channel = "x"')
    )
    for key, value in values.items():
        text = text.replace(f"# {key} =", f"{key} = {value}")
    rig_file.write_text(text, "utf-8")
    return load_rig(rig_file)


def test_init_leaves_only_address_units_and_limits_to_fill_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / 'a "b".eds'
    path.write_text(device_file().replace("Ampère", 'x\x01"\x7f{y}'), "utf-8")
    assert CliRunner().invoke(app, ["init", "--drive", path.name]).exit_code == 0
    with pytest.raises(RigFileError, match="missing min_m, max_m"):
        load_rig(tmp_path / "rig.toml")
    drive = filled_in(tmp_path / "rig.toml").devices["drive"]
    assert (drive.device_file.name, drive.force_offset, drive.homing) == (path.name, False, "absolute")
    for name in ("rehearsal.toml", "twin.toml"):
        assert "problem" not in {finding.level for _, finding in examine(load_rig(tmp_path / name))}
    with pytest.raises(InputError, match="nothing was written"):
        write_starter(tmp_path, path)


def test_a_verdict_needs_no_rig_and_init_writes_nothing_for_a_drive_that_will_not_do(tmp_path):
    good = CliRunner().invoke(app, ["judge", str(write_device_file(tmp_path))])
    assert (good.exit_code, good.output.splitlines()[0]) == (0, "Ampère A1 will do")
    path = write_device_file(tmp_path, {"1016:1": None})
    bad = CliRunner().invoke(app, ["judge", str(path)])
    assert (bad.exit_code, bad.output.splitlines()[0]) == (6, "Ampère A1 will not do")
    with pytest.raises(RigUnavailable, match="will not do"):
        write_starter(tmp_path / "new", path)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", WILL_DO)
def test_canopen_reads_a_vendors_file_as_we_do(external_data, name):
    with (external_data / "eds" / name).open(encoding="latin-1") as file:
        dictionary = import_eds(file, 1)
    theirs = [
        each
        for whole in dictionary.values()
        for each in ([whole] if isinstance(whole, ODVariable) else whole.values())
    ]
    theirs = [each for each in theirs if each.index >= 0x1000]  # below are its placeholders for types
    ours = read_device_file(external_data / "eds" / name).objects
    assert {(each.index, each.subindex): each.writable for each in theirs} == {
        key: each.writable for key, each in ours.items()
    }
    for each in theirs:
        mine, value = ours[each.index, each.subindex], each.default if each.value is None else each.value
        if isinstance(value, int) and mine.value is not None:
            assert (mine.value + mine.plus_node - value) % 2 ** len(each) == 0, each.name
        assert mine.mappable >= each.pdo_mappable


def rehearsal(folder, path):
    write_starter(folder, path)
    assert filled_in(folder / "rig.toml").devices
    return folder / "rehearsal.toml"


@pytest.mark.parametrize("name", WILL_DO)
def test_a_vendors_drive_passes_doctor_and_follows(tmp_path, external_data, name):
    verdict = judge_device_file(external_data / "eds" / name)
    assert verdict.will_do
    assert WILL_DO[name] in str(verdict)
    rig = load_rig(rehearsal(tmp_path, external_data / "eds" / name))
    assert "problem" not in {finding.level for _, finding in examine(rig)}
    with Session(rig) as session, (drive := session.device("drive")).enabled():
        assert drive.follow(there_and_back(0.1, 0.2, 0.8)).peak_error < 5e-4


@pytest.mark.acceptance
@pytest.mark.parametrize("name", WILL_DO)
def test_will_do_is_proven_by_commissioning_and_the_motor_experiment(tmp_path, external_data, name):
    rig_file = rehearsal(tmp_path, external_data / "eds" / name)
    commission_rig(load_rig(rig_file), tmp_path / "commissioning")
    status, _ = run_suite(tmp_path, "-k", "unseen_move", rig=rig_file)
    assert status == 0
    assert tomllib.loads(rig_file.read_text("utf-8"))["plant"]["drive"]["device_file"].endswith(name)


def test_will_not_do_is_proven_by_the_refusal(external_data):
    path = external_data / "eds" / "faulhaber_71.eds"
    assert {*WILL_DO, path.name} == {file.name for file in path.parent.iterdir()}
    assert not judge_device_file(path).will_do
    rig = load_rig("sim-motor", overrides={"plant": {"drive": {"device_file": str(path)}}})
    assert any(one.level == "problem" and "stream of positions" in one.text for _, one in examine(rig))
    with pytest.raises(RigUnavailable, match="stream of positions"), Session(rig) as session:
        session.device("drive")
