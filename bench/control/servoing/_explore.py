"""Exploration: from a start pose with the target in view to poses that cover the image."""

import numpy as np
from scipy.spatial import KDTree

from bench import progress
from bench.errors import DetectionError, RigUnavailable
from bench.signals import Array
from bench.vision import TargetCutOff, TargetLost

from ._atlas import Atlas, grid, tour
from ._hand_eye import HandEye, View
from ._samples import Samples

FIRST_PROBE_M = 0.001
PROBE_PX = 12.0  # a probe must shift the target this far to show a direction
PROBES = 6
REACH = 1 / 6  # of the image's diagonal: how far a pose may lie from those already seen
CAUTION = 0.2  # extra margin, for each pixel of that distance, while the map is still rough
CANDIDATES_PER_POSE = 20
MOST_LOST = 0.3  # of the poses
FEWEST_POSES = 20


def explore(hand_eye: HandEye, poses: int | None = None) -> Samples:
    """Visit at most `poses` poses: in the plane with one camera, in 3D with more. Ends at the start.

    Small probes show which way the image moves. Then the known region grows outward in rounds, each planned
    on a map of the rounds before, and the poses that are left go where the gaps are widest.
    """
    settings = hand_eye.settings
    if poses is None:
        poses = settings.planar_poses if len(hand_eye.axes) == 2 else settings.stereo_poses
    explorer = _Explorer(hand_eye, poses)
    for axis in hand_eye.axes:
        explorer.probe(axis)
    explorer.require_plane_in_view()
    for wider_than, caution in ((0.65, CAUTION), (0.05, 0.0)):
        while explorer.visit_gaps(wider_than, caution):
            pass
    hand_eye.move_to(hand_eye.start)
    if len(explorer.seen) < FEWEST_POSES:
        raise RigUnavailable(
            hand_eye.arm.name,
            f"only {len(explorer.seen)} distinct poses fit into the permitted box and the image: "
            "widen arm.limits or lower servo.margin_px",
        )
    return explorer.samples()


class _Explorer:
    def __init__(self, hand_eye: HandEye, budget: int) -> None:
        self.hand_eye = hand_eye
        self.budget = budget
        self.limits = hand_eye.arm.limits
        self.reach = REACH * float(np.hypot(*hand_eye.image_sizes[0]))
        self.seen = [hand_eye.visit(hand_eye.start)]
        self.lost: list[View] = []  # the failed poses that mark a blind spot
        self.failures = 0
        self.margin_px = hand_eye.settings.margin_px
        self.lower, self.upper = np.array(self.limits.box_min_m), np.array(self.limits.box_max_m)
        for axis in hand_eye.axes[2:]:
            half = hand_eye.settings.depth_m / 2
            self.lower[axis] = max(self.lower[axis], hand_eye.start[axis] - half)
            self.upper[axis] = min(self.upper[axis], hand_eye.start[axis] + half)

    def samples(self) -> Samples:
        shape = self.seen[0].pixels.shape
        return Samples(
            position=np.array([view.position for view in self.seen]),
            pixels=np.array([view.pixels for view in self.seen]),
            axes=self.hand_eye.axes,
            image_sizes=self.hand_eye.image_sizes,
            lost_position=np.reshape([view.position for view in self.lost], (-1, 3)),
            lost_pixels=np.reshape([view.pixels for view in self.lost], (-1, *shape)),
        )

    def probe(self, axis: int) -> None:
        """Move further and further along one axis until the target shifts clearly."""
        start, tried, shift = self.seen[0], 0.0, 0.0
        room = {1: self.upper[axis] - start.position[axis], -1: start.position[axis] - self.lower[axis]}
        sign, length = max(room, key=room.__getitem__), FIRST_PROBE_M
        for _ in range(PROBES):
            length = min(length, room[sign], self.limits.step_m)
            position = start.position + sign * length * np.eye(3)[axis]
            if self.visit(View(position, start.pixels), tolerance_px=np.inf):
                room[sign] = length / 2
                sign = max(room, key=room.__getitem__)
                continue
            tried, shift = length, float(np.linalg.norm(self.seen[-1].pixels - start.pixels, axis=1).max())
            if shift >= PROBE_PX:
                return
            if length == min(room[sign], self.limits.step_m):
                break
            length *= 2 * PROBE_PX / max(shift, PROBE_PX / 4)
        if shift < PROBE_PX / 4:
            raise RigUnavailable(
                self.hand_eye.cameras[0].name,
                f"the target moved by only {shift:.1f} px when the arm moved {tried * 1e3:.1f} mm along "
                f"{'xyz'[axis]}. Exactly one of camera and target must ride on the arm, the picture must be "
                "live, servo.plane must run across the image, and arm.limits must leave room along that axis",
            )

    def require_plane_in_view(self) -> None:
        samples = self.samples()
        response = np.linalg.lstsq(samples.y - samples.y[0], samples.X - samples.X[0])[0]
        most, least = np.linalg.svd(response[:2, :2], compute_uv=False)
        if least < 0.15 * most:
            raise RigUnavailable(
                self.hand_eye.cameras[0].name,
                f"sees the plane {self.hand_eye.settings.plane!r} edge-on: "
                "set servo.plane to the two axes that run across the image",
            )

    def visit_gaps(self, wider_than: float, caution: float) -> bool:
        """Visit the widest gaps within reach, down to a share of the reach; say whether there were any."""
        if (count := self.budget - len(self.seen) - self.failures) <= 0:
            return False
        normal = self.hand_eye.axes[2:]
        atlas = Atlas(self.samples(), self.limits, np.array([self.lower, self.upper])[:, normal])
        margin = np.array([self.margin_px] * 2 + [0.0] * len(normal))
        spacing = (atlas.extent.prod() / (CANDIDATES_PER_POSE * self.budget)) ** (1 / len(margin))
        places = grid(margin, atlas.extent - margin, spacing)
        distance = KDTree(atlas.seen).query(places, distance_upper_bound=self.reach)[0]
        near = (wider_than * self.reach < distance) & (distance < self.reach)
        places, distance = places[near], distance[near]
        places = places[atlas.clearance(places) >= margin[0] + caution * distance - 1e-9]
        places = _widest_gaps(places, np.vstack([atlas.seen, atlas.lost]), count, wider_than * self.reach)
        positions, pixels = atlas.locate(places)
        for index in progress.steps(tour(positions, self.seen[-1].position), "exploring"):
            expected = View(positions[index], pixels[index])
            failure = self.visit(expected, tolerance_px=self.reach / 2)
            if isinstance(failure, TargetCutOff):  # the target needs more room at the edges: plan again
                self.margin_px += self.reach / 25
                break
            if failure:
                self.lost.append(expected)
        return len(places) > 0

    def visit(self, expected: View, tolerance_px: float) -> DetectionError | None:
        """Add a pose to those seen. If it shows no target, bring that back into view and return why."""
        try:
            view = self.hand_eye.visit(expected.position, expected.pixels)
            if (miss := np.abs(view.pixels - expected.pixels).max()) > tolerance_px:
                raise TargetLost(f"what was seen is {miss:.0f} px from where the target should be")
        except DetectionError as error:
            self.failures += 1
            if self.failures > MOST_LOST * self.budget:
                message = f"{self.names}: lost the target at {self.failures} poses; at the last, {error}"
                raise TargetLost(message, error.frame) from error
            self.recover()
            return error
        self.seen.append(view)
        return None

    def recover(self) -> None:
        """Go back to the last pose that showed the target, and wait for it there."""
        last, clock = self.seen[-1], self.hand_eye.arm.clock
        patience = self.hand_eye.settings.patience_s
        self.hand_eye.move_to(last.position)
        deadline = clock.now() + patience
        while True:
            try:
                moved = np.abs(self.hand_eye.look(last.pixels) - last.pixels).max()
                break
            except DetectionError as error:
                if clock.now() >= deadline:
                    message = f"{error} (for {patience:g} s, at the pose that last showed the target)"
                    raise type(error)(message, error.frame) from error
                clock.sleep(patience / 6)
        if moved > PROBE_PX:
            message = f"{self.names}: the target is {moved:.0f} px from where the same pose showed it before"
            raise TargetLost(message, self.hand_eye.frame)

    @property
    def names(self) -> str:
        return ", ".join(camera.name for camera in self.hand_eye.cameras)


def _widest_gaps(candidates: Array, taken: Array, count: int, least: float) -> Array:
    """Up to `count` candidates, each the farthest from all points before it, and farther than `least`."""
    gap = KDTree(taken).query(candidates)[0] ** 2
    columns, chosen = np.ascontiguousarray(candidates.T), list[int]()
    while len(chosen) < count and gap.max(initial=0.0) > least**2:
        chosen.append(int(gap.argmax()))
        np.minimum(gap, np.square(columns - columns[:, chosen[-1], None]).sum(axis=0), out=gap)
    return candidates[chosen]
