"""Drive settings: their tables, their files in each kind of unit, and the command that they give."""

import json
from dataclasses import replace

import numpy as np
import pytest
from command import servobench
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.control.gains import CoggingTable, Gains, regress, with_error
from bench.control.motion import join, minimum_jerk
from bench.errors import InputError, RecordError
from bench.export import DriveUnits, load_gains, write_gains
from bench.records.logs import read_table

PITCH = 0.024
MOVE = join([minimum_jerk(0.05, 0.25, 1.0, 1e-3), minimum_jerk(0.25, 0.05, 1.0, 1e-3)])
VALUES = {"mass": 12.0, "acceleration_feedforward": 10.81234567, "viscous_feedforward": 15.0, "coulomb": 12.3}
VALUES |= {"turning_speed": 0.002, "constant": -3.0, "velocity_feedforward": 0.0127, "cogging_period": PITCH}


def ripple(position, pitch=PITCH):
    return 9 * np.sin(2 * np.pi * position / pitch) + 3 * np.sin(6 * np.pi * position / pitch + 1)


CURVE = CoggingTable.sampled(ripple, 0.01, 0.29, PITCH / 3)
LINEAR = Gains(False, "N", VALUES, {"coulomb": 0.2}, curve=CURVE).tabulated()
ROTARY = Gains(True, "N m", {}, curve=CoggingTable.sampled(lambda x: ripple(x, np.pi / 6) / 100, -1, 7, 0.1))


@given(entries=st.integers(48, 3000), start=st.floats(-1, 1), pitches=st.sampled_from([1, -1, 2]))
def test_a_periodic_table_of_any_length_holds_the_ripple_everywhere(entries, start, pitches):
    table, position = CURVE.resampled(entries, pitches * PITCH, start), np.linspace(-1, 1, 999)
    step = 6 * np.pi * pitches / entries  # of the highest harmonic, in radians
    assert (len(table.values), table.start) == (entries, start)
    assert table(position) == pytest.approx(ripple(position), abs=0.02 + 0.5 * step**2)


def test_a_short_table_fits_better_than_samples_of_the_curve_would():
    table, position = CURVE.resampled(150), np.linspace(0.01, 0.29, 5000)
    sampled = replace(table, values=ripple(table.positions))
    assert np.std(table(position) - ripple(position)) < 0.7 * np.std(sampled(position) - ripple(position))


def test_harmonics_are_the_strongest_of_the_period():
    found = CURVE.harmonics(2, PITCH)
    assert found.orders.tolist() == [1, 3]
    assert (found.amplitudes, found.phases) == (
        pytest.approx([9, 3], rel=2e-3),
        pytest.approx([0, 1], abs=1e-3),
    )


def test_the_default_table_spans_what_its_entries_can_resolve():
    assert (LINEAR.cogging.periodic, LINEAR.tabulated(128).cogging.length) == (False, pytest.approx(PITCH))
    assert ROTARY.tabulated().cogging.length == pytest.approx(2 * np.pi)
    with pytest.raises(InputError, match="less than a period"):
        LINEAR.tabulated(over=0.5)
    with pytest.raises(InputError, match="a linear axis has no turn"):
        LINEAR.tabulated(over="turn")


def test_errors_allow_for_noise_that_drifts():
    rng, misses = np.random.default_rng(0), []
    for _ in range(100):
        x, noise = (np.convolve(rng.normal(size=4000), np.ones(50), "same") for _ in range(2))
        fit = regress({"x": x}, 2 * x + noise, np.ones(4000, bool))
        misses.append((fit.weights["x"] - 2) / fit.errors["x"])
    assert np.std(misses) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("options", [{}, {"entries": 64, "over": "pitch"}, {"harmonics": 4, "over": "pitch"}])
def test_the_files_hold_what_is_run(tmp_path, options):
    write_gains(LINEAR, tmp_path, **options)
    loaded, table = load_gains(tmp_path), read_table(tmp_path / "cogging.csv")
    assert loaded.values["acceleration_feedforward"] == 10.812
    listed = loaded.cogging.amplitudes if "harmonics" in options else loaded.cogging.values
    np.testing.assert_array_equal(table.columns[1].values, listed)
    force, offset = loaded.command(MOVE)
    friction = 15 * MOVE.velocity + 12.3 * np.tanh(MOVE.velocity / 0.002) - 3
    assert force == pytest.approx(10.812 * MOVE.acceleration + friction + ripple(MOVE.position), abs=0.1)
    assert offset == pytest.approx(0.0127 * MOVE.velocity)


@pytest.mark.parametrize("over", ["travel", "pitch"])
@pytest.mark.parametrize(("counts", "rated"), [(1e7, 200), (-1e7, -200), (-2e6, 500)])
def test_a_drive_that_loads_its_own_units_pushes_as_verify_does(tmp_path, counts, rated, over):
    write_gains(LINEAR, tmp_path, units=DriveUnits(counts, rated, 0.005), over=over)
    own = {
        name: one["value"]
        for name, one in json.loads((tmp_path / "gains.json").read_text())["in_drive_units"].items()
    }
    place, entries = np.loadtxt(tmp_path / "cogging.csv", delimiter=",", skiprows=1).T
    assert (np.diff(place) > 0).all()
    assert all(value == round(value) for value in (*place, *entries, own["coulomb"], own["constant"]))

    x, v, a = (counts * part for part in (MOVE.position - 0.005, MOVE.velocity, MOVE.acceleration))
    pushed = np.interp(x, place, entries, period=own["cogging_period"] if over == "pitch" else None)
    pushed += own["acceleration_feedforward"] * a + own["viscous_feedforward"] * v + own["constant"]
    pushed += own["coulomb"] * np.tanh(v / own["turning_speed"])
    assert pushed * rated / 1000 == pytest.approx(
        load_gains(tmp_path).command(MOVE).force, abs=0.6 * abs(rated) / 1000
    )


@settings(max_examples=15)
@given(counts=st.floats(2e3, 1e8), way=st.sampled_from([1, -1]), entries=st.integers(200, 500))
def test_a_table_over_the_travel_stands_on_whole_evenly_spaced_counts(tmp_path_factory, counts, way, entries):
    folder = tmp_path_factory.mktemp("table")
    write_gains(
        LINEAR, folder, units=DriveUnits(way * counts, 200, 0.00512345), over="travel", entries=entries
    )
    place = np.loadtxt(folder / "cogging.csv", delimiter=",", skiprows=1)[:, 0]
    own = json.loads((folder / "gains.json").read_text())["in_drive_units"]
    start, step = own["table_start"]["value"], own["table_step"]["value"]
    assert place.tolist() == [round(start) + round(step) * n for n in range(entries)]
    table, inside = load_gains(folder).cogging, np.linspace(0.02, 0.28, 500)
    assert (table.positions - 0.00512345) * way * counts == pytest.approx(place, abs=1e-4)
    assert table(inside) == pytest.approx(ripple(inside), abs=1.2)


def test_a_coarse_encoder_gets_at_most_an_entry_a_count(tmp_path):
    coarse = DriveUnits(1e4, 200)
    write_gains(LINEAR, tmp_path, units=coarse, over="pitch")
    assert np.loadtxt(tmp_path / "cogging.csv", delimiter=",", skiprows=1)[:, 0].tolist() == list(range(240))
    with pytest.raises(InputError, match="at most 240"):
        write_gains(LINEAR, tmp_path, units=coarse, over="pitch", entries=256)


def test_gains_prints_what_to_enter_in_the_drive(tmp_path, capsys):
    write_gains(LINEAR, tmp_path / "si")
    words = ("--units", "drive", "--rig", "sim-stage", "--rated-force", 200, "--entries", 64)
    assert servobench("gains", tmp_path / "si", *words, "--out", tmp_path) == 0
    told = " ".join(capsys.readouterr().out.split())
    assert "constant -15 permille" in told
    assert "table_entries 64 table_start 0 counts table_period 240000 counts" in told


def test_a_setting_is_shown_to_the_digits_that_are_known():
    assert ("coulomb", "12.3 +- 0.2 N", "") in LINEAR.described()
    assert with_error(7.36621, 0.123) == "7.37 +- 0.12"
    assert with_error(0.00624281, 2.2e-6) == "0.0062428 +- 2.2e-06"


def test_moteus_gets_signed_bytes_and_a_scale_in_amperes(tmp_path):
    write_gains(ROTARY, tmp_path / "si")
    assert servobench("gains", tmp_path / "si", "--moteus", "--out", tmp_path) == 4
    assert servobench("gains", tmp_path / "si", "--moteus", "--force-constant", 0.05, "--out", tmp_path) == 0
    scale, *entries = (line.split() for line in (tmp_path / "moteus.cfg").read_text().splitlines())
    assert scale[:3] == ["conf", "set", "motor.cogging_dq_scale"]
    assert [words[2] for words in entries] == [f"motor.cogging_dq_comp.{index}" for index in range(1024)]
    steps = np.array([int(words[3]) for words in entries])
    torque = steps * float(scale[3]) * 0.05
    assert np.abs(steps).max() == 127
    assert torque == pytest.approx(ripple(np.arange(1024) * np.pi / 512, np.pi / 6) / 100, abs=1.5e-3)
    assert load_gains(tmp_path).cogging.values == pytest.approx(torque)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"coulomb": 12.3', '"coulomb": "12,3"', "coulomb cannot be '12,3'"),
        ('"coulomb": 12.3', '"coulomb": NaN', "coulomb cannot be nan"),
        ('"coulomb": 12.3', '"colomb": 12.3', "coulomb is missing"),
        ('"coulomb": 12.3', '"coulomb": 12,3', "is not JSON"),
        ('"format_version": 1', '"format_version": 2', "format_version"),
    ],
)
def test_a_slip_in_edited_settings_is_named(tmp_path, old, new, cause):
    path = write_gains(LINEAR, tmp_path)[0]
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(RecordError, match=cause):
        load_gains(path)


def test_no_file_of_another_kind_is_replaced(tmp_path):
    (tmp_path / "cogging.csv").write_text("position,force\n0,1\n")
    with pytest.raises(InputError, match="was not written by"):
        write_gains(LINEAR, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["cogging.csv"]


def test_playback_holds_the_corrected_set_points_and_forces(tmp_path, capsys):
    saved = write_gains(LINEAR, tmp_path)[0]
    np.savetxt(move := tmp_path / "move.txt", np.c_[MOVE.time, MOVE.position], header="time position")
    words = ("playback", saved, move, "--rig", "sim-stage", "--out", out := tmp_path / "play.csv")
    assert servobench(*words) == 0
    played, (force, offset) = read_table(out), load_gains(saved).command(MOVE)
    assert played.column("setpoint").values == pytest.approx(MOVE.position + offset, abs=1e-7)
    assert played.column("force").values[2:-2] == pytest.approx(force[2:-2], abs=0.3)
    write_gains(replace(LINEAR, values=VALUES | {"velocity_feedforward": 0.9}), tmp_path)
    assert (servobench(*words), "beyond the rig's limits" in capsys.readouterr().err) == (4, True)
