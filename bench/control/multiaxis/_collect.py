"""Training several axes at once: identify each loop, run passes under an ever better model, and choose one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.devices import Drives, JointFeedforward, Reference, Trial
from bench.progress import steps
from bench.signals import Signal

from .. import feedforward as ff
from ..loop import measure_response
from ..motion import RECOVERY_S, MotorSettings, Planner, survey_move, within_force
from ._bases import Mechanism
from ._coupling import motion_of
from ._learner import AxisLearner
from ._model import JointModel
from ._moves import restart_pass, training_passes, validation_pass
from ._schedule import ESSENTIAL, check_budget, time_to_finish
from ._together import OneOfSeveral, pass_together, valid_rms

_REFIT = 1.6  # after the essential passes, models are refitted whenever the rig time has grown by this factor


@dataclass(frozen=True)
class JointTraining:
    """The result of `collect_together`. `model` is the candidate that did best on the validation moves."""

    model: JointModel
    classic: JointModel  # the best that each drive's own settings can do
    mass_only: JointModel
    chosen: str
    validation: Mapping[str, Sequence[float]]  # each candidate's RMS error on each axis
    validation_moves: Sequence[Reference]
    rig_time: float
    curve: np.ndarray  # for each pass, the rig time and each axis's RMS error
    notes: tuple[str, ...]
    learners: Sequence[AxisLearner]

    def passes(self, place: int) -> dict[str, Signal]:
        """The raw signals of one axis's passes, end to end."""
        tables = [one.trial.signals() for one in self.learners[place].passes]
        counts = [np.size(table.pop("time").values) for table in tables]
        return {"pass": Signal(np.repeat(np.arange(len(tables), dtype=np.int16), counts), "1")} | {
            name: Signal(np.concatenate([table[name].values for table in tables]), signal.units)
            for name, signal in tables[0].items()
        }

    def learning_curve(self, place: int) -> dict[str, Signal]:
        """One axis's RMS error in each pass, over the rig time."""
        units = self.learners[place].own.axis.position_units
        return {
            "rig_time": Signal(self.curve[:, 0], "s"),
            "rms_error": Signal(self.curve[:, 1 + place], units),
        }


def collect_together(drives: Drives, settings: MotorSettings) -> JointTraining:
    """Learn what each axis needs in every state of all, and validate that, within `rig_time_s`.

    Every combination of positions within the drives' limits must be safe. Raises `SafetyStop`, with the drives
    disabled, if an error grows.
    """
    allowed, learner = check_budget(drives.axes, settings), ff.default_learner(settings)
    trainer = _Trainer(drives, settings, allowed)
    closing, due = validation_pass(trainer.planners), 0.0
    for count, references in enumerate(training_passes(trainer.planners), 1):
        needed = time_to_finish(references, trainer.planners, closing, drives.axes)
        if (spare := allowed - trainer.rig_time - needed) < 0:
            break
        harmless = trainer.learn_from(references, spare)
        if not harmless or count <= ESSENTIAL or due < trainer.rig_time:
            for one in trainer.learners:
                one.refit()
                if count == ESSENTIAL:
                    one.own.consider_wrap()
            due = _REFIT * trainer.rig_time
    return trainer.validated(closing, learner)


class _Trainer:
    """The state of one training: what has been learnt of each axis, and the time that is left."""

    def __init__(self, drives: Drives, settings: MotorSettings, allowed: float) -> None:
        self.drives, self.settings, self.rig_time = drives, settings, 0.0
        self._seconds, self._second = steps(range(math.ceil(allowed)), "training seconds"), 0.0
        self.planners = [Planner.of(axis, settings) for axis in drives.axes]
        self.learners: list[AxisLearner] = []
        self._guards: list[ff.Guard] = []
        self._recovery = RECOVERY_S
        self._latest: Sequence[Reference] = ()
        planners = tuple(self.planners)
        unaided = [self._survey(place, planners) for place in range(len(drives))]
        self._curve = [[self.rig_time, *unaided]]

    def _survey(self, place: int, planners: Sequence[Planner]) -> float:
        """Measure one loop while the others stand, and fit its axis. Returns its error without feed-forward."""
        drive: Any = OneOfSeveral(self.drives, place, [planner.at(0.5) for planner in planners])
        start = self.drives.clock.now()
        response, plain = measure_response(drive, self.settings)
        self.rig_time += self.drives.clock.now() - start
        self._recovery = max(self._recovery, response.recovery)
        survey = drive.around(survey_move(planners[place]))
        surveyed = self.run(survey, None)

        def plainly(move: Reference) -> Trial:
            return self.run(survey if move is surveyed[place].reference else self._latest, None)[place]

        self._guards.append(ff.Guard(drive.name, response, surveyed[place], plainly))
        self.learners.append(
            learner := AxisLearner(drive.axis, self.settings, response, Mechanism.on(place, planners))
        )
        learner.add(plain, motion_of(drive.around(plain.reference)))
        learner.add(surveyed[place], motion_of([trial.reference for trial in surveyed]))
        learner.own.refit()
        friction = float(np.median(np.abs(np.nan_to_num(plain.feedback))))
        self.planners[place] = within_force(planners[place], drive.axis, learner.own.mass, friction)
        return valid_rms(surveyed[place])

    def run(
        self, references: Sequence[Reference], feedforward: JointFeedforward | None, spare: float = math.inf
    ) -> list[Trial]:
        before = self.drives.clock.now()
        trials = pass_together(
            self.drives, references, feedforward, self.settings, self._recovery, before + spare
        )
        self.rig_time += self.drives.clock.now() - before
        while self._second < self.rig_time:
            self._second = next(self._seconds, math.inf)
        return trials

    def learn_from(self, references: Sequence[Reference], spare: float) -> bool:
        """Run a pass under the present model. Returns whether that did no harm."""
        model = self._joined([one.own.model() for one in self.learners], coupled=True)
        self._latest, trials = references, self.run(references, model, spare)
        self._curve.append([self.rig_time, *map(valid_rms, trials)])
        motion = motion_of([trial.reference for trial in trials])
        for learner, trial in zip(self.learners, trials, strict=True):
            learner.add(trial, motion)
        return all([guard.passes(trial) for guard, trial in zip(self._guards, trials, strict=True)])

    def _joined(self, models: Sequence[ff.FeedforwardModel], coupled: bool = False) -> JointModel:
        return JointModel(
            self.drives.names, models, [one.coupling for one in self.learners] if coupled else ()
        )

    def _tried_after_rest(self, own: Sequence[ff.Training], moves: Sequence[Reference]) -> list[ff.Training]:
        """Each axis's terms, with friction's relaxing at rest only if both starts of `moves` are better for it.

        The passes hold only a few long rests, and an overshoot before one of them passes for relaxing. Friction
        that truly relaxes does so after a gentle stop too. Where the model lets go and the axis does not, the
        next start has the largest error of a whole path.
        """
        if not any(one.known["dither"] for one in own):
            return list(own)
        holding = [replace(one, known=one.known | {"dither": 0.0}) for one in own]
        relaxed, held = (
            self.run(moves, self._joined([one.model(one.known) for one in candidate], coupled=True))
            for candidate in (own, holding)
        )
        count = len(moves[0].position)
        better = [_better_in_both_halves(one, other, count) for one, other in zip(relaxed, held, strict=True)]
        return [own[place] if keep else holding[place] for place, keep in enumerate(better)]

    def validated(self, moves: Sequence[Reference], learner: Any) -> JointTraining:
        """Finish the fits, and let the rig choose among the candidates."""
        finished = [one.finished() for one in self.learners]
        own = self._tried_after_rest(finished, restart_pass(self.planners, moves))
        candidates = {
            "learned": self._joined([ff.fit_feedforward(one, learner) for one in own], coupled=True),
            "known_terms": self._joined([one.model(one.known) for one in own], coupled=True),
            "classic": self._joined(list(map(AxisLearner.classic, self.learners, own))),
            "none": self._joined([ff.no_feedforward(one) for one in own]),
        }
        errors = {name: list(map(valid_rms, self.run(moves, model))) for name, model in candidates.items()}
        chosen = best_of(errors, self.learners)
        notes = [
            f"{name}: {note}" for name, one in zip(self.drives.names, own, strict=True) for note in one.notes
        ]
        if chosen in ("classic", "none"):
            notes.append(
                f"On the validation moves nothing that was learnt beat `{chosen}`, so that is the model."
            )
        return JointTraining(
            model=candidates[chosen],
            classic=candidates["classic"],
            mass_only=self._joined([ff.mass_only(one) for one in own]),
            chosen=chosen,
            validation=errors,
            validation_moves=moves,
            rig_time=self.rig_time,
            curve=np.array(self._curve),
            notes=tuple(notes),
            learners=self.learners,
        )


def _better_in_both_halves(trial: Trial, rival: Trial, count: int) -> bool:
    """By the squared error over the last `count` samples, where neither was disturbed."""
    gain = np.where(trial.valid & rival.valid, rival.error**2 - trial.error**2, 0.0)[-count:]
    return all(half.sum() > 0 for half in np.array_split(gain, 2))


def best_of(errors: Mapping[str, Sequence[float]], learners: Sequence[AxisLearner]) -> str:
    """The candidate with the least geometric mean of its axes' errors. What an encoder cannot show is no gain."""
    rounding = [one.own.response.resolution / math.sqrt(12) for one in learners]
    return min(errors, key=lambda name: np.log(np.hypot(errors[name], rounding)).sum())
