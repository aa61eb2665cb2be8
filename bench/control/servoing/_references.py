"""Unseen references inside an explored region: single steps, closed-loop runs and a path."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bench.errors import LimitError
from bench.signals import Array

from ._atlas import Atlas, tour
from ._settings import ServoSettings

INSET_PX = 10.0  # from the outermost explored poses: room for a poor method to miss
ATTEMPTS = 50


@dataclass(frozen=True)
class Steps:
    """Pairs of a start and a goal: positions (steps x 2 x 3) and expected pixels (steps x 2 x cameras x 2)."""

    position: Array
    pixels: Array
    spare: int = 0  # so many at the end only replace others

    def __len__(self) -> int:
        return len(self.position)


def unseen_steps(atlas: Atlas, settings: ServoSettings, seed: int, inset_px: float = INSET_PX) -> Steps:
    """Steps from anywhere in the region, in any direction, that shift the target by about `step_px`."""
    rng, length_px = np.random.default_rng([seed, 1]), settings.step_px
    count = settings.step_count(len(atlas.samples.image_sizes))

    def ends(starts: Array) -> Array:
        direction = rng.normal(size=starts.shape)
        offset = length_px * direction / np.linalg.norm(direction, axis=1, keepdims=True)
        pixels = atlas.locate(starts)[1]
        for _ in range(3):
            shift = np.sqrt(np.square(atlas.locate(starts + offset)[1] - pixels).sum(axis=2).mean(axis=1))
            offset *= np.minimum(length_px / shift, 2.0)[:, None]
        return starts + offset

    places = _segments(atlas, 2 * count, ends, rng, inset_px, f"steps of {length_px:g} px")
    places[:count] = places[tour(places[:count, 0], atlas.seen[0])]
    return replace(_located(atlas, places), spare=count)


def unseen_runs(atlas: Atlas, settings: ServoSettings, seed: int) -> Steps:
    """Starts and goals anywhere in the region, drawn independently."""
    rng = np.random.default_rng([seed, 2])
    places = _segments(atlas, settings.runs, lambda s: _anywhere(atlas, len(s), rng), rng, INSET_PX, "runs")
    return _located(atlas, places)


def unseen_path(atlas: Atlas, settings: ServoSettings, seed: int) -> Array:
    """A closed Lissajous figure as large as fits the region, as evenly spaced pixels (points x 1 x 2)."""
    rng = np.random.default_rng([seed, 3])
    angle = np.linspace(0, 2 * np.pi, 2000)[:, None]
    lower, upper = atlas.seen.min(axis=0), atlas.seen.max(axis=0)
    for size in np.geomspace(0.48, 0.05, ATTEMPTS):
        figure = size * (upper - lower) * np.sin(angle * np.array([1, 2]) + rng.uniform(0, 2 * np.pi, 2))
        figure += (lower + upper) / 2 + (0.5 - size) * (upper - lower) * rng.uniform(-1, 1, 2)
        arc = np.append(0, np.linalg.norm(np.diff(figure, axis=0), axis=1).cumsum())
        path = figure[np.searchsorted(arc, np.linspace(0, arc[-1], settings.path_points + 1, endpoint=False))]
        if atlas.covers(path, INSET_PX).all():
            return path[:, None]
    raise _too_small("a path")


def _anywhere(atlas: Atlas, count: int, rng: np.random.Generator) -> Array:
    return rng.uniform(atlas.seen.min(axis=0), atlas.seen.max(axis=0), (count, len(atlas.extent)))


def _segments(
    atlas: Atlas,
    count: int,
    ends: Callable[[Array], Array],
    rng: np.random.Generator,
    inset_px: float,
    what: str,
) -> Array:
    """Straight lines between places (count x 2 x dimensions) that stay in the region."""
    found = np.empty((0, 2, len(atlas.extent)))
    for _ in range(ATTEMPTS):
        starts = _anywhere(atlas, 2 * count + 20, rng)
        starts = starts[atlas.covers(starts, inset_px)]
        lines = np.stack([starts, ends(starts)], axis=1)
        for share in np.linspace(1, 0, 8, endpoint=False):
            lines = lines[atlas.covers((1 - share) * lines[:, 0] + share * lines[:, 1], inset_px)]
        found = np.concatenate([found, lines])
        if len(found) >= count:
            return found[:count]
    raise _too_small(what)


def _located(atlas: Atlas, places: Array) -> Steps:
    position, pixels = atlas.locate(places.reshape(2 * len(places), -1))
    return Steps(position.reshape(-1, 2, 3), pixels.reshape(len(places), 2, -1, 2))


def _too_small(what: str) -> LimitError:
    return LimitError(f"the explored region has no room for {what}: widen arm.limits, or clear the view")
