"""A path in the plane of two linear axes, and how far a machine strays from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bench.devices import Axis, Reference, Trial
from bench.errors import InputError
from bench.signals import Array, Signal

from ..motion import MotorSettings, Planner, hold, join
from ._moves import point_to_point

_STREAM = 14
_START = math.pi / 4  # between two reversals
_RUN_IN = math.pi / 2  # before and after each lap that is drawn, in which the speed is reached
_CENTRIPETAL = 0.4  # of the planned acceleration: the ramps need the rest
_LONGEST_LAP_S = 300
_REST_S = 0.2  # after the circle, so that a lagging axis has left it before the polygon counts
_CORNERS = 6
_SPIKE = (math.radians(-5), math.radians(20))  # around a reversal, in the direction of travel


@dataclass(frozen=True)
class Contour:
    """A circle, once each way as in a ballbar test, and then a polygon with a stop at each corner.

    It lies in the plane of the first two axes. Any others stand in the middle of their travel.
    """

    references: list[Reference]
    centre: Array
    radius: float
    corners: Array  # of the polygon, the first repeated at the end
    lap: Array  # for each sample: 1 and -1 on the steady lap counter-clockwise and clockwise, else 0
    on_circle: int  # the number of samples before the polygon

    @classmethod
    def draw(
        cls,
        axes: Sequence[Axis],
        settings: MotorSettings,
        seed: int = 0,
        radius: float | None = None,
        speed: float | None = None,
    ) -> Self:
        """The seed places it, and sets the circle's radius (m) and speed (m/s) unless they are given."""
        if len(axes) < 2 or axes[0].rotary or axes[1].rotary:
            raise InputError("a contour needs two linear axes, first in the rig file")
        rng, planners = np.random.default_rng([seed, _STREAM]), [Planner.of(axis, settings) for axis in axes]
        plane, size, pace = planners[:2], rng.uniform(0.15, 0.35), rng.uniform(0.2, 0.45)
        travel, top, acceleration, jerk = (
            min(getattr(one, limit) for one in plane) for limit in ("travel", "speed", "acceleration", "jerk")
        )
        radius = size * travel if radius is None else radius
        if not 0 < radius <= travel / 2:
            raise InputError(
                f"the circle's radius must be above 0 and at most {travel / 2:.4g} m, not {radius:g} "
                "(motor.circle_radius_m)"
            )
        fastest = min(
            top,
            math.sqrt(_CENTRIPETAL * acceleration * radius),
            (_RUN_IN**2 * radius**2 * jerk / 1.5) ** (1 / 3),
        )
        speed = min(pace * top, fastest) if speed is None else speed
        if not 0 < speed <= fastest:
            raise InputError(
                f"on this circle the speed must be above 0 and at most {fastest:.4g} m/s, not {speed:g} "
                "(motor.circle_speed_m_s). A larger circle allows more, up to the drives' limits"
            )
        if (seconds := 2 * math.pi * radius / speed) > _LONGEST_LAP_S:
            raise InputError(
                f"a lap of this circle would take {seconds:.0f} s, and the limit is {_LONGEST_LAP_S} s"
            )
        centre = np.array([rng.uniform(one.lower + radius, one.upper - radius) for one in plane])

        arc = replace(plane[0], speed=top, acceleration=acceleration, jerk=jerk)
        turned = arc.sweep(0.0, (2 * math.pi + 2 * _RUN_IN) * radius, speed).position / radius
        steady = (turned >= _RUN_IN) & (turned < _RUN_IN + 2 * math.pi)
        rest = np.zeros(round(_REST_S / arc.cycle))
        circle = centre[:, None] + radius * _unit(_START + np.concatenate([turned, turned[-2::-1], rest]))

        angles = (
            _START
            + (np.arange(1, _CORNERS) + rng.uniform(-0.35, 0.35, _CORNERS - 1)) * 2 * math.pi / _CORNERS
        )
        others = centre[:, None] + radius * rng.uniform(0.5, 1, _CORNERS - 1) * _unit(angles)
        corners = np.column_stack([circle[:, -1], others, circle[:, -1]]).T
        polygon = point_to_point(plane, corners.tolist(), 0.0)

        references = [
            join([Reference.through(x, arc.cycle), edges]) for x, edges in zip(circle, polygon, strict=True)
        ]
        count = len(references[0].position)
        references += [hold(one.at(0.5), (count - 1) * one.cycle, one.cycle) for one in planners[2:]]
        lap = np.append(1.0 * steady, -1.0 * steady[-2::-1])
        return cls(references, centre, radius, corners, np.pad(lap, (0, count - len(lap))), circle.shape[1])

    def error(self, position: Array) -> Array:
        """The distance from the path of each row of `position`, positive outside it. Lag along it does not count."""
        radial = np.linalg.norm(position[: self.on_circle] - self.centre, axis=1) - self.radius
        edges, offsets = np.diff(self.corners, axis=0), position[self.on_circle :, None] - self.corners[:-1]
        along = np.clip((offsets * edges).sum(-1) / (edges**2).sum(-1), 0, 1)
        distances = np.linalg.norm(offsets - along[..., None] * edges, axis=-1)
        sides = np.sign(offsets[..., 0] * edges[:, 1] - offsets[..., 1] * edges[:, 0])
        nearest = np.arange(len(offsets)), distances.argmin(axis=1)
        return np.append(radial, np.copysign(distances[nearest], sides[nearest]))


def _unit(angle: Array) -> Array:
    return np.array([np.cos(angle), np.sin(angle)])


@dataclass(frozen=True)
class ContourTrial:
    """One run over a contour: a `Trial` for each axis, of which the first two draw it."""

    contour: Contour
    trials: Sequence[Trial]

    @property
    def position(self) -> Array:
        """Of the two axes that draw: samples x 2, in m."""
        return np.column_stack([trial.position for trial in self.trials[:2]])

    @property
    def error(self) -> Array:
        """The contour error of every sample."""
        return self.contour.error(self.position)

    @property
    def peak_error(self) -> float:
        """The largest distance from the path, in m."""
        return float(np.abs(self.error).max())

    @property
    def rms_error(self) -> float:
        """The RMS distance from the path over every sample, in m."""
        return float(np.sqrt(np.mean(self.error**2)))

    @property
    def angle(self) -> Array:
        """Of the reference, about the circle's centre."""
        x, y = (
            trial.reference.position - at for trial, at in zip(self.trials, self.contour.centre, strict=False)
        )
        return np.arctan2(y, x)

    @property
    def spikes(self) -> Array:
        """The largest radial error at the reversals at 0, 90, 180 and 270 degrees: a row for each direction."""
        error, angle, spikes = self.error, self.angle, np.zeros((2, 4))
        for row, way in enumerate((1, -1)):
            for quadrant in range(4):
                past = (way * (angle - quadrant * np.pi / 2) + np.pi) % (2 * np.pi) - np.pi
                near = error[(self.contour.lap == way) & (past >= _SPIKE[0]) & (past <= _SPIKE[1])]
                spikes[row, quadrant] = near[np.argmax(np.abs(near))]
        return spikes

    @property
    def largest_spike(self) -> float:
        """The largest of `spikes` either way, in m."""
        return float(np.abs(self.spikes).max())

    # What a record asks of a trial.
    @property
    def axis(self) -> Axis:
        """The first axis, for its units and cycle."""
        return self.trials[0].axis

    @property
    def stalls(self) -> int:
        """The most that any axis met."""
        return max(trial.stalls for trial in self.trials)

    @property
    def raw_peak_error(self) -> float:
        """The larger of the two axes' own, disturbed samples included."""
        return max(trial.raw_peak_error for trial in self.trials[:2])

    def signals(self) -> dict[str, Signal]:
        """Those of a `Trial`, as samples x axes, and what a polar plot needs."""
        first, second = (trial.signals() for trial in self.trials[:2])
        both = {
            name: Signal(np.column_stack([one.values, second[name].values]), one.units)
            for name, one in first.items()
        }
        return both | {
            "time": first["time"],
            "contour_error": Signal(self.error, "m"),
            "angle": Signal(self.angle, "rad"),
            "lap": Signal(self.contour.lap.astype(np.int8), "1"),
            "spikes": Signal(self.spikes, "m"),
            "radius": Signal(self.contour.radius, "m"),
        }
