"""The first moves of an arm, with a person beside it."""

import numpy as np

from bench.devices import Arm, Operator
from bench.errors import RigUnavailable, SafetyStop
from bench.progress import steps
from bench.records import Recorder
from bench.signals import Array, Signal

_JOG_M = 0.02
_SHORTEST_JOG_M = 0.002  # less than this cannot be judged with a ruler
_JOG_SPEED_M_S = 0.01
_WALK_SPEED_M_S = 0.05
_SCALE_TOLERANCE = 0.25
# The corners of a box, as the sides that they lie on, so that each shares an edge with the next.
_CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [1, 1, 1], [1, 0, 1], [0, 0, 1]])


def commission_arm(arm: Arm, operator: Operator, record: Recorder) -> dict[str, float]:
    """Jog each axis, then walk the box slowly. Returns measured over commanded travel for each axis."""
    arm.home()
    start = arm.limits.clip(arm.pose().position)
    facts = {}
    for index, axis in enumerate("xyz"):
        if (scale := _jog(arm, operator, start, index)) is not None:
            facts[f"{axis}_scale"] = scale
            record.measure(f"arm_{axis}_scale", scale, "1")
    if not facts:
        raise RigUnavailable(arm.name, "the box leaves no room for a jog; widen box_min_m and box_max_m")
    _walk(arm, operator, record, start)
    return facts


def _jog(arm: Arm, operator: Operator, start: Array, index: int) -> float | None:
    """Jog toward the side with more room, and back. None where the box is flat along this axis."""
    limits, axis = arm.limits, "xyz"[index]
    room = max(limits.box_max_m[index] - start[index], limits.box_min_m[index] - start[index], key=abs)
    jog = float(np.clip(room, -_JOG_M, _JOG_M))
    if abs(jog) < _SHORTEST_JOG_M:
        return None
    speed = min(_JOG_SPEED_M_S, limits.speed_m_s)
    intent = f"{1000 * jog:+.0f} mm along {axis}"
    operator.request("mark", f"The tool will move {intent} of the arm's base frame. Mark where it is now.")
    arm.move_to(start + jog * np.eye(3)[index], speed)
    question = f"How far did the tool move along {axis}, in metres, and negative if toward -{axis}?"
    scale = operator.measure(f"arm_{axis}_travel", question) / jog
    if not abs(scale - 1) <= _SCALE_TOLERANCE:  # an arm that moves wrongly is not moved back
        seen = f"sent {intent}, the tool moved {1000 * scale * jog:+.1f} mm"
        raise RigUnavailable(arm.name, f"{seen}: {_explain(axis, scale)}")
    arm.move_to(start, speed)
    return scale


def _explain(axis: str, scale: float) -> str:
    frame = "Find the base frame's axes on the arm, and give box_min_m and box_max_m in that frame"
    if abs(scale + 1) <= _SCALE_TOLERANCE:
        return f"{axis} is reversed. {frame}"
    if abs(scale) < 0.03:
        return f"it went along another axis or not at all. {frame}; switch the controller's simulation off"
    return (
        f"the scale is off by a factor of {scale:.3g}. Answer in metres; if you did, check the controller's "
        "arm model and calibration, and that `driver` under [arm] is the one for this arm"
    )


def _walk(arm: Arm, operator: Operator, record: Recorder, start: Array) -> None:
    limits = arm.limits
    speed = min(_WALK_SPEED_M_S, limits.speed_m_s / 2)
    nearest = start > limits.centre
    corners = np.where(_CORNERS ^ nearest, limits.box_max_m, limits.box_min_m)
    path = [*dict.fromkeys(map(tuple, corners)), tuple(start)]  # a flat box has fewer corners
    lengths = np.linalg.norm(np.diff([start, *path], axis=0), axis=1)
    duration = sum(limits.move_time(length, speed) for length in lengths)
    question = (
        f"The tool will visit every corner of its box at {1000 * speed:.0f} mm/s, for about {duration:.0f} s. "
        "Is the box clear, for the arm and its cables too?"
    )
    shrink = "shrink box_min_m and box_max_m under [arm.limits]"
    if not operator.confirm("arm_box_clear", question):
        raise RigUnavailable(arm.name, f"the operator does not find the box clear; clear it, or {shrink}")
    reached = []
    try:
        for corner in steps(path, "walking the box"):
            reached.append(arm.move_to(corner, speed).position)
    except SafetyStop as stop:
        where = "({:g}, {:g}, {:g}) m".format(*path[len(reached)])
        raise type(stop)(
            arm.name, f"on the way to {where}: {stop.cause}. If the box is the cause, {shrink}"
        ) from stop
    finally:
        walked = {"target": Signal(path, "m"), "position": Signal(np.reshape(reached, (-1, 3)), "m")}
        record.data("arm_box_walk", walked)
    if not operator.confirm(
        "arm_box_walked", "Did the arm, its tool and its cables stay clear of everything?"
    ):
        raise RigUnavailable(arm.name, f"the operator saw it come too close to something; {shrink}")
