"""How long the arm experiments take and how far the arm travels, without moving it."""

import numpy as np

from bench.devices import ArmLimits
from bench.signals import Signal

from ._settings import ServoSettings

NOMINAL_IMAGE_PX = np.array([1024.0, 768.0])
FRAME_S = 1 / 15
STALE_FRAMES = 5
SETTLE_S = 0.1


def plan_duty(settings: ServoSettings, limits: ArmLimits, n_cameras: int, full: bool) -> dict[str, Signal]:
    """An estimate on the high side. What the camera sees is unknown, so it is taken to see the whole box."""
    if n_cameras == 0:
        return {"duration": Signal(0.0, "s"), "travel": Signal(0.0, "m")}
    box = np.subtract(limits.box_max_m, limits.box_min_m)[list(settings.axes(2))]
    width, depth = float(np.sqrt(box[:2].prod())), min(box[2], settings.depth_m)
    pixel = width / float(np.sqrt(NOMINAL_IMAGE_PX.prod()))
    methods = len(settings.methods(full))
    legs: list[tuple[float, float, int]] = []  # how many moves, their length, and the cameras read after each

    def scattered(count: int, cameras: int = 1) -> None:
        gap = width / count**0.5 if cameras == 1 else (width**2 * depth / count) ** (1 / 3)
        legs.append((count, 1.5 * gap, cameras))

    def steps(methods: int, cameras: int = 1) -> None:
        count = settings.step_count(cameras)
        scattered(count, cameras)
        legs.append((count * (methods + 1), settings.step_px * pixel, cameras))
        legs.append((count * (methods - 1), settings.step_px * pixel, 0))

    legs.append((settings.scatter_observations, 0.0, 1))
    scattered(settings.planar_poses)
    steps(methods)
    for _ in range(5 if full else 3):  # the response, before each experiment that needs it
        scattered(settings.response_poses)
    runs, long_steps = settings.runs * methods, width / 2 / (settings.max_step_px * pixel)
    legs += [
        (runs, width / 2, 1),
        (runs * (long_steps + 1), settings.max_step_px * pixel, 1),
        (runs * 2, 0.0, 1),
    ]
    legs.append((settings.path_points * methods, 4 * width / settings.path_points, 1))
    if full:
        scattered(settings.few_poses)
        steps(2)
    if n_cameras > 1:
        legs.append((settings.scatter_observations, 0.0, 2))
        scattered(settings.stereo_poses, 2)
        steps(methods, 2)

    look = (STALE_FRAMES + settings.frames) * FRAME_S
    duration = sum(
        count * (limits.move_time(way) + SETTLE_S + cameras * look) for count, way, cameras in legs
    )
    return {"duration": Signal(duration, "s"), "travel": Signal(sum(leg[0] * leg[1] for leg in legs), "m")}
