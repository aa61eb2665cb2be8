"""The simulated motor against its equations."""

import numpy as np
import pytest
from direct_drive import DirectDrive

from bench.control.feedforward import MotorSettings, Planner, hold, run_trial, unseen_move
from bench.errors import RigFileError
from sim_plants._world import World
from sim_plants.motor import Motor

QUIET = {"force_noise_n": 0.0, "cogging_factor": 0.0}


def motor(seed=0, **table):
    return World({"motor": table}, seed, realtime=False).add("motor", Motor)


def cruise(speed, **table):
    """Position, velocity and force over the steady part of a sweep."""
    drive = DirectDrive(**table)
    move = Planner.of(drive.axis, MotorSettings()).sweep(*[0.0, 0.4][:: int(np.sign(speed))], abs(speed))
    with drive.enabled():
        trial = drive.follow(move)
    steady = slice(400, -400)
    return trial.position[steady], move.velocity[steady], trial.feedback[steady]


def test_the_reference_motor_leaves_109_um_under_mass_feedforward():
    drive, settings = DirectDrive(), MotorSettings()
    trial = run_trial(drive, unseen_move(drive.axis, settings), lambda move: 37 * move.acceleration, settings)
    assert trial.rms_error == pytest.approx(109e-6, rel=0.01)


@pytest.mark.parametrize("speed", [0.1, -0.2, 0.015])
@pytest.mark.parametrize("presliding", [0.0, 1e-5])
def test_steady_friction_follows_its_formula(speed, presliding):
    x, v, force = cruise(speed, presliding_m=presliding, **QUIET)
    level = 28 + 10 * np.sin(2 * np.pi * x / 0.45 + 0.4) + 8 * np.exp(-((v / 0.01) ** 2))
    assert np.std(missed := force - level * np.tanh(v / 0.002) - 20 * v) < 0.7
    assert abs(missed.mean()) < 0.05


def test_cogging_has_its_harmonics():
    x, _, force = cruise(0.01, friction_factor=0.0, force_noise_n=0.0)
    found = [2j * np.mean(force * np.exp(-2j * np.pi * k * x / 0.016)) for k in (1, 2, 3)]
    assert np.abs(found) == pytest.approx([20, 5, 2], rel=0.08)
    assert np.angle(found) == pytest.approx([0, 0.7, 1.9], abs=0.08)


def test_gravity_and_cable_load_the_carriage():
    x, _, force = cruise(0.1, friction_factor=0.0, gravity_n=50.0, cable_n_per_m=30.0, **QUIET)
    assert np.polyfit(x - 0.2, force, 1) == pytest.approx([30, 50], rel=0.01)


@pytest.mark.parametrize(("integrator", "sag"), [(0.0, 100 / (37 * (50 * np.pi) ** 2 / 3)), (3.0, 0.0)])
def test_only_an_integrator_removes_the_static_error(integrator, sag):
    drive = DirectDrive(gravity_n=100.0, integrator_hz=integrator, **QUIET)
    with drive.enabled():
        assert drive.follow(hold(0.2, 2.0, 1e-3)).error[-1] == pytest.approx(sag, abs=3e-7)


def test_the_first_mode_rings_at_140_hz():
    plant = motor(start_m=0.0, friction_factor=0.0, encoder_m=1e-12, **QUIET)
    ringing = [plant.step(1e-3, 0.0, 500.0 * (k == 0), 1e3)[0] for k in range(1100)][100:]
    assert 100 + np.argmax(np.abs(np.fft.rfft(np.diff(ringing, 2), 1000))[100:]) == pytest.approx(140, abs=4)


def test_a_loaded_axis_falls_to_its_end_stop_unless_braked():
    plant = motor(gravity_n=200.0, start_m=0.2)
    plant.brake = True
    assert plant.coast(5.0) == pytest.approx(0.2)
    plant.brake = False
    assert plant.coast(5.0) == pytest.approx(-0.07, abs=1e-5)
    assert plant.velocity == 0


def test_a_blocked_axis_stalls_at_the_force_limit():
    plant = motor(start_m=0.0)
    plant.blocked = True
    *_, (position, force) = (plant.step(1e-3, 0.01, 0.0, 200.0) for _ in range(50))
    assert (position, force) == pytest.approx((0.0, 200.0))


@pytest.mark.parametrize("condition", ["frozen", "reversed"])
def test_a_faulty_encoder_makes_the_loop_run_away(condition):
    plant = motor(start_m=0.1)
    plant.encoder = condition
    assert plant.coast(0.0) == pytest.approx(0.1)
    *_, (seen, _) = (plant.step(1e-3, 0.101, 0.0, 1e3) for _ in range(100))
    assert plant.position > 0.12
    assert seen <= 0.1 + 1e-9


def test_seeds_draw_motors_within_their_ranges():
    masses = [motor(seed).observe()["moving_mass"] for seed in range(40)]
    assert masses[0] == 37
    assert 15 <= min(masses) < 22
    assert 53 < max(masses) <= 60


def test_the_rotary_motor_speaks_in_angle_and_torque():
    plant = motor(rotary=True, start_m=0.08, friction_factor=0.0, gravity_n=100.0, **QUIET)
    *_, (angle, torque) = (plant.step(1e-3, 1.0, 8.0, 80.0) for _ in range(500))
    assert (angle, torque) == pytest.approx((1.0, 8.0), rel=0.01)
    assert plant.observe()["moving_mass"] == pytest.approx(37 * 0.08**2)


def test_a_start_beyond_the_end_stops_is_refused():
    with pytest.raises(RigFileError, match="start_m"):
        motor(start_m=1.0)
