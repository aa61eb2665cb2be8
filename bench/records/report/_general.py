"""Pictures of signals whose meaning the report does not know."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from .._load import Entry
from .._plot import BLUE, GREY, SERIES, WIDE, amount, envelope, label, legend, panels, plain, rms, scale_for

_MAX_PANELS = 6
_MAX_CHANNELS = 8


def signals(entry: Entry) -> Figure:
    """Each numeric dataset over `time`, or else over its index."""
    names = [name for name, values in entry.items() if values.dtype.kind in "biuf" and values.size]
    time = entry["time"] if "time" in names and len(names) > 1 and entry["time"].ndim == 1 else None
    names = [name for name in names if name != "time" or time is None][:_MAX_PANELS]
    if not names:
        raise ValueError("no numbers")
    figure, axes = panels(WIDE, 0.2 + 1.8 * len(names), len(names), gaps=(0, 0.7))
    for panel, name in zip(axes, names, strict=True):
        values = np.atleast_1d(entry[name]).astype(float)
        factor, units = scale_for(values, entry.units[name])
        timed = time is not None and len(time) == len(values)
        x = entry["time"] if timed else np.arange(len(values))
        for channel, colour in zip(values.reshape(len(x), -1).T[:_MAX_CHANNELS], cycle(SERIES)):
            panel.plot(*envelope(x, channel * factor), color=colour, marker="." if len(x) < 100 else "")
        panel.set(title=label(name, units), xlabel=label("time", entry.units["time"]) if timed else "index")
    return figure


def prediction(trials: Mapping[str, Entry]) -> Figure:
    figure, (series, errors) = panels(WIDE, 3.8, 2, sharex=True, gaps=(0, 0.4))
    first = next(iter(trials.values()))
    x, units = np.arange(len(first["target"])), first.units["target"]
    series.plot(*envelope(x, first["target"]), color=GREY, linewidth=3, alpha=0.5, label="target")
    series.plot(*envelope(x, first["predicted"]), color=BLUE, linewidth=0.9, label=plain(next(iter(trials))))
    for (method, trial), colour in zip(trials.items(), cycle(SERIES)):
        error = trial["predicted"] - trial["target"]
        name = f"{plain(method)}: {amount(rms(error), units)} RMS"
        errors.plot(*envelope(x, error), color=colour, linewidth=0.9, label=name)
    series.set(ylabel=label("value", units))
    errors.set(xlabel="sample", ylabel=label("error", units), xmargin=0)
    legend(series)
    legend(errors)
    return figure
