"""A tool that turns, on points: every choice of axes, mount and method."""

from functools import cache

import cv2
import numpy as np
import pytest
from point_rig import SQUARE, TARGET, point_rig

from bench.control.servoing import (
    ALL_METHODS,
    Atlas,
    Controller,
    ServoModel,
    UnsafeModel,
    explore,
    fit_servos,
    measure_response,
    run_steps,
    unseen_path,
    unseen_runs,
    unseen_steps,
)
from bench.errors import InputError, LimitError, RigFileError

RIGS = {
    "angle": {"axes": "xy-angle", "offset_m": 0.07},
    "angle on a stand": {"axes": "xy-angle", "held": True},
    "height": {"axes": "xyz-angle", "turn_deg": (-8, 5, 130)},
    "all": {"axes": "all"},
    "all on a stand": {"axes": "all", "held": True},
    "stereo": {"cameras": 2},
    "stereo angle": {"axes": "xy-angle", "cameras": 2},
}


def rig(name, **options):
    return point_rig(**RIGS[name] | {"steps": 30, "runs": 3, "response_poses": 60} | options)


@cache
def trained(name):
    hand_eye = rig(name)
    samples = explore(hand_eye)
    servo = fit_servos(samples, hand_eye.settings, ["learned"])["learned"]
    return samples, ServoModel.of(servo, samples, hand_eye)


def stepped(hand_eye, samples, methods):
    steps = unseen_steps(Atlas(samples, hand_eye.arm.limits), hand_eye.settings, 0)
    return run_steps(hand_eye, fit_servos(samples, hand_eye.settings, methods), steps)


def moved(hand_eye, shift=(0.04, -0.03, 0), turn_deg=30):
    hand_eye.cameras[0].part.shift, hand_eye.cameras[0].part.turn_deg = np.array(shift), turn_deg
    return hand_eye


@pytest.mark.parametrize("name", RIGS)
def test_one_step_reaches_the_noise_and_a_calibration_does_too(name):
    trials = stepped(rig(name), trained(name)[0], ["learned", "calibrated", "interaction"])
    learned = trials["learned"]
    assert np.sqrt(np.square(learned.target_px - learned.start_px).sum(axis=2).mean()) == pytest.approx(
        50, abs=2
    )
    assert learned.rms_px < (0.2 if "all" in name else 0.07)
    assert trials["calibrated"].rms_px < 0.07
    assert trials["interaction"].rms_px < 1


def test_every_method_learns_the_angle():
    error = {
        name: trial.rms_px for name, trial in stepped(rig("angle"), trained("angle")[0], ALL_METHODS).items()
    }
    assert max(error["local_linear"], error["broyden"]) < 6 < error["published"] < error["affine"] < 50


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_probes_tell_what_carries_the_camera_even_in_a_mirror(held, mirrored):
    hand_eye = rig("height", held=held, turning_poses=250, offset_m=0.05)
    hand_eye.cameras[0].alter = lambda pixels: [1023, 0] + pixels * [-1, 1] if mirrored else pixels
    samples = explore(hand_eye)
    assert samples.space.on_tool != held
    assert samples.space.pivot[:2] == pytest.approx(TARGET[:2], abs=0.003)
    for trial in stepped(hand_eye, samples, ["learned", "calibrated"]).values():
        assert trial.rms_px < 0.15


def test_the_calibrated_baseline_is_no_worse_than_opencv_alone():
    """calibrateCamera, calibrateHandEye and solvePnP as the manuals chain them, on views of six axes."""
    samples = trained("all")[0]
    views, poses, board = samples.pixels[20::40], samples.poses[20::40], SQUARE.astype(np.float32)
    guess = np.array([[1000, 0, 512], [0, 1000, 384], [0, 0, 1.0]])
    _, matrix, lens, turns, slides = cv2.calibrateCamera(
        [board] * len(views),
        views.astype(np.float32),
        (1024, 768),
        guess,
        None,
        flags=cv2.CALIB_USE_INTRINSIC_GUESS,
    )

    def transform(rotation, slide):
        return np.block([[rotation, slide], [np.eye(4)[3:]]])

    def seen(view):
        _, turn, slide = cv2.solvePnP(board, view, matrix, lens, flags=cv2.SOLVEPNP_SQPNP)
        return transform(cv2.Rodrigues(turn)[0], slide)

    mount = transform(*cv2.calibrateHandEye([*poses[:, :3, :3]], [*poses[:, :3, 3]], turns, slides))
    hand_eye = rig("all")
    ours = fit_servos(samples, hand_eye.settings, ["calibrated"])["calibrated"]
    misses = []
    for step in unseen_steps(Atlas(samples, hand_eye.arm.limits), hand_eye.settings, 0).poses:
        start, goal = map(hand_eye.visit, step)
        theirs = start.pose @ mount @ seen(start.pixels) @ np.linalg.inv(mount @ seen(goal.pixels))
        mine = ours.space.compose(start.pose, ours.limited_move(start.pixels, goal.pixels))
        misses.append(np.linalg.norm([theirs - goal.pose, mine - goal.pose], axis=(1, 2)))
    theirs, mine = np.sqrt(np.square(misses).mean(axis=0))
    assert mine < 1.1 * theirs < 0.005


@pytest.mark.parametrize("name", RIGS)
def test_a_saved_model_closes_the_loop_on_a_part_that_has_moved(name, tmp_path):
    trained(name)[1].save(tmp_path / "model.h5")
    model, stereo = ServoModel.load(tmp_path / "model.h5"), name == "stereo"
    shift = (0.04, -0.03, 0.02 * (len(model.space.axes) > 3 or stereo))
    hand_eye = moved(rig(name, seed=1, target_moves=True), shift, 0 if stereo else 30)
    trial = run_steps(hand_eye, {"learned": model}, model.fixed_steps(hand_eye))["learned"]
    assert trial.rms_px < (0.2 if "all" in name else 0.07)

    hand_eye = moved(rig(name, seed=2, tolerance_px=0.15), shift, 0 if stereo else 30)
    response = measure_response(hand_eye)
    controller = Controller(hand_eye, model, response)
    runs = controller.run(unseen_runs(response.atlas, hand_eye.settings, 0))
    assert controller.contraction.bound < 0.6
    assert runs.converged.all()
    assert runs.extra_steps.max() <= 2


@pytest.mark.parametrize("name", ["angle", "angle on a stand", "all"])
def test_next_pose_aligns_the_tool_to_a_moved_part(name):
    model, hand_eye = trained(name)[1], rig(name)
    taught, part = hand_eye.visit(model.start), hand_eye.cameras[0].part
    relation = (part.in_base(hand_eye.arm) - hand_eye.arm.true) @ hand_eye.arm.true_rotation
    moved(hand_eye, (-0.1, 0.04, 0), -25)
    for _ in range(5):
        hand_eye.arm.move_to(model.next_pose(hand_eye.arm.pose(), hand_eye.look(), taught.pixels))
    assert hand_eye.look() == pytest.approx(taught.pixels, abs=0.15)
    if not part.held:
        now = (part.in_base(hand_eye.arm) - hand_eye.arm.true) @ hand_eye.arm.true_rotation
        assert now == pytest.approx(relation, abs=1e-4)


def test_views_that_were_not_trained_get_no_move():
    model, hand_eye = trained("angle")[1], rig("angle")
    taught, pose = hand_eye.visit(model.start).pixels, hand_eye.arm.pose()
    for view in (moved(hand_eye, turn_deg=50).look(), np.full((4, 2), 300.0), taught[::-1]):
        with pytest.raises(LimitError, match="trained range of views"):
            model.next_pose(pose, view, taught)
    with pytest.raises(LimitError, match=r"turned by 50 degrees .* tried to 3\d\. .*servo.turn_deg"):
        model.next_pose(pose, hand_eye.look(), taught)
    with pytest.raises(InputError, match="4 pixels"):
        model.next_pose(pose, taught[0], taught)
    with pytest.raises(InputError, match="next_pose"):
        model.move(taught, taught)


@pytest.mark.parametrize("name", ["angle", "all", "stereo"])
def test_a_turned_camera_fails_the_contraction_bound(name):
    hand_eye = rig(name)
    for camera in hand_eye.cameras:
        camera.turn((0, 0, 75))
    with pytest.raises(UnsafeModel, match="refusing to servo"):
        Controller(hand_eye, trained(name)[1], measure_response(hand_eye))


def test_a_path_with_turns_is_followed_and_a_goal_beyond_them_is_refused():
    hand_eye = rig("angle", path_points=30)
    response = measure_response(hand_eye)
    controller = Controller(hand_eye, trained("angle")[1], response)
    assert controller.follow(unseen_path(response.atlas, hand_eye, 0)).peak_px < 0.2
    with pytest.raises(LimitError, match="outside the explored"):
        controller.converge(moved(hand_eye, turn_deg=60).look())


@pytest.mark.parametrize("name", ["angle", "all", "stereo"])
def test_a_slid_camera_shows_in_the_picks_and_not_in_the_steps(name):
    model, hand_eye = trained(name)[1], rig(name)
    for camera in hand_eye.cameras:
        camera.offset = camera.offset + np.array([0.002, 0, 0])
    slides, _ = model.pick_errors([hand_eye.visit(pose) for pose in model.fixed_steps(hand_eye).poses[:, 0]])
    assert np.linalg.norm(slides, axis=1) == pytest.approx(0.002, abs=3e-4)


def test_the_turns_stay_within_narrow_limits_that_are_off_centre():
    limits = {"turn_deg": 15, "tilt_deg": 6, "angular_speed_deg_s": 45, "orientation_deg": (180, 0, 5)}
    hand_eye = rig("all", limits=limits, turning_poses=300)
    angles = np.degrees([hand_eye.arm.limits.angles(pose[:3, :3]) for pose in explore(hand_eye).poses])
    assert [angles[:, 2].min(), angles[:, 2].max()] == pytest.approx([-15, 15], abs=0.5)
    assert 5 < np.hypot(*angles[:, :2].T).max() <= 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": {}}, r"needs arm\.limits\.turn_deg"),
        (
            {"axes": "all", "limits": {"turn_deg": 30, "angular_speed_deg_s": 9}},
            r"needs arm\.limits\.tilt_deg",
        ),
        ({"plane": "xz"}, "square to servo.plane"),
    ],
)
def test_axes_that_the_limits_do_not_allow_are_refused(options, message):
    with pytest.raises(RigFileError, match=message):
        rig("angle", **options)


def test_a_model_of_other_axes_is_not_verified():
    with pytest.raises(InputError, match=r"servo\.axes"):
        trained("angle")[1].fixed_steps(rig("height"))
