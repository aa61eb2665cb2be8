"""A fitted feed-forward, as it runs and as it ships."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bench.devices import Axis, Command, Reference
from bench.errors import InputError
from bench.signals import Array, Signal

from ..motion import jerk_of
from . import _law
from ._model_file import creating_model_file, opened_model_file, read_fields, write_fields
from ._region import Region, locate, locate_all
from ._terms import Terms

_NOT_FINITE = "the desired state holds NaN or infinity"


@dataclass(frozen=True)
class FeedforwardModel:
    """Known terms plus a learnt force, as a force offset, a position offset, or both. All is in SI units.

    Give it to `Drive.follow` or `run_trial`. For a controller of your own, `command` gives both offsets for a
    whole reference, and `compile_command` for one cycle at a time. Calling the model, `force` and `compile`
    give the force alone, and raise `InputError` if it `needs_offset`.

    The estimator, if any, takes the first one, two or three of position, velocity and acceleration, and its
    force fades outside the region. On a rotary axis read inertia, radians and torque.
    """

    terms: Terms
    rotary: bool
    datum: str
    region: Region
    estimator: Any = None

    @property
    def mass(self) -> float:
        """The force offset for each unit of acceleration. NaN if the model sends no force."""
        return self.terms["mass"] if self.terms["sends_force"] else math.nan

    @property
    def delay(self) -> float:
        """How far the model looks ahead, in s."""
        return float(self.terms["delay"])

    @property
    def clamp(self) -> float:
        """The largest force that it commands."""
        return float(self.terms["clamp"])

    @property
    def cycle(self) -> float:
        """The time between two commands for which it was learnt, in seconds."""
        return float(self.terms["cycle"])

    @property
    def needs_offset(self) -> bool:
        """Whether part of the command, or all, goes through the target position."""
        return self.terms.has_offset

    def command(self, reference: Reference, turns: ArrayLike = (), load: ArrayLike = 0.0) -> Command:
        """Both offsets for each sample. `turns` are the positions at which the axis last reversed, oldest first.

        `load` is a further force to command, such as that of another axis on this one.
        """
        if not math.isclose(reference.cycle, self.cycle) and (
            self.needs_offset or self.terms["spring"].any()
        ):
            raise InputError(
                f"the model's filters are for a cycle of {self.cycle:g} s, not {reference.cycle:g}"
            )
        motion = np.array(
            [reference.position, reference.velocity, reference.acceleration, jerk_of(reference)]
        )
        return Command(*self._evaluate(motion, turns, load, steady=False))

    def __call__(self, reference: Reference) -> Array:
        """The force for each sample of the reference."""
        self._require_no_offset("command(reference)")
        return self.command(reference).force

    def force(
        self, position: ArrayLike, velocity: ArrayLike, acceleration: ArrayLike, jerk: ArrayLike = 0.0
    ) -> Array:
        """The force to send with each of these desired states, once friction has turned and a load has settled."""
        self._require_no_offset("command(reference)")
        return self._steady_force(position, velocity, acceleration, jerk)

    def compile_command(self) -> Callable[..., tuple[float, float]]:
        """For a control loop: `force, offset = step(position, velocity, acceleration, jerk=0.0)`, all floats.

        Call it once a cycle, at rest too: it remembers the motion. After a leap it starts anew, as `force` does.
        """
        (terms, state), advance = _law.start(self.terms.record, np.zeros(0)), _law.step
        region, delay, wrap, near = self.region.packed, self.delay, self.terms["wrap"], np.zeros(3)
        inputs, predict = near[: getattr(self.estimator, "n_features_in_", 0)], self._predictor()

        def step(
            position: float, velocity: float, acceleration: float, jerk: float = 0.0
        ) -> tuple[float, float]:
            x, v, a, j = float(position), float(velocity), float(acceleration), float(jerk)
            if not math.isfinite(x + v + a + j):
                raise InputError(_NOT_FINITE)
            learnt = locate(region, delay, wrap, x, v, a, j, near) * predict(inputs) if predict else 0.0
            if not math.isfinite(learnt):
                raise self._wild()
            return advance(terms, state, x, v, a, j, learnt)

        return step

    def compile(self) -> Callable[..., float]:
        """As `compile_command`, for the force alone: `step(position, velocity, acceleration, jerk=0.0)`."""
        self._require_no_offset("compile_command()")
        both = self.compile_command()
        return lambda position, velocity, acceleration, jerk=0.0: both(
            position, velocity, acceleration, jerk
        )[0]

    def _predictor(self) -> Callable[[Array], float] | None:
        if hasattr(self.estimator, "compile"):
            return self.estimator.compile()
        if self.estimator is None:
            return None
        return lambda inputs: float(np.ravel(self.estimator.predict(inputs[None]))[0])

    def _wild(self) -> InputError:
        return InputError(f"{type(self.estimator).__name__} predicted NaN or infinity")

    def _require_no_offset(self, instead: str) -> None:
        if self.needs_offset:
            raise InputError(
                "this feed-forward commands a position offset, and its force alone would be wrong. "
                f"Use {instead}, which gives both, or hand the model itself to the drive"
            )

    def learnt(self, motion: Array) -> Array:
        """The estimator's force, faded, for rows of desired position, velocity, acceleration and jerk."""
        if self.estimator is None:
            return np.zeros(motion.shape[1])
        states, share = locate_all(self.region.packed, self.delay, self.terms["wrap"], motion)
        force = share * np.ravel(self.estimator.predict(states[:, : self.estimator.n_features_in_]))
        if not np.isfinite(force).all():
            raise self._wild()
        return force

    def _evaluate(self, motion: Array, turns: ArrayLike, load: ArrayLike, steady: bool) -> Array:
        motion = np.ascontiguousarray(motion, dtype=float)
        if not (np.isfinite(motion).all() and np.isfinite(turns).all()):
            raise InputError(_NOT_FINITE)
        terms, state = _law.start(self.terms.record, np.asarray(turns))
        return _law.commands(
            terms, state, motion, self.learnt(motion) + np.asarray(load, dtype=float), steady
        )

    def _steady_force(self, *state: ArrayLike) -> Array:
        given = np.array(np.broadcast_arrays(*state))
        return self._evaluate(given.reshape(4, -1), (), 0.0, steady=True)[0].reshape(given.shape[1:])

    def friction(self) -> float:
        """Half the step in force between the two directions at a fifth of the trained speed. NaN without a force."""
        position = np.linspace(self.region.position[2], self.region.position[-3], 1000)
        speed = 0.2 * self.region.highest.max() * np.array([[1.0], [-1.0]])
        # A negative viscous term is no friction: it takes back what a cascade's speed filter adds.
        model = replace(self, terms=self.terms | {"viscous": max(self.terms["viscous"], 0.0)})
        out, back = model._steady_force(position, speed, 0.0, 0.0)
        return float(np.mean(out - back) / 2) if self.terms["sends_force"] else math.nan

    def force_map(self, axis: Axis) -> dict[str, Signal]:
        """The force offset at steady speeds, on a grid over the trained region."""
        position = np.linspace(self.region.position[0], self.region.position[-1], 400)
        velocity = np.linspace(self.region.lowest.min(), self.region.highest.max(), 61)
        return {
            "position": Signal(position, axis.position_units),
            "velocity": Signal(velocity, f"{axis.position_units}/s"),
            "force": Signal(self._steady_force(position[:, None], velocity, 0.0, 0.0), axis.force_units),
        }

    def check_axis(self, axis: Axis, clamp: float) -> None:
        """Raise `InputError` unless the model was learnt under these units, datum, cycle, clamp and channels.

        A model from a log has no datum. It is taken under any, and under any clamp that is no lower.
        """
        pairs = {
            "units": ("rad" if self.rotary else "m", axis.position_units),
            "homing datum": (self.datum, self.datum and axis.datum),
            "cycle, and with it the delay": (f"{self.cycle:g} s", f"{axis.cycle:g} s"),
            "clamp": (f"{self.clamp:g}", f"{clamp if self.datum else min(clamp, self.clamp):g}"),
        }
        if self.terms["sends_force"]:
            pairs["force_offset"] = ("true", str(axis.force_offset).lower())
        if differ := [
            f"{what}: {own!r} in the model, {rig!r} here" for what, (own, rig) in pairs.items() if own != rig
        ]:
            raise InputError(
                f"the feed-forward model is for another rig ({'; '.join(differ)}). Learn a new one"
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HDF5 file, which replaces `path` in a single step."""
        with creating_model_file(path) as file:
            write_fields(file, **vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "FeedforwardModel":
        """Read a file of any release. Raises `RecordError` if it is damaged or was edited."""
        with opened_model_file(path) as file:
            return cls(**read_fields(file))
