"""An arm and cameras without wires or images: a "frame" is the target's pixel. Quick enough for many cases."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from bench.control.servoing import HandEye, ServoSettings
from bench.devices import ArmLimits, Pose
from bench.vision import TargetCutOff, TargetNotFound

START = np.array([0.3, 0.0, 0.5])
TARGET = np.array([0.3, 0.0, 0.05])


class Clock:
    time = 0.0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds


class PointArm:
    name = "arm"

    def __init__(self, rng, box_min_m, box_max_m, repeatability_m):
        self.limits = ArmLimits(
            box_min_m=box_min_m, box_max_m=box_max_m, step_m=0.1, speed_m_s=0.25, acceleration_m_s2=1.0
        )
        self.clock = Clock()
        self.rotation = np.eye(3)
        self.visited = [START]
        self.true = START
        self._error = lambda: rng.normal(0, repeatability_m / 3**0.5, 3)

    def pose(self):
        return Pose(self.visited[-1], self.rotation)

    def move_to(self, position):
        self.visited.append(np.array(position))
        self.true = position + self._error()
        self.clock.sleep(0.5)
        return self.pose()


class PointCamera:
    size = (1024, 768)

    def __init__(self, name, arm, rng, offset_m, turn_deg, focal_px, k1, noise_px):
        self.name, self.arm, self.rng, self.noise_px = name, arm, rng, noise_px
        self.imaging = {"width": 1024.0, "height": 768.0}
        self.rotation = Rotation.from_euler("x", 180, degrees=True)
        self.turn(turn_deg)
        self.offset = self.rotation.apply([offset_m, 0, 0])
        self.matrix = np.array([[focal_px, 0, 518], [0, focal_px, 379], [0, 0, 1.0]])
        self.lens = np.array([k1, 0.09, 0.0008, -0.0005])
        self.alter = lambda pixel: pixel  # a test's occluder or fault: returns a pixel or None

    def turn(self, degrees):
        self.rotation = self.rotation * Rotation.from_euler("XYZ", degrees, degrees=True)

    def frames(self, count):
        point = (TARGET - self.arm.true - self.offset) @ self.rotation.as_matrix()
        pixel = cv2.projectPoints(point[None], np.zeros(3), np.zeros(3), self.matrix, self.lens)[0].ravel()
        pixel = self.alter(pixel)
        return [None if pixel is None else pixel + self.rng.normal(0, self.noise_px, 2) for _ in range(count)]


class PointFinder:
    def __init__(self, radius_px):
        self.radius_px = radius_px

    def find(self, frame, near):
        room = -np.inf if frame is None else min(*frame, *(np.array(PointCamera.size) - 1 - frame))
        if room < self.radius_px:
            error = TargetCutOff if room > -self.radius_px else TargetNotFound
            raise error("no whole target", np.zeros((2, 2), np.uint8))
        return frame


def point_rig(
    cameras=1,
    seed=0,
    turn_deg=(6, -4, 17),
    focal_px=903.0,
    k1=-0.28,
    noise_px=0.01,
    radius_px=20,
    repeatability_m=2e-5,
    box_min_m=(-0.5, -0.8, 0.4),
    box_max_m=(1.1, 0.8, 0.6),
    **settings,
):
    rng = np.random.default_rng(seed)
    arm = PointArm(rng, box_min_m, box_max_m, repeatability_m)
    eyes = [
        PointCamera(f"cameras.{name}", arm, rng, offset, turn_deg, focal_px, k1, noise_px)
        for name, offset in [("left", 0.0), ("right", 0.12)][:cameras]
    ]
    return HandEye(arm, eyes, PointFinder(radius_px), ServoSettings(**settings))
