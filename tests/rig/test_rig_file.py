"""Reading rig files: mistakes are named, and editors' habits change nothing."""

import tomllib

import pytest
from suite import run_suite

from bench.errors import RigFileError
from bench.rig import load_rig, rig_from_tables
from bench.rig._tables import data_folder, packaged_rigs


def load(tmp_path, text, **writing):
    path = tmp_path / "rig.toml"
    path.write_text(text, **{"encoding": "utf-8"} | writing)
    return load_rig(path)


@pytest.mark.parametrize("name", packaged_rigs())
def test_a_packaged_rig_is_simulated_and_its_text_says_everything(name):
    rig = load_rig(name)
    again = rig_from_tables(tomllib.loads(rig.text))
    assert rig.simulated or not rig.devices
    assert (again.devices, again.bounds) == (rig.devices, rig.bounds)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[driev]", "unknown key 'driev'; did you mean 'drive'"),
        ("[drive]\nspeed_ms = 1", "drive: unknown key 'speed_ms'; did you mean 'speed_m_s'"),
        ("[drive]\nspeed_m_s = -1", "drive.speed_m_s: Input should be greater than 0"),
        ("[drive]\nspeed_m_s = nan", "drive.speed_m_s"),
        ("[drive]\nspeed_m_s = true", "speed_m_s"),
        ("[drive]\nspeed_m_s = '0,5'", "drive.speed_m_s"),
        ("[drive]\nmax_m = -1", "max_m"),
        ("[drive]\ndriver = 'cia420'", "drive.driver: no driver is called 'cia420'; did you mean 'cia402'"),
        ("[arm.limits]\nstep_m = 0", "arm.limits.step_m"),
        ("[cameras.top]\nexposure = 1", "cameras.top.driver: missing"),
        ("[motor]\nrig_time = 1", "motor: unknown key 'rig_time'; did you mean 'rig_time_s'"),
        ("[target]\npolarty = 'dark'", "target: unknown key 'polarty'; did you mean 'polarity'"),
        ("[drive]\ndriver = 'CIA402'", "did you mean 'cia402'"),
        ("[drive]\nspeed_m_s =\N{NO-BREAK SPACE}1", "line 3.*no-break space"),
        ("[plant.motor]\nmass_kg = 0", "plant.motor.mass_kg"),
        ("[plant.motr]", "plant: unknown key 'motr'; did you mean 'motor'"),
        ("[plant.cameras.lfet]", "did you mean 'cameras.left'"),
        ("[plant]\nfaults = 3", "plant.faults"),
        ("[plant]\nrepeat = 'a'", "plant.repeat"),
        ("[[plant.faults]]\ndevice = 'supply'\nkind = 'tirp'", "no fault 'tirp'; did you mean 'trip'"),
        ("[plant.operator.actions]\nx.motor = { payload = 1 }", "did you mean 'payload_kg'"),
        ("[bounds]\nrms_traking_error = { upper_um = 1 }", "did you mean 'rms_tracking_error'"),
        ("[bounds]\nmine = { uper_um = 1 }", "bounds.mine: unknown key 'uper_um'; did you mean 'upper_um'"),
        ("[bounds]\nmine = 1", "bounds.mine: write a table"),
        ("[bounds]\nmine = { lower_um = 2, upper_um = 1 }", "lower limit is above"),
        ("[bounds]\nmine = { lower_px = 0, upper_um = 1 }", "one kind of unit"),
        ("[bounds]\nmine = { upper = inf }", "finite"),
        ("[bounds]\nrms_tracking_error = { upper = 1 }", "bounds.rms_tracking_error: is a quantity"),
        ("simulated = false", "there is a .plant. table"),
        ("plant = false", "there is no default address"),
        ("format_version = 2", "Upgrade"),
        ("[drive]\nspeed_m_s = 0,5", "line 3"),
        ('[motor]\nunseen_file = "C:\\Users\\me.csv"', "single quotes"),
        ('[motor]\nunseen_file = "moves\\new.csv"', "single quotes"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(RigFileError, match=message):
        load(tmp_path, f"extends = 'sim'\n{text}")


def test_a_mistake_stops_a_run_before_any_device_is_opened(tmp_path, logbook, capsys):
    rig = logbook.file(supply={}, drive={"limit": 1})
    assert run_suite(tmp_path, rig=rig, source="def test_a(supply): pass") == (4, None)
    assert "unknown key 'limit'" in capsys.readouterr().err
    assert logbook.calls() == []


@pytest.mark.parametrize("writing", [{"encoding": "utf-8-sig"}, {"newline": "\r\n"}])
def test_editors_habits_change_nothing(tmp_path, writing):
    text = "# für den Prüfstand\n" + (data_folder() / "starter" / "rig.toml").read_text()
    assert load(tmp_path, text, **writing).text == load(tmp_path, text).text


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(RigFileError, match="save it as UTF-8"):
        load(tmp_path, "# für\nextends = 'sim'", encoding=encoding)


def test_paths_are_relative_to_the_file_that_gives_them(tmp_path):
    folder = tmp_path / "Prüfstand é"
    (folder / "moves").mkdir(parents=True)
    (folder / "moves" / "a.csv").touch()
    (folder / "base.toml").write_text("extends = 'sim-motor'\n[motor]\nunseen_file = 'moves\\a.csv'")
    assert (
        load(tmp_path, "extends = 'Prüfstand é\\base.toml'").motor.unseen_file == folder / "moves" / "a.csv"
    )


def test_extending_merges_replaces_and_removes(tmp_path):
    text = "extends = 'sim-motor'\nsupply = false\n[drive]\nspeed_m_s = 0.2\n[bounds]\n"
    rig = load(tmp_path, text + "rms_tracking_error = { upper_mm = 2 }\ngain_over_mass_only = false")
    assert (rig.name, rig.devices["drive"].axis.speed, rig.devices["drive"].axis.upper) == ("rig", 0.2, 0.45)
    assert rig.bounds["rms_tracking_error"].upper == 2e-3
    assert "supply" not in rig.devices
    assert "gain_over_mass_only" not in rig.bounds


def test_a_file_cannot_extend_itself(tmp_path):
    with pytest.raises(RigFileError, match="extends itself"):
        load(tmp_path, "extends = 'rig.toml'")


def test_hardware_inherits_no_simulator_bounds(tmp_path):
    text = "extends = 'sim-motor'\nplant = false\nsupply = false\n[drive]\ninterface = 'virtual'\nchannel = 'x'\n"
    rig = load(tmp_path, text + "node_id = 1\n[bounds]\nmine = { upper = 1 }")
    assert (rig.simulated, list(rig.bounds)) == (False, ["mine"])


@pytest.mark.parametrize(
    "path", sorted((data_folder() / "examples").glob("*.toml")), ids=lambda path: path.stem
)
def test_an_example_holds_no_usable_address(path):
    with pytest.raises(RigFileError, match="no default address"):
        load_rig(path)
