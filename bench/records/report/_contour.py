"""Pictures of a path drawn by two axes: the polar plot of a circle, and the contour error along the way."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from .._load import Entry
from .._plot import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    WIDE,
    amount,
    envelope,
    label,
    legend,
    panels,
    plain,
    scale_for,
)
from ._page import Sketch

Trials = Mapping[str, Entry]
_COLOURS = {"learned": BLUE, "classic": GREEN, "mass_only": ORANGE}
_HOLE = 1.5  # times the largest error: how far inside the least error the centre of a polar plot lies


def sketches_of(experiment: str, trials: Trials) -> Iterator[Sketch]:
    caption = (
        f"The radial error around {_circle_in_words(next(iter(trials.values())))}, magnified; each panel has its "
        "own scale. The black ring is the true circle. Where an axis reverses, friction turns and leaves a spike."
    )
    yield Sketch(f"Circular test: {experiment}", caption, partial(polar, trials))
    caption = "The distance from the path, positive outside it: first the circle in both directions, then the corners."
    yield Sketch(f"Contour error: {experiment}", caption, partial(along_the_path, trials))


def _circle_in_words(trial: Entry) -> str:
    """The size and the speed that a circular test is stated with."""
    on_lap, units = trial["lap"] == 1, trial.units["reference"]
    if on_lap.sum() < 2:
        return "the circle"
    path = trial["reference"][on_lap, :2]
    speed = np.linalg.norm(np.diff(path, axis=0), axis=1).sum() / np.ptp(trial["time"][on_lap])
    return f"a circle of {amount(np.ptp(path[:, 0]) / 2, units)} radius at {amount(speed, units)}/s"


def _shown(trials: Trials) -> dict[str, str]:
    """Up to three methods, the worst first, each with its colour."""
    known = [method for method in _COLOURS if method in trials] or list(trials)[: len(_COLOURS)]
    colours = {
        method: _COLOURS.get(method, spare) for method, spare in zip(known, _COLOURS.values(), strict=False)
    }
    return dict(sorted(colours.items(), key=lambda item: -np.abs(trials[item[0]]["contour_error"]).max()))


def polar(trials: Trials) -> Figure:
    """A panel for each method, at its own magnification, with a trace for each direction."""
    shown = _shown(trials)
    figure, panes = panels(
        WIDE, 4.5, 1, len(shown), margins=(0.4, 0.4, 0.7, 0.8), subplot_kw={"projection": "polar"}
    )
    for axes, method in zip(panes, shown, strict=True):
        trial = trials[method]
        error, lap, units = trial["contour_error"], trial["lap"], trial.units["contour_error"]
        factor, prefixed = scale_for(error[lap != 0], units)
        reach = max(np.abs(error[lap != 0]).max() * factor, 1e-9)
        axes.plot(np.linspace(0, 2 * np.pi, 181), np.zeros(181), color=INK, linewidth=0.8)
        for way, name, colour in ((1, "counter-clockwise", BLUE), (-1, "clockwise", ORANGE)):
            turned = np.unwrap(trial["angle"][lap == way])
            axes.plot(*envelope(turned, factor * error[lap == way]), color=colour, linewidth=0.8, label=name)
        axes.set(ylim=(-1.05 * reach, 1.05 * reach), rorigin=-(1 + _HOLE) * reach, rlabel_position=45)
        axes.set_xticks(np.arange(4) * np.pi / 2, ["+x", "+y", "\N{MINUS SIGN}x", "\N{MINUS SIGN}y"])
        ring = float(f"{0.8 * reach:.1g}")
        axes.set_yticks([-ring, 0, ring], ["", "", f"+{ring:g} {prefixed}"])
        axes.grid(color="#d5dae2")
        spike = amount(float(np.abs(trial["spikes"]).max()), units)
        axes.set_title(f"{plain(method)}: largest spike {spike}", loc="center", y=1.14)
    figure.legend(*panes[0].get_legend_handles_labels(), loc="lower center", ncols=2)
    return figure


def along_the_path(trials: Trials) -> Figure:
    shown = _shown(trials)
    figure, (path, every, spare, best) = panels(WIDE, 4.6, 2, 2, width_ratios=[1, 2.4], gaps=(0.9, 0.45))
    spare.remove()
    path.set_subplotspec(path.get_gridspec()[:, 0])  # type: ignore[index]
    first = trials[list(shown)[-1]]
    factor, units = scale_for(first["reference"], first.units["reference"])
    path.plot(*(factor * first["reference"][:: max(len(first["time"]) // 2000, 1)]).T, color=GREY)
    path.set(aspect="equal", xlabel=label("x", units), ylabel=label("y", units))
    for axes, methods in ((every, list(shown)), (best, list(shown)[-1:])):
        errors = [trials[method]["contour_error"] for method in methods]
        factor, units = scale_for(np.concatenate(errors), first.units["contour_error"])
        for method, error in zip(methods, errors, strict=True):
            name = f"{plain(method)}: {amount(np.abs(error).max(), first.units['contour_error'])} peak"
            axes.plot(
                *envelope(trials[method]["time"], factor * error),
                color=shown[method],
                linewidth=1,
                label=name,
            )
        axes.set(ylabel=label("contour error", units), xmargin=0)
        legend(axes)
    best.set(xlabel=label("time", first.units["time"]))
    return figure
