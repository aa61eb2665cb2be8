"""The rendered frames, against the reference values and against OpenCV's own lens model."""

import cv2
import numpy as np
import pytest
from camera_world import NAME, PINHOLE, move, shoot, start_world, true_pixel
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit
from scipy.special import ndtr

from bench.errors import RigFileError
from bench.vision import TargetFinder
from sim_plants.camera._lens import Lens, pixel_rays, project

PAIR = (NAME, "cameras.right")


@given(st.floats(0.17, 0.43), st.floats(-0.06, 0.06), st.floats(0.45, 0.6))
def test_seed_0_is_the_reference_camera_by_opencv(x, y, z):
    world = start_world()
    move(world, (x, y, z))
    rx, ry, rz = (cv2.Rodrigues(turn)[0] for turn in np.diag(np.radians([6, -4, 17])))
    point = (np.diag([1, -1, -1]) @ rz @ ry @ rx).T @ (0.3 - x, -y, 0.05 - z)
    matrix = np.array([[903.0, 0, 518], [0, 903, 379], [0, 0, 1]])
    distortion = np.array([-0.28, 0.09, 0.0008, -0.0005])
    expected = cv2.projectPoints(point[None], np.zeros(3), np.zeros(3), matrix, distortion)[0].ravel()
    assert true_pixel(world) == pytest.approx(expected, abs=1e-9)
    # The centroid of a disc's distorted image is not quite the image of its centre.
    assert TargetFinder().find(shoot(world)) == pytest.approx(expected, abs=0.16)


@pytest.mark.parametrize(
    ("focal", "k1", "warp"), [(903.0, -0.28, 0.0), (767.0, -0.35, 6.0), (1039.0, -0.1, 6.0)]
)
def test_each_pixels_ray_comes_back_to_it(focal, k1, warp):
    lens = Lens(focal, 518.0, 379.0, k1, 0.09, 0.0008, -0.0005, warp, 800.0)
    u, v = project(lens, *pixel_rays(lens, 1024, 768)[:, ::3, ::3].astype(float))
    assert np.hypot(u - np.arange(0, 1024, 3), v - np.arange(0, 768, 3)[:, None]).max() < 1e-3


def test_a_lens_that_folds_the_image_is_refused():
    with pytest.raises(RigFileError, match="folds"):
        shoot(start_world(k1=-0.9, k2=0))


def test_noise_blur_light_and_clutter():
    world = start_world(**PINHOLE)
    frames = np.array([shoot(world) for _ in range(16)], np.float32)
    mean = frames.mean(axis=0)
    noise = frames - mean
    assert frames.shape[1:] == (768, 1024)
    for region in (noise, noise[:, 364:394, 503:533]):
        assert np.sqrt(region.var() * 16 / 15) == pytest.approx(2, rel=0.03)
    change = (frames[::2] - frames[1::2]) / np.sqrt(8)
    for a, b in (
        (change[:, 1:], change[:, :-1]),
        (change[..., 1:], change[..., :-1]),
        (change[1:], change[:-1]),
    ):
        assert abs((a * b).mean()) < 0.01

    rows, columns = np.mgrid[359:400, 498:539]
    (radius, blur, *_), _ = curve_fit(
        lambda r, radius, blur, low, span: low + span * ndtr((r - radius) / blur),
        np.hypot(columns - 518, rows - 379).ravel(),
        mean[rows, columns].ravel(),
        (14, 1, 20, 160),
    )
    assert radius == pytest.approx(15, abs=0.03)
    assert blur == pytest.approx(np.sqrt(0.8**2 + 1 / 12), rel=0.02)  # the optics, and a pixel's own width

    assert np.median(mean[:20, -20:]) < 0.8 * np.median(mean[300:340, 400:440])
    assert cv2.connectedComponents((mean < 110).astype(np.uint8))[0] > 3


def test_the_noisy_variant_jitters_each_frame():
    world = start_world(jitter_px=0.7, **PINHOLE)
    found = np.array([TargetFinder().find(shoot(world)) for _ in range(400)])
    assert found.std(axis=0) == pytest.approx((0.7, 0.7), rel=0.1)
    assert found.mean(axis=0) == pytest.approx(true_pixel(world), abs=0.12)


def test_the_warped_variant_moves_the_image_by_6_px():
    plain, warped = start_world(**PINHOLE), start_world(warp_px=6, **PINHOLE)
    shifts = []
    for x in np.linspace(0.08, 0.52, 23):
        move(warped, (x, x / 2 - 0.15, 0.5))
        move(plain, (x, x / 2 - 0.15, 0.5))
        shifts.append(TargetFinder().find(shoot(warped)) - true_pixel(plain))
    assert np.abs(shifts).max(axis=0) == pytest.approx((6, 6), abs=0.15)


def test_the_second_camera_is_120_mm_to_the_side():
    world = start_world(names=PAIR, **PINHOLE | {"mount_deg": (0, 0, 50)})
    left, right = (TargetFinder().find(shoot(world, name)) for name in PAIR)
    assert left - right == pytest.approx((240, 0), abs=0.03)


def test_a_fixed_camera_watches_the_target_on_the_flange():
    world = start_world(scene={"cameras_on": "stand"}, **PINHOLE)
    before = shoot(world)
    move(world, (0.35, 0.0, 0.5))
    after = shoot(world)
    assert TargetFinder().find(after) - TargetFinder().find(before) == pytest.approx((100, 0), abs=0.03)
    assert cv2.absdiff(before[:300], after[:300]).max() < 20


def test_a_knock_turns_the_camera():
    world = start_world(**PINHOLE)
    shoot(world)
    world.change(NAME, turn_deg=(0, 2, 0))
    assert TargetFinder().find(shoot(world)) == pytest.approx(
        (518 - 900 * np.tan(np.radians(2)), 379), abs=0.03
    )


def test_seeds_draw_cameras_within_the_ranges_that_see_the_target():
    worlds = [start_world(seed, names=PAIR) for seed in range(1, 200)]
    drawn = [world.parts[NAME].truth for world in worlds]
    values = np.array([(p.focal_px / 903, p.k1, *p.mount_deg) for p in drawn])
    low, high = np.array([0.85, -0.35, -10, -10, -180]), np.array([1.15, -0.1, 10, 10, 180])
    shares = (values - low) / (high - low)
    assert shares.min(axis=0) == pytest.approx(0.025, abs=0.025)
    assert shares.max(axis=0) == pytest.approx(0.975, abs=0.025)
    pixels = np.array([true_pixel(world, name) for world in worlds for name in PAIR])
    assert (np.abs(pixels - (512, 384)) < (480, 350)).all()
    assert start_world(7, k1=-0.2).parts[NAME].truth.k1 == -0.2


def test_a_seed_repeats_its_frames():
    assert np.array_equal(shoot(start_world(3)), shoot(start_world(3)))
    assert not np.array_equal(shoot(start_world(3)), shoot(start_world(4)))


def test_spoiling_a_frame_does_not_reach_the_next():
    world = start_world()
    shoot(world)[:] = 0
    assert TargetFinder().find(shoot(world)) == pytest.approx(true_pixel(world), abs=0.05)


def test_four_stale_frames_wait_in_the_queue():
    world = start_world(**PINHOLE)
    world.parts["arm"].path = lambda time: (0.3 - 0.01 * time, 0.0, 0.5)
    capture = world.connections[NAME]["capture"]()
    world.clock.sleep(3)
    exposed = [(TargetFinder().find(capture.read()[1])[0] - 518) / 20 for _ in range(6)]
    assert exposed == pytest.approx(np.array([0, 1, 2, 3, 45, 46]) / 15, abs=0.002)
