"""Fitting a learner to a log, and judging it on stretches that it has not seen."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.errors import BoundMissed, InputError
from bench.files import Output, hdf5_attributes
from bench.learn import SupportVectorLS, open_for_writing

from ..learners import describe, fitted, held_out_rows
from ._select import LogRows, Selection, select
from ._terms import split_terms

__all__ = [
    "Fit",
    "LogRows",
    "Selection",
    "check_outputs",
    "fit_samples",
    "select",
    "split_terms",
]

_LEAST_ROWS = 10
# With a few hundred weights, more rows than this lower a kernel model's error by under 1 %.
_KERNEL_ROWS = 100_000
_BETTER = 0.98  # of a constant's error: a fit to pure noise comes within about 1 % of it, on either side
_MODEL = Output("fit", lambda path: {"estimator", "held_out_error"} <= hdf5_attributes(path).keys())
_PICTURE = Output("fit (picture)")


@dataclass(frozen=True)
class Fit:
    """`model` is fitted to the whole log. The predictions on `test` come from fits that never saw those rows."""

    model: Any
    samples: LogRows
    test: LogRows
    rows: np.ndarray  # of `test`
    predicted: np.ndarray
    linear: np.ndarray
    mean: np.ndarray
    method: list[str]

    @property
    def error(self) -> np.ndarray:
        """RMS, for each target."""
        return _rms(self.predicted - self.test.Y[self.rows])

    @property
    def linear_error(self) -> np.ndarray:
        """That of a linear fit to the same rows."""
        return _rms(self.linear - self.test.Y[self.rows])

    @property
    def constant_error(self) -> np.ndarray:
        """That of the mean of the rows that were fitted."""
        return _rms(self.mean - self.test.Y[self.rows])

    def require_better_than_constant(self) -> None:
        """Raise `BoundMissed` if the inputs tell nothing about a target."""
        for target, error, plain in zip(self.samples.targets, self.error, self.constant_error, strict=True):
            if not error < _BETTER * plain:
                raise BoundMissed(
                    f"the fit of {target.name} is no better than a constant: its held-out error is {error:.4g}, "
                    f"the constant's {plain:.4g}. No model was written. Are these the right inputs?"
                )

    def summary(self) -> str:
        """What was done, and each target's held-out error beside the linear fit's, as text."""
        truth = self.test.Y[self.rows]
        names = (describe(self.model), "linear fit")
        lines = list(self.method)
        for index, target in enumerate(self.samples.targets):
            errors, size = (self.error[index], self.linear_error[index]), _rms(truth)[index]
            lines += ["", f"Held-out RMS error of {target.name}:"]
            for name, error in zip(names, errors, strict=True):
                share = f"  {error / size:.2%} of its RMS" if size else ""
                lines.append(f"  {name:{max(map(len, names))}}  {f'{error:.4g} {target.units}':14}{share}")
            if errors[0] > 1.01 * errors[1] + 1e-9 * size:
                lines.append("The linear fit does better here.")
        return "\n".join(lines)

    def save(self, path: Path) -> None:
        """A file for `bench.learn.load`, which also names the columns and their units."""
        with _MODEL.replacing(path) as spare, open_for_writing(spare) as file:
            self.model.save(file)
            for role, columns in (("input", self.samples.inputs), ("output", self.samples.targets)):
                file.attrs[f"{role}_names"] = ", ".join(column.name for column in columns)
                file.attrs[f"{role}_units"] = ", ".join(column.units or "as logged" for column in columns)
            file.attrs.update(held_out_error=self.error, linear_error=self.linear_error)

    def draw(self, path: Path) -> None:
        """Write a picture of the held-out rows and their predictions, in the format of the path's ending."""
        from ._drawing import draw_fit

        with _PICTURE.replacing(path) as spare:
            saving = {"format": path.suffix[1:].lower(), "metadata": {"Title": _PICTURE.mark}}
            draw_fit(self.test, self.rows, self.predicted, self.linear, spare, **saving)


def fit_samples(
    learner: Any,
    samples: LogRows,
    blocks: int = 25,
    validation: LogRows | None = None,
    most: int | None = None,
) -> Fit:
    """Judge the learner on held-out blocks, or on the `validation` log, and fit it to the whole log.

    None for the learner is `SupportVectorLS()`. No fit gets more than `most` rows, drawn at random.
    """
    for given in (samples, validation or samples):
        if len(given.X) < _LEAST_ROWS:
            raise InputError(f"a fit needs at least {_LEAST_ROWS} rows. {given.notes[-1]}")
    if validation and _units(validation) != _units(samples):
        raise InputError(f"the logs' units differ: {_units(samples)} and {_units(validation)}. Try --si.")
    X, y = samples.X, samples.Y[:, 0] if samples.Y.shape[1] == 1 else samples.Y
    everything = np.arange(len(X))
    if validation:
        test, rows, training = validation, np.arange(len(validation.X)), everything
        method = [f"Held out the {len(rows):,} rows of the validation log."]
    else:
        held = held_out_rows(len(X), blocks)
        test, rows, training = samples, everything[held], everything[~held]
        method = [
            f"Held out {len(rows):,} rows in {np.count_nonzero(held[1:] > held[:-1])} contiguous blocks."
        ]
    learner = SupportVectorLS() if learner is None else learner
    most = most or (_KERNEL_ROWS if isinstance(learner, SupportVectorLS) else len(X))
    used, training = _thinned(everything, most), _thinned(training, most)
    model = fitted(learner, X[used], y[used])
    judged = model if validation else fitted(learner, X[training], y[training])
    method.append(
        f"The saved model is fitted to {most:,} rows drawn from the whole log. --rows allows more."
        if most < len(X)
        else "The saved model is fitted to all rows."
    )
    if wild := getattr(model, "n_wild_", 0):
        method.append(f"It leaves out {wild:,} wild rows, which lie far from the fit to the others.")
    linear = make_pipeline(StandardScaler(), LinearRegression()).fit(X[training], samples.Y[training])
    queries = test.X[rows]
    if hasattr(judged, "outside") and (share := judged.outside(queries).mean()):
        method.append(f"{share:.1%} of the held-out rows lie outside the data that was fitted.")
    predicted = judged.predict(queries).reshape(len(rows), -1)
    return Fit(
        model,
        samples,
        test,
        rows,
        predicted,
        linear.predict(queries),
        samples.Y[training].mean(axis=0),
        method,
    )


def check_outputs(logs: list[Path], model: Path, picture: Path) -> None:
    """Refuse, before the work, to write where that would fail or destroy another file."""
    if picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{picture}: the picture's name must end in .png, .svg or .pdf")
    if model.resolve() == picture.resolve():
        raise InputError(f"{model} cannot hold both the model and the picture")
    for path in (model, picture):
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    _MODEL.check(model, inputs=logs)
    _PICTURE.check(picture, inputs=logs)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the rows, drawn at random but kept in order."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _units(samples: LogRows) -> list[str]:
    return [column.units for column in samples.inputs + samples.targets]


def _rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(values**2, axis=0))
