"""`servobench moves` and `tune`: what a log shows, what it cannot, and the results on the axis itself."""

import json
from functools import cache

import numpy as np
import pytest
from command import servobench
from wireless import WirelessDrive

from bench.control.feedforward import FeedforwardModel, collect_feedforward
from bench.control.gains import gains_of, rms
from bench.control.motion import MotorSettings, read_reference
from bench.devices import Axis, Reference
from bench.errors import InputError
from bench.export import load_gains
from bench.records import load_run
from bench.tune import LoggedSignals, read_logs, training_reference, tune
from bench.tune._loop import Loop
from bench.tune._mechanics import fit_mechanics

ALL = LoggedSignals("reference", "position", force="force")


@cache
def logged(rig, seconds=40):
    drive = WirelessDrive(rig)
    moves = training_reference(drive.axis, MotorSettings(), seconds)
    with drive.enabled():
        trial = drive.follow(moves)
    return drive, {
        "time": moves.time,
        "reference": moves.position,
        "position": trial.position,
        "force": trial.feedback,
    }


def read(folder, signals=ALL, **columns):
    np.savez(folder / "log.npz", **columns)
    return read_logs([folder / "log.npz"], signals)


def test_moves_keep_the_limits_and_can_be_read_back(tmp_path, capsys):
    limits = ("--min", 20, "--max", 180, "--speed", 300, "--acceleration", 4000, "--units", "mm")
    assert (
        servobench("moves", *limits, "--duration", 30, "--cycle", 0.002, "--out", tmp_path / "moves.csv") == 0
    )
    assert "at rest at 23.2 mm" in capsys.readouterr().out
    moves = read_reference(tmp_path / "moves.csv", Axis(0.02, 0.18, 0.3, 4.0, 1.0, 0.002))
    assert (moves.time[-1], moves.position[-1]) == (pytest.approx(30), pytest.approx(moves.position[0]))
    assert (np.ptp(moves.position), moves.velocity.max()) == pytest.approx((0.16, 0.3), rel=0.06)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--min 0 --max 1 --speed 1", "--acceleration"),
        ("--min 1 --max 0 --speed 1 --acceleration 1", "must rise"),
        ("--min 0 --max 100 --speed 0.1 --acceleration 1", "too few"),
        ("--rig sim-stage --units deg", "not a unit of this axis"),
    ],
)
def test_moves_refuses_with_the_cause(tmp_path, capsys, words, cause):
    assert servobench("moves", *words.split(), "--out", tmp_path / "moves.csv") == 4
    assert (cause in capsys.readouterr().err, list(tmp_path.iterdir())) == (True, [])


@pytest.mark.parametrize("rig", ["sim-stage", "sim-lagging", "sim-belt", "sim-motor"])
def test_the_log_shows_the_mass_the_pitch_and_the_loop(tmp_path, rig):
    drive, columns = logged(rig)
    log = read(tmp_path, **columns)
    loop = Loop.fitted(log, fit_mechanics(log, log.held_out), log.held_out)
    truth, gains = drive.motor.truth, drive.motor.gains
    assert loop.mechanics.values["mass"] == pytest.approx(truth.mass_kg, rel=0.04)
    assert loop.mechanics.values["coulomb"] == pytest.approx(truth.coulomb_n, rel=0.15)
    assert loop.mechanics.pitch == pytest.approx(truth.pitch_m, rel=0.005)
    assert loop.mechanics.load_hz == pytest.approx(truth.load_hz if truth.load_share else 0, rel=0.03)
    assert {name: getattr(loop.controller, name) for name in ("kp", "kd", "ki")} == pytest.approx(
        {name: gains[name] for name in ("kp", "kd", "ki")}, rel=0.03
    )
    response = loop.response(log, drive.axis)
    band = (response.frequency > 1) & (response.frequency < 12)
    true = drive.motor.linear_model().from_force(response.frequency[band], drive.axis.cycle)
    assert response.position[band] == pytest.approx(true, rel=0.06)


def steady(drive, speed):
    """A log of one stretch at a steady speed."""
    ramp = np.minimum(np.arange(round(0.26 / speed / 1e-3)) / 200, 1)
    position = 0.02 + np.cumsum(speed * 1e-3 * ramp * ramp[::-1])
    with drive.enabled():
        trial = drive.follow(Reference.through(position, 1e-3))
    signals = {"reference": position, "position": trial.position, "force": trial.feedback}
    return {name: values[600:-600] for name, values in (signals | {"time": trial.reference.time}).items()}


def test_a_log_without_acceleration_gives_no_mass(tmp_path, capsys):
    np.savez(log := tmp_path / "log.npz", **steady(WirelessDrive("sim-stage"), 0.05))
    words = (
        "--reference",
        "reference",
        "--position",
        "position",
        "--force",
        "force",
        "--out",
        tmp_path / "out",
    )
    assert servobench("tune", log, *words) == 0
    assert "not shown: the log holds no acceleration" in capsys.readouterr().out
    gains = json.loads((tmp_path / "out/gains.json").read_text())
    assert [gains[name] for name in ("mass", "viscous", "coulomb", "acceleration_feedforward")] == [None] * 4
    assert np.ptp(gains["cogging"]["values"]) == pytest.approx(24, rel=0.25)
    assert not {"twin.toml", "feedforward.h5"} & {path.name for path in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        ({"reference": "reference", "position": "position", "force": "-force"}, "force counts against"),
        (
            {"position": "position", "error": "position - reference", "force": "force"},
            "reference less the position",
        ),
        ({"reference": "1e3*reference", "position": "position"}, "does not follow"),
        ({"reference": "position", "position": "position"}, "the same in every row"),
        ({"reference": "reference", "position": "position", "rate": 1.0}, "a row only every 1 s"),
        ({"position": "position"}, "give two of"),
        ({"reference": "reference", "position": "position_mm"}, "reference states no unit"),
        ({"position": "position_mm", "force": "torque"}, "rotary.*linear"),
        ({"position": "bare", "force": "force"}, "would travel 288 m .* --units mm"),
        ({"position": "2*bare", "force": "force", "units": "mm"}, "not both"),
        ({"position": "bare", "force": "force", "units": "N"}, "not a unit"),
        ({"position": "position", "force": "torque", "force_constant": 2}, "converts a current"),
        ({"position": "position", "force": "force", "rated_force": 200}, "force states no unit"),
    ],
)
def test_a_log_that_was_named_wrongly_is_refused(tmp_path, signals, cause):
    columns = logged("sim-stage")[1]
    more = {"position_mm": 1e3 * columns["position"], "torque [Nm]": columns["force"]}
    more["bare"] = more["position_mm"]
    with pytest.raises(InputError, match=cause):
        tune(read(tmp_path, LoggedSignals(**signals), **columns | more))


def test_the_same_axis_is_read_from_an_error_a_current_and_several_files(tmp_path):
    columns = logged("sim-stage")[1]
    rows = np.c_[
        columns["time"],
        1e3 * columns["reference"],
        1e6 * (columns["reference"] - columns["position"]),
        columns["force"] / 0.06,
    ]
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, part in zip(paths, np.array_split(rows, 2), strict=True):
        np.savetxt(path, part, "%.10g", ";", header="t;Set [mm];Lag [um];Iq [mA]")
    log = read_logs(paths, LoggedSignals("set", error="lag", force="iq", force_constant=60))
    assert (len(log.runs), log.force_units, log.cycle) == (2, "N", 0.001)
    for name in ("reference", "position", "force"):
        assert log.joined(name) == pytest.approx(columns[name], abs=1e-9 if name != "force" else 1e-6)


@pytest.mark.parametrize(
    "signals",
    [
        {"position": "act", "force": "load", "rated_force": 200},
        {"error": "lag", "force": "iq", "force_constant": 60},
    ],
)
def test_options_give_the_units_that_a_scope_leaves_out(tmp_path, signals):
    columns = logged("sim-stage")[1]
    reference, position, force = (columns[name] for name in ("reference", "position", "force"))
    scope = {"set": 1e3 * reference, "act": 1e3 * position, "lag [um]": 1e6 * (reference - position)}
    scope |= {"time": columns["time"], "load [%]": force / 2, "iq": force / 60}
    log = read(tmp_path, LoggedSignals("set", units="mm", **signals), **scope)
    assert (log.rotary, log.force_units) == (False, "N")
    assert not [note for note in log.notes if "in SI already" in note]
    for name in ("reference", "position", "force"):
        np.testing.assert_allclose(log.joined(name), columns[name], atol=1e-9)


def test_degrees_are_not_taken_for_radians_on_a_known_axis(tmp_path):
    columns = logged("sim-stage")[1]
    np.savez(path := tmp_path / "log.npz", **columns | {"position": np.degrees(columns["position"])})
    signals, axis = {"position": "position", "force": "force"}, Axis(0, 0.3, 1, 10, 400, 0.001, True)
    with pytest.raises(InputError, match=r"the rig's has 0\.3 rad"):
        read_logs([path], LoggedSignals(**signals), axis)
    assert read_logs([path], LoggedSignals(**signals, units="deg")).rotary


def test_a_force_in_per_cent_gives_settings_in_shares_of_the_rated_force(tmp_path, capsys):
    columns = steady(WirelessDrive("sim-stage"), 0.05)
    np.savez(log := tmp_path / "log.npz", **columns | {"load [%]": columns["force"] / 2})
    assert (servobench("tune", log), "load [%]" in capsys.readouterr().err) == (4, True)
    assert (
        servobench("tune", log, "--position", "position", "--force", "load", "--out", tmp_path / "out") == 0
    )
    gains = load_gains(tmp_path / "out")
    assert (gains.force_units, np.ptp(gains.curve.values)) == ("rated", pytest.approx(24 / 200, rel=0.3))


def test_the_measured_cogging_lap_gives_a_table_as_good_as_a_fourier_fit(external_data):
    found = tune(
        read_logs(
            [external_data / "cogging/stopped_data.txt"],
            LoggedSignals(position="position", current="iq", rotary=True),
        )
    )
    assert (len(found.gains.cogging.values), found.gains.cogging.length) == (1024, pytest.approx(2 * np.pi))
    assert rms((found.forces["gains"] - found.forces["logged"])[found.judged]) < 0.0265  # with 160 harmonics
    assert "mass" in found.gains.unseen


@pytest.mark.acceptance
def test_the_measured_emps_log_gives_the_published_axis(external_data, tmp_path):
    words = ("--reference", "qg", "--position", "qm", "--force", "gtau*vir", "--out", tmp_path)
    assert servobench("tune", external_data / "emps/DATA_EMPS.mat", *words) == 0
    gains = json.loads((tmp_path / "gains.json").read_text())
    assert [gains["mass"], gains["viscous"], gains["coulomb"]] == pytest.approx([95.1, 203.5, 20.4], rel=0.03)
    assert gains["loop"]["kp"] == pytest.approx(160.18 * 243.45 * 35.1507, rel=0.005)
    assert gains["twin_mismatch"]["error"] < 0.01
    assert gains["twin_mismatch"]["force"] < 0.06
    assert "Could not be drawn" not in (tmp_path / "report.html").read_text()
    twin = ("--rig", tmp_path / "twin.toml", "--records", tmp_path / "runs", "-k", "test_verify_feedforward")
    assert servobench("verify", "--model", tmp_path / "feedforward.h5", *twin) == 0


@pytest.mark.parametrize("force", ["force", pytest.param(None, marks=pytest.mark.acceptance)])
def test_the_results_do_on_the_axis_what_was_expected(tmp_path, request, force):
    drive, columns = logged("sim-lagging", 120 if force else 40)
    found = tune(read(tmp_path, LoggedSignals("reference", "position", force=force), **columns))
    assert ("mass" in found.gains.values) == bool(force)
    found.model.save(tmp_path / "model.h5")
    FeedforwardModel.load(tmp_path / "model.h5").check_axis(drive.axis, 0.8 * drive.axis.force)
    expected_over_real = {}
    for name, law, most in (("model", found.model, 2e-6), ("gains", found.gains, 6e-6 if force else 30e-6)):
        with drive.enabled():
            error = rms(drive.follow(Reference.through(columns["reference"], 1e-3), law).error[found.judged])
        assert error < most
        expected_over_real[name] = found.held_out_error(name) / error
    assert 0.5 < expected_over_real["gains"] < 2
    if not force:
        reason = "a known miss on some processors: no log shows friction at rest under the feed-forward"
        request.applymarker(pytest.mark.xfail(reason=reason))
    assert 0.5 < expected_over_real["model"] < 2


@pytest.mark.acceptance
def test_friction_that_turns_slowly_does_not_delay_the_whole_force():
    training = collect_feedforward(WirelessDrive("sim-emps", 1), MotorSettings(rig_time_s=120))
    assert gains_of(training).values["look_ahead"] == pytest.approx(training.known["delay"], abs=1.5e-3)


@pytest.mark.acceptance
def test_from_a_log_to_a_verified_drive_and_a_twin_in_ci(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("log.npz", **logged("sim-stage")[1])
    assert (
        servobench(
            "tune", "log.npz", "--reference", "reference", "--position", "position", "--force", "force"
        )
        == 0
    )
    assert FeedforwardModel.load("tuned/feedforward.h5").mass == pytest.approx(12, rel=0.15)
    assert servobench("export", "tuned/feedforward.h5") == 0

    def checks(*words):
        assert servobench(*words, "--records", words[-1]) == 0
        (run,) = (tmp_path / words[-1]).glob("2*")
        return run, {
            name: one.value for record in load_run(run).records for name, one in record.checks.items()
        }

    run, kept = checks(
        "verify", "--rig", "sim-stage", "--model", "tuned/gains.json", "-k", "test_verify_feedforward"
    )
    assert 2 < kept["settings_gain"] < kept["full_model_gain"]
    assert "On a long move and on production moves, the axis is off by" in (run / "report.html").read_text()
    run, _ = checks("run", "--rig", "tuned/twin.toml", "-k", "unseen_move")
    live = json.loads((run / "models/gains.json").read_text())
    assert (live["mass"], live["coulomb"]) == pytest.approx((12, 12), rel=0.15)
    assert live["uncertainty"]["coulomb"] < 1
